"""Tune a model from an empty session, check all sides' outputs, and race Runnel against its peers."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, is_dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAMS = BUILD / "bin"
# Where one number is rounded the other way, all that follows differs; docs/types.md explains the bounds.
TOLERANCES = {"float32": 1e-4, "float16": 5e-3, "bfloat16": 5e-2, "quantised": 0.1}


@dataclass
class Tuning:
    model: Path
    session: Path
    report: dict[str, Any]  # What `runnel tune --json` printed.
    seconds: float


@dataclass
class Result:
    name: str
    runnel_ms: float
    peer_ms: float  # The faster of ONNX Runtime and OpenVINO.
    default_ms: float
    default_ratio: float
    other_ratios: dict[str, float]  # Those of each peer, over the turns that it joined.
    kernels: list[dict[str, Any]]
    ratio: float  # That peer over Runnel: the median over the turns.
    lowest_ratio: float
    highest_ratio: float
    error: float  # Runnel's largest error, over the largest expected value.
    gflops: float
    kernel_sum_ms: float  # As the tuning left them.
    kernel_sum_ratio: float  # Over the whole model, both timed again in turn.
    tuning_s: float
    trials: int
    failed_trials: int
    trials_per_s: float
    slowest_descent_s: float


def add_flags(parser: argparse.ArgumentParser, seconds: float) -> None:
    parser.add_argument("--time", type=float, default=seconds, help="seconds of tuning for each workload")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=int, default=5, help="how often the two sides alternate")
    parser.add_argument("--target", default="cpu", help="such as cpu:avx2")
    parser.add_argument("--search", default="gradient")
    parser.add_argument("--precision", default="exact")


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def runnel(*arguments: object, programs: Path = PROGRAMS) -> Any:
    return json.loads(output_of(programs / "runnel", *arguments, "--json"))


def measure_limits(threads: int) -> dict[str, float]:
    """The CPU's arithmetic rate, and the bandwidths of its last cache and its memory."""
    return dict(json.loads(output_of(PROGRAMS / "runnel-bench", "limits", "--threads", threads)))


def target_flags(flags: argparse.Namespace) -> list[object]:
    return ["--target", flags.target, "--threads", flags.threads, "--precision", flags.precision]


def tune(
    model: Path, session: Path, flags: argparse.Namespace, *more: object, programs: Path = PROGRAMS
) -> Tuning:
    search = ["--session", session, "--time", flags.time, "--search", flags.search]
    start = time.perf_counter()
    report = runnel("tune", model, *target_flags(flags), *search, *more, programs=programs)
    return Tuning(model, session, report, time.perf_counter() - start)


def export_library(session: Path, library: Path, programs: Path = PROGRAMS) -> Path:
    runnel("export", session, "--format", "library", "--output", library, programs=programs)
    return library


def tolerance_of(library: Path) -> float:
    return TOLERANCES[json.loads((library / "export.json").read_text())["numbers"]]


def checked_error(side: str, output: Path | Array, expected: Array, tolerance: float) -> float:
    actual = np.load(output) if isinstance(output, Path) else output
    if actual.shape != expected.shape:
        sys.exit(f"{side} gave shape {actual.shape}, not {expected.shape}")
    error = float(np.abs(actual - expected).max() / np.abs(expected).max())
    if not error <= tolerance:
        sys.exit(f"{side} is wrong by {error:.1e} of the largest value")
    return error


def time_peer(peer: str, model: Path, inputs: list[Path], output: Path, threads: int) -> float:
    side = [sys.executable, "-B", Path(__file__).with_name("peer_side.py")]
    return float(output_of(*side, peer, model, threads, output, *inputs))


