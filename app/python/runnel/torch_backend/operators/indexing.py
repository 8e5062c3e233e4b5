"""Reading and writing at positions. A position outside its tensor ends the run, and PyTorch then names it."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .builder import Builder, Value, plain
from .shapes import END
from .table import fixed, require, row


def from_the_start(positions: Value, length: Any) -> Value:
    """ONNX would count a negative position from the end, where these operators refuse it."""
    positions = positions.to(torch.int64)
    return (positions < 0).choose(length, positions)


@row("embedding")
def embedding(g: Builder, table: Value, ids: Value, *_: Any) -> Value:
    return table.op("Gather", from_the_start(ids, table.size(0)))


@row("index_select")
def index_select(g: Builder, x: Value, dim: int, positions: Value) -> Value:
    require(x.rank > 0, "its tensor has no dimensions")
    return x.op("Gather", from_the_start(positions, x.size(dim)).reshape([-1]), axis=dim)


@row("gather")
def gather(g: Builder, x: Value, dim: int, positions: Value, _: bool) -> Value:
    require(x.rank > 0 and positions.rank > 0, "its tensor has no dimensions")
    return x.op("GatherElements", from_the_start(positions, x.size(dim)), axis=dim)


def is_grid(indices: Sequence[Value]) -> bool:
    """Whether each index runs along a dimension of its own, and in their order, as those of a resize do."""
    for at, index in enumerate(indices):
        shape = [1] * (len(indices) - index.rank) + [plain(size) for size in index.traced.shape]
        if len(shape) > len(indices) or any(size != 1 for size in shape[:at] + shape[at + 1 :]):
            return False
    return max(index.rank for index in indices) == len(indices)


def flat_position(indices: Sequence[Value], lengths: Sequence[Any]) -> Value:
    """It lies outside the whole if any index lies outside its own dimension."""
    g = indices[0].builder
    position, is_outside = g.cast(0, torch.int64), g.cast(False, torch.bool)
    for index, length in zip(indices, lengths, strict=True):
        index = index.to(torch.int64)
        index = (index < 0).choose(index + length, index)
        is_outside = is_outside | (index < 0) | (index >= length)
        position = index + position * length
    return is_outside.choose(math.prod(lengths), position)


@row("index.Tensor _unsafe_index.Tensor")
def index(g: Builder, x: Value, given: Sequence[Value | None]) -> Value:
    axes = [axis for axis, each in enumerate(given) if each is not None]
    indices = [each for each in given if each is not None]
    require(all(each.dtype in (torch.int32, torch.int64) for each in indices), "it selects by a mask")
    if len(axes) == 1:
        return x.op("Gather", indices[0], axis=axes[0])
    are_adjacent = axes[-1] - axes[0] == len(axes) - 1
    if are_adjacent and is_grid(indices):
        for axis, each in zip(axes, indices, strict=True):
            x = x.op("Gather", each.reshape([-1]), axis=axis)
        return x
    # The indexed dimensions count as one. If others lie between them, it comes first.
    before = list(range(axes[0])) if are_adjacent else []
    after = [axis for axis in range(x.rank) if axis not in before + axes]
    lengths = [x.size(axis) for axis in axes]
    shape = [*map(x.size, before), math.prod(lengths), *map(x.size, after)]
    rows = x.permute(before + axes + after).reshape(shape)
    return rows.op("Gather", flat_position(indices, lengths), axis=len(before))


@row("slice_scatter")
def slice_scatter(g: Builder, x: Value, source: Value, dim: int, start: Any, end: Any, step: Any) -> Value:
    if fixed(step) > 1:
        length = fixed(x.size(dim))
        first, last = (None if at is None else fixed(at) for at in (start, end))
        written = range(length)[first:last:step]
        picks = [length + written.index(at) if at in written else at for at in range(length)]
        return g.op("Concat", x, source.to(g.dtype), axis=dim).op("Gather", picks, axis=dim)
    head = x.slice(dim, 0, 0 if start is None else start)
    tail = x.slice(dim, END if end is None else end, END)
    return g.op("Concat", head, source.to(g.dtype), tail, axis=dim)


@row("select_scatter")
def select_scatter(g: Builder, x: Value, source: Value, dim: int, position: Any) -> Value:
    end = None if fixed(position) == -1 else position + 1
    return slice_scatter(g, x, source.op("Unsqueeze", [dim]), dim, position, end, 1)
