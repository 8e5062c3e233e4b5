"""Tune operators on the GPU, and time cuBLAS, cuDNN and FlashAttention on the same tensors through PyTorch.

gpu_operators.py SETTING EXTENT PRECISION
"""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import numpy as np

from gpu_operator_suite import FourBits, Operator, suite_for
from gpu_peer import Peer, Timer, batch_timer, fastest_ms, set_up
from gpu_race import RUNNEL, TURNS, Row, Setting, check, print_table

TOLERANCES = {"float32": 1e-4, "tf32": 2e-3, "float16": 2e-3, "quantised": 0}
PEERS = {"float32": ["TF32 off", "as it ships"], "tf32": ["TF32 on"]}


class Entrant:
    """An operator in the race. Its files lie in `folder`, where the peer's process finds them too."""

    def __init__(
        self, setting: Setting, precision: str, operator: Operator, number: int, scratch: Path
    ) -> None:
        self.setting, self.precision, self.operator = setting, precision, operator
        self.session = setting.sessions / f"{precision}_operator_{number}"
        self.folder = scratch / str(number)
        self.folder.mkdir()
        self.workload = operator.workload(self.folder)
        self.tolerance = TOLERANCES["float16" if isinstance(operator, FourBits) else precision]

    def tune(self, row: Row) -> None:
        flags = ["--precision", "tf32" if self.precision == "tf32" else "exact"]
        with row.attempt(RUNNEL):
            row.trials = self.setting.tune(self.workload, self.session, *flags)

    def check(self, row: Row) -> None:
        expected = self.operator.expected()
        np.save(self.folder / "expected.npy", expected)
        if RUNNEL in row.failures:
            return
        flags = ["--session", self.session, "--strict", "--repeat", 1, "--output", self.folder]
        for name, operand in zip(self.operator.operand_names, self.operator.operands(), strict=False):
            np.save(self.folder / f"{name}.npy", operand.numpy())
            flags.append(f"--input={name}={self.folder}/{name}.npy")
        with row.attempt(RUNNEL):
            self.setting.json_of("run", self.workload, *flags)
            check(np.load(self.folder / "output_0.npy"), expected, self.tolerance)

    # The peer's process gets a copy in each turn, and keeps the timers of the first.
    def __hash__(self) -> int:
        return hash(self.folder)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entrant) and self.folder == other.folder


@cache
def checked_timers(entrant: Entrant, side: str) -> list[Timer]:
    tolerance, expected = set_up(side, entrant.tolerance), np.load(entrant.folder / "expected.npy")
    calls = entrant.operator.peer_calls(entrant.setting.device)
    for call in calls:
        check(call().double().cpu().numpy(), expected, tolerance)
    return [batch_timer(entrant.setting, call) for call in calls]


def peer_turn(entrant: Entrant, side: str) -> float:
    return fastest_ms(checked_timers(entrant, side))


def our_turn(setting: Setting, field: list[tuple[Entrant, Row]]) -> None:
    """One process times them all, since opening the GPU takes longer than that does."""
    standing = [(entrant.session, row) for entrant, row in field if RUNNEL not in row.failures]
    if not standing:
        return
    sessions, rows = zip(*standing, strict=True)
    times = json.loads(setting.output_of(setting.runnel.with_name("runnel-bench"), "retime", *sessions))
    for row, milliseconds in zip(rows, times, strict=True):
        row.times[RUNNEL].append(milliseconds)


def race(setting: Setting, field: list[tuple[Entrant, Row]], sides: list[str]) -> None:
    for entrant, row in field:
        entrant.tune(row)
    with ThreadPoolExecutor(4) as pool:
        checks = [pool.submit(entrant.check, row) for entrant, row in field]
        peer = Peer()
    with closing(peer):
        for done in checks:
            done.result()
        for _ in range(TURNS):
            our_turn(setting, field)
            for entrant, row in field:
                for side in sides:
                    peer.take_turn(row, side, partial(peer_turn, entrant, side))


def main() -> None:
    setting, extent, precision = Setting(sys.argv[1]), sys.argv[2], sys.argv[3]
    suite, sides = suite_for(precision, extent), PEERS.get(precision, ["as it ships"])
    rows = [Row(operator.name) for operator in suite]
    with tempfile.TemporaryDirectory() as scratch:
        entrants = [Entrant(setting, precision, each, at, Path(scratch)) for at, each in enumerate(suite)]
        try:
            race(setting, list(zip(entrants, rows, strict=True)), sides)
        finally:  # A race that is stopped still shows what it has.
            print_table(rows, sides)
    sys.exit(any(RUNNEL in row.failures for row in rows))


if __name__ == "__main__":
    main()
