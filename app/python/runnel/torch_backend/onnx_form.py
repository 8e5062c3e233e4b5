"""A graph of PyTorch's as an ONNX model, without the values of its weights."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import onnx
import sympy
import torch

from .operators.builder import ONNX_TYPES, OPSET, Builder, Value, plain
from .translation import is_empty, is_number, traced, translate, type_of

# A polynomial of sizes: each term is a factor and the names that it multiplies.
Terms = list[tuple[int, list[str]]]


def text_of(terms: Terms) -> str:
    """As the flag `--dim` takes it."""
    products = [
        ("-" if factor < 0 else "+") + "*".join([str(abs(factor)), *names]) for factor, names in terms
    ]
    return "0" + "".join(products)


class OnnxForm:
    """Its inputs are named after the positions of the graph's arguments: x0, x1 and so on."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.arguments = module.graph.find_nodes(op="placeholder")
        self.traced = [traced(node) for node in self.arguments]
        self.tensors = [at for at, value in enumerate(self.traced) if not is_number(value)]
        # Each dimension that varies gets a name, by its formula, and one place that has it.
        self.names: dict[Any, str] = {}
        self.places: dict[str, tuple[int, int]] = {}
        for at in self.tensors:
            for axis, size in enumerate(map(plain, self.traced[at].shape)):
                if not isinstance(size, int) and size not in self.names:
                    self.names[size] = f"n{len(self.names)}"
                    self.places[self.names[size]] = at, axis
        # Those that follow from others. The rest need a range each.
        self.sums = {
            name: text_of(terms)
            for formula, name in self.names.items()
            if not formula.is_Symbol and (terms := self.terms_of(formula))
        }
        self.weights = [
            at for at in self.tensors if self.arguments[at].meta.get("is_weight") and not self.varies(at)
        ]
        # The arguments that are neither tensors, nor follow from their shapes.
        self.numbers = [
            at for at in range(len(self.traced)) if at not in self.tensors and not self.is_size(at)
        ]

    def varies(self, at: int) -> bool:
        return at in self.tensors and any(plain(size) in self.names for size in self.traced[at].shape)

    def terms_of(self, formula: Any) -> Terms:
        """No terms if it is no polynomial of the tensors' own sizes."""
        symbols = sorted(formula.free_symbols, key=str)
        if not all(symbol in self.names for symbol in symbols) or not formula.is_polynomial():
            return []
        terms = []
        for powers, factor in sympy.Poly(formula, *symbols).terms():
            if not factor.is_Integer:
                return []
            names = [self.names[symbol] for symbol, n in zip(symbols, powers, strict=True) for _ in range(n)]
            terms.append((int(factor), names))
        return terms

    def is_size(self, at: int) -> bool:
        if not isinstance(self.traced[at], torch.SymInt):
            return False
        formula = plain(self.traced[at])
        return not isinstance(formula, int) and (formula in self.names or bool(self.terms_of(formula)))

    def sizes_in(self, arguments: Sequence[Any]) -> dict[str, int]:
        places = self.places.items()
        return {name: arguments[at].shape[axis] for name, (at, axis) in places if name not in self.sums}

    def limits_of(self, name: str) -> tuple[float, float]:
        """PyTorch uses this graph for no size outside them."""
        at, axis = self.places[name]
        size = self.traced[at].shape[axis].node
        limits = size.shape_env.bound_sympy(size.expr)
        return float(limits.lower), float(limits.upper)

    def values_of_arguments(self, g: Builder, numbers: Mapping[int, Any]) -> dict[Any, Any]:
        values = [Value(g, f"x{at}", type_of(value), value) for at, value in enumerate(self.traced)]
        sizes = {name: values[at].size(axis) for name, (at, axis) in self.places.items()}
        for at, value in enumerate(values):
            if at in numbers:
                value.name = g.cast(numbers[at], value.dtype).name
            elif self.is_size(at) and plain(value.traced) in self.names:
                value.name = sizes[self.names[plain(value.traced)]].name
            elif self.is_size(at):
                terms = self.terms_of(plain(value.traced))
                value.name = sum(factor * math.prod(sizes[n] for n in names) for factor, names in terms).name
            elif is_empty(value.traced) and not self.varies(at):
                shape = [plain(size) for size in value.traced.shape]
                value.name = g.constant(torch.empty(shape, dtype=value.dtype, device="cpu")).name
        return dict(zip(self.arguments, values, strict=True))

    def declared(self, at: int) -> Any:
        shape = map(plain, self.traced[at].shape) if at in self.tensors else []
        data_type = ONNX_TYPES[type_of(self.traced[at])]
        return onnx.helper.make_tensor_value_info(f"x{at}", data_type, [self.names.get(n, n) for n in shape])

    def model(
        self, packed: Collection[int], numbers: Mapping[int, Any], orders: Sequence[Sequence[int]]
    ) -> tuple[Any, list[int], list[int]]:
        """The model, and the positions of its inputs and of the weights that it lacks.

        `numbers` are compiled in. Each output has its dimensions in the order in which they lie in memory.
        """
        g = Builder()
        values = self.values_of_arguments(g, numbers)
        *body, output = (node for node in self.module.graph.nodes if node.op != "placeholder")
        for node in body:
            values[node] = translate(g, node, values)
        results = zip(output.args[0], orders, strict=True)
        outputs = [values[node].permute(order).op("Identity").name for node, order in results]
        nodes, needed = g.needed_for(outputs)
        used = [at for at in range(len(self.traced)) if f"x{at}" in needed or self.varies(at)]
        inputs = [at for at in used if at not in packed]
        declared_outputs = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = onnx.helper.make_graph(nodes, "part", [self.declared(at) for at in inputs], declared_outputs)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", OPSET)])
        return model, inputs, [at for at in used if at in packed]
