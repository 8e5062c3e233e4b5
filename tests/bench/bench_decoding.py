"""Tune a language model once for its prompts and its steps, and race its exported library at generating text.

decoder_export.py writes such models. The limit is the rate at which the measured bandwidth of main memory
delivers every weight that a step needs.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnx

from contest import BUILD, add_flags, export_library, measure_limits, output_of, print_named_row, save, tune

# To SmolLM2's tokenizer, "Once upon a time, in a small village by the sea, there lived".
PROMPT = [6403, 1980, 253, 655, 28, 281, 253, 1165, 6560, 411, 260, 3426, 28, 665, 4161]
SIZES = ["--dim=tokens=1..64", "--dim=past=0..511", "--typical=tokens=1,1,16", "--typical=past=24,96,0"]


def smollm2() -> list[Path]:
    """In float32 and with 4-bit weights. Both are made if they are not there yet."""
    folder = BUILD / "bench" / "smollm2"
    if not (folder / "4bit.onnx").exists():
        script = Path(__file__).with_name("decoder_export.py")
        output_of(sys.executable, "-B", script, "HuggingFaceTB/SmolLM2-135M-Instruct", folder)
    return [folder / "float.onnx", folder / "4bit.onnx"]


def bytes_per_step(model: Path) -> int:
    """A step takes only a row from a table that it gathers from."""
    graph = onnx.load(model).graph
    tables = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    return sum(len(tensor.raw_data) for tensor in graph.initializer if tensor.name not in tables)


def llama_rate(gguf: Path, flags: argparse.Namespace) -> float:
    words = ["-m", gguf, "-t", flags.threads, "-p", 0, "-d", len(PROMPT), "-n", flags.tokens, "-r", 1]
    return float(json.loads(output_of(flags.llama_bench, *words, "-o", "json"))[0]["avg_ts"])


def measure(model: Path, home: Path, flags: argparse.Namespace) -> dict[str, float]:
    session, library = home / "session", home / "library"
    if not library.exists():
        tune(model, session, flags, *SIZES)
        export_library(session, library)
    gguf = model.with_suffix(".gguf")
    turns: dict[str, list[Any]] = {"runnel": [], "onnxruntime": []}
    llama = []
    for _ in range(flags.turns):
        for name, source in ("runnel", library), ("onnxruntime", model):
            side = [sys.executable, "-B", Path(__file__).with_name("decoder_side.py"), source, flags.threads]
            turns[name].append(json.loads(output_of(*side, flags.tokens, *PROMPT)))
        if flags.llama_bench and gguf.exists():
            llama.append(llama_rate(gguf, flags))

    pairs = list(zip(turns["runnel"], turns["onnxruntime"], strict=True))
    agree = [a == b for a, b in zip(*(side["tokens"] for side in pairs[0]), strict=True)]
    row: dict[str, float] = {"same tokens": [*agree, False].index(False)}
    for figure in "prompt ms", "tokens/s":
        row |= {
            f"{name} {figure}": statistics.median(turn[figure] for turn in own) for name, own in turns.items()
        }
    ratios = [ours["tokens/s"] / theirs["tokens/s"] for ours, theirs in pairs]
    row |= {"ratio": statistics.median(ratios), "lowest": min(ratios), "highest": max(ratios)}
    row["llama.cpp tokens/s"] = statistics.median(llama) if llama else float("nan")
    bandwidth = measure_limits(flags.threads)["memory_gb_s"]
    return row | {"limit tokens/s": bandwidth * 1e9 / bytes_per_step(model)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench decoding", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="by default SmolLM2-135M, in float32 and 4 bits")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument(
        "--llama-bench", help="llama.cpp's program, for a .gguf file of the same name as a model"
    )
    parser.add_argument("--keep", type=Path, help="a folder that keeps the sessions and libraries")
    add_flags(parser, seconds=120)
    flags = parser.parse_args()
    rows: dict[str, dict[str, float]] = {}
    for model in flags.models or smollm2():
        with tempfile.TemporaryDirectory() as scratch:
            rows[model.stem] = measure(model, (flags.keep or Path(scratch)).resolve() / model.stem, flags)
        print_named_row("model", rows)
    save("decoding", {"rows": rows}, flags)


if __name__ == "__main__":
    main()
