"""Writes the nodes of an ONNX graph. `Value` has Python's operators, so a row reads as a formula."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch

from ..settings import Refusal
from .table import require

OPSET = 23
ONNX_TYPES = {
    torch.float32: onnx.TensorProto.FLOAT,
    torch.float16: onnx.TensorProto.FLOAT16,
    torch.bfloat16: onnx.TensorProto.BFLOAT16,
    torch.int64: onnx.TensorProto.INT64,
    torch.int32: onnx.TensorProto.INT32,
    torch.int16: onnx.TensorProto.INT16,
    torch.int8: onnx.TensorProto.INT8,
    torch.uint8: onnx.TensorProto.UINT8,
    torch.bool: onnx.TensorProto.BOOL,
}
PREDICATES = {"And", "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual", "Or"}


def bytes_of(tensor: Any) -> Any:
    """It reads through a copy, since NumPy would mark the tensor's own storage as shared for good."""
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())
    return copy.flatten().view(torch.uint8).numpy()


def tensor_proto(name: str, tensor: Any) -> Any:
    data_type, data = ONNX_TYPES[tensor.dtype], bytes_of(tensor).tobytes()
    return onnx.TensorProto(name=name, dims=tensor.shape, data_type=data_type, raw_data=data)


def plain(size: Any) -> Any:
    """A size as PyTorch has traced it: an integer, or else SymPy's formula."""
    formula = size.node.expr if isinstance(size, torch.SymInt) else size
    return int(formula) if isinstance(formula, int) or formula.is_number else formula


def wide(dtype: Any) -> Any:
    """The type in which PyTorch calculates a result of that type."""
    if dtype.is_floating_point:
        return torch.float32
    return torch.int32 if dtype == torch.bool else dtype


