"""Tune attention from an expression file, export it, and race it against PyTorch's fused kernel."""

import argparse
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from contest import add_flags, checked_error, export_library, print_named_row, save, tolerance_of, tune
from short_turns import Racer

CAUSAL = (Path(__file__).resolve().parents[2] / "resources" / "examples" / "attention.rnl").read_text()
HEADS, WIDTH = 12, 64


def measure(folder: Path, length: int, peer: str, flags: argparse.Namespace) -> dict[str, float]:
    source, session, library = folder / "attention.rnl", folder / "session", folder / "library"
    unmasked = CAUSAL.replace("where(j <= i, ", "").replace(", -inf)", "")
    source.write_text(CAUSAL if peer == "causal_attention" else unmasked)
    tuning = tune(source, session, flags, "--dim", f"LENGTH={length}")
    export_library(session, library)
    inputs = list(np.random.default_rng(0).standard_normal((3, HEADS, length, WIDTH), np.float32))
    with (
        closing(Racer("library", library, flags.threads, inputs)) as ours,
        closing(Racer(peer, source, flags.threads, inputs)) as theirs,
    ):
        error = checked_error("Runnel", ours.output, theirs.output, tolerance_of(library))
        for racer in [ours, theirs] * flags.turns:
            racer.take_turn()
    ratios = [their / our for our, their in zip(ours.times, theirs.times, strict=True)]
    row = {"Runnel ms": statistics.median(ours.times), "PyTorch ms": statistics.median(theirs.times)}
    row |= dict(zip(("lower quartile", "ratio", "upper quartile"), statistics.quantiles(ratios), strict=True))
    return row | {"error": error, "trials": tuning.report["trials"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench attention", description=__doc__)
    parser.add_argument("--lengths", type=int, nargs="+", default=[128, 512, 2048])
    add_flags(parser, seconds=20)
    parser.set_defaults(turns=15)
    flags = parser.parse_args()
    rows: dict[str, dict[str, float]] = {}
    for peer in ("attention", "causal_attention"):
        for length in flags.lengths:
            with tempfile.TemporaryDirectory() as folder:
                rows[f"{peer} {length}"] = measure(Path(folder), length, peer, flags)
            print_named_row("workload", rows)
    save("attention", {"rows": rows}, flags)


if __name__ == "__main__":
    main()
