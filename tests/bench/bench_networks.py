"""Tune whole networks, and race them against ONNX Runtime, PyTorch, OpenVINO or another build of Runnel."""

import argparse
import statistics
import sys
import tempfile
from importlib import util
from pathlib import Path

import numpy as np

import other_build
from contest import BUILD, Result, add_flags, contest, measure_limits, output_of, save, tune

NAMES = ("resnet50", "mobilenet_v2", "r3d_18", "dcgan", "vit_b_32", "bert_base", "llama_block")
PEERS = ("onnxruntime", "torch", "openvino")
# Seeded weights magnify rounding, so the narrow types get room that a trained model does not need.
EXACT_TOLERANCE, ROUNDED_TOLERANCE = 1e-3, 0.3
KERNELS_SHOWN = 5


def folder_of(name: str, batch: int) -> Path:
    if name not in NAMES:
        return Path(name).resolve()
    folder = BUILD / "bench" / f"batch_{batch}" / name
    if not (folder / "expected.npy").exists():
        output_of(sys.executable, "-B", Path(__file__).with_name("network_suite.py"), folder, batch)
    return folder


def peers_for(folder: Path, flags: argparse.Namespace) -> list[str]:
    peers = [peer for peer in flags.peers if util.find_spec(peer)]
    if not (folder / "module.pt").exists():
        peers = [peer for peer in peers if peer != "torch"]
    if flags.precision != "exact":
        peers = ["openvino_default" if peer == "openvino" else peer for peer in peers]
    return peers


def print_row(r: Result, limits: dict[str, float]) -> None:
    ratios = {peer.removesuffix("_default"): ratio for peer, ratio in r.other_ratios.items()}
    others = [f"{ratios[peer]:.2f}" if peer in ratios else "-" for peer in PEERS]
    print(
        f"| {r.name} | {r.runnel_ms:.3g} "
        f"| {r.ratio:.2f} ({r.lowest_ratio:.2f}-{r.highest_ratio:.2f}) | {' | '.join(others)} "
        f"| {r.default_ratio:.2f} | {r.gflops / limits['gflops']:.0%} | {r.kernel_sum_ratio:.2f} "
        f"| {r.error:.0e} |",
        flush=True,
    )


def print_kernels(result: Result) -> None:
    for kernel in result.kernels:
        kernel["roofline_ms"] = kernel["roofline"]["ms"]
        kernel["lost_ms"] = (kernel["latency_ms"] - kernel["roofline_ms"]) * kernel["count"]
    for kernel in sorted(result.kernels, key=lambda kernel: -kernel["lost_ms"])[:KERNELS_SHOWN]:
        times = " | ".join(f"{kernel[key]:.3g}" for key in ("latency_ms", "roofline_ms", "lost_ms"))
        print(f"| {result.name} | {kernel['name']} | {kernel['sketch']} | {kernel['count']} | {times} |")


def print_against_peers(results: list[Result], limits: dict[str, float]) -> None:
    print(
        "\n| network | Runnel ms | to the faster peer (range) | to ONNX Runtime | to PyTorch | to OpenVINO "
        "| untuned ratio | share of peak | kernel sum / whole | error |\n" + "| --- " * 10 + "|"
    )
    for result in results:
        print_row(result, limits)
    print(
        "\n| network | kernel | sketch | count | ms in the model | roofline ms | ms lost in all |\n"
        + "| --- " * 7
        + "|"
    )
    for result in results:
        print_kernels(result)
    mean = statistics.geometric_mean(result.ratio for result in results)
    print(f"\ngeometric mean: {mean:.2f}; the machine's limits: {limits}")


def highest_limits(so_far: dict[str, float], threads: int) -> dict[str, float]:
    return {key: max(value, so_far.get(key, 0)) for key, value in measure_limits(threads).items()}


def parse_flags() -> tuple[argparse.Namespace, list[Path]]:
    parser = argparse.ArgumentParser(prog="./dev bench networks", description=__doc__)
    parser.add_argument(
        "networks",
        nargs="*",
        default=NAMES,
        help=f"of {', '.join(NAMES)}; or a folder with model.onnx, input.npy and expected.npy",
    )
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, default=PEERS, help="with no name, none is raced"
    )
    parser.add_argument("--other-turns", type=int, default=1, help="the turns that PyTorch joins")
    add_flags(parser, seconds=60)
    parser.set_defaults(turns=3)
    other_build.add_flags(parser)
    flags = parser.parse_args()
    if set(flags.peers) == {"torch"}:
        parser.error("the main ratio is against onnxruntime or openvino, so --peers needs one of them")
    if not flags.peers and not flags.beside:
        parser.error("there is nothing to race: name --peers or --beside")
    if flags.beside and not (flags.beside / "runnel").is_file():
        parser.error(f"there is no {flags.beside / 'runnel'}")
    folders = [folder_of(name, flags.batch) for name in flags.networks]
    for path in (folder / name for folder in folders for name in ("model.onnx", "input.npy", "expected.npy")):
        if not path.is_file():
            parser.error(f"there is no {path}")
    return flags, folders


def main() -> None:
    flags, folders = parse_flags()
    tolerance = EXACT_TOLERANCE if flags.precision == "exact" else ROUNDED_TOLERANCE
    limits = highest_limits({}, flags.threads) if flags.peers else {}
    results: list[Result] = []
    pairs: list[other_build.Pair] = []
    setting = f"batch_{flags.batch}_threads_{flags.threads}_{flags.precision}"
    # The results are saved after each network, so that a later failure loses none.
    for folder in folders:
        inputs, expected = [folder / "input.npy"], np.load(folder / "expected.npy")
        with tempfile.TemporaryDirectory() as scratch:
            tuning = tune(folder / "model.onnx", Path(scratch) / "session", flags)
            if flags.beside:
                pairs.append(other_build.race(folder.name, tuning, inputs, expected, tolerance, flags))
                print(f"{folder.name}: {pairs[-1].ratio:.3f} to the other build", flush=True)
                save(f"beside_{setting}", {"results": pairs}, flags)
            if peers := peers_for(folder, flags):
                results.append(contest(folder.name, tuning, inputs, expected, tolerance, flags, peers))
                limits = highest_limits(limits, flags.threads)
                print(f"{folder.name}: {results[-1].ratio:.2f} to the faster peer", flush=True)
                save(f"networks_{setting}", {"results": results, **limits}, flags)
    if results:
        print_against_peers(results, limits)
    if pairs:
        other_build.print_table(pairs)


if __name__ == "__main__":
    main()
