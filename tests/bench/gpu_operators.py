"""Tune operators on the GPU, and time cuBLAS and cuDNN on the same tensors through PyTorch, with TF32 off."""

import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gpu_race import TURNS, RaceError, Say, check, output_of, print_table, use_true_float32

Entry = tuple[str, list[tuple[int, ...]], Callable[..., Any]]
SAMPLE_MS = 0.2


def dense(m: int, n: int, k: int) -> Entry:
    return f"dense:m={m},n={n},k={k}", [(m, k), (n, k)], functional.linear


def conv(c: int, side: int, k: int, r: int, stride: int = 1, groups: int = 1) -> Entry:
    text = f"conv2d:c={c},h={side},w={side},k={k},r={r},stride={stride},pad={r // 2},groups={groups}"
    peer = partial(functional.conv2d, stride=stride, padding=r // 2, groups=groups)
    return text, [(1, c, side, side), (k, c // groups, r, r)], peer


SUITE: list[Entry] = [
    dense(197, 768, 3072),
    conv(64, 56, 64, 3),
    conv(1024, 14, 256, 1),
    ("softmax:m=1536,n=128", [(1536, 128)], partial(torch.softmax, dim=-1)),
    dense(128, 768, 768),
    dense(50, 3072, 768),
    dense(1, 1000, 2048),
    dense(100, 11008, 4096),
    ("matmul:b=12,m=128,n=128,k=64", [(12, 128, 64), (12, 64, 128)], torch.matmul),
    conv(512, 7, 512, 3),
    conv(3, 224, 64, 7, stride=2),
    conv(144, 56, 144, 3, groups=144),
    (
        "conv2d_transpose:c=256,h=8,w=8,k=128,r=4,stride=2,pad=1",
        [(1, 256, 8, 8), (256, 128, 4, 4)],
        partial(functional.conv_transpose2d, stride=2, padding=1),
    ),
    (
        "conv3d:c=128,d=8,h=28,w=28,k=128,r=3,pad=1",
        [(1, 128, 8, 28, 28), (128, 128, 3, 3, 3)],
        partial(functional.conv3d, padding=1),
    ),
    (
        "max_pool:c=64,h=112,w=112,r=3,stride=2,pad=1",
        [(1, 64, 112, 112)],
        partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1),
    ),
]


def graph_ms(call: Callable[[], Any], runs: int) -> float:
    """As Runnel's worker times a kernel: a batch in one CUDA graph, between two events."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(runs):
            call()
    samples = []
    for _ in range(25):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(float(start.elapsed_time(end)) / runs)
    return statistics.median(samples)


def tune_and_check(runnel: Path, folder: Path, seconds: float, entry: Entry) -> tuple[int, Callable[[], Any]]:
    """The number of trials, and the peer's call."""
    text, shapes, peer = entry
    common = [text, "--target", "cuda", "--session", folder, "--json"]
    trials = json.loads(output_of(runnel, "tune", *common, "--time", seconds))["trials"]

    torch.manual_seed(0)
    tensors = [torch.randn(shape) for shape in shapes]
    inputs = []
    for name, tensor in zip("xw", tensors, strict=False):
        np.save(folder / f"{name}.npy", tensor.numpy())
        inputs.append(f"--input={name}={folder}/{name}.npy")
    output_of(runnel, "run", *common, *inputs, "--strict", "--repeat", 1, "--output", folder)
    expected = peer(*(tensor.double() for tensor in tensors)).numpy()
    call = partial(peer, *(tensor.cuda() for tensor in tensors))
    check("Runnel", np.load(folder / "output_0.npy"), expected, 1e-4)
    check("the peer", call().cpu().numpy(), expected, 1e-4)
    return trials, call


def peer_ms(call: Callable[[], Any]) -> float:
    runs = 1
    for _ in range(2):  # A lone short run is mostly its launch.
        runs = int(np.ceil(SAMPLE_MS / graph_ms(call, runs)))
    return graph_ms(call, runs)


def race_operators(runnel: Path, sessions: Path, seconds: float, everything: bool, say: Say) -> bool:
    use_true_float32()
    entries = SUITE if everything else SUITE[:4]
    names, folders, trials, calls = [], [], [], []
    for number, entry in enumerate(entries):
        try:
            count, call = tune_and_check(runnel, sessions / str(number), seconds, entry)
        except RaceError as error:
            say(f"- {entry[0]}: FAILED: {error}")
            continue
        names.append(entry[0])
        folders.append(sessions / str(number))
        trials.append(count)
        calls.append(call)
    ours, theirs = [], []
    for _ in range(TURNS if names else 0):
        ours.append(json.loads(output_of(runnel.with_name("runnel-bench"), "retime", *folders)))
        theirs.append([peer_ms(call) for call in calls])
    print_table(
        say, list(zip(names, trials, zip(*ours, strict=True), zip(*theirs, strict=True), strict=True))
    )
    return len(names) == len(entries)
