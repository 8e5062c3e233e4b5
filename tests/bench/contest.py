"""Tune a model from an empty session, check both sides' outputs, and race Runnel against ONNX Runtime."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BUILD = Path(__file__).resolve().parents[2] / "build"


@dataclass
class Result:
    name: str
    runnel_ms: float
    onnxruntime_ms: float
    default_ms: float
    default_ratio: float
    other_ratios: dict[str, float]  # Those of each peer, over the turns that it joined.
    kernels: list[dict[str, Any]]
    ratio: float  # The faster of ONNX Runtime and OpenVINO over Runnel: the median over the turns.
    lowest_ratio: float
    highest_ratio: float
    error: float  # Runnel's largest error, over the largest expected value.
    gflops: float
    kernel_sum_ms: float  # As the tuning left them.
    kernel_sum_ratio: float  # Over the whole model, both timed again in turn.
    tuning_s: float
    trials: int
    failed_trials: int
    trials_per_s: float
    slowest_descent_s: float


def add_flags(parser: argparse.ArgumentParser, seconds: float) -> None:
    parser.add_argument("--time", type=float, default=seconds, help="seconds of tuning for each workload")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=int, default=5, help="how often the two sides alternate")
    parser.add_argument("--target", default="cpu", help="such as cpu:avx2")
    parser.add_argument("--search", default="gradient")


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def runnel(*arguments: object) -> Any:
    return json.loads(output_of(BUILD / "bin" / "runnel", *arguments, "--json"))


def checked_error(side: str, output: Path | Array, expected: Array, tolerance: float) -> float:
    actual = np.load(output) if isinstance(output, Path) else output
    if actual.shape != expected.shape:
        sys.exit(f"{side} gave shape {actual.shape}, not {expected.shape}")
    error = float(np.abs(actual - expected).max() / np.abs(expected).max())
    if not error <= tolerance:
        sys.exit(f"{side} is wrong by {error:.1e} of the largest value")
    return error


def contest(
    name: str,
    model: Path,
    inputs: list[Path],
    expected: Array,
    tolerance: float,
    flags: argparse.Namespace,
    other_peers: Sequence[str] = (),
) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        session = folder / "session"
        workload = [model, "--target", flags.target, "--threads", flags.threads]
        start = time.perf_counter()
        tuned = runnel(
            "tune", *workload, "--session", session, "--time", flags.time, "--search", flags.search
        )
        tuning_s = time.perf_counter() - start
        log = [json.loads(line) for line in (session / "log.jsonl").read_text().splitlines()]

        run = ["run", *workload, "--output", folder, *(f"--input={path}" for path in inputs)]

        def peer_ms(peer: str) -> float:
            side = [
                sys.executable,
                "-B",
                Path(__file__).with_name("peer_side.py"),
                peer,
                model,
                flags.threads,
            ]
            latency = float(output_of(*side, folder / "peer.npy", *inputs))
            checked_error(peer, folder / "peer.npy", expected, tolerance)
            return latency

        ours: list[float] = []
        times: dict[str, list[float]] = {}
        error = 0.0
        for turn in range(flags.turns):
            last = ["--profile"] if turn == flags.turns - 1 else []
            report = runnel(*run, "--session", session, "--strict", *last)
            ours.append(report["latency_ms"])
            error = checked_error("Runnel", folder / "output_0.npy", expected, tolerance)
            for peer in ("onnxruntime", *other_peers):
                if peer != "torch" or turn < flags.other_turns:
                    times.setdefault(peer, []).append(peer_ms(peer))
        default_ms = runnel(*run)["latency_ms"]
        checked_error("Untuned Runnel", folder / "output_0.npy", expected, tolerance)
        is_network = len(tuned["tasks"]) > 1
        sum_ratio = (
            float(output_of(BUILD / "bin" / "runnel-bench", "kernel-sum", session)) if is_network else 1
        )

    by_peer = {
        peer: [their / our for our, their in zip(ours, own, strict=False)] for peer, own in times.items()
    }
    fastest = min(
        (peer for peer in times if peer != "torch"), key=lambda peer: statistics.median(times[peer])
    )
    ratios = by_peer[fastest]
    passed = sum(line.get("status") == "ok" for line in log)
    return Result(
        name=name,
        runnel_ms=statistics.median(ours),
        onnxruntime_ms=statistics.median(times["onnxruntime"]),
        default_ms=default_ms,
        default_ratio=times[fastest][-1] / default_ms,
        other_ratios={peer: statistics.median(values) for peer, values in by_peer.items()},
        kernels=[task | inside for task, inside in zip(tuned["tasks"], report["tasks"], strict=True)],
        ratio=statistics.median(ratios),
        lowest_ratio=min(ratios),
        highest_ratio=max(ratios),
        error=error,
        gflops=sum(task["flops"] * task["count"] for task in tuned["tasks"]) / statistics.median(ours) / 1e6,
        kernel_sum_ms=sum(task["best_ms"] * task["count"] for task in tuned["tasks"]),
        kernel_sum_ratio=sum_ratio,
        tuning_s=tuning_s,
        trials=tuned["trials"],
        failed_trials=tuned["trials"] - passed,
        trials_per_s=passed / tuning_s,
        slowest_descent_s=max((line["propose_s"] for line in log if line["kind"] == "round"), default=0),
    )


def print_heading() -> None:
    print(
        "| workload | default ms | tuned ms | ONNX Runtime ms | ratio (range) | GFLOP/s "
        "| checked trials/s | slowest descent s |"
    )
    print("| --- " * 8 + "|", flush=True)


def print_row(r: Result) -> None:
    print(
        f"| {r.name} | {r.default_ms:.3g} | {r.runnel_ms:.3g} | {r.onnxruntime_ms:.3g} "
        f"| {r.ratio:.2f} ({r.lowest_ratio:.2f}-{r.highest_ratio:.2f}) | {r.gflops:.0f} "
        f"| {r.trials_per_s:.1f} | {r.slowest_descent_s:.2f} |",
        flush=True,
    )


def save(name: str, results: list[Result], summary: dict[str, float], flags: argparse.Namespace) -> None:
    report = {
        "device": runnel("devices")["devices"][-1]["device"],
        "onnxruntime": metadata.version("onnxruntime"),
        "flags": vars(flags),
        "results": [asdict(result) for result in results],
        **summary,
    }
    path = BUILD / "bench" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(report, indent=2, default=str) + "\n")
    print(f"{report['device']}; ONNX Runtime {report['onnxruntime']}; written to {path}")
