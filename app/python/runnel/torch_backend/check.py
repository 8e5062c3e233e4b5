"""A new model's first results are compared with PyTorch's."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx.node import map_aggregate

aten = torch.ops.aten

# Of an output's largest value.
TOLERANCE = 1e-3
TOLERANCE_WITH_16_BITS = 5e-2
# A tolerance has been judged against Runnel's own exact model. This check is for a wrong translation.
ROOM_OVER_TOLERANCE = 2
PRODUCTS = (aten.convolution, aten.mm, aten.bmm, aten.addmm, aten.baddbmm)


class WithExactProducts(torch.fx.Interpreter):  # type: ignore[misc]
    """PyTorch may round a product's float32 operands, and by default does so for convolutions on a GPU.

    The switches for that belong to the whole process, so this takes float64 instead.
    """

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if getattr(target, "overloadpacket", None) not in PRODUCTS or args[0].dtype != torch.float32:
            return target(*args, **kwargs)
        doubles = map_aggregate(args, lambda each: each.double() if torch.is_tensor(each) else each)
        # Later views count on the layout that float32 has.
        return target(*args, **kwargs).copy_(target(*doubles, **kwargs))


def differs(found: Any, wanted: Any, tolerance: float) -> bool:
    if found.shape != wanted.shape or found.dtype != wanted.dtype:
        return True
    if not wanted.is_floating_point() or wanted.numel() == 0:
        return not torch.equal(found, wanted)
    largest = float(wanted.nan_to_num(0, 0, 0).abs().max())
    return not torch.allclose(found, wanted, rtol=0, atol=tolerance * largest, equal_nan=True)


def strays(found: Any, wanted: Any, tolerance: float) -> bool:
    """The integers of a model that rounds may change."""
    if found.shape != wanted.shape or found.dtype != wanted.dtype:
        return True
    finite = wanted.isfinite()
    ours, theirs = found[finite].double(), wanted[finite].double()
    return wanted.is_floating_point() and not (ours - theirs).norm() <= tolerance * theirs.norm()


def agree(found: Sequence[Any], wanted: Sequence[Any], manifest: Mapping[str, Any]) -> bool:
    if manifest.get("held_out_error"):
        allowed = ROOM_OVER_TOLERANCE * manifest["tolerance"]
        return not any(strays(*pair, allowed) for pair in zip(found, wanted, strict=True))
    tolerance = TOLERANCE if manifest["numbers"] == "float32" else TOLERANCE_WITH_16_BITS
    return not any(differs(*pair, tolerance) for pair in zip(found, wanted, strict=True))
