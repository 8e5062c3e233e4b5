"""Views, copies, and tensors that are made from numbers."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from .builder import Builder, Value, plain
from .table import fixed, require, row

END = 2**63 - 1


def is_number(size: Any, number: int) -> bool:
    return isinstance(size, int) and size == number


def same_shape(a: Any, b: Any) -> bool:
    return list(map(plain, a.shape)) == list(map(plain, b.shape))


@row("alias clone detach lift_fresh_copy _to_copy")
def same(g: Builder, x: Value, *_: Any) -> Value:
    """A result takes its own type anyway, and a part's outputs their layouts."""
    return x


row("convert_element_type.default", "prims")(same)
row("copy")(lambda g, x, source, _: g.cast(source, g.dtype).expand(x.shape))


@row("view _unsafe_view")
def view(g: Builder, x: Value, shape: Sequence[Any]) -> Value:
    # Runnel's quotient of two formulas is not always the simplest, so PyTorch's is taken where it is at hand.
    known = {plain(size): axis for axis, size in enumerate(x.traced.shape)}
    sizes = []
    for given, traced in zip(shape, map(plain, g.result.shape), strict=True):
        if isinstance(traced, int):
            sizes.append(traced)
        else:
            sizes.append(x.size(known[traced]) if traced in known else given)
    return x.reshape(sizes)


@row("as_strided")
def as_strided(g: Builder, x: Value, *_: Any) -> Value:
    """A pool down to one pixel only renames the strides of dimensions that have one element."""

    def layout(tensor: Any) -> list[Any]:
        steps = zip(map(plain, tensor.shape), map(plain, tensor.stride()), strict=True)
        return [
            plain(tensor.storage_offset()),
            *((size, None if size == 1 else step) for size, step in steps),
        ]

    require(layout(x.traced) == layout(g.result), "it depends on a tensor's strides")
    return x


row("expand")(lambda g, x, shape, _: x.expand([1 if is_number(size, -1) else size for size in shape]))
row("permute")(lambda g, x, dims: x.permute([x.axis(dim) for dim in dims]))
row("unsqueeze")(lambda g, x, dim: x.op("Unsqueeze", [dim]))


@row("transpose.int")
def transpose(g: Builder, x: Value, first: int, second: int) -> Value:
    swap = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    y = x.permute([swap.get(axis, axis) for axis in range(x.rank)])
    if x.rank == 2 and y is not x:
        y.transposes = x
    return y


row("t")(lambda g, x: transpose(g, x, 0, -1))


@row("squeeze squeeze.dim squeeze.dims")
def squeeze(g: Builder, x: Value, dims: Any = None) -> Value:
    named = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    axes = [x.axis(dim) for dim in named if x.rank > 0 and plain(x.traced.shape[dim]) == 1]
    require(x.rank - len(axes) == g.result.dim(), "it drops a dimension that varies")
    return x.op("Squeeze", axes) if axes else x


@row("slice.Tensor")
def slice_of(g: Builder, x: Value, dim: int, start: Any, end: Any, step: Any) -> Value:
    start, end = 0 if start is None else start, END if end is None else end
    # On a GPU, PyTorch aligns the rows of attention's mask by padding them and cutting that off again.
    if (
        x.extends is not None
        and is_number(start, 0)
        and fixed(step) == 1
        and same_shape(x.extends.traced, g.result)
    ):
        return x.extends
    return x.slice(dim, start, end, fixed(step))


@row("select.int")
def select(g: Builder, x: Value, dim: int, index: Any) -> Value:
    return x.op("Gather", g.cast(index, torch.int64), axis=dim)


row("unbind.int")(lambda g, x, dim: [select(g, x, dim, index) for index in range(len(g.result))])


@row("split_with_sizes")
def split(g: Builder, x: Value, sizes: Sequence[Any], dim: int) -> list[Value]:
    borders = [0, *itertools.accumulate(sizes[:-1]), END]
    return [x.slice(dim, start, end) for start, end in itertools.pairwise(borders)]


row("split.Tensor unsafe_split.Tensor")(lambda g, x, size, dim: split(g, x, [size] * len(g.result), dim))


@row("cat")
def cat(g: Builder, parts: Sequence[Value], dim: int) -> Value:
    filled = [part.to(g.dtype) for part in parts if 0 not in map(plain, part.traced.shape)]
    return g.op("Concat", *filled, axis=dim) if len(filled) > 1 else filled[0]


@row("stack")
def stack(g: Builder, parts: Sequence[Value], dim: int) -> Value:
    return g.op("Concat", *(part.to(g.dtype).op("Unsqueeze", [dim]) for part in parts), axis=dim)


@row("repeat")
def repeat(g: Builder, x: Value, counts: Sequence[Any]) -> Value:
    return x.reshape([1] * (len(counts) - x.rank) + x.shape).op("Tile", list(counts)) if counts else x


