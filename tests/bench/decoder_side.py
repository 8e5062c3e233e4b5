"""Generate greedily with one side, and print the tokens and the times as JSON.

usage: decoder_side.py MODEL_OR_LIBRARY THREADS COUNT PROMPT_TOKEN...
"""

import json
import runpy
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

Generator = Callable[[list[int], int], Iterator[int]]


def onnxruntime_side(model: Path, threads: int) -> Generator:
    import onnxruntime
    from onnxruntime import OrtValue

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    caches = session.get_inputs()[3:]
    results = [output.name for output in session.get_outputs()]

    def generate(prompt: list[int], count: int) -> Iterator[int]:
        # The keys and values stay ONNX Runtime's own, so that none is copied to Python and back.
        empty = (
            np.zeros([n if isinstance(n, int) else 0 for n in cache.shape], np.float32) for cache in caches
        )
        kept = [OrtValue.ortvalue_from_numpy(array) for array in empty]
        past, tokens = 0, prompt
        for _ in range(count):
            end = past + len(tokens)
            arrays = {"input_ids": tokens, "attention_mask": [1] * end, "position_ids": range(past, end)}
            feed = {
                name: OrtValue.ortvalue_from_numpy(np.array([row], np.int64)) for name, row in arrays.items()
            }
            feed |= {cache.name: value for cache, value in zip(caches, kept, strict=True)}
            logits, *kept = session.run_with_ort_values(results, feed)
            past, tokens = end, [int(logits.numpy()[0, -1].argmax())]
            yield tokens[0]

    return generate


def library_side(folder: Path, threads: int) -> Any:
    return runpy.run_path(str(folder / "generate.py"))["Decoder"](threads).generate


def main() -> None:
    source = Path(sys.argv[1])
    threads, count, *prompt = map(int, sys.argv[2:])
    generate = (library_side if source.is_dir() else onnxruntime_side)(source, threads)
    list(generate(prompt, 4))
    tokens, moments = [], [time.perf_counter()]
    for token in generate(prompt, count):
        tokens.append(token)
        moments.append(time.perf_counter())
    times = {
        "prompt ms": 1e3 * (moments[1] - moments[0]),
        "tokens/s": (count - 1) / (moments[-1] - moments[1]),
    }
    print(json.dumps({"tokens": tokens} | times))


if __name__ == "__main__":
    main()
