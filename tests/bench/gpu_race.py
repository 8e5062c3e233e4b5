"""What the GPU's races of operators and of networks share."""

import json
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

TURNS = 3
# As PyTorch ships, cuDNN's convolutions round their operands to TF32.
SHIPPED_TF32 = (torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32)
NARROW_TOLERANCE = 5e-2
# For each of Runnel's precisions, PyTorch's settings that it meets: TF32 for products, and for convolutions.
PEERS = {
    "float32": {"TF32 off": (False, False), "as it ships": SHIPPED_TF32},
    "tf32": {"TF32 on": (True, True)},
    "float16": {"float16": SHIPPED_TF32},
}


class RaceError(Exception):
    pass


@dataclass
class Row:
    """A workload's milliseconds in each turn: Runnel's, and PyTorch's by the names in `PEERS`."""

    name: str
    trials: int
    ours: list[float] = field(default_factory=list)
    peers: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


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

    def tune(self, workload: object, session: Path, *flags: object) -> int:
        """Tunes for what an earlier call left of the time, and returns the number of trials."""
        earlier = self.json_of("show", session) if (session / "log.jsonl").exists() else {"elapsed_s": 0}
        left_s = self.seconds - earlier["elapsed_s"]
        # An emulated trial takes longer than a real one, so a rehearsal counts trials.
        budget = ["--task-trials", 3, "--repeat", 1] if self.rehearses else ["--time", max(left_s, 1)]
        return int(
            self.json_of("tune", workload, "--target", "cuda", "--session", session, *budget, *flags)[
                "trials"
            ]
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


def each_peer(precision: str, tolerance: float) -> Iterator[tuple[str, float]]:
    """Gives PyTorch each of its settings in turn. Yields the name, and the error that it may have."""
    torch.backends.cudnn.benchmark = True
    for name, flags in PEERS[precision].items():
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = flags
        yield name, NARROW_TOLERANCE if any(flags) else tolerance


def check(side: str, actual: Any, expected: Any, tolerance: float) -> None:
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise RaceError(f"{side} is wrong by {error:.1e} of the largest value")


def print_table(rows: Sequence[Row]) -> None:
    if not rows:
        return
    medians: dict[str, list[float]] = {name: [] for name in rows[0].peers}
    print("| workload | trials | Runnel µs |" + "".join(f" PyTorch µs, {name} | ratio |" for name in medians))
    print("| --- " * (3 + 2 * len(medians)) + "|")
    for row in rows:
        cells = [row.name, str(row.trials), f"{1e3 * statistics.median(row.ours):.1f}"]
        for name, found in medians.items():
            ratios = [their / our for our, their in zip(row.ours, row.peers[name], strict=True)]
            found.append(statistics.median(ratios))
            cells += [
                f"{1e3 * statistics.median(row.peers[name]):.1f}",
                f"{found[-1]:.2f} ({min(ratios):.2f}-{max(ratios):.2f})",
            ]
        print(f"| {' | '.join(cells)} |")
    if len(rows) > 1:
        means = (f"{statistics.geometric_mean(found):.2f} ({name})" for name, found in medians.items())
        print(f"\nThe geometric mean of the ratios is {' and '.join(means)}.\n", flush=True)
