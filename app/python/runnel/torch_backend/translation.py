"""One node of PyTorch's graph as ONNX nodes, by the table of operators."""

import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx.node import map_arg

from .operators import ROWS, name_of
from .operators.builder import ONNX_TYPES, Builder, Value, plain
from .operators.table import fixed, require

Node = Any


def traced(node: Node) -> Any:
    """What PyTorch knows of a node's value: a tensor without elements, a size, or a list of them."""
    if node.op == "get_attr":
        return operator.attrgetter(node.target)(node.graph.owning_module)
    return node.meta.get("val")


def is_scalar(value: Any) -> bool:
    """Such a tensor mixes with those of any device."""
    return bool(torch.is_tensor(value) and value.dim() == 0 and value.device.type == "cpu")


def is_number(value: Any) -> bool:
    """Where a float of Python's may vary, PyTorch wraps it in a tensor of float64."""
    is_wrapped = is_scalar(value) and value.dtype == torch.float64
    return is_wrapped or isinstance(value, int | float | torch.SymInt | torch.SymFloat)


def is_empty(value: Any) -> bool:
    return torch.is_tensor(value) and 0 in map(plain, value.shape)


def type_of(value: Any) -> Any:
    """The type that the ONNX graph has for it."""
    if is_number(value):
        return torch.int64 if isinstance(value, int | torch.SymInt) else torch.float32
    require(torch.is_tensor(value) and value.layout == torch.strided, "it needs more than dense tensors")
    require(value.dtype in ONNX_TYPES, f"it calculates in {value.dtype}")
    return value.dtype


def in_schema_order(node: Node) -> list[Any]:
    if not hasattr(node.target, "_schema"):
        return list(node.args)
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(argument.name, argument.default_value) for argument in rest)]


def as_traced(g: Builder, made: Any, result: Any) -> Any:
    """A row's result with the type that PyTorch gives it, and with what PyTorch knows of it."""
    if isinstance(made, list | tuple):
        return [as_traced(g, *pair) for pair in zip(made, result, strict=True)]
    if made is None:
        return None
    value = g.cast(made, result.dtype if torch.is_tensor(result) else type_of(result))
    known = Value(g, value.name, value.dtype, result)
    known.transposes, known.extends = value.transposes, value.extends
    return known


def translate(g: Builder, node: Node, values: Mapping[Node, Any]) -> Any:
    """`values` has the node's operands. Raises `Refusal` if no row has its meaning."""
    result = g.result = traced(node)
    if node.op == "get_attr":
        type_of(result)
        return as_traced(g, g.constant(result), result)
    if node.target is operator.getitem:
        picked = values[node.args[0]][node.args[1]]
        require(picked is not None or not node.users, "only its first result is compiled")
        return picked
    require(name_of(node.target) in ROWS, "it has no proven translation")
    if is_empty(result):
        shape = [fixed(plain(size)) for size in result.shape]
        return as_traced(g, g.constant(torch.empty(shape, dtype=type_of(result), device="cpu")), result)
    reads_nothing = any(is_empty(traced(operand)) for operand in node.all_input_nodes)
    require(not reads_nothing or node.target is torch.ops.aten.cat.default, "a tensor has no elements")
    arguments = map_arg(in_schema_order(node), values.__getitem__)
    return as_traced(g, ROWS[name_of(node.target)](g, *arguments), result)


def try_alone(node: Node) -> None:
    """Raises `Refusal` unless the operator is translated, with those of its results that are used."""
    g = Builder()
    if node.op != "get_attr":
        require(name_of(node.target) in ROWS, "it has no proven translation")
    values = {each: Value(g, each.name, type_of(traced(each)), traced(each)) for each in node.all_input_nodes}
    values[node] = translate(g, node, values)
    for pick in node.users:
        if pick.target is operator.getitem:
            translate(g, pick, values)