def binary(kind: str, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        operands = [value, value.builder.cast(other, value.dtype)]
        return value.builder.op(kind, *(reversed(operands) if swapped else operands))

    return apply


class Value:
    """A tensor of the ONNX graph. The right operand of an operator takes the left one's type."""

    def __init__(self, builder: "Builder", name: str, dtype: Any, traced: Any = None) -> None:
        self.builder, self.name, self.dtype = builder, name, dtype
        # What PyTorch knows of it, unless it lies inside a row. For a size, that is no tensor.
        self.traced = traced
        # The matrix of which it is the transpose, if it is one.
        self.transposes: Value | None = None
        # The tensor of which it is a copy with longer rows, if it is one.
        self.extends: Value | None = None

    @property
    def rank(self) -> int:
        return int(self.traced.dim())

    @property
    def was_double(self) -> bool:
        """A float of Python's arrives as float32, so it serves only where PyTorch rounds it too."""
        return isinstance(self.traced, torch.SymFloat) or getattr(self.traced, "dtype", None) == torch.float64

    def size(self, axis: int) -> Any:
        """An integer, or a `Value` if it varies."""
        size = plain(self.traced.shape[axis])
        if isinstance(size, int):
            return size
        return self.op("Shape", dtype=torch.int64).op("Gather", self.builder.cast(axis, torch.int64))

    @property
    def shape(self) -> list[Any]:
        return [self.size(axis) for axis in range(self.rank)]

    def axis(self, dim: int) -> int:
        """PyTorch counts from both ends, and lets a tensor without dimensions have one."""
        return dim % max(self.rank, 1)

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        return self.builder.op(kind, self, *others, **attributes)

    def to(self, dtype: Any) -> "Value":
        return self.builder.cast(self, dtype)

    def widened(self) -> "Value":
        return self.to(wide(self.dtype))

    def reshape(self, shape: Sequence[Any]) -> "Value":
        return self.op("Reshape", list(shape), allowzero=1)

    def permute(self, order: Sequence[int]) -> "Value":
        return self if list(order) == sorted(order) else self.op("Transpose", perm=list(order))

    def expand(self, shape: Sequence[Any]) -> "Value":
        return self.op("Expand", list(shape)) if shape else self

    def slice(self, axis: int, start: Any, end: Any, step: int = 1) -> "Value":
        return self.op("Slice", [start], [end], [axis], [step])

    def equals(self, other: Any) -> "Value":
        return binary("Equal")(self, other)

    def at_least(self, other: Any) -> "Value":
        return binary("Max")(self, other)

    def at_most(self, other: Any) -> "Value":
        return binary("Min")(self, other)

    def choose(self, yes: Any, no: Any) -> "Value":
        """One of the two is a `Value`, and gives the type."""
        dtype = yes.dtype if isinstance(yes, Value) else no.dtype
        return self.op("Where", self.builder.cast(yes, dtype), self.builder.cast(no, dtype), dtype=dtype)

    def __bool__(self) -> bool:
        raise Refusal("it is compiled only for fixed sizes")

    def __neg__(self) -> "Value":
        return self.op("Neg")

    def __abs__(self) -> "Value":
        return self.op("Abs")

    def __invert__(self) -> "Value":
        return self.op("Not")

    __add__, __radd__ = binary("Add"), binary("Add", swapped=True)
    __sub__, __rsub__ = binary("Sub"), binary("Sub", swapped=True)
    __mul__, __rmul__ = binary("Mul"), binary("Mul", swapped=True)
    # As in ONNX, a quotient of integers is rounded toward zero.
    __truediv__, __rtruediv__ = binary("Div"), binary("Div", swapped=True)
    __mod__, __rmod__ = binary("Mod"), binary("Mod", swapped=True)
    __pow__ = binary("Pow")
    __lt__, __le__ = binary("Less"), binary("LessOrEqual")
    __gt__, __ge__ = binary("Greater"), binary("GreaterOrEqual")
    __and__, __or__, __xor__ = binary("And"), binary("Or"), binary("Xor")


class Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        # What PyTorch knows of the result of the operator that is being translated.
        self.result: Any = None

    @property
    def dtype(self) -> Any:
        """That of the operator's first result."""
        return (self.result[0] if isinstance(self.result, list | tuple) else self.result).dtype

    def op(self, kind: str, *operands: Any, dtype: Any = None, **attributes: Any) -> Value:
        """An operand is a `Value`, a list of sizes, or None if it is left out."""
        values = [self.sizes(each) if isinstance(each, list) else each for each in operands]
        inputs = ["" if value is None else value.name for value in values]
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], **attributes))
        return Value(self, name, dtype or (torch.bool if kind in PREDICATES else values[0].dtype))

    def constant(self, tensor: Any) -> Value:
        return self.op("Constant", dtype=tensor.dtype, value=tensor_proto("", tensor))

    def sizes(self, sizes: Sequence[Any]) -> Value:
        if not any(isinstance(size, Value) for size in sizes):
            return self.constant(torch.tensor(sizes, dtype=torch.int64, device="cpu"))
        return self.op("Concat", *(self.cast(size, torch.int64).reshape([1]) for size in sizes), axis=0)

    def cast(self, operand: Any, dtype: Any) -> Value:
        """Of a `Value`, or of a number of Python's."""
        require(dtype in ONNX_TYPES, f"it calculates in {dtype}")
        if isinstance(operand, Value):
            if operand.dtype == dtype:
                return operand
            require(dtype.is_floating_point or not operand.was_double, "it calculates in torch.float64")
            return operand.op("Cast", dtype=dtype, to=ONNX_TYPES[dtype])
        require(isinstance(operand, int | float), f"it has the argument {operand!r}")
        if dtype.is_floating_point or dtype == torch.bool:
            return self.constant(torch.tensor(float(operand), dtype=torch.float64, device="cpu").to(dtype))
        limits = torch.iinfo(dtype)
        require(limits.min <= operand <= limits.max, f"{operand} does not fit {dtype}")
        return self.constant(torch.tensor(int(operand), dtype=dtype, device="cpu"))

    def operand(self, operand: Any) -> Value:
        """As an elementwise operator reads it. All but a single float takes the result's type first."""
        shape = getattr(operand.traced, "shape", []) if isinstance(operand, Value) else []
        if any(plain(size) != 1 for size in shape) or not self.dtype.is_floating_point:
            operand = self.cast(operand, self.dtype)
        return self.cast(operand, wide(self.dtype))

    def needed_for(self, names: Sequence[str]) -> tuple[list[Any], set[str]]:
        """The nodes on which these values depend, and the names of all that those read."""
        nodes, needed = [], set(names)
        for node in reversed(self.nodes):
            if node.output[0] in needed:
                nodes.append(node)
                needed.update(node.input)
        return nodes[::-1], needed
