"""What the GPU's races of operators and of networks share."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

TURNS = 3
# As PyTorch ships, cuDNN's convolutions round their operands to TF32.
SHIPPED_TF32 = (torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32)
TF32_TOLERANCE = 5e-2


class RaceError(Exception):
    pass


@dataclass
class Row:
    """A workload's milliseconds in each turn: Runnel's, and PyTorch's with TF32 off and as it ships."""

    name: str
    trials: int
    ours: list[float] = field(default_factory=list)
    peers: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))


class Setting:
    """What `gpu_check.py` tells a race, as one JSON argument."""

    def __init__(self, text: str) -> None:
        told = json.loads(text)
        self.runnel, self.sessions = Path(told["runnel"]), Path(told["sessions"])
        self.seconds: float = told["seconds"]
        self.launcher: list[str] = told["launcher"]
        self.rehearses: bool = told["rehearses"]
        self.device = "cpu" if self.rehearses else "cuda"

    def output_of(self, *command: object, folder: Path | None = None) -> str:
        words = [*self.launcher, *(str(word) for word in command)]
        done = subprocess.run(words, capture_output=True, text=True, check=False, cwd=folder)
        if done.returncode != 0:
            raise RaceError(f"{command[0]} ended with status {done.returncode}: {done.stderr[-500:]}")
        return done.stdout

    def json_of(self, *arguments: object) -> Any:
        return json.loads(self.output_of(self.runnel, *arguments, "--json"))

    def tune(self, workload: object, session: Path) -> int:
        """Tunes for what an earlier call left of the time, and returns the number of trials."""
        earlier = self.json_of("show", session) if (session / "log.jsonl").exists() else {"elapsed_s": 0}
        left_s = self.seconds - earlier["elapsed_s"]
        # An emulated trial takes longer than a real one, so a rehearsal counts trials.
        budget = ["--task-trials", 3, "--repeat", 1] if self.rehearses else ["--time", max(left_s, 1)]
        return int(
            self.json_of("tune", workload, "--target", "cuda", "--session", session, *budget)["trials"]
        )

    def capture(self, call: Callable[[], Any]) -> Callable[[], Any]:
        """A function that replays `call` as one CUDA graph, and returns its result."""
        if self.rehearses:
            return call
        for _ in range(4):  # cuDNN and the tracing compiler choose their kernels in the first runs.
            call()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = call()

        def replay() -> Any:
            graph.replay()
            return result, call  # The graph needs the call's tensors alive.

        return lambda: replay()[0]

    def timer(self, call: Callable[[], Any], runs: int) -> Callable[[], float]:
        """As Runnel's worker times a kernel: a batch in one graph, between two events of that graph."""
        if self.rehearses:
            return lambda: wall_ms(call)
        start, end = (torch.cuda.Event(enable_timing=True, external=True) for _ in range(2))

        def batch() -> None:
            start.record()
            for _ in range(runs):
                call()
            end.record()

        replay = self.capture(batch)

        def sample() -> float:
            replay()
            torch.cuda.synchronize()
            return float(start.elapsed_time(end)) / runs

        return sample


def wall_ms(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def each_precision(tolerance: float) -> Iterator[float]:
    """Puts PyTorch in true float32, and then as it ships. Yields the error that each may have."""
    torch.backends.cudnn.benchmark = True
    for flags, allowed in (((False, False), tolerance), (SHIPPED_TF32, TF32_TOLERANCE)):
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = flags
        yield allowed


def check(side: str, actual: Any, expected: Any, tolerance: float) -> None:
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise RaceError(f"{side} is wrong by {error:.1e} of the largest value")


def print_table(rows: Sequence[Row]) -> None:
    if not rows:
        return
    print(
        "| workload | trials | Runnel µs | PyTorch µs, TF32 off | ratio | PyTorch µs, as it ships | ratio |"
    )
    print("| --- " * 7 + "|")
    medians: tuple[list[float], list[float]] = ([], [])
    for row in rows:
        cells = [row.name, str(row.trials), f"{1e3 * statistics.median(row.ours):.1f}"]
        for theirs, found in zip(row.peers, medians, strict=True):
            ratios = [their / our for our, their in zip(row.ours, theirs, strict=True)]
            found.append(statistics.median(ratios))
            cells += [
                f"{1e3 * statistics.median(theirs):.1f}",
                f"{found[-1]:.2f} ({min(ratios):.2f}-{max(ratios):.2f})",
            ]
        print(f"| {' | '.join(cells)} |")
    exact, shipped = (statistics.geometric_mean(found) for found in medians)
    if len(rows) > 1:
        print(f"\nThe geometric means are {exact:.2f} with TF32 off, and {shipped:.2f} as PyTorch ships.")
