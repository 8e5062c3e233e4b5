"""Tune whole networks, and race them against ONNX Runtime, PyTorch and OpenVINO."""

import argparse
import json
import statistics
import sys
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np

from contest import BUILD, Result, add_flags, contest, output_of, save

NAMES = ("resnet50", "mobilenet_v2", "r3d_18", "dcgan", "vit_b_32", "bert_base", "llama_block")
OTHER_PEERS = ("torch", "openvino")
KERNELS_SHOWN = 5


def folder_of(name: str, batch: int) -> Path:
    if name not in NAMES:
        return Path(name).resolve()
    folder = BUILD / "bench" / f"batch_{batch}" / name
    if not (folder / "expected.npy").exists():
        output_of(sys.executable, "-B", Path(__file__).with_name("network_suite.py"), folder, batch)
    return folder


def print_row(r: Result, limits: dict[str, float]) -> None:
    others = [
        f"{r.other_ratios[peer]:.2f}" if peer in r.other_ratios else "-"
        for peer in ("onnxruntime", *OTHER_PEERS)
    ]
    print(
        f"| {r.name} | {r.runnel_ms:.3g} "
        f"| {r.ratio:.2f} ({r.lowest_ratio:.2f}-{r.highest_ratio:.2f}) | {' | '.join(others)} "
        f"| {r.default_ratio:.2f} | {r.gflops / limits['gflops']:.0%} | {r.kernel_sum_ratio:.2f} "
        f"| {r.error:.0e} |",
        flush=True,
    )


def roofline_ms(kernel: dict[str, Any], limits: dict[str, float]) -> float:
    """Weights that overflow the caches come from memory, and all else from the last cache."""
    cold = kernel["constant_bytes"] if kernel["cold_constants"] else 0
    moving = cold / limits["memory_gb_s"] + (kernel["bytes"] - cold) / limits["cache_gb_s"]
    return float(max(kernel["flops"] / limits["gflops"], moving) / 1e6)


def print_kernels(result: Result, limits: dict[str, float]) -> None:
    for kernel in result.kernels:
        kernel["roofline_ms"] = roofline_ms(kernel, limits)
        kernel["lost_ms"] = (kernel["latency_ms"] - kernel["roofline_ms"]) * kernel["count"]
    for kernel in sorted(result.kernels, key=lambda kernel: -kernel["lost_ms"])[:KERNELS_SHOWN]:
        times = " | ".join(f"{kernel[key]:.3g}" for key in ("latency_ms", "roofline_ms", "lost_ms"))
        print(f"| {result.name} | {kernel['name']} | {kernel['sketch']} | {kernel['count']} | {times} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench networks", description=__doc__)
    parser.add_argument(
        "networks",
        nargs="*",
        default=NAMES,
        help=f"of {', '.join(NAMES)}; or a folder with model.onnx, input.npy and expected.npy",
    )
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--other-turns", type=int, default=2, help="the turns that PyTorch joins")
    add_flags(parser, seconds=60)
    flags = parser.parse_args()
    folders = [folder_of(name, flags.batch) for name in flags.networks]
    for path in (folder / name for folder in folders for name in ("model.onnx", "input.npy", "expected.npy")):
        if not path.is_file():
            parser.error(f"there is no {path}")

    def measure_limits() -> Any:
        return json.loads(output_of(BUILD / "bin" / "runnel-bench", "limits", "--threads", flags.threads))

    limits = measure_limits()
    print(
        "| network | Runnel ms | to the faster peer (range) | to ONNX Runtime | to PyTorch | to OpenVINO "
        "| untuned ratio | share of peak | kernel sum / whole | error |"
    )
    print("| --- " * 10 + "|", flush=True)
    results = []
    for folder in folders:
        peers = [
            peer
            for peer in OTHER_PEERS
            if util.find_spec(peer) and (peer != "torch" or (folder / "module.pt").exists())
        ]
        expected = np.load(folder / "expected.npy")
        results.append(
            contest(folder.name, folder / "model.onnx", [folder / "input.npy"], expected, 1e-3, flags, peers)
        )
        limits = {key: max(value, limits[key]) for key, value in measure_limits().items()}
        print_row(results[-1], limits)

    print(
        "\n| network | kernel | sketch | count | ms in the model | roofline ms | ms lost in all |\n"
        + "| --- " * 7
        + "|"
    )
    for result in results:
        print_kernels(result, limits)
    mean = statistics.geometric_mean(result.ratio for result in results)
    print(f"\ngeometric mean: {mean:.2f}; the machine's limits: {limits}")
    save(
        f"networks_batch_{flags.batch}_threads_{flags.threads}",
        results,
        {"geometric_mean": mean, **limits},
        flags,
    )


if __name__ == "__main__":
    main()
