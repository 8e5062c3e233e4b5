"""A piece of a graph that Runnel runs. Other weights, or sizes beyond its ranges, compile it anew."""

import contextlib
import threading
from collections.abc import Sequence
from typing import Any

import torch

from .._errors import Error, InputError
from .check import WithExactProducts, agree
from .onnx_form import OnnxForm
from .scope import Numbers, Scope, Sizes, is_same, range_around, scopes_around
from .settings import Refusal, Settings, leave_to_pytorch
from .variant import Variant
from .weights import Packing, Weights

# After so many compilations for other sizes, more would cost more than they save.
MAX_COMPILATIONS = 8


class Part(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any, device: Any, settings: Settings) -> None:
        super().__init__()
        self.form, self.device, self.settings = OnnxForm(module), device, settings
        self.weights = Weights(self.form.weights)
        # Those that have compiled. Other weights take them again, and so find their sessions.
        self.scopes: list[Scope] = []
        # Those that have not, or whose results were not PyTorch's.
        self.refused: list[Scope] = []
        self.has_said_the_limit = False
        self.lock = threading.Lock()

    def forward(self, *arguments: Any) -> Any:
        sizes = self.form.sizes_in(arguments)
        with self.lock:
            variant = None if 0 in sizes.values() else self.variant_for(arguments, sizes)
        if variant is not None:
            # PyTorch has its own error for an index that is out of range, and its own integer for a NaN.
            with contextlib.suppress(InputError):
                return variant.run(arguments, tuple(sizes.values()))
        return self.form.module(*arguments)

    def variant_for(self, arguments: Sequence[Any], sizes: Sizes) -> Variant | None:
        packing = self.weights.packing_for(arguments)
        numbers = {at: number_in(arguments[at]) for at in self.form.numbers}
        for scope, variant in packing.variants:
            if scope.has(sizes, numbers):
                return variant  # type: ignore[no-any-return]
        if any(scope.has(sizes, numbers) for scope in self.refused):
            return None
        if len(packing.variants) + len(self.refused) < MAX_COMPILATIONS:
            if self.settings.tolerance:
                packing.samples.append((sizes, numbers, kept_arguments(arguments, packing)))
                if len(packing.samples) < self.settings.samples:
                    return None
            return self.compile_variant(packing, arguments, sizes, numbers)
        if not self.has_said_the_limit:
            self.has_said_the_limit = True
            leave_to_pytorch("further sizes", f"it has compiled {MAX_COMPILATIONS} for one graph")
        return None

    def scopes_to_try(self, sizes: Sizes, numbers: Numbers) -> list[Scope]:
        known = [scope for scope in self.scopes if scope.has(sizes, numbers)]
        # A number that has changed, or that PyTorch works out from sizes, is better an input.
        steady = {
            at: number
            for at, number in numbers.items()
            if self.form.arguments[at].meta.get("is_argument")
            and all(is_same(scope.numbers.get(at), number) for scope in self.scopes)
        }
        wide = {name: range_around(size, self.form.limits_of(name)) for name, size in sizes.items()}
        scopes = [*known, *scopes_around(sizes, wide, numbers, steady)]
        return [scope for at, scope in enumerate(scopes) if scope not in scopes[:at]]

    def compile_variant(
        self, packing: Packing, arguments: Sequence[Any], sizes: Sizes, numbers: Numbers
    ) -> Variant | None:
        # What PyTorch raises here is the caller's own error.
        wanted = self.form.module(*arguments)
        *wider, scope = self.scopes_to_try(sizes, numbers)
        try:
            variant = Variant(self.form, self.device, wanted, packing.samples)
            packing.samples = []
            for candidate in wider:
                with contextlib.suppress(Error):
                    variant.compile(candidate, packing.stamps.keys(), arguments, self.settings)
                    scope = candidate
                    break
            else:
                variant.compile(scope, packing.stamps.keys(), arguments, self.settings)
            self.check(variant, arguments, wanted)
        # Whatever has failed, PyTorch can still give the result.
        except Exception as error:
            self.refused.append(scope)
            leave_to_pytorch(f"a graph of {len(self.form.module.graph.nodes)} nodes", error)
            return None
        if scope not in self.scopes:
            self.scopes.append(scope)
        packing.variants.append((scope, variant))
        return variant

    def check(self, variant: Variant, arguments: Sequence[Any], wanted: Sequence[Any]) -> None:
        found = variant.run(arguments, tuple(self.form.sizes_in(arguments).values()))
        manifest = variant.model.manifest
        if agree(found, wanted, manifest):
            return
        if not agree(found, WithExactProducts(self.form.module).run(*arguments), manifest):
            raise Refusal("its results are not PyTorch's")


def kept_arguments(arguments: Sequence[Any], packing: Packing) -> list[Any]:
    """The caller may write into its tensors again. The weights are no part of a sample."""
    return [
        None if at in packing.stamps else each.clone() if torch.is_tensor(each) else each
        for at, each in enumerate(arguments)
    ]


def number_in(argument: Any) -> Any:
    return argument.item() if torch.is_tensor(argument) else argument
