"""Race sides in turns so short that the machine's speed hardly changes between them.

Each side lives in a process of its own, which is suspended while another runs, because idle threads spin.
"""

import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from peer_side import SIDES, median_ms

WARM_UP_SECONDS = 0.04
TURN_SECONDS = 0.08


def serve(pipe: Connection, kind: str, model: Path, threads: int, inputs: list[Any]) -> None:
    run, result = SIDES[kind](model, threads, inputs)
    run()
    pipe.send(result())
    while pipe.recv():
        pipe.send(median_ms(run, WARM_UP_SECONDS, TURN_SECONDS))


class Racer:
    def __init__(self, kind: str, model: Path, threads: int, inputs: list[Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, kind, model, threads, inputs))
        self.process.start()
        theirs.close()
        self.output = self.pipe.recv()
        self.times: list[float] = []
        self.signal(signal.SIGSTOP)

    def signal(self, number: int) -> None:
        assert self.process.pid is not None
        os.kill(self.process.pid, number)

    def take_turn(self) -> None:
        self.signal(signal.SIGCONT)
        self.pipe.send(True)
        self.times.append(self.pipe.recv())
        self.signal(signal.SIGSTOP)

    def close(self) -> None:
        self.process.kill()
        self.process.join()
