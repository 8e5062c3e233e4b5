"""A part as it is compiled for some sizes, some numbers and one state of its weights."""

import contextlib
import hashlib
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from .._core import version
from .._errors import RunnelWarning
from .._model import Model
from .._programs import ask, warn
from .._tuning import devices, tune
from .cache import cached_session
from .model_file import LateArray, model_file
from .onnx_form import OnnxForm
from .scope import Scope
from .settings import Refusal, Settings
from .translation import type_of

# A task is retired after so many trials without a gain, so a small graph leaves most of its budget.
PATIENCE = 64
# The outputs' shapes are remembered for so many choices of sizes.
KEPT_SHAPES = 4096


def order_in_memory(tensor: Any) -> Sequence[int]:
    order = range(tensor.dim()) if tensor.is_contiguous() else tensor.dim_order()
    if not tensor.permute(list(order)).is_contiguous() or tensor.storage_offset() != 0:
        raise Refusal("a result has gaps in memory")
    return list(order)


def machine() -> dict[str, Any]:
    """The devices, less the one fact that comes from a timing. A session keeps its own answer to that."""
    found = devices()
    for device in found["devices"]:
        device["facts"].pop("has_adders", None)
    return found


def can_judge(samples: list[Any], late: Collection[str], settings: Settings) -> bool:
    """It warns if a tolerance is wanted, and cannot be judged."""
    if not settings.tolerance:
        return False
    if late:
        warn("Runnel keeps a graph exact, since it judges a tolerance only on up to 1.5 GiB of weights.")
        return False
    if all(torch.equal(feed[name].tensor, samples[0][name].tensor) for feed in samples for name in feed):
        warn("Runnel keeps a graph exact, since the calls that were its samples all had the same inputs.")
        return False
    return True


def model_of(
    onnx_model: Any,
    weights: Any,
    sizes: Mapping[str, int],
    samples: list[Any],
    settings: Settings,
    **flags: Any,
) -> Model:
    with model_file(onnx_model, weights) as (file, late), contextlib.ExitStack() as stack:
        typical = {name: [size] for name, size in sizes.items() if isinstance(flags["dims"][name], tuple)}
        # Unlike `Model`, this command refuses a range that it cannot follow.
        tasks = ask("tasks", file, **flags)["tasks"] if typical or settings.time > 0 else []
        if settings.time == 0 or not tasks:
            return Model(file, constants=late, **flags)

        accuracy = (
            {"tolerance": settings.tolerance, "samples": samples}
            if can_judge(samples, late, settings)
            else {}
        )

        def tune_into(session: Path) -> None:
            search = flags | accuracy | {"typical": typical, "early_stop": PATIENCE}
            tune(file, session, time=settings.time, progress=settings.progress, **search)

        shapes = {name: (weight.dtype, weight.shape) for name, weight in weights.items()}
        key = (
            repr((version, machine(), flags, settings.time, shapes)).encode() + onnx_model.SerializeToString()
        )
        if accuracy:
            # Its choices hold for these weights alone.
            key += repr(settings.tolerance).encode() + hashlib.sha256(file.read_bytes()).digest()
        session = stack.enter_context(cached_session(settings.cache, key, tune_into))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RunnelWarning)  # A short budget leaves kernels untuned.
            # With no precision of its own, the model takes the session's, and so its tolerance.
            return Model(file, session, constants=late, **flags | {"precision": None})


class Variant:
    def __init__(
        self, form: OnnxForm, device: Any, examples: Sequence[Any], calls: Sequence[Any] = ()
    ) -> None:
        """`examples` are PyTorch's own results, whose types and layouts it will give.

        A tolerance is judged on the `calls`, as `Packing.samples` has them.
        """
        self.form, self.device, self.calls = form, device, calls
        self.orders = [order_in_memory(example) for example in examples]
        self.dtypes = [example.dtype for example in examples]
        self.shapes: dict[tuple[int, ...], list[list[int]]] = {}

    def compile(
        self, scope: Scope, packed: Collection[int], arguments: Sequence[Any], settings: Settings
    ) -> None:
        onnx_model, self.inputs, weights = self.form.model(packed, scope.numbers, self.orders)
        dims = scope.dims() | self.form.sums
        flags = {"target": self.device.type, "dims": dims, "precision": settings.precision}
        if self.device.type == "cuda":
            flags["device"] = self.device.index
        else:
            flags["threads"] = torch.get_num_threads()
        values = {f"x{at}": arguments[at] for at in weights}
        samples = [
            {f"x{at}": LateArray(self.input_for(given[at], at)) for at in self.inputs}
            for sizes, numbers, given in self.calls
            if scope.has(sizes, numbers)
        ]
        self.model = model_of(onnx_model, values, self.form.sizes_in(arguments), samples, settings, **flags)
        self.calls = []

    def input_for(self, argument: Any, at: int) -> Any:
        if torch.is_tensor(argument) and argument.dim() > 0:
            return argument
        return torch.as_tensor(argument, dtype=type_of(self.form.traced[at]), device=self.device)

    def new_outputs(self, shapes: Sequence[Sequence[int]]) -> list[Any]:
        """They are PyTorch's own, so their users may do with them what they may do with any tensor."""
        outputs = zip(shapes, self.orders, self.dtypes, strict=True)
        return [
            torch.empty_permuted(shape, order, dtype=dtype, device=self.device)
            for shape, order, dtype in outputs
        ]

    def as_stored(self, outputs: Sequence[Any]) -> list[Any]:
        return [output.permute(order) for output, order in zip(outputs, self.orders, strict=True)]

    def run(self, arguments: Sequence[Any], sizes: tuple[int, ...]) -> list[Any]:
        feed = {f"x{at}": self.input_for(arguments[at], at) for at in self.inputs}
        if (shapes := self.shapes.get(sizes)) is not None:
            outputs = self.new_outputs(shapes)
            self.model.run(None, feed, out=self.as_stored(outputs))
            return outputs
        # The first run at these sizes shows the shapes.
        arrays = self.model.run(None, feed)
        shapes = [
            [array.shape[order.index(axis)] for axis in range(len(order))]
            for array, order in zip(arrays, self.orders, strict=True)
        ]
        if len(self.shapes) >= KEPT_SHAPES:
            self.shapes.clear()
        self.shapes[sizes] = shapes
        outputs = self.new_outputs(shapes)
        for output, array in zip(self.as_stored(outputs), arrays, strict=True):
            output.copy_(as_tensor(array))
        return outputs


def as_tensor(array: Any) -> Any:
    if torch.is_tensor(array):
        return array
    is_bfloat16 = array.dtype.name == "bfloat16"
    return torch.from_numpy(array.view("i2")).view(torch.bfloat16) if is_bfloat16 else torch.from_numpy(array)
