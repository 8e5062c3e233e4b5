"""Tune whole networks on the GPU, and race them against PyTorch with TF32 off.

Each side runs as one CUDA graph, and its time includes the copies of the input and the output.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gpu_race import TURNS, RaceError, Row, Say, check, output_of, print_table, use_true_float32
from network_suite import restore

RUNS = 100
TOLERANCE = 1e-3


def as_graph(module: Any, example: Any) -> Callable[[], Any]:
    resident = example.cuda()
    for _ in range(4):  # cuDNN and the tracing compiler choose their kernels in the first runs.
        module(resident)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = module(resident)
    output = result.cpu()

    def run() -> Any:
        resident.copy_(example)
        graph.replay()
        return output.copy_(result), module  # The graph needs the module's weights alive.

    return lambda: run()[0]


def median_ms(run: Callable[[], Any]) -> float:
    samples = []
    for _ in range(RUNS):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples)


def peer_forms(folder: Path) -> list[Callable[[], Any]]:
    """The module as written. One with batch norms is also frozen, which folds them into its filters."""
    example = torch.from_numpy(np.load(folder / "input.npy"))
    modules = [restore(folder).cuda()]
    if example.is_floating_point() and any(
        isinstance(part, torch.nn.modules.batchnorm._BatchNorm) for part in modules[0].modules()
    ):
        modules.append(torch.jit.optimize_for_inference(torch.jit.trace(modules[0], example.cuda())))
    return [as_graph(module, example) for module in modules]


def race(runnel: Path, folder: Path, session: Path, seconds: float) -> Row:
    expected = np.load(folder / "expected.npy")
    with torch.no_grad():
        forms = peer_forms(folder)
    for form in forms:
        check("PyTorch", form().numpy(), expected, TOLERANCE)
    common = [folder / "model.onnx", "--target", "cuda", "--session", session, "--json"]
    trials = json.loads(output_of(runnel, "tune", *common, "--time", seconds))["trials"]
    run = ["run", *common, "--input", folder / "input.npy", "--output", session, "--strict", "--repeat", RUNS]
    ours, theirs = [], []
    for _ in range(TURNS):
        ours.append(json.loads(output_of(runnel, *run))["latency_ms"])
        check("Runnel", np.load(session / "output_0.npy"), expected, TOLERANCE)
        theirs.append(min(median_ms(form) for form in forms))
    return folder.name, trials, ours, theirs


def race_networks(runnel: Path, sessions: Path, seconds: float, names: list[str], say: Say) -> bool:
    use_true_float32()
    folders = [sessions.with_name("networks") / name for name in names]
    script = Path(__file__).with_name("network_suite.py")
    with ThreadPoolExecutor() as pool:
        missing = [folder for folder in folders if not (folder / "expected.npy").exists()]
        list(pool.map(lambda folder: output_of(sys.executable, "-B", script, folder, 1), missing))
    rows = []
    for folder in folders:
        try:
            rows.append(race(runnel, folder, sessions / folder.name, seconds))
        except (RaceError, RuntimeError) as error:
            say(f"- {folder.name}: FAILED: {error}")
    print_table(say, rows)
    return len(rows) == len(names)
