"""A piece of a graph that Runnel runs. Other weights, or sizes beyond its ranges, compile it anew."""

import contextlib
import ctypes
import hashlib
import shutil
import threading
import warnings
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from .._errors import InputError, RunnelWarning
from .._model import Model
from .._programs import ask
from .._tuning import devices, tune
from .onnx_form import OnnxForm, locked
from .settings import Refusal, Settings, leave_to_pytorch

# After so many compilations for one module, more would cost more than they save.
MAX_COMPILATIONS = 8
# A task is retired after so many trials without a gain, so a small graph leaves most of its budget.
PATIENCE = 64
# Of an output's largest value.
TOLERANCE = 1e-3
TOLERANCE_WITH_16_BITS = 5e-2


def state_of(weight: Any) -> tuple[int, bytes]:
    """A write through `.data` leaves the version as it is, so the first element is looked at too."""
    first = ctypes.string_at(weight.data_ptr(), weight.itemsize) if weight.is_cpu and weight.numel() else b""
    return 0 if weight.is_inference() else weight._version, first


def range_around(size: int) -> tuple[int, int]:
    """PyTorch makes graphs of their own for the sizes 0 and 1."""
    return min(size, 2), 1 << (2 * max(size, 8) - 1).bit_length()


def as_tensor(array: Any) -> Any:
    if torch.is_tensor(array):
        return array
    is_bfloat16 = array.dtype.name == "bfloat16"
    return torch.from_numpy(array.view("i2")).view(torch.bfloat16) if is_bfloat16 else torch.from_numpy(array)


def differs(found: Any, wanted: Any, tolerance: float) -> bool:
    if found.shape != wanted.shape or found.dtype != wanted.dtype:
        return True
    if not wanted.is_floating_point() or wanted.numel() == 0:
        return not torch.equal(found, wanted)
    largest = float(wanted.nan_to_num(0, 0, 0).abs().max())
    return not torch.allclose(found, wanted, rtol=0, atol=tolerance * largest, equal_nan=True)


@dataclass
class Variant:
    """Without a model, PyTorch serves these sizes."""

    numbers: list[Any]
    ranges: Mapping[str, tuple[int, int]]
    model: Model | None = None
    # For each output that PyTorch would not lay out row-major, the order of its dimensions.
    orders: Mapping[int, Sequence[int]] = field(default_factory=dict)

    def serves(self, numbers: list[Any], sizes: Mapping[str, int]) -> bool:
        inside = (low <= sizes[name] <= high for name, (low, high) in self.ranges.items())
        return numbers == self.numbers and all(inside)


@dataclass
class Weights:
    """Modules of one class share a graph, and each has its own weights."""

    states: list[tuple[int, bytes]]
    variants: list[Variant] = field(default_factory=list)
    compilations: int = 0


class Part(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any, settings: Settings) -> None:
        super().__init__()
        self.form = OnnxForm(module, settings)
        self.known: dict[tuple[int, ...], Weights] = {}
        self.lock = threading.Lock()

    def forward(self, *arguments: Any) -> Any:
        with self.lock:
            variant = self.variant_for(arguments)
        if variant is not None and variant.model is not None:
            # PyTorch has its own error for an index that is out of range.
            with contextlib.suppress(InputError):
                return self.run(variant, arguments)
        return self.form.module(*arguments)

    def run(self, variant: Variant, arguments: Sequence[Any]) -> list[Any]:
        assert variant.model is not None
        feed = {f"x{at}": arguments[at] for at in self.form.inputs}
        outputs = [as_tensor(array) for array in variant.model.run(None, feed)]
        for at, order in variant.orders.items():
            dense = outputs[at]
            laid_out = torch.empty_permuted(dense.shape, order, dtype=dense.dtype, device=dense.device)
            outputs[at] = laid_out.copy_(dense)
        return outputs

    def variant_for(self, arguments: Sequence[Any]) -> Variant | None:
        tensors = [arguments[at] for at in self.form.weights]
        key, states = tuple(tensor.data_ptr() for tensor in tensors), list(map(state_of, tensors))
        if (weights := self.known.get(key)) is None:
            weights = self.known[key] = Weights(states)
            for tensor in tensors:
                weakref.finalize(tensor.untyped_storage(), self.known.pop, key, None)
        if states != weights.states:
            weights.states, weights.variants = states, []
        numbers, sizes = [arguments[at] for at in self.form.numbers], self.form.sizes_in(arguments)
        for variant in weights.variants:
            if variant.serves(numbers, sizes):
                return variant
        weights.compilations += 1
        if weights.compilations == MAX_COMPILATIONS + 1:
            leave_to_pytorch("further sizes and weights", f"it has compiled {MAX_COMPILATIONS} for one graph")
        if weights.compilations > MAX_COMPILATIONS:
            return None
        weights.variants.append(self.compile_variant(arguments, numbers, sizes))
        return weights.variants[-1]

    def compile_variant(
        self, arguments: Sequence[Any], numbers: list[Any], sizes: Mapping[str, int]
    ) -> Variant:
        ranges = {name: range_around(size) for name, size in sizes.items() if name.isidentifier()}
        if ranges:
            with contextlib.suppress(Refusal):
                return self.checked(Variant(numbers, ranges, self.model_for(arguments, ranges)), arguments)
        variant = Variant(numbers, {name: (size, size) for name, size in sizes.items()})
        try:
            return self.checked(Variant(numbers, variant.ranges, self.model_for(arguments, {})), arguments)
        except Refusal as refusal:
            leave_to_pytorch(f"a graph of {len(self.form.module.graph.nodes)} nodes", refusal)
            return variant

    def checked(self, variant: Variant, arguments: Sequence[Any]) -> Variant:
        """The way through ONNX must change no result, so PyTorch runs the first call too."""
        assert variant.model is not None
        wanted = self.form.module(*arguments)
        variant.orders = {at: each.dim_order() for at, each in enumerate(wanted) if not each.is_contiguous()}
        tolerance = TOLERANCE if variant.model.manifest["numbers"] == "float32" else TOLERANCE_WITH_16_BITS
        try:
            found = self.run(variant, arguments)
        except InputError as error:
            raise Refusal(str(error)) from None
        if any(differs(*pair, tolerance) for pair in zip(found, wanted, strict=True)):
            raise Refusal("its results are not PyTorch's")
        return variant

    def model_for(self, arguments: Sequence[Any], ranges: Mapping[str, tuple[int, int]]) -> Model:
        form, settings = self.form, self.form.settings
        flags = form.target_of(arguments) | {"dims": ranges, "precision": settings.precision}
        with form.written(arguments, varies=bool(ranges)) as file:
            if settings.time == 0 or not ask("tasks", file, **flags)["tasks"]:
                return Model(file, **flags)
            name = hashlib.sha256(repr((devices(), flags, settings.time)).encode()).hexdigest()[:12]
            session = form.folder_for(arguments, varies=bool(ranges)) / f"session-{name}"
            sizes = form.sizes_in(arguments)
            self.tune_once(file, session, typical={size: [sizes[size]] for size in ranges}, **flags)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RunnelWarning)  # A short budget leaves kernels untuned.
                return Model(file, session, **flags)

    def tune_once(self, file: Path, session: Path, **flags: Any) -> None:
        settings = self.form.settings
        with locked(session.parent):
            if not (session / "finished").exists():
                shutil.rmtree(session, ignore_errors=True)
                tune(
                    file,
                    session,
                    time=settings.time,
                    early_stop=PATIENCE,
                    progress=settings.progress,
                    **flags,
                )
                (session / "finished").touch()
