"""Race this build of Runnel against another, which tunes the same model with the same budget and flags."""

import argparse
import json
import shutil
import statistics
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from contest import Array, Tuning, checked_error, export_library, tune
from short_turns import Racer

TURNS_FOR_EACH_START = 8


@dataclass
class Pair:
    name: str
    runnel_ms: float
    other_ms: float
    lower_quartile: float
    ratio: float  # The other build's time over this one's: the median over pairs of neighbouring turns.
    upper_quartile: float
    kernels: int
    other_kernels: int
    error: float
    other_error: float


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--beside", type=Path, metavar="BIN", help="the bin/ folder of another build to race")
    parser.add_argument(
        "--starts",
        type=int,
        default=6,
        help=f"how often both builds' libraries are loaded anew, for {TURNS_FOR_EACH_START} turns each",
    )
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps that one build's sessions, so that it tunes only once"
    )


def kernel_count(report: dict[str, Any]) -> int:
    return sum(task["count"] for task in report["tasks"])


def tune_other(model: Path, home: Path, flags: argparse.Namespace) -> dict[str, Any]:
    """Leaves a session in `home`, unless a finished one is there, and returns its report."""
    finished = home / "report.json"
    if not finished.exists():
        shutil.rmtree(home / "session", ignore_errors=True)
        home.mkdir(parents=True, exist_ok=True)
        finished.write_text(json.dumps(tune(model, home / "session", flags, programs=flags.beside).report))
    return dict(json.loads(finished.read_text()))


def take_turns(libraries: list[Path], inputs: list[Array], flags: argparse.Namespace) -> list[list[Racer]]:
    """A process's speed depends on where its memory falls, so both start anew. Each leads half the time."""
    racers: list[list[Racer]] = [[], []]
    for start in range(flags.starts):
        first, second = (0, 1) if start % 2 == 0 else (1, 0)
        with (
            closing(Racer("library", libraries[first], flags.threads, inputs)) as leader,
            closing(Racer("library", libraries[second], flags.threads, inputs)) as follower,
        ):
            for racer in [leader, follower] * TURNS_FOR_EACH_START:
                racer.take_turn()
        racers[first].append(leader)
        racers[second].append(follower)
    return racers


def race(
    name: str,
    tuning: Tuning,
    inputs: list[Path],
    expected: Array,
    tolerance: float,
    flags: argparse.Namespace,
) -> Pair:
    setting = (name, flags.batch, flags.target, flags.threads, flags.precision, flags.search, flags.time)
    with tempfile.TemporaryDirectory() as scratch:
        home = (flags.keep or Path(scratch)).resolve() / "_".join(map(str, setting))
        other_report = tune_other(tuning.model, home, flags)
        libraries = [
            export_library(tuning.session, Path(scratch, "ours")),
            export_library(home / "session", Path(scratch, "other"), flags.beside),
        ]
        ours, others = take_turns(libraries, [np.load(path) for path in inputs], flags)
    our_times = [ms for racer in ours for ms in racer.times]
    other_times = [ms for racer in others for ms in racer.times]
    lower, median, upper = statistics.quantiles(np.divide(other_times, our_times).tolist())
    return Pair(
        name=name,
        runnel_ms=statistics.median(our_times),
        other_ms=statistics.median(other_times),
        lower_quartile=lower,
        ratio=median,
        upper_quartile=upper,
        kernels=kernel_count(tuning.report),
        other_kernels=kernel_count(other_report),
        error=checked_error("Runnel", ours[0].output, expected, tolerance),
        other_error=checked_error("The other build", others[0].output, expected, tolerance),
    )


def print_table(pairs: list[Pair]) -> None:
    print(
        "\n| network | this build ms | the other ms | its time over this one's (quartiles) "
        "| kernels | the other's | error | the other's |\n" + "| --- " * 8 + "|"
    )
    for p in pairs:
        print(
            f"| {p.name} | {p.runnel_ms:.3g} | {p.other_ms:.3g} "
            f"| {p.ratio:.3f} ({p.lower_quartile:.3f}-{p.upper_quartile:.3f}) "
            f"| {p.kernels} | {p.other_kernels} | {p.error:.0e} | {p.other_error:.0e} |"
        )
    print(f"\ngeometric mean: {statistics.geometric_mean(pair.ratio for pair in pairs):.3f}")