@row("flip")
def flip(g: Builder, x: Value, dims: Sequence[int]) -> Value:
    for dim in dims if x.rank > 0 else []:
        x = x.slice(dim, -1, -END, -1)
    return x


@row("roll")
def roll(g: Builder, x: Value, shifts: Sequence[Any], dims: Sequence[int]) -> Value:
    require(dims and x.rank > 0, "it rolls a tensor as one row")
    y = x
    for shift, dim in zip(shifts, dims, strict=True):
        # Runnel follows a remainder over a range only if nothing in it is negative.
        length = x.size(dim)
        border = length - shift % length if fixed(shift) > 0 else -shift % length
        y = g.op("Concat", y.slice(dim, border, END), y.slice(dim, 0, border), axis=dim)
    return y


@row("pixel_shuffle")
def pixel_shuffle(g: Builder, x: Value, factor: int) -> Value:
    *batch, channels, height, width = x.shape
    channels = fixed(channels) // factor**2
    y = x.reshape([-1, channels, factor, factor, height, width]).permute([0, 1, 4, 2, 5, 3])
    return y.reshape([*batch, channels, height * factor, width * factor])


@row("pixel_unshuffle")
def pixel_unshuffle(g: Builder, x: Value, factor: int) -> Value:
    *batch, channels, height, width = x.shape
    height, width = fixed(height) // factor, fixed(width) // factor
    y = x.reshape([-1, channels, height, factor, width, factor]).permute([0, 1, 3, 5, 2, 4])
    return y.reshape([*batch, channels * factor**2, height, width])


def pad(x: Value, widths: Sequence[Any], mode: str, fill: Value | None = None) -> Value:
    """PyTorch lists a pair of widths for each dimension, from the last one on."""
    axes = [-1 - pair for pair in range(len(widths) // 2)]
    return x.op("Pad", [*widths[::2], *widths[1::2]], fill, axes, mode=mode) if axes else x


def pad_from_inside(x: Value, widths: Sequence[Any], mode: str) -> Value:
    require(all(fixed(width) >= 0 for width in widths), "it cuts and pads at once")
    return pad(x, widths, mode)


@row("constant_pad_nd")
def constant_pad(g: Builder, x: Value, widths: Sequence[Any], fill: Any) -> Value:
    y = pad(x, widths, "constant", g.cast(fill, g.dtype))
    if len(widths) == 2 and is_number(widths[0], 0):
        y.extends = x
    return y


for rank in (1, 2, 3):
    row(f"reflection_pad{rank}d")(lambda g, x, widths: pad_from_inside(x, widths, "reflect"))
    row(f"replication_pad{rank}d")(lambda g, x, widths: pad_from_inside(x, widths, "edge"))

row("tril")(lambda g, x, diagonal: x.op("Trilu", g.cast(diagonal, torch.int64), upper=0))
row("triu")(lambda g, x, diagonal: x.op("Trilu", g.cast(diagonal, torch.int64), upper=1))


@row("full")
def full(g: Builder, shape: Sequence[Any], fill: Any, *_: Any) -> Value:
    return g.cast(fill, g.dtype).expand(shape)


row("scalar_tensor")(lambda g, fill, *_: full(g, [], fill))
row("zeros empty.memory_format")(lambda g, shape, *_: full(g, shape, 0))
row("ones")(lambda g, shape, *_: full(g, shape, 1))
row("full_like fill.Scalar fill.Tensor")(lambda g, x, fill, *_: full(g, x.shape, fill))
row("zeros_like empty_like")(lambda g, x, *_: full(g, x.shape, 0))
row("ones_like")(lambda g, x, *_: full(g, x.shape, 1))
row("new_full")(lambda g, x, shape, fill, *_: full(g, shape, fill))
row("new_zeros new_empty")(lambda g, x, shape, *_: full(g, shape, 0))
row("new_ones")(lambda g, x, shape, *_: full(g, shape, 1))


@row("arange.start_step")
def arange(g: Builder, start: Any, end: Any, step: Any, *_: Any) -> Value:
    bounds = (start, end, step)
    if not any(isinstance(bound, Value) for bound in bounds):
        return g.constant(torch.arange(*bounds, dtype=g.dtype, device="cpu"))
    require(not any(isinstance(bound, float) and bound % 1 for bound in bounds), "it counts in fractions")
    return g.op("Range", *(g.cast(bound, torch.int64) for bound in bounds))


row("arange.start")(lambda g, start, end, *_: arange(g, start, end, 1))
row("arange")(lambda g, end, *_: arange(g, 0, end, 1))
row("eye")(lambda g, size, *_: g.constant(torch.eye(fixed(size), dtype=g.dtype, device="cpu")))


@row("linspace")
def linspace(g: Builder, start: Any, end: Any, steps: Any, *_: Any) -> Value:
    require(not isinstance(start, Value) and not isinstance(end, Value), "its ends vary")
    return g.constant(torch.linspace(start, end, fixed(steps), dtype=g.dtype, device="cpu"))
