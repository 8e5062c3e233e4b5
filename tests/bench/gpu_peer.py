"""PyTorch's side of a race on the GPU. It runs in a process of its own, which a fault or a hang may cost."""

import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

from gpu_race import RaceError, Row, Setting

SAMPLE_MS = 0.2
SAMPLES = 25
ANSWER_S = 60
NARROW_TOLERANCE = 5e-2
# As PyTorch ships, cuDNN's convolutions round their operands to TF32, and products do not.
SHIPPED_TF32 = (False, True)
TF32_OF_PEERS = {"TF32 off": (False, False), "TF32 on": (True, True)}

Timer = Callable[[], float]


class Peer:
    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.pool.submit(os.getpid).result()  # It has loaded PyTorch before anything is timed.

    def close(self) -> None:
        """A process that is stuck on the GPU would not end by itself."""
        for child in multiprocessing.active_children():
            child.kill()
        self.pool.shutdown()

    def take_turn(self, row: Row, side: str, turn: Callable[[], float]) -> None:
        """`turn` runs in the other process, and gives milliseconds."""
        if side in row.failures:
            return
        with row.attempt(side):
            try:
                row.times[side].append(self.pool.submit(turn).result(ANSWER_S))
            except RaceError:
                raise
            except Exception as error:  # A fault on the GPU spoils all later work of that process.
                self.close()
                self.start()
                raise RaceError(f"{type(error).__name__} {str(error)[:200]}") from None


def set_up(side: str, tolerance: float) -> float:
    """Gives PyTorch the settings of that column, and returns the error that it may then have."""
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    flags = TF32_OF_PEERS.get(side, SHIPPED_TF32)
    torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = flags
    return NARROW_TOLERANCE if any(flags) else tolerance


def channels_last(tensor: Any) -> Any:
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.contiguous(memory_format=formats.get(tensor.dim(), torch.contiguous_format))


def wall_ms(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def capture(setting: Setting, call: Callable[[], Any]) -> Callable[[], Any]:
    """A function that replays `call` as one CUDA graph, and returns its result."""
    if setting.rehearses:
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


def timer_of(setting: Setting, call: Callable[[], Any], runs: int) -> Timer:
    """As Runnel's worker times a kernel: a batch in one graph, between two events of that graph."""
    if setting.rehearses:
        return lambda: wall_ms(call)
    start, end = (torch.cuda.Event(enable_timing=True, external=True) for _ in range(2))

    def batch() -> None:
        start.record()
        for _ in range(runs):
            call()
        end.record()

    replay = capture(setting, batch)

    def sample() -> float:
        replay()
        torch.cuda.synchronize()
        return float(start.elapsed_time(end)) / runs

    return sample


def batch_timer(setting: Setting, call: Callable[[], Any]) -> Timer:
    runs = 1
    for _ in range(2):  # A lone short run is mostly its two events.
        sample = timer_of(setting, call, runs)
        runs = math.ceil(SAMPLE_MS / min(sample() for _ in range(3)))
    return timer_of(setting, call, runs)


def fastest_ms(timers: list[Timer], samples: int = SAMPLES) -> float:
    return min(statistics.median(timer() for _ in range(samples)) for timer in timers)
