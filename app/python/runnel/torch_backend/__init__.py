"""`torch.compile(module, backend="runnel")`, for inference.

PyTorch hands over a graph of its own operators, without mutation. `cutting` replaces each run of operators
that Runnel can compile by a `Part`. `onnx_form` turns that into ONNX by the table in `operators`, and the
result is tuned and run as any model.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

from .._errors import InputError
from .cutting import CutGraph
from .settings import Settings, leave_to_pytorch


def compile_functional(graph: Any, settings: Settings) -> Any:
    facts = torch._guards.TracingContext.get().fw_metadata
    weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    for position, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        node.meta["is_argument"] = True
        node.meta["is_weight"] = position in weights
    # PyTorch leaves this layer's width free to vary, though its weights decide it.
    encoder_layer = torch.ops.aten._transformer_encoder_layer_fwd.default
    for node in graph.graph.find_nodes(op="call_function", target=encoder_layer):
        torch._check(node.meta["val"].shape[-1] == node.args[1])
    return make_boxed_func(CutGraph(graph, settings).run)


def compile_graph(
    graph: Any, example_inputs: list[Any], options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """The entry point. `options` are the fields of `Settings`."""
    if mode is not None:
        raise InputError(f"Runnel has no mode '{mode}'; give it a budget, as in options={{'time': 300}}")
    settings = Settings.of(options or {})
    if torch.is_grad_enabled() and any(getattr(value, "requires_grad", False) for value in example_inputs):
        leave_to_pytorch("a graph", "it needs gradients; call the module under torch.no_grad()")
        return graph.forward  # type: ignore[no-any-return]
    backend = aot_autograd(
        inference_compiler=lambda functional, _: compile_functional(functional, settings),
        fw_compiler=lambda forward, _: make_boxed_func(forward.forward),
    )
    return backend(graph, example_inputs)  # type: ignore[no-any-return]
