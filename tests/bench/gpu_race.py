"""What the GPU's races of operators and of networks share."""

import statistics
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

TURNS = 3
Say = Callable[[str], None]
# A workload, its trials, and Runnel's and PyTorch's milliseconds in each turn.
Row = tuple[str, int, Sequence[float], Sequence[float]]


class RaceError(Exception):
    pass


def use_true_float32() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RaceError(f"{command[0]} ended with status {done.returncode}: {done.stderr[-500:]}")
    return done.stdout


def check(side: str, actual: Any, expected: Any, tolerance: float) -> None:
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise RaceError(f"{side} is wrong by {error:.1e} of the largest value")


def print_table(say: Say, rows: list[Row]) -> None:
    if not rows:
        return
    say("\n| workload | trials | Runnel µs | PyTorch µs | ratio (range) |\n" + "| --- " * 5 + "|")
    medians = []
    for name, trials, ours, theirs in rows:
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        medians.append(statistics.median(ratios))
        times = " | ".join(f"{1e3 * statistics.median(side):.1f}" for side in (ours, theirs))
        say(f"| {name} | {trials} | {times} | {medians[-1]:.2f} ({min(ratios):.2f}-{max(ratios):.2f}) |")
    say(f"\nGeometric mean of {len(rows)}: {statistics.geometric_mean(medians):.2f}")
