"""Elementwise arithmetic, comparisons and logic."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from .builder import Builder, Value, wide
from .table import Row, SomeRow, require, row


def elementwise(names: str, operands: int = 1) -> Callable[[SomeRow], SomeRow]:
    """Enters a formula whose first arguments come in the type that PyTorch calculates in."""

    def enter(formula: SomeRow) -> SomeRow:
        row(names)(lambda g, *given: formula(*map(g.operand, given[:operands]), *given[operands:]))
        return formula

    return enter


def times(x: Value, factor: Any) -> Value:
    return x if not isinstance(factor, Value) and factor == 1 else x * factor


def truncated(x: Value) -> Value:
    return (x < 0).choose(x.op("Ceil"), x.op("Floor"))


def floor_quotient(a: Value, b: Value) -> Value:
    rest = a.op("Mod", b, fmod=1)
    is_rounded_up = ~rest.equals(0) & ((rest < 0) ^ (b < 0))
    if not a.dtype.is_floating_point:
        return a / b - is_rounded_up
    # The floor of a rounded quotient could be one too high. This one is nearly whole already.
    nearly = (a - rest) / b - is_rounded_up
    whole = nearly.op("Floor")
    return b.equals(0).choose(a / b, whole + (nearly - whole > 0.5))


@row("div.Tensor_mode div.Scalar_mode")
def divide(g: Builder, a: Any, b: Any, rounding: str | None) -> Value:
    is_short = g.dtype.is_floating_point and g.dtype != torch.float32
    require(rounding is None or not is_short, "PyTorch's devices round a quotient of 16 bits differently")
    a, b = g.operand(a), g.operand(b)
    if rounding == "floor":
        return floor_quotient(a, b)
    return truncated(a / b) if rounding == "trunc" and g.dtype.is_floating_point else a / b


row("floor_divide")(lambda g, a, b: divide(g, a, b, "floor"))
elementwise("add.Tensor add.Scalar", 2)(lambda a, b, alpha: a + times(b, alpha))
elementwise("sub.Tensor sub.Scalar", 2)(lambda a, b, alpha: a - times(b, alpha))
elementwise("rsub.Tensor rsub.Scalar", 2)(lambda a, b, alpha: b - times(a, alpha))
elementwise("mul.Tensor mul.Scalar", 2)(operator.mul)
elementwise("div.Tensor div.Scalar", 2)(operator.truediv)
elementwise("remainder.Tensor remainder.Scalar", 2)(operator.mod)
elementwise("fmod.Tensor fmod.Scalar", 2)(lambda a, b: a.op("Mod", b, fmod=1))
elementwise("neg")(operator.neg)
elementwise("abs")(abs)
elementwise("sign sgn")(lambda x: (x > 0).to(x.dtype) - (x < 0))
elementwise("maximum", 2)(Value.at_least)
elementwise("minimum", 2)(Value.at_most)
elementwise("addcmul", 3)(lambda x, a, b, factor: x + times(a, factor) * b)
elementwise("addcdiv", 3)(lambda x, a, b, factor: x + times(a, factor) / b)


@row("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar")
def power(g: Builder, base: Any, exponent: Any) -> Value:
    is_small = isinstance(exponent, int) and exponent < 64
    require(g.dtype.is_floating_point or is_small, "a large power of an integer would wrap differently")
    return g.operand(base) ** g.operand(exponent)


@elementwise("lerp.Scalar lerp.Tensor", 3)
def lerp(start: Value, end: Value, weight: Value) -> Value:
    gap = end - start
    return (abs(weight) < 0.5).choose(start + weight * gap, end - gap * (1 - weight))


@row("clamp clamp.Tensor hardtanh")
def clamp(g: Builder, x: Value, low: Any, high: Any) -> Value:
    x = g.operand(x)
    if all(isinstance(bound, int | float) and math.isfinite(bound) for bound in (low, high)):
        return x.op("Clip", g.operand(low), g.operand(high))
    x = x if low is None else x.at_least(g.operand(low))
    return x if high is None else x.at_most(g.operand(high))


row("clamp_min clamp_min.Tensor")(lambda g, x, low: clamp(g, x, low, None))
row("clamp_max clamp_max.Tensor")(lambda g, x, high: clamp(g, x, None, high))


def stand_in(operand: Any) -> Any:
    """Something that weighs as much in PyTorch's choice of a common type."""
    if not isinstance(operand, Value):
        return operand
    if not torch.is_tensor(operand.traced):
        return 1.0 if operand.dtype.is_floating_point else 1
    return torch.empty([1] * operand.rank, dtype=operand.traced.dtype, device="cpu")


def comparison(compare: Callable[[Value, Value], Value]) -> Row:
    def translate(g: Builder, a: Any, b: Any) -> Value:
        common = torch.result_type(stand_in(a), stand_in(b))
        return compare(g.cast(a, common).to(wide(common)), g.cast(b, common).to(wide(common)))

    return translate


row("eq.Tensor eq.Scalar")(comparison(Value.equals))
row("ne.Tensor ne.Scalar")(comparison(lambda a, b: ~a.equals(b)))
row("lt.Tensor lt.Scalar")(comparison(operator.lt))
row("le.Tensor le.Scalar")(comparison(operator.le))
row("gt.Tensor gt.Scalar")(comparison(operator.gt))
row("ge.Tensor ge.Scalar")(comparison(operator.ge))


def as_floats(x: Value) -> Value:
    require(not x.was_double, "it calculates in torch.float64")
    return x.to(torch.float32)


row("isnan")(lambda g, x: as_floats(x).op("IsNaN"))
row("isinf")(lambda g, x: as_floats(x).op("IsInf"))
row("isposinf")(lambda g, x: as_floats(x).equals(math.inf))
row("isneginf")(lambda g, x: as_floats(x).equals(-math.inf))

row("logical_not")(lambda g, x: ~x.to(torch.bool))
row("logical_and")(lambda g, a, b: a.to(torch.bool) & b)
row("logical_or")(lambda g, a, b: a.to(torch.bool) | b)
row("logical_xor")(lambda g, a, b: a.to(torch.bool) ^ b)


def bitwise(kind: str) -> Row:
    def translate(g: Builder, *operands: Any) -> Value:
        typed = [g.cast(operand, g.dtype) for operand in operands]
        return g.op(kind if g.dtype == torch.bool else f"Bitwise{kind}", *typed)

    return translate


row("bitwise_not")(bitwise("Not"))
row("bitwise_and.Tensor bitwise_and.Scalar")(bitwise("And"))
row("bitwise_or.Tensor bitwise_or.Scalar")(bitwise("Or"))
row("bitwise_xor.Tensor bitwise_xor.Scalar")(bitwise("Xor"))


@row("where.self")
def where(g: Builder, condition: Value, yes: Any, no: Any) -> Value:
    return condition.to(torch.bool).choose(g.cast(yes, g.dtype), no)


row("masked_fill.Scalar masked_fill.Tensor")(lambda g, x, mask, value: where(g, mask, value, x))


@row("nan_to_num")
def nan_to_num(g: Builder, x: Value, nan: Any, high: Any, low: Any) -> Value:
    if not g.dtype.is_floating_point:
        return x
    limits = torch.finfo(g.dtype)
    x = x.widened()
    y = x.equals(math.inf).choose(limits.max if high is None else high, x)
    y = x.equals(-math.inf).choose(limits.min if low is None else low, y)
    return x.op("IsNaN").choose(0 if nan is None else nan, y)
