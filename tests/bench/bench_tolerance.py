"""Tune published models within a tolerance, judge them on other real inputs, and race their peers' float32.

The errors come from the exported library, against ONNX Runtime's float32. For smollm2, the other side is
Runnel's own exact model, and the measure is the perplexity of a real text.
"""

import argparse
import ctypes
import json
import runpy
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench_decoding import PROMPT, SIZES, smollm2
from bench_published import dimension_flags, numbered
from contest import (
    Array,
    add_flags,
    export_library,
    output_of,
    print_named_row,
    runnel,
    save,
    time_peer,
    tune,
)
from peer_side import library_side, openvino_side
from published_suite import folder_of
from real_inputs import TOKENIZERS, Feed, paragraphs, pictures, save_samples, texts, tokenizer_of

MODELS = ("minilm", "bert", "dinov2", "resnet18", "smollm2")
PEERS = ("onnxruntime", "openvino")
SAMPLES, OTHERS = 16, 48
PERPLEXITY_TOKENS = 128

Row = dict[str, float]
Runner = Callable[[list[Array]], Array]


def rms_error(found: Array, wanted: Array) -> float:
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def onnxruntime_runner(model: Path) -> tuple[Runner, list[str]]:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [declared.name for declared in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0], names


def side_runner(side: Any, source: Path, threads: int, example: list[Array]) -> Runner:
    buffers = [array.copy() for array in example]
    run, result = side(source, threads, buffers)

    def runner(inputs: list[Array]) -> Array:
        for buffer, array in zip(buffers, inputs, strict=True):
            buffer[...] = array
        run()
        return np.array(result())

    return runner


