"""What the GPU's races of operators and of networks share: Runnel's side, and the table."""

import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

TURNS = 3
RUNNEL = "Runnel"


class RaceError(Exception):
    pass


@dataclass
class Row:
    """For each side of a workload, the milliseconds of each turn, or why it has none."""

    name: str
    trials: int = 0
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def attempt(self, side: str) -> Iterator[None]:
        """A failure inside costs that side its figures in this row, and nothing else."""
        try:
            yield
        except RaceError as error:
            self.failures[side] = " ".join(str(error).split())
            self.times.pop(side, None)

    def ratios(self, peer: str) -> list[float]:
        return [their / our for our, their in zip(self.times[RUNNEL], self.times[peer], strict=False)]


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
            name = Path(str(command[0])).name
            raise RaceError(f"{name} ended with status {done.returncode}: {done.stderr[-500:]}")
        return done.stdout

    def json_of(self, *arguments: object) -> Any:
        return json.loads(self.output_of(self.runnel, *arguments, "--json"))

    def tune(self, workload: object, session: Path, *flags: object) -> int:
        """Tunes for what an earlier call left of the time, and returns the number of trials."""
        earlier = self.json_of("show", session) if (session / "log.jsonl").exists() else {"elapsed_s": 0}
        left_s = self.seconds - earlier["elapsed_s"]
        # An emulated trial takes longer than a real one, so a rehearsal counts trials.
        budget = ["--task-trials", 3, "--repeat", 1] if self.rehearses else ["--time", max(left_s, 1)]
        tuned = self.json_of("tune", workload, "--target", "cuda", "--session", session, *budget, *flags)
        return int(tuned["trials"])


def check(actual: Any, expected: Any, tolerance: float) -> None:
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise RaceError(f"its output is wrong by {error:.1e} of the largest value")


def microseconds(times: Sequence[float]) -> str:
    return f"{1e3 * statistics.median(times):.1f}" if times else "none"


def ratio_with_range(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})" if ratios else ""


def print_table(rows: Sequence[Row], peers: Sequence[str]) -> None:
    print("| workload | trials | Runnel µs |" + "".join(f" PyTorch µs, {peer} | ratio |" for peer in peers))
    print("| --- " * (3 + 2 * len(peers)) + "|")
    for row in rows:
        cells = [row.name, str(row.trials), microseconds(row.times[RUNNEL])]
        for peer in peers:
            cells += [microseconds(row.times[peer]), ratio_with_range(row.ratios(peer))]
        print(f"| {' | '.join(cells)} |")
    print()
    for peer in peers:
        medians = [statistics.median(ratios) for row in rows if (ratios := row.ratios(peer))]
        if len(medians) > 1:
            mean = statistics.geometric_mean(medians)
            print(f"- The geometric mean of {len(medians)} ratios is {mean:.2f} ({peer}).")
    for row in rows:
        for side, reason in row.failures.items():
            verdict = "Runnel FAILED" if side == RUNNEL else f"PyTorch, {side}, has no figure"
            print(f"- {row.name}: {verdict}: {reason}")
    print(flush=True)