def contest(
    name: str,
    tuning: Tuning,
    inputs: list[Path],
    expected: Array,
    tolerance: float,
    flags: argparse.Namespace,
    peers: Sequence[str] = ("onnxruntime",),
) -> Result:
    session, tuned = tuning.session, tuning.report
    log = [json.loads(line) for line in (session / "log.jsonl").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = ["run", tuning.model, *target_flags(flags), "--output", folder]
        run += [f"--input={path}" for path in inputs]
        ours: list[float] = []
        times: dict[str, list[float]] = {}
        error = 0.0
        for turn in range(flags.turns):
            last = ["--profile"] if turn == flags.turns - 1 else []
            report = runnel(*run, "--session", session, "--strict", *last)
            ours.append(report["latency_ms"])
            error = checked_error("Runnel", folder / "output_0.npy", expected, tolerance)
            for peer in peers:
                if peer != "torch" or turn < flags.other_turns:
                    latency = time_peer(peer, tuning.model, inputs, folder / "peer.npy", flags.threads)
                    checked_error(peer, folder / "peer.npy", expected, tolerance)
                    times.setdefault(peer, []).append(latency)
        default_ms = runnel(*run)["latency_ms"]
        checked_error("Untuned Runnel", folder / "output_0.npy", expected, tolerance)
    is_network = len(tuned["tasks"]) > 1
    sum_ratio = float(output_of(PROGRAMS / "runnel-bench", "kernel-sum", session)) if is_network else 1

    by_peer = {
        peer: [their / our for our, their in zip(ours, own, strict=False)] for peer, own in times.items()
    }
    fastest = min(
        (peer for peer in times if peer != "torch"), key=lambda peer: statistics.median(by_peer[peer])
    )
    ratios = by_peer[fastest]
    passed = sum(line.get("status") == "ok" for line in log)
    return Result(
        name=name,
        runnel_ms=statistics.median(ours),
        peer_ms=statistics.median(times[fastest]),
        default_ms=default_ms,
        default_ratio=times[fastest][-1] / default_ms,
        other_ratios={peer: statistics.median(values) for peer, values in by_peer.items()},
        kernels=[task | inside for task, inside in zip(tuned["tasks"], report["tasks"], strict=True)],
        ratio=statistics.median(ratios),
        lowest_ratio=min(ratios),
        highest_ratio=max(ratios),
        error=error,
        gflops=sum(task["flops"] * task["count"] for task in tuned["tasks"]) / statistics.median(ours) / 1e6,
        kernel_sum_ms=sum(task["best_ms"] * task["count"] for task in tuned["tasks"]),
        kernel_sum_ratio=sum_ratio,
        tuning_s=tuning.seconds,
        trials=tuned["trials"],
        failed_trials=tuned["trials"] - passed,
        trials_per_s=passed / tuning.seconds,
        slowest_descent_s=max((line["propose_s"] for line in log if line["kind"] == "round"), default=0),
    )


def print_heading() -> None:
    print(
        "| workload | default ms | tuned ms | ONNX Runtime ms | ratio (range) | GFLOP/s "
        "| checked trials/s | slowest descent s |"
    )
    print("| --- " * 8 + "|", flush=True)


def print_row(r: Result) -> None:
    print(
        f"| {r.name} | {r.default_ms:.3g} | {r.runnel_ms:.3g} | {r.peer_ms:.3g} "
        f"| {r.ratio:.2f} ({r.lowest_ratio:.2f}-{r.highest_ratio:.2f}) | {r.gflops:.0f} "
        f"| {r.trials_per_s:.1f} | {r.slowest_descent_s:.2f} |",
        flush=True,
    )


def print_named_row(heading: str, rows: dict[str, dict[str, float]]) -> None:
    """Prints the newest row, and before the first one the names of its figures."""
    name, row = list(rows.items())[-1]
    if len(rows) == 1:
        print(f"| {heading} | {' | '.join(row)} |\n{'| --- ' * (1 + len(row))}|")
    print(f"| {name} | {' | '.join(f'{value:.3g}' for value in row.values())} |", flush=True)


def as_json(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def save(name: str, figures: dict[str, Any], flags: argparse.Namespace) -> None:
    """Writes build/bench/NAME.json, with all that the figures depend on."""
    installed = {each.name: each.version for each in metadata.distributions()}
    device = runnel("devices")["devices"][-1]
    report = {
        "device": device["device"],
        "extensions": device["facts"]["extensions"],
        "versions": {peer: installed.get(peer) for peer in ("onnxruntime", "openvino", "torch")},
        "flags": vars(flags),
        **figures,
    }
    path = BUILD / "bench" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(report, indent=2, default=as_json) + "\n")
    print(f"{report['device']}; written to {path}")
