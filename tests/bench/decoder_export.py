"""Exports a causal language model for any prompt and any past, in float32 and with 4-bit weights.

usage: decoder_export.py REPOSITORY FOLDER

FOLDER gets float.onnx and 4bit.onnx. Their inputs are input_ids, attention_mask, position_ids, and then
the keys and the values of each layer. Their sizes are named `tokens`, `past` and `past + tokens`.
"""

import sys
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from transformers import AutoModelForCausalLM, DynamicCache


class Step(torch.nn.Module):  # type: ignore[misc]
    """The model with its cache as plain tensors. It gives the logits of the last position only."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = DynamicCache(config=self.model.config)
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, logits_to_keep=1
        )
        return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def export(repository: str, folder: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32).eval()
    # Shared with the embedding, the last layer's weights would be no operand that the quantiser sees.
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    config = model.config
    heads, width = config.num_key_value_heads, config.hidden_size // config.num_attention_heads
    parts = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    example = (
        torch.ones(1, 5, dtype=torch.int64),
        torch.ones(1, 12, dtype=torch.int64),
        torch.arange(7, 12)[None],
        [torch.zeros(1, heads, 7, width) for _ in parts],
    )
    with torch.no_grad():
        program = torch.onnx.export(
            Step(model).eval(),
            example,
            input_names=["input_ids", "attention_mask", "position_ids", *(f"past.{part}" for part in parts)],
            output_names=["logits", *(f"present.{part}" for part in parts)],
            dynamic_shapes=({1: "tokens"}, {1: "past + tokens"}, {1: "tokens"}, [{2: "past"}] * len(parts)),
            verbose=False,
        )
    folder.mkdir(parents=True, exist_ok=True)
    program.save(folder / "float.onnx", external_data=False)
    quantizer = MatMulNBitsQuantizer(
        onnx.load(folder / "float.onnx"), block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(folder / "4bit.onnx"))


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
