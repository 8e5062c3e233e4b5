"""Moves arithmetic on plain numbers to the start of a graph, where PyTorch does it without cutting a part.

With dynamic sizes, a resize works out its scale in float64 from the size of a tensor in mid-graph.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any

import torch

from .operators.builder import plain
from .translation import Node, is_number, is_scalar, traced


def evaluator(formula: Any, symbols: list[Any]) -> Callable[..., int]:
    @functools.lru_cache
    def value_at(*sizes: int) -> int:
        return int(formula.subs(zip(symbols, sizes, strict=True)))

    def size_from_arguments(*sizes: int) -> int:
        return value_at(*sizes)

    return size_from_arguments


class Prelude:
    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self.end = next(node for node in graph.nodes if node.op != "placeholder")
        arguments = graph.find_nodes(op="placeholder")
        self.sizes = {
            plain(traced(node)): node for node in arguments if isinstance(traced(node), torch.SymInt)
        }
        # For each node that has been asked for, its twin in the prelude, or None if it can have none.
        self.twins: dict[Node, Node | None] = {node: node for node in arguments}

    def twin_of(self, node: Node) -> Node | None:
        if node not in self.twins:
            self.twins[node] = self.new_twin(node)
        return self.twins[node]

    def new_twin(self, node: Node) -> Node | None:
        value = traced(node)
        if node.target is torch.ops.aten.sym_size.int:
            return self.size_twin(node)
        is_small = is_number(value) or is_scalar(value) or isinstance(value, torch.SymBool)
        is_plain = getattr(node.target, "namespace", "aten") in ("aten", "prims")
        if node.op != "call_function" or not is_small or not is_plain or node.is_impure():
            return None
        operands = node.all_input_nodes
        if any(torch.is_tensor(traced(each)) and not is_scalar(traced(each)) for each in operands):
            return None
        if not all(map(self.twin_of, operands)):
            return None
        with self.graph.inserting_before(self.end):
            return self.graph.node_copy(node, self.twin_of)

    def size_twin(self, node: Node) -> Node | None:
        formula = plain(traced(node))
        if isinstance(formula, int) or not formula.free_symbols <= self.sizes.keys():
            return None
        symbols = list(formula.free_symbols)
        with self.graph.inserting_before(self.end):
            twin = self.graph.call_function(evaluator(formula, symbols), tuple(map(self.sizes.get, symbols)))
        twin.meta = dict(node.meta)
        return twin


def move_to_prelude(graph: Any, nodes: Collection[Node]) -> set[Node]:
    """Moves those of the nodes that depend on the arguments' numbers alone. Gives the prelude's nodes."""
    prelude = Prelude(graph)
    moved = {node: twin for node in nodes if (twin := prelude.twin_of(node))}
    for node, twin in moved.items():
        node.replace_all_uses_with(twin)
        graph.erase_node(node)
    return {twin for twin in prelude.twins.values() if twin is not None}
