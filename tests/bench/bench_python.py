"""Measure the installed Python package: its import, its calls, a server that forks, and torch.compile."""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import runnel
from contest import BUILD, checked_error, output_of, save
from contest import runnel as command_line
from published_suite import model_of
from short_turns import Racer

# Three inputs and a varying size, as a text encoder has, but next to no work.
TINY = (
    "size L = 1..16\ninput int64 a[1, L], int64 b[1, L], int64 c[1, L]\ny[n, i] = a[n, i] + b[n, i] + c[n, i]"
)
WORKERS, THREADS, LONGEST = 4, 2, 64
Row = dict[str, Any]


def measure_package(folder: Path, _: argparse.Namespace) -> Row:
    script = "import time; start = time.perf_counter(); import runnel; print(time.perf_counter() - start)"
    (source := folder / "tiny.rnl").write_text(TINY)
    model, feed = runnel.Model(source, target="cpu"), {name: np.ones((1, 16), "int64") for name in "abc"}
    calls = 20000
    python_us = [1e6 * each / calls for each in timeit.repeat(lambda: model.run(None, feed), number=calls)]
    return {
        "wheel MB": next((BUILD / "dist").glob("*.whl")).stat().st_size / 1e6,
        "import s": statistics.median(float(output_of(sys.executable, "-c", script)) for _ in range(9)),
        "us through Model.run": statistics.median(python_us),
        "us through C": 1e3 * command_line("run", source, "--target=cpu", "--dim=L=16")["latency_ms"],
    }


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def serve(model: runnel.Model, cases: list[tuple[Row, Any]], requests: int, results: Any) -> None:
    def answer(case: int) -> float:
        feed, expected = cases[case]
        return float(np.abs(model.run(None, feed)[0] - expected).max() / np.abs(expected).max())

    errors: list[float] = []
    memory = []
    with ThreadPoolExecutor(THREADS) as threads:
        for tenth in np.array_split(np.random.default_rng().integers(len(cases), size=requests), 10):
            errors += threads.map(answer, tenth)
            memory.append(resident_mb())
    results.put((errors, memory))


def measure_server(folder: Path, flags: argparse.Namespace) -> Row:
    dims: Row = {"batch_size": 1, "sequence_length": (1, LONGEST)}
    encoder = model_of(flags.encoder)
    session = runnel.tune(encoder, folder, time=flags.time, target="cpu", dims=dims, progress=False)
    model = runnel.Model(encoder, session, threads=THREADS)
    peer, random, cases = onnxruntime.InferenceSession(encoder), np.random.default_rng(0), []
    for length in [*range(1, LONGEST + 1)] * 2:
        ids = random.integers(1000, 20000, (1, length))
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        cases.append((feed, peer.run(None, feed)[0]))
    del peer
    context, start = multiprocessing.get_context("fork"), time.perf_counter()
    results = context.Queue()
    for _ in range(WORKERS):
        context.Process(target=serve, args=(model, cases, flags.requests // WORKERS, results)).start()
    errors, memory = zip(*(results.get(timeout=3600) for _ in range(WORKERS)), strict=True)
    if not np.max(errors) < 1e-4:
        sys.exit(f"An answer is wrong by {np.max(errors):.1e} of its largest value")
    return {
        "requests": np.size(errors),
        "a second": np.size(errors) / (time.perf_counter() - start),
        "largest error": np.max(errors),
        "MB after a tenth": max(each[0] for each in memory),
        "most growth since, MB": max(each[-1] - each[0] for each in memory),
    }


def race_backends(module: Any, example: Any, folder: Path, flags: argparse.Namespace) -> Row:
    import torch

    torch.save(module.eval(), folder / "module.pt")
    row: Row = {}
    with ExitStack() as stack:
        racers = {}
        # The second start of Runnel finds the first one's cache.
        for name in ("eager", "inductor", "runnel", "runnel again"):
            start = time.perf_counter()
            racer = Racer(name.split()[0], folder / "module.pt", len(os.sched_getaffinity(0)), [example])
            racers[name.split()[0]] = stack.enter_context(closing(racer))
            row[f"{name}: s to start"] = time.perf_counter() - start
        row["error"] = checked_error("Runnel", racers["runnel"].output, racers["eager"].output, 1e-4)
        checked_error("Inductor", racers["inductor"].output, racers["eager"].output, 1e-4)
        for racer in [*racers.values()] * flags.turns:
            racer.take_turn()
    for name, racer in racers.items():
        row[f"{name} ms"] = statistics.median(racer.times)
    for name in ("eager", "inductor"):
        ratios = np.divide(racers[name].times, racers["runnel"].times)
        row[f"ratio to {name} (quartiles)"] = "{1:.2f} ({0:.2f}-{2:.2f})".format(
            *statistics.quantiles(ratios)
        )
    return row


def measure_resnet50(folder: Path, flags: argparse.Namespace) -> Row:
    import torchvision

    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    return race_backends(torchvision.models.resnet50(), image, folder, flags)


def measure_bert(folder: Path, flags: argparse.Namespace) -> Row:
    import transformers

    ids = np.random.default_rng(0).integers(1000, 20000, (1, 128))
    return race_backends(
        transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased"), ids, folder, flags
    )


PARTS = {
    "package": measure_package,
    "server": measure_server,
    "resnet50": measure_resnet50,
    "bert": measure_bert,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench python", description=__doc__)
    parser.add_argument("encoder", nargs="?", default="minilm", help="for the server: a BERT as ONNX")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--time", type=float, default=60, help="seconds of tuning for the server")
    parser.add_argument("--requests", type=int, default=10000)
    parser.add_argument("--turns", type=int, default=15)
    flags = parser.parse_args()
    rows = {}
    for part in flags.parts:
        with tempfile.TemporaryDirectory() as folder:
            rows[part] = PARTS[part](Path(folder), flags)
        for name, value in rows[part].items():
            print(f"| {part} | {name} | {value if isinstance(value, str) else f'{value:.4g}'} |", flush=True)
    save("python", {"rows": rows}, flags)


if __name__ == "__main__":
    main()