def similarity_ranks(states: list[Array], inputs: list[list[Array]]) -> Array:
    """Of the cosines between all pairs of texts, each of which is the mean of its tokens' states."""
    means = np.stack([state[each[1] > 0].mean(0) for state, each in zip(states, inputs, strict=True)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return np.argsort(np.argsort((means @ means.T)[np.triu_indices(len(means), 1)]))


def judged(runner: Runner, inputs: list[list[Array]], exact: list[Array], prefix: str = "") -> Row:
    found = [runner(each) for each in inputs]
    row = {
        "error": rms_error(np.stack(found), np.stack(exact)),
        "worst error": max(map(rms_error, found, exact)),
    }
    if len(inputs[0]) > 1:
        row["Spearman"] = np.corrcoef(similarity_ranks(found, inputs), similarity_ranks(exact, inputs))[0, 1]
    elif exact[0].ndim == 2:
        row["same class"] = statistics.mean(
            int(a.argmax() == b.argmax()) for a, b in zip(found, exact, strict=True)
        )
    return {prefix + name: value for name, value in row.items()}


def tolerance_flags(feeds: list[Feed], scratch: Path, flags: argparse.Namespace) -> list[object]:
    return ["--tolerance", flags.tolerance, "--samples", save_samples(feeds, scratch / "samples")]


def choice_figures(report: Any) -> Row:
    return {"held-out error": report["held_out_error"], "pricing s": report["accuracy"]["pricing_s"]}


def raced(name: str, session: Path, scratch: Path, flags: argparse.Namespace) -> Row:
    folder = folder_of(name)
    inputs = numbered(folder, "input")
    files = {"": folder} | ({"int8 ": folder_of("minilm_int8")} if name == "minilm" else {})
    ours: list[float] = []
    times: dict[str, dict[str, list[float]]] = {prefix: {peer: [] for peer in PEERS} for prefix in files}
    for _ in range(flags.turns):
        run = ["run", folder / "model.onnx", "--session", session, "--strict"]
        ours.append(runnel(*run, *(f"--input={path}" for path in inputs))["latency_ms"])
        for prefix, source in files.items():
            for peer, own in times[prefix].items():
                own.append(
                    time_peer(peer, source / "model.onnx", inputs, scratch / "peer.npy", flags.threads)
                )
    row = {"runnel ms": statistics.median(ours)}
    for prefix, by_peer in times.items():
        fastest = min(by_peer.values(), key=statistics.median)
        ratios = [their / our for our, their in zip(ours, fastest, strict=True)]
        figures = {"peer ms": statistics.median(fastest), "ratio": statistics.median(ratios)}
        figures |= {"lowest": min(ratios), "highest": max(ratios)}
        row |= {prefix + figure: value for figure, value in figures.items()}
    return row


def measure_encoder(name: str, seed: int, scratch: Path, flags: argparse.Namespace) -> Row:
    folder = folder_of(name)
    model, session = folder / "model.onnx", scratch / "session"
    count = SAMPLES + OTHERS
    inputs = texts(name, count, seed) if name in TOKENIZERS else pictures(count, seed)
    reference, names = onnxruntime_runner(model)
    feeds = [dict(zip(names, each, strict=True)) for each in inputs[:SAMPLES]]
    more = [*dimension_flags(model, numbered(folder, "input")), *tolerance_flags(feeds, scratch, flags)]
    row = choice_figures(tune(model, session, flags, *more, "--seed", seed).report)
    if flags.turns:
        row |= raced(name, session, scratch, flags)
    others = inputs[SAMPLES:]
    exact = [reference(each) for each in others]
    library = export_library(session, scratch / "library")
    row |= judged(side_runner(library_side, library, flags.threads, others[0]), others, exact)
    if name == "minilm" and flags.turns:
        published = folder_of("minilm_int8") / "model.onnx"
        row |= judged(onnxruntime_runner(published)[0], others, exact, "int8 onnxruntime ")
        row |= judged(
            side_runner(openvino_side, published, flags.threads, others[0]), others, exact, "int8 openvino "
        )
    return row


def decoder_samples(model: Path, token_lists: list[list[int]]) -> list[Feed]:
    """Steps with a real past of 16 to 106 tokens, which ONNX Runtime computes."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    caches = session.get_inputs()[3:]

    def feed_of(tokens: list[int], past: int, kept: list[Array]) -> Feed:
        end = past + len(tokens)
        rows = {"input_ids": tokens, "attention_mask": [1] * end, "position_ids": range(past, end)}
        feed = {name: np.array([row], np.int64) for name, row in rows.items()}
        return feed | {cache.name: array for cache, array in zip(caches, kept, strict=True)}

    empty = [np.zeros([n if isinstance(n, int) else 0 for n in cache.shape], np.float32) for cache in caches]
    feeds = []
    for number, tokens in enumerate(token_lists):
        past = min(16 + 6 * number, len(tokens) - 1)
        kept = session.run(None, feed_of(tokens[:past], 0, empty))[1:]
        feeds.append(feed_of([tokens[past]], past, kept))
    return feeds


def perplexity(library: Path, token_lists: list[list[int]], threads: int) -> float:
    decoder = runpy.run_path(str(library / "generate.py"))["Decoder"](threads)
    conversation = ctypes.c_void_p()
    decoder.check(decoder.library.model_conversation_create(decoder.instance, ctypes.byref(conversation)))
    surprises = []
    for tokens in token_lists:
        for past in range(min(len(tokens) - 1, PERPLEXITY_TOKENS)):
            logits = decoder.step(conversation, [tokens[past]], past).astype(np.float64)
            surprises.append(np.logaddexp.reduce(logits) - logits[tokens[past + 1]])
    return float(np.exp(np.mean(surprises)))


def measure_decoder(seed: int, scratch: Path, flags: argparse.Namespace) -> Row:
    model = smollm2()[0]
    token_lists = tokenizer_of("smollm2")(paragraphs(seed)[: 2 * SAMPLES])["input_ids"]
    flags = argparse.Namespace(**vars(flags) | {"tolerance": flags.decoder_tolerance})
    more = tolerance_flags(decoder_samples(model, token_lists[:SAMPLES]), scratch, flags)
    row = choice_figures(tune(model, scratch / "rounded", flags, *SIZES, *more, "--seed", seed).report)
    tune(model, scratch / "exact", flags, *SIZES)
    libraries = {
        name: export_library(scratch / name, scratch / f"{name}_library") for name in ("rounded", "exact")
    }
    rates: dict[str, list[float]] = {name: [] for name in libraries}
    for _ in range(flags.turns):
        for name, library in libraries.items():
            side = [sys.executable, "-B", Path(__file__).with_name("decoder_side.py"), library, flags.threads]
            rates[name].append(json.loads(output_of(*side, 64, *PROMPT))["tokens/s"])
    for name, library in libraries.items():
        row[f"{name} tokens/s"] = statistics.median(rates[name])
        row[f"{name} perplexity"] = perplexity(library, token_lists[SAMPLES:], flags.threads)
    ratios = [ours / exact for ours, exact in zip(rates["rounded"], rates["exact"], strict=True)]
    return row | {"ratio": statistics.median(ratios), "lowest": min(ratios), "highest": max(ratios)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench tolerance", description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"of {', '.join(MODELS)}")
    parser.add_argument("--tolerance", type=float, default=0.02)
    parser.add_argument("--decoder-tolerance", type=float, default=0.05)
    parser.add_argument(
        "--seeds", type=int, default=1, help="each draws other inputs; add --turns 0 for no race"
    )
    add_flags(parser, seconds=90)
    flags = parser.parse_args()
    rows: dict[str, Row] = {}
    for name in flags.models:
        own: dict[str, Row] = {}
        for seed in range(flags.seeds):
            with tempfile.TemporaryDirectory() as scratch:
                if name == "smollm2":
                    row = measure_decoder(seed, Path(scratch), flags)
                else:
                    row = measure_encoder(name, seed, Path(scratch), flags)
            own[name if flags.seeds == 1 else f"{name}, seed {seed}"] = row
            print_named_row("model", own)
        rows |= own
    save("tolerance" if flags.seeds == 1 else "tolerance_seeds", {"rows": rows}, flags)


if __name__ == "__main__":
    main()
