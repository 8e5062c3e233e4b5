"""Cuts a graph into the parts that Runnel compiles, and the operators that stay with PyTorch."""

import contextlib
import dataclasses
import itertools
import operator
import threading
from collections.abc import Sequence
from typing import Any

import torch

from .onnx_form import OnnxForm
from .part import Part
from .settings import Refusal, Settings, leave_to_pytorch

Node = Any


def operator_of(node: Node) -> Node:
    """The operator whose result this is, or is one of."""
    return operator_of(node.args[0]) if node.target is operator.getitem else node


def needs_layout(node: Node) -> bool:
    """Such an operator looks at where elements lie, and Runnel's tensors are all dense."""
    return any(name in str(node.target) for name in ("as_strided", "sym_stride", "sym_storage_offset"))


def makes_tensor(node: Node) -> bool:
    """A part gives no view or size. They cost nothing, and PyTorch goes by a view's place in storage."""
    is_view = getattr(operator_of(node).target, "is_view", False)
    return node.op == "call_function" and isinstance(node.meta.get("val"), torch.Tensor) and not is_view


def subgraph(root: Any, nodes: Sequence[Node], results: Sequence[Node]) -> tuple[Any, list[Node]]:
    """A module that computes `results`, and the nodes outside `nodes` that are its arguments."""
    needed = set(results)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    inside = [node for node in nodes if node in needed]
    sources = needed - set(inside)
    arguments = [node for node in root.graph.nodes if node in sources]
    graph, copies = torch.fx.Graph(), {}
    for position, node in enumerate(arguments):
        copies[node] = graph.placeholder(f"x{position}")
        copies[node].meta = node.meta
    for node in inside:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(copies[node] for node in results))
    return torch.fx.GraphModule(root, graph), arguments


def results_of(nodes: Sequence[Node]) -> tuple[list[Node], set[Node]]:
    """What a part of these nodes gives, and those of them that PyTorch must still run."""
    inside, results, kept = set(nodes), [], set()
    for node in reversed(nodes):
        is_check = node.is_impure() and "assert_tensor_metadata" not in str(node.target)
        if is_check or any(user not in inside or user in kept for user in node.users):
            if makes_tensor(node):
                results.append(node)
            else:
                kept.add(node)
    return results[::-1], kept


def replace_by_part(root: Any, nodes: Sequence[Node], settings: Settings) -> None:
    results, kept = results_of(nodes)
    if not results:
        return
    module, arguments = subgraph(root, nodes, results)
    name = f"part_at_{nodes[0].name}"
    root.add_module(name, Part(module, settings))
    with root.graph.inserting_before(nodes[0]):
        call = root.graph.call_module(name, tuple(arguments))
        for position, result in enumerate(results):
            taken = root.graph.call_function(operator.getitem, (call, position))
            result.replace_all_uses_with(taken, propagate_meta=True)
    for node in reversed(nodes):
        if node not in kept:
            root.graph.erase_node(node)


class Prober(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a graph once, and tries each operator on its own. Those that differ only in sizes count as one."""

    def __init__(self, root: Any, settings: Settings) -> None:
        super().__init__(root)
        self.settings = settings
        self.verdicts: dict[str, str] = {}
        self.refused: dict[Node, str] = {}

    def run_node(self, node: Node) -> Any:
        picks = [user for user in node.users if user.target is operator.getitem and user.users]
        if node.op == "call_function" and node.target is not operator.getitem and node.users:
            kinds = torch.fx.node.map_arg((node.args, node.kwargs), self.kind_of)
            key = f"{node.target} {kinds} {[pick.args[1] for pick in picks]}"
            if key not in self.verdicts:
                self.verdicts[key] = self.why_not(node, picks)
            if self.verdicts[key]:
                self.refused[node] = self.verdicts[key]
        return super().run_node(node)

    def kind_of(self, node: Node) -> str:
        value = self.env[node]
        return (
            f"{value.dtype} {value.dim()} {value.device}" if torch.is_tensor(value) else type(value).__name__
        )

    def why_not(self, node: Node, picks: list[Node]) -> str:
        if needs_layout(node):
            return "it depends on a tensor's strides"
        results = picks or [node]
        if not all(torch.is_tensor(result.meta.get("val")) for result in results):
            reads_elements = node.target is torch.ops.aten._local_scalar_dense.default
            return "it takes a number out of a tensor" if reads_elements else ""
        module, arguments = subgraph(self.module, [node, *picks], results)
        try:
            OnnxForm(module, self.settings).check([self.env[argument] for argument in arguments])
        except Refusal as refusal:
            return str(refusal)
        return ""


class CutGraph:
    """The cutting waits for the first call, which brings the real weights."""

    def __init__(self, root: Any, settings: Settings) -> None:
        self.root, self.settings = root, settings
        self.lock = threading.Lock()
        self.is_cut = False

    def run(self, *arguments: Any) -> Any:
        if not self.is_cut:
            # Trying an operator must not use up the caller's random numbers.
            with self.lock, torch.random.fork_rng(devices=[]):
                if not self.is_cut:
                    self.cut(arguments)
        return self.root.forward(*arguments)

    def refused_nodes(self, nodes: list[Node], arguments: Sequence[Any]) -> dict[Node, str]:
        results = results_of(nodes)[0]
        whole, sources = subgraph(self.root, nodes, results)
        values = dict(zip(self.root.graph.find_nodes(op="placeholder"), arguments, strict=True))
        if not any(map(needs_layout, nodes)):
            with contextlib.suppress(Refusal):
                if results:
                    OnnxForm(whole, self.settings).check([values[source] for source in sources])
                return {}
        prober = Prober(self.root, self.settings)
        prober.run(*arguments)
        return prober.refused

    def cut(self, arguments: Sequence[Any]) -> None:
        nodes = [node for node in self.root.graph.nodes if node.op not in ("placeholder", "output")]
        refused = self.refused_nodes(nodes, arguments)
        for target, reason in {str(node.target): reason for node, reason in refused.items()}.items():
            leave_to_pytorch(target, reason)
        runs = itertools.groupby(nodes, lambda node: operator_of(node) in refused)
        parts = [list(run) for is_refused, run in runs if not is_refused]
        for part in parts:
            share = dataclasses.replace(self.settings, time=self.settings.time * len(part) / len(nodes))
            replace_by_part(self.root, part, share)
        self.root.recompile()
        self.is_cut = True
