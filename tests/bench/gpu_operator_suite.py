"""The operators that `gpu_operators.py` races. The first few last long enough to hide their launches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.nn import functional

from gpu_peer import channels_last

# The weights of 4 bits that share a scale.
BLOCK = 128


@dataclass
class Operator:
    """One that an operator string names. PyTorch's function takes the operands in Runnel's layout."""

    name: str
    shapes: list[tuple[int, ...]]
    function: Callable[..., Any]
    dtype: Any = torch.float32
    operand_names: Sequence[str] = "xw"

    def workload(self, folder: Path) -> object:
        suffix = {torch.float32: "", torch.float16: ",type=float16", torch.int8: ",type=int8"}
        return self.name + suffix[self.dtype]

    def operands(self) -> list[Any]:
        generator = torch.Generator().manual_seed(0)
        if self.dtype == torch.int8:
            return [torch.randint(-128, 128, s, generator=generator, dtype=torch.int8) for s in self.shapes]
        return [torch.randn(shape, generator=generator).to(self.dtype) for shape in self.shapes]

    def expected(self) -> Any:
        return self.function(*(operand.double() for operand in self.operands())).numpy()

    def peer_calls(self, device: str) -> list[Callable[[], Any]]:
        """Each layout that PyTorch may like best."""
        given = [operand.to(device) for operand in self.operands()]
        if self.dtype == torch.int8:
            return [partial(torch._int_mm, given[0], given[1].T)]
        layouts = [given, list(map(channels_last, given))] if given[0].dim() > 3 else [given]
        return [partial(self.function, *layout) for layout in layouts]

    def write_model(self, folder: Path, node: Any, **constants: Any) -> Path:
        """For an operator that only ONNX can say."""
        element = onnx.helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=self.dtype).numpy().dtype)
        inputs = [
            onnx.helper.make_tensor_value_info(name, element, shape)
            for name, shape in zip(self.operand_names, self.shapes, strict=False)
        ]
        output = onnx.helper.make_tensor_value_info("y", element, None)
        weights = [onnx.numpy_helper.from_array(value.numpy(), name) for name, value in constants.items()]
        graph = onnx.helper.make_graph([node], "operator", inputs, [output], weights)
        opsets = [onnx.helper.make_opsetid("", 23), onnx.helper.make_opsetid("com.microsoft", 1)]
        onnx.save(onnx.helper.make_model(graph, opset_imports=opsets), folder / "model.onnx")
        return folder / "model.onnx"


class Attention(Operator):
    def __init__(self, heads: int, tokens: int, width: int) -> None:
        function = partial(functional.scaled_dot_product_attention, is_causal=True)
        name = f"causal attention, {heads} heads of {width} at {tokens} tokens"
        super().__init__(name, [(1, heads, tokens, width)] * 3, function, operand_names="qkv")

    def workload(self, folder: Path) -> object:
        return self.write_model(folder, onnx.helper.make_node("Attention", list("qkv"), ["y"], is_causal=1))

    def peer_calls(self, device: str) -> list[Callable[[], Any]]:
        return super().peer_calls(device)[:1]


class FourBits(Operator):
    """A weight is its four bits, less 8, times its block's scale. PyTorch's kernel takes bfloat16 only."""

    def __init__(self, m: int, n: int, k: int) -> None:
        name = f"4-bit weights, m={m},n={n},k={k}"
        shapes: list[tuple[int, ...]] = [(m, k), (n, k // BLOCK, BLOCK)]
        super().__init__(name, shapes, self.multiply, torch.float16, "x")

    @staticmethod
    def multiply(x: Any, nibbles: Any, scales: Any) -> Any:
        return functional.linear(x, ((nibbles - 8) * scales).flatten(1))

    def operands(self) -> list[Any]:
        generator, (rows, blocks) = torch.Generator().manual_seed(0), self.shapes
        return [
            torch.randn(rows, generator=generator).half(),
            torch.randint(16, blocks, generator=generator, dtype=torch.uint8),
            (torch.rand((*blocks[:2], 1), generator=generator) / 16).half(),
        ]

    def workload(self, folder: Path) -> object:
        x, nibbles, scales = self.operands()
        sizes = {"N": len(nibbles), "K": x.shape[1], "bits": 4, "block_size": BLOCK}
        node = onnx.helper.make_node("MatMulNBits", list("xws"), ["y"], domain="com.microsoft", **sizes)
        return self.write_model(
            folder, node, w=nibbles[..., 1::2] << 4 | nibbles[..., ::2], s=scales.flatten()
        )

    def peer_calls(self, device: str) -> list[Callable[[], Any]]:
        x, nibbles, scales = (operand.to(device) for operand in self.operands())
        pairs = (nibbles[..., ::2] << 4 | nibbles[..., 1::2]).flatten(1)
        packed = torch._convert_weight_to_int4pack(pairs, 8)
        with_offsets = (
            torch.cat([scales, torch.zeros_like(scales)], 2).transpose(0, 1).bfloat16().contiguous()
        )
        return [partial(torch._weight_int4pack_mm, x.bfloat16(), packed, BLOCK, with_offsets)]


def dense(m: int, n: int, k: int) -> Operator:
    return Operator(f"dense:m={m},n={n},k={k}", [(m, k), (n, k)], functional.linear)


def conv(c: int, side: int, k: int, r: int, stride: int = 1, groups: int = 1, n: int = 1) -> Operator:
    sizes = f"n={n},c={c},h={side},w={side},k={k},r={r},stride={stride},pad={r // 2},groups={groups}"
    function = partial(functional.conv2d, stride=stride, padding=r // 2, groups=groups)
    return Operator(f"conv2d:{sizes}", [(n, c, side, side), (k, c // groups, r, r)], function)


def long_ones() -> list[Operator]:
    return [
        dense(4096, 4096, 4096),
        Attention(32, 2048, 128),
        dense(1, 14336, 4096),
        conv(128, 28, 128, 3, n=32),
        dense(197, 768, 3072),
    ]


def short_ones() -> list[Operator]:
    return [
        conv(64, 56, 64, 3),
        conv(1024, 14, 256, 1),
        Operator("softmax:m=1536,n=128", [(1536, 128)], partial(torch.softmax, dim=-1)),
        dense(128, 768, 768),
        dense(50, 3072, 768),
        dense(1, 1000, 2048),
        dense(100, 11008, 4096),
        Operator("matmul:b=12,m=128,n=128,k=64", [(12, 128, 64), (12, 64, 128)], torch.matmul),
        conv(512, 7, 512, 3),
        conv(3, 224, 64, 7, stride=2),
        conv(144, 56, 144, 3, groups=144),
        Operator(
            "conv2d_transpose:c=256,h=8,w=8,k=128,r=4,stride=2,pad=1",
            [(1, 256, 8, 8), (256, 128, 4, 4)],
            partial(functional.conv_transpose2d, stride=2, padding=1),
        ),
        Operator(
            "conv3d:c=128,d=8,h=28,w=28,k=128,r=3,pad=1",
            [(1, 128, 8, 28, 28), (128, 128, 3, 3, 3)],
            partial(functional.conv3d, padding=1),
        ),
        Operator(
            "max_pool:c=64,h=112,w=112,r=3,stride=2,pad=1",
            [(1, 64, 112, 112)],
            partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1),
        ),
    ]


def suite_for(precision: str, extent: str) -> list[Operator]:
    """`extent` is "long", "all", or "tiny" for a rehearsal."""
    if precision == "quantised":
        side, row = (32, (1, 16, 256)) if extent == "tiny" else (4096, (1, 14336, 4096))
        of_bytes = dense(side, side, side)
        of_bytes.dtype = torch.int8
        return [of_bytes, FourBits(*row)]
    tiny = [dense(8, 16, 32), conv(4, 6, 8, 3), Attention(1, 8, 8)]
    suite = {"tiny": tiny, "long": long_ones(), "all": long_ones() + short_ones()}[extent]
    if precision == "tf32":  # The layers with weights stand for all products.
        return [operator for operator in suite if operator.name.startswith(("dense", "conv"))]
    for operator in suite:
        operator.dtype = getattr(torch, precision)
    return suite
