"""Continues a text greedily:   python3 generate.py tokenizer.json "Once upon a time" [--tokens 64]

It needs `pip install numpy tokenizers`, and the tokenizer that was published with the network. A conversation
keeps the keys and values, so each step passes only the new tokens and the number of earlier ones.
"""

import argparse
import ctypes
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent


class Decoder:
    """A language model that takes input_ids, its caches, and perhaps attention_mask and position_ids."""

    def __init__(self, threads: int = 0) -> None:
        manifest = json.loads((HERE / "export.json").read_text(encoding="utf-8"))
        self.inputs, self.outputs = manifest["inputs"], manifest["outputs"]
        self.ranges = {size["name"]: size for size in manifest["sizes"]}
        plain = {tensor["name"]: tensor for tensor in self.inputs if "cache" not in tensor}
        if "input_ids" not in plain or plain.keys() - {"input_ids", "attention_mask", "position_ids"}:
            sys.exit(f"This example does not know what to pass for the inputs {', '.join(plain)}.")
        # The names of the sizes that count the new tokens and the earlier ones. The first may be fixed.
        of_ids = plain["input_ids"].get("formulas", [""])
        of_cache = next(tensor["formulas"] for tensor in self.inputs if "cache" in tensor)
        self.new = of_ids[-1]
        self.past = next(name for name in of_cache if name in self.ranges and name not in of_ids)
        self.most_new: int = plain["input_ids"]["shape"][-1]

        self.library = ctypes.CDLL(str(HERE / "libmodel.so"))
        self.library.model_last_error.restype = ctypes.c_char_p
        self.instance = ctypes.c_void_p()
        options = (ctypes.c_int * 2)(threads, 0)
        self.check(
            self.library.model_create(bytes(HERE / "model.weights"), options, ctypes.byref(self.instance))
        )

    def check(self, status: int) -> None:
        if status != 0:
            sys.exit(self.library.model_last_error().decode())

    def arrays(self, tensors: list[Any], shape_of: Any, sizes: Any) -> dict[int, Any]:
        """An array for each tensor but the caches, by position."""
        arrays = {}
        for index, tensor in enumerate(tensors):
            if "cache" not in tensor:
                shape = (ctypes.c_int64 * len(tensor["shape"]))()
                self.check(shape_of(index, sizes, shape))
                arrays[index] = np.empty(tuple(shape), tensor["type"])
        return arrays

    def step(self, conversation: ctypes.c_void_p, tokens: list[int], past: int) -> Any:
        """The scores of the token that follows `past` earlier tokens and then these."""
        chosen = {self.new: len(tokens), self.past: past}
        values = [chosen.get(name, size["low"]) for name, size in self.ranges.items()]
        sizes = (ctypes.c_int64 * len(values))(*values)
        inputs = self.arrays(self.inputs, self.library.model_input_shape, sizes)
        outputs = self.arrays(self.outputs, self.library.model_output_shape, sizes)
        contents = {"input_ids": tokens, "attention_mask": 1, "position_ids": range(past, past + len(tokens))}
        for index, array in inputs.items():
            array[...] = contents[self.inputs[index]["name"]]
        # The pointers of the caches stay null, which leaves them in the conversation.
        sources, targets = (ctypes.c_void_p * len(self.inputs))(), (ctypes.c_void_p * len(self.outputs))()
        for pointers, arrays in (sources, inputs), (targets, outputs):
            for index, array in arrays.items():
                pointers[index] = array.ctypes.data
        self.check(self.library.model_conversation_run(conversation, sizes, sources, targets))
        logits = next(iter(outputs.values()))
        return logits.reshape(-1, logits.shape[-1])[-1]

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        """Each text is a conversation of its own, so several can be under way at once."""
        conversation = ctypes.c_void_p()
        self.check(self.library.model_conversation_create(self.instance, ctypes.byref(conversation)))
        try:
            past, waiting = 0, list(prompt)
            for _ in range(count):
                while waiting:
                    tokens, waiting = waiting[: self.most_new], waiting[self.most_new :]
                    scores = self.step(conversation, tokens, past)
                    past += len(tokens)
                waiting = [int(scores.argmax())]
                yield waiting[0]
        finally:
            self.library.model_conversation_destroy(conversation)


def main() -> None:
    import tokenizers

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tokenizer", help="a tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    flags = parser.parse_args()
    tokenizer = tokenizers.Tokenizer.from_file(flags.tokenizer)
    prompt = tokenizer.encode(flags.prompt).ids
    if not prompt:
        parser.error("the prompt is empty")
    decoder = Decoder()
    stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
    start = time.perf_counter()
    print(flags.prompt, end="")
    for token in decoder.generate(prompt, flags.tokens):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()
    print(f"{flags.tokens / (time.perf_counter() - start):.1f} tokens a second", file=sys.stderr)


if __name__ == "__main__":
    main()
