"""Tune operators on the GPU, and time cuBLAS and cuDNN on the same tensors through PyTorch.

gpu_operators.py SETTING COUNT
"""

import json
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gpu_race import TURNS, RaceError, Row, Setting, check, each_precision, print_table

Entry = tuple[str, list[tuple[int, ...]], Callable[..., Any]]
SAMPLE_MS = 0.2
SAMPLES = 25
TOLERANCE = 1e-4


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
REHEARSED: list[Entry] = [dense(8, 16, 32), conv(4, 6, 8, 3)]


def batch_timer(setting: Setting, call: Callable[[], Any]) -> Callable[[], float]:
    runs = 1
    for _ in range(2):  # A lone short run is mostly its two events.
        sample = setting.timer(call, runs)
        runs = int(np.ceil(SAMPLE_MS / min(sample() for _ in range(3))))
    return setting.timer(call, runs)


def tune_and_check(setting: Setting, folder: Path, entry: Entry) -> tuple[Row, list[Callable[[], float]]]:
    """The operator's row, and a timer for the peer in each precision."""
    text, shapes, peer = entry
    row = Row(text, setting.tune(text, folder))
    torch.manual_seed(0)
    tensors = [torch.randn(shape) for shape in shapes]
    inputs = []
    for name, tensor in zip("xw", tensors, strict=False):
        np.save(folder / f"{name}.npy", tensor.numpy())
        inputs.append(f"--input={name}={folder}/{name}.npy")
    setting.json_of("run", text, "--session", folder, *inputs, "--strict", "--repeat", 1, "--output", folder)
    expected = peer(*(tensor.double() for tensor in tensors)).numpy()
    check("Runnel", np.load(folder / "output_0.npy"), expected, TOLERANCE)

    call = partial(peer, *(tensor.to(setting.device) for tensor in tensors))
    timers = []
    for tolerance in each_precision(TOLERANCE):
        check("PyTorch", call().cpu().numpy(), expected, tolerance)
        timers.append(batch_timer(setting, call))
    return row, timers


def main() -> None:
    setting = Setting(sys.argv[1])
    entries = REHEARSED if setting.rehearses else SUITE[: int(sys.argv[2])]
    raced = {}
    for number, entry in enumerate(entries):
        folder = setting.sessions / f"operator_{number}"
        try:
            raced[folder] = tune_and_check(setting, folder, entry)
        except RaceError as error:
            print(f"- {entry[0]}: FAILED: {error}\n", flush=True)
    for _ in range(TURNS if raced else 0):
        ours = json.loads(setting.output_of(setting.runnel.with_name("runnel-bench"), "retime", *raced))
        for (row, timers), our_ms in zip(raced.values(), ours, strict=True):
            row.ours.append(our_ms)
            for sample, times in zip(timers, row.peers, strict=True):
                times.append(statistics.median(sample() for _ in range(SAMPLES)))
    print_table([row for row, _ in raced.values()])
    sys.exit(0 if len(raced) == len(entries) else 1)


if __name__ == "__main__":
    main()
