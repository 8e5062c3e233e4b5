"""Cuts a graph into the parts that Runnel compiles, and the operators that stay with PyTorch."""

import dataclasses
import operator
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch

from .operators import name_of
from .operators.table import require
from .part import Part
from .prelude import move_to_prelude
from .settings import Settings, leave_to_pytorch
from .translation import Node, is_empty, is_scalar, traced, try_alone

aten = torch.ops.aten


def operator_of(node: Node) -> Node:
    """The operator whose result this is, or is one of."""
    return operator_of(node.args[0]) if node.target is operator.getitem else node


def devices_of(node: Node) -> set[Any]:
    """Scalars and constants may go to any device."""
    devices = set()
    for each in [node, *node.all_input_nodes]:
        value = traced(each)
        is_constant = each.op == "get_attr" or each.target is aten.lift_fresh_copy.default
        if torch.is_tensor(value) and not (is_constant or is_scalar(value) or is_empty(value)):
            devices.add(value.device)
    return devices


def why_not(node: Node) -> str:
    """Why PyTorch must run this operator, or nothing if Runnel can."""
    try:
        devices = devices_of(node)
        is_served = len(devices) <= 1 and all(device.type in ("cpu", "cuda") for device in devices)
        require(is_served, "its tensors are not all on the CPU, or all on one NVIDIA GPU")
        try_alone(node)
    # Another release of PyTorch may give an operator arguments that its row does not expect.
    except Exception as error:
        return str(error) or repr(error)
    return ""


def drop_idle_nodes(graph: Any) -> None:
    """Tracing has already checked what these assert, and a cast of a wrapped float to its own type."""
    for node in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        graph.erase_node(node)
    for node in graph.find_nodes(op="call_function", target=torch.ops.prims.convert_element_type.default):
        if traced(node.args[0]).dtype == node.args[1] == torch.float64:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)


def makes_tensor(node: Node, device: Any) -> bool:
    """A part gives no view or size. They cost nothing, and PyTorch goes by a view's place in storage."""
    is_view = getattr(operator_of(node).target, "is_view", False)
    is_there = torch.is_tensor(traced(node)) and traced(node).device == device
    return node.op == "call_function" and is_there and not is_view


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
        copies[node].meta = node.meta | {"val": traced(node)}
    for node in inside:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(copies[node] for node in results))
    return torch.fx.GraphModule(root, graph), arguments


def results_of(nodes: Sequence[Node], device: Any) -> tuple[list[Node], set[Node]]:
    """What a part of these nodes gives, and those of them that PyTorch must still run."""
    inside, results, kept = set(nodes), [], set()
    for node in reversed(nodes):
        if any(user not in inside or user in kept for user in node.users):
            if makes_tensor(node, device):
                results.append(node)
            else:
                kept.add(node)
    return results[::-1], kept


def replace_by_part(root: Any, nodes: Sequence[Node], device: Any, settings: Settings) -> None:
    results, kept = results_of(nodes, device)
    if not results:
        return
    module, arguments = subgraph(root, nodes, results)
    name = f"part_at_{nodes[0].name}"
    root.add_module(name, Part(module, device, settings))
    with root.graph.inserting_before(nodes[0]):
        call = root.graph.call_module(name, tuple(arguments))
        for position, result in enumerate(results):
            taken = root.graph.call_function(operator.getitem, (call, position))
            result.replace_all_uses_with(taken, propagate_meta=True)
    for node in reversed(nodes):
        if node not in kept:
            root.graph.erase_node(node)


def runs_of(nodes: Sequence[Node], refused: Collection[Node]) -> Iterator[tuple[list[Node], Any]]:
    """The stretches that become parts, each with its device."""
    run: list[Node] = []
    devices: set[Any] = set()
    for node in nodes:
        is_refused = operator_of(node) in refused
        # One without a result, such as an assertion, can wait for the part's end.
        if is_refused and not node.users:
            continue
        if is_refused or len(devices | devices_of(node)) > 1:
            yield run, next(iter(devices), torch.device("cpu"))
            run, devices = [], set()
        if not is_refused:
            run.append(node)
            devices |= devices_of(node)
    yield run, next(iter(devices), torch.device("cpu"))


def cut(root: Any, settings: Settings) -> None:
    def body() -> list[Node]:
        return [node for node in root.graph.nodes if node.op not in ("placeholder", "output")]

    drop_idle_nodes(root.graph)
    refused = {node: reason for node in body() if node is operator_of(node) and (reason := why_not(node))}
    prelude = move_to_prelude(root.graph, refused)
    nodes = [node for node in body() if node not in prelude]
    worth_saying = [node for node in nodes if node in refused and node.users and node.op == "call_function"]
    reasons = {name_of(node.target): refused[node] for node in worth_saying}
    for run, device in list(runs_of(nodes, refused)):
        share = dataclasses.replace(settings, time=settings.time * len(run) / max(len(nodes), 1))
        replace_by_part(root, run, device, share)
    root.recompile()
    for name, reason in reasons.items():
        leave_to_pytorch(name, reason)


class CutGraph:
    """The cutting waits for the first call, when PyTorch has stopped tracing and tensors are real again."""

    def __init__(self, root: Any, settings: Settings) -> None:
        self.root, self.settings = root, settings
        self.lock = threading.Lock()
        self.is_cut = False

    def run(self, *arguments: Any) -> Any:
        with self.lock:
            if not self.is_cut:
                self.is_cut = True
                cut(self.root, self.settings)
        return self.root.forward(*arguments)
