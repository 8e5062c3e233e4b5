"""Tune one small operator for very many trials, and see whether rounds slow down or memory grows."""

import argparse
import json
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from contest import BUILD, runnel

SLICES = 10
PARTS = ("refit_s", "propose_s", "build_s", "measure_s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench endurance", description=__doc__)
    # Its rows fill no whole number of vectors, so it never retires at its roofline.
    parser.add_argument("workload", nargs="?", default="dense:m=120,n=50,k=120")
    parser.add_argument("--trials", type=int, default=100_000)
    flags = parser.parse_args()

    with tempfile.TemporaryDirectory() as session:
        budget = ["--trials", flags.trials, "--repeat", 1, "--number", 1]
        tuned = runnel("tune", flags.workload, "--target", "cpu", "--session", session, *budget)
        log = [json.loads(line) for line in Path(session, "log.jsonl").read_text().splitlines()]
    if tuned["trials"] < flags.trials:
        sys.exit(f"The task retired after {tuned['trials']} trials; choose a workload with more to try.")
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    rounds = [line for line in log if line["kind"] == "round"]
    size = max(len(rounds) // SLICES, 1)
    slices = [
        {part: statistics.mean(each[part] for each in rounds[first : first + size]) for part in PARTS}
        for first in range(0, len(rounds) - size + 1, size)
    ]

    print("| rounds | refit ms | propose ms | build ms | measure ms | all |\n" + "| --- " * 6 + "|")
    for number, means in enumerate(slices):
        cells = " | ".join(f"{1e3 * seconds:.0f}" for seconds in [*means.values(), sum(means.values())])
        print(f"| {number * size + 1} to {(number + 1) * size} | {cells} |")
    print(f"{tuned['trials']} trials in {log[-1]['elapsed_s']:.0f} s, with a peak of {peak_mb:.0f} MB")
    path = BUILD / "bench" / "endurance.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"trials": tuned["trials"], "peak_mb": peak_mb, "slices": slices}) + "\n")


if __name__ == "__main__":
    main()
