"""Tune operators on the GPU, and time cuBLAS and cuDNN on the same tensors through PyTorch.

gpu_operators.py SETTING COUNT PRECISION
"""

import json
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from gpu_race import TURNS, RaceError, Row, Setting, check, each_peer, print_table

Entry = tuple[str, list[tuple[int, ...]], Callable[..., Any]]
SAMPLE_MS = 0.2
SAMPLES = 25
TOLERANCES = {"float32": 1e-4, "tf32": 2e-3, "float16": 2e-3}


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


def operands_of(entry: Entry, precision: str) -> list[Any]:
    generator = torch.Generator().manual_seed(0)
    dtype = torch.float16 if precision == "float16" else torch.float32
    return [torch.randn(shape, generator=generator).to(dtype) for shape in entry[1]]


def our_output(setting: Setting, folder: Path, row: Row, tensors: list[Any]) -> Any:
    inputs = []
    for name, tensor in zip("xw", tensors, strict=False):
        np.save(folder / f"{name}.npy", tensor.numpy())
        inputs.append(f"--input={name}={folder}/{name}.npy")
    setting.json_of(
        "run", row.name, "--session", folder, *inputs, "--strict", "--repeat", 1, "--output", folder
    )
    return np.load(folder / "output_0.npy")


def checked_timers(
    setting: Setting, entry: Entry, precision: str, ours: Any
) -> dict[str, Callable[[], float]]:
    """A timer for each of PyTorch's settings, once both sides are seen to be right."""
    peer, tensors = entry[2], [tensor.to(setting.device) for tensor in operands_of(entry, precision)]
    expected = peer(*(tensor.double() for tensor in tensors)).cpu().numpy()
    check("Runnel", ours, expected, TOLERANCES[precision])
    timers = {}
    for name, tolerance in each_peer(precision, TOLERANCES[precision]):
        check("PyTorch", peer(*tensors).cpu().numpy(), expected, tolerance)
        timers[name] = batch_timer(setting, partial(peer, *tensors))
    return timers


def main() -> None:
    setting, precision = Setting(sys.argv[1]), sys.argv[3]
    suite = REHEARSED if setting.rehearses else SUITE[: int(sys.argv[2])]
    # TF32 changes only the products with weights.
    entries = [entry for entry in suite if precision != "tf32" or entry[0].startswith(("dense", "conv"))]
    folders = [setting.sessions / f"{precision}_operator_{suite.index(entry)}" for entry in entries]
    raced = {}
    with ThreadPoolExecutor(8) as pool:
        rows = []
        for entry, folder in zip(entries, folders, strict=True):
            text = entry[0] + (",type=float16" if precision == "float16" else "")
            rows.append(
                Row(
                    text,
                    setting.tune(text, folder, "--precision", "tf32" if precision == "tf32" else "exact"),
                )
            )
        outputs = [
            pool.submit(our_output, setting, folder, row, operands_of(entry, precision))
            for entry, folder, row in zip(entries, folders, rows, strict=True)
        ]
    for entry, folder, row, output in zip(entries, folders, rows, outputs, strict=True):
        try:
            raced[folder] = row, checked_timers(setting, entry, precision, output.result())
        except RaceError as error:
            print(f"- {row.name}: FAILED: {error}\n", flush=True)
    for _ in range(TURNS if raced else 0):
        ours = json.loads(setting.output_of(setting.runnel.with_name("runnel-bench"), "retime", *raced))
        for (row, timers), our_ms in zip(raced.values(), ours, strict=True):
            row.ours.append(our_ms)
            for name, sample in timers.items():
                row.peers[name].append(statistics.median(sample() for _ in range(SAMPLES)))
    print_table([row for row, _ in raced.values()])
    sys.exit(0 if len(raced) == len(entries) else 1)


if __name__ == "__main__":
    main()
