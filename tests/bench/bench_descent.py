"""Race the search policies against a frozen cost model: no timing of a kernel, and so no noise from one."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from contest import BUILD, output_of

HERE = Path(__file__).resolve().parent
SPACES = (
    ("cpu:avx2", "dense:m=128,n=768,k=768"),
    ("cpu:avx2", "conv2d:c=64,h=56,w=56,k=64,r=3,pad=1"),
    ("cpu:avx2", "conv2d:c=144,h=56,w=56,k=144,r=3,pad=1,groups=144"),
    ("cpu:avx2", str(HERE.parents[1] / "resources" / "examples" / "attention.rnl")),
    ("cpu:avx2", str(HERE / "bottleneck.rnl")),
    ("cuda:a100", "dense:m=128,n=768,k=768"),
    ("cuda:a100", "dense:m=197,n=768,k=3072,type=float16"),
    ("cuda:a100", "conv2d:c=64,h=56,w=56,k=64,r=3,pad=1"),
    ("cuda:a100", "conv2d:c=1024,h=14,w=14,k=256,r=1"),
)
POLICIES = ("gradient", "evolutionary", "ranked", "ansor", "no-smoothing", "no-descent", "no-climbing")
# The model cannot tell schedules apart that lie closer than this.
TOLERANCE = 1.01

Rounds = list[dict[str, Any]]


def reaching(rounds: Rounds, goal_ms: float) -> dict[str, Any]:
    """The first round at the goal. A run that never gets there counts with all of its rounds."""
    return next((each for each in rounds if each["predicted_ms"] <= goal_ms * TOLERANCE), rounds[-1])


def figures_of(runs: dict[str, list[Rounds]]) -> dict[str, dict[str, float]]:
    """The goal is the cost that evolution ends with, in its median run."""
    goal_ms = statistics.median(rounds[-1]["predicted_ms"] for rounds in runs["evolutionary"])
    return {
        policy: {
            "seconds": statistics.median(reaching(rounds, goal_ms)["seconds"] for rounds in seeds),
            "evaluations": statistics.median(reaching(rounds, goal_ms)["evaluations"] for rounds in seeds),
            "first_s": statistics.median(rounds[0]["seconds"] for rounds in seeds),
            "first_cost": statistics.median(rounds[0]["predicted_ms"] for rounds in seeds) / goal_ms,
            "last_cost": statistics.median(rounds[-1]["predicted_ms"] for rounds in seeds) / goal_ms,
        }
        for policy, seeds in runs.items()
    }


def print_row(space: str, policy: str, row: dict[str, float]) -> None:
    print(
        f"| {space} | {policy} | {row['seconds']:.3f} | {row['evaluations']:.0f} | {row['first_s']:.3f} "
        f"| {row['first_cost']:.3f} | {row['last_cost']:.3f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench descent", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--time", type=float, default=1, help="seconds of each run")
    flags = parser.parse_args()
    print("| space | policy | s to the goal | evaluations | first round's s | its cost | last cost |")
    print("| --- " * 7 + "|")
    report = {}
    for target, workload in SPACES:
        race = [
            BUILD / "bin" / "runnel-bench",
            "descent",
            workload,
            "--target",
            target,
            "--policies",
            *POLICIES,
        ]
        runs: dict[str, list[Rounds]] = {policy: [] for policy in POLICIES}
        for line in output_of(*race, "--seeds", flags.seeds, "--seconds", flags.time).splitlines():
            run = json.loads(line)
            runs[run["policy"]].append(run["rounds"])
        space = f"{target} {Path(workload).name}"
        report[space] = runs
        for policy, row in figures_of(runs).items():
            print_row(space, policy, row)
    for policy in POLICIES:
        rows = [figures_of(each)[policy] for each in report.values()]
        means = {key: statistics.geometric_mean(row[key] for row in rows) for key in rows[0]}
        print_row("geometric mean", policy, means)
    (BUILD / "bench").mkdir(exist_ok=True)
    (BUILD / "bench" / "descent.json").write_text(json.dumps(report) + "\n")


if __name__ == "__main__":
    main()
