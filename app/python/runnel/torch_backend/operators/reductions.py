"""Sums, extremes and softmax."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .builder import Builder, Value, plain, wide
from .table import Row, require, row

Dims = int | Sequence[int] | None


def axes_of(x: Value, dims: Dims) -> list[int]:
    """No dimension at all stands for all of them."""
    named = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return [x.axis(dim) for dim in named] if x.rank > 0 else []


def reduce(kind: str, x: Value, axes: list[int], keeps: bool) -> Value:
    return x.op(f"Reduce{kind}", axes, keepdims=int(keeps)) if axes else x


def reduction(kind: str) -> Row:
    def translate(g: Builder, x: Value, dims: Dims = None, keeps: bool = False, _: Any = None) -> Value:
        return reduce(kind, x.to(g.dtype).widened(), axes_of(x, dims), keeps)

    return translate


row("sum.dim_IntList")(reduction("Sum"))
row("mean.dim")(reduction("Mean"))
row("amax max")(reduction("Max"))
row("amin min")(reduction("Min"))
row("logsumexp")(reduction("LogSumExp"))
row("sum")(lambda g, x, _: reduction("Sum")(g, x))
row("mean")(lambda g, x, _: reduction("Mean")(g, x))


def truth(kind: str) -> Row:
    def translate(g: Builder, x: Value, dims: Dims = None, keeps: bool = False) -> Value:
        # Unlike the other reductions, these take an empty list at its word.
        axes = [] if isinstance(dims, Sequence) and not dims else axes_of(x, dims)
        return reduce(kind, x.to(torch.bool).widened(), axes, keeps)

    return translate


row("any any.dim any.dims")(truth("Max"))
row("all all.dim all.dims")(truth("Min"))


def position_of(kind: str) -> Row:
    def translate(g: Builder, x: Value, dim: int | None, keeps: bool) -> Value:
        if dim is not None and x.rank > 0:
            return x.widened().op(f"Arg{kind}", dtype=torch.int64, axis=dim, keepdims=int(keeps))
        position = x.widened().reshape([-1]).op(f"Arg{kind}", dtype=torch.int64)
        return position.reshape([1] * x.rank if keeps else [])

    return translate


row("argmax")(position_of("Max"))
row("argmin")(position_of("Min"))
row("max.dim")(lambda *given: (reduction("Max")(*given), position_of("Max")(*given)))
row("min.dim")(lambda *given: (reduction("Min")(*given), position_of("Min")(*given)))


def gaps_from_the_mean(x: Value, axes: list[int]) -> Value:
    return x.widened() - reduce("Mean", x.widened(), axes, keeps=True)


def degrees_of_freedom(g: Builder, x: Value, axes: list[int], correction: Any) -> Value:
    count = g.cast(math.prod(map(x.size, axes)), torch.float32)
    return (count - (1 if correction is None else correction)).at_least(0)


@row("var.correction")
def variance(g: Builder, x: Value, dims: Dims, correction: Any, keeps: bool) -> Value:
    axes = axes_of(x, dims)
    gaps = gaps_from_the_mean(x, axes)
    return reduce("Sum", gaps * gaps, axes, keeps) / degrees_of_freedom(g, x, axes, correction)


@row("std.correction")
def deviation(g: Builder, x: Value, dims: Dims, correction: Any, keeps: bool) -> Value:
    axes = axes_of(x, dims)
    gaps = gaps_from_the_mean(x, axes)
    # PyTorch squares in float64. In units of the widest gap, float32 does not overflow or vanish either.
    unit = reduce("Max", abs(gaps), axes, keeps=True).at_least(torch.finfo(torch.float32).tiny)
    squares = reduce("Sum", (gaps / unit) ** 2, axes, keeps=True)
    y = (squares / degrees_of_freedom(g, x, axes, correction)).op("Sqrt") * unit
    return y if keeps or not axes else y.op("Squeeze", axes)


@row("linalg_vector_norm")
def vector_norm(g: Builder, x: Value, order: Any, dims: Dims, keeps: bool, _: Any) -> Value:
    require(order in (1, 2, math.inf), f"its order is {order}")
    axes = axes_of(x, dims)
    is_single = all(plain(x.traced.shape[axis]) == 1 for axis in axes)
    kind = "Sum" if is_single else {1: "Sum", 2: "L2", math.inf: "Max"}[order]
    return reduce(kind, abs(x.widened()), axes, keeps)


@row("cumsum")
def cumsum(g: Builder, x: Value, dim: int, _: Any) -> Value:
    terms = x.to(g.dtype).widened()
    return terms.op("CumSum", g.cast(dim, torch.int64)) if x.rank > 0 else terms


def softmax(kind: str) -> Row:
    def translate(g: Builder, x: Value, dim: int, _: Any) -> Value:
        require(x.rank > 0, "its tensor has no dimensions")
        return x.to(wide(g.dtype)).op(kind, axis=dim)

    return translate


row("_softmax")(softmax("Softmax"))
row("_log_softmax")(softmax("LogSoftmax"))


def shares_or_zeros(scores: Value, axis: int) -> Value:
    """Attention's softmax, in which a row of nothing but minus infinity gives zeros."""
    peak = scores.op("ReduceMax", [axis])
    powers = (scores - peak.equals(-math.inf).choose(0, peak)).op("Exp")
    total = powers.op("ReduceSum", [axis])
    return powers * total.equals(0).choose(0, 1 / total)


@row("_safe_softmax")
def safe_softmax(g: Builder, x: Value, dim: int, _: Any) -> Value:
    require(x.dtype == g.dtype and x.rank > 0, "it changes the type, or its tensor has no dimensions")
    return shares_or_zeros(x.widened(), dim)
