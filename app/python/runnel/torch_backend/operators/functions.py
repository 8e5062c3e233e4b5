"""Activations, and the other functions of floats."""

import math
from typing import Any

from .arithmetic import elementwise, times, truncated
from .builder import Builder, Value
from .table import Row, require, row


def function(kind: str) -> Row:
    return lambda x: x.op(kind)


def rounding(kind: str) -> Row:
    return lambda x: x.op(kind) if x.dtype.is_floating_point else x


ANGLES_AND_AREAS = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Tanh"
for kind in f"{ANGLES_AND_AREAS} Erf Exp Log Mish Reciprocal Relu Sigmoid Sqrt".split():
    elementwise(kind.lower())(function(kind))
for kind in ("Ceil", "Floor", "Round"):
    elementwise(kind.lower())(rounding(kind))


@elementwise("log1p")
def log1p(x: Value) -> Value:
    """Runnel evaluates this as one function, and so `exp(x) - 1` and `1 + erf(x)`."""
    return (x + 1).op("Log")


@elementwise("expm1")
def expm1(x: Value) -> Value:
    return x.op("Exp") - 1


elementwise("trunc")(lambda x: truncated(x) if x.dtype.is_floating_point else x)
elementwise("frac")(lambda x: x - truncated(x))
elementwise("rsqrt")(lambda x: x.op("Sqrt").op("Reciprocal"))
elementwise("exp2")(lambda x: x.builder.cast(2, x.dtype) ** x)
elementwise("log2")(lambda x: x.op("Log") / math.log(2))
elementwise("log10")(lambda x: x.op("Log") / math.log(10))
elementwise("erfc")(lambda x: (-x).op("Erf") + 1)
elementwise("silu")(lambda x: x * x.op("Sigmoid"))
elementwise("gelu")(lambda x, approximate: x.op("Gelu", approximate=approximate))
elementwise("hardswish")(lambda x: x.op("HardSwish"))
elementwise("hardsigmoid")(lambda x: x.op("HardSigmoid", alpha=1 / 6, beta=0.5))
elementwise("leaky_relu")(lambda x, slope: (x < 0).choose(x * slope, x))
elementwise("_prelu_kernel", 2)(lambda x, slope: (x > 0).choose(x, x * slope))
elementwise("threshold", 3)(lambda x, limit, value: (x <= limit).choose(value, x))
row("log_sigmoid_forward")(lambda g, x: (-(-x.widened()).op("Softplus"), None))


@elementwise("elu")
def elu(x: Value, alpha: Any, scale: Any, input_scale: Any) -> Value:
    return (x < 0).choose(times(expm1(times(x, input_scale)), alpha * scale), times(x, scale))


elementwise("celu")(lambda x, alpha: elu(x, alpha, 1, 1 / alpha))


@elementwise("softplus")
def softplus(x: Value, beta: float, threshold: float) -> Value:
    scaled = times(x, beta)
    return (scaled > threshold).choose(x, log1p(scaled.op("Exp")) / beta)


@row("glu")
def glu(g: Builder, x: Value, dim: int) -> Value:
    axis, length = x.axis(dim), x.size(dim)
    require(isinstance(length, int), "it halves a dimension that varies")
    x = x.widened()
    return x.slice(axis, 0, length // 2) * x.slice(axis, length // 2, length).op("Sigmoid")


@elementwise("logaddexp", 2)
def logaddexp(a: Value, b: Value) -> Value:
    # Two equal infinities have no difference.
    gap = a.equals(b).choose(0, abs(a - b))
    return a.at_least(b) + log1p((-gap).op("Exp"))


def has_sign_bit(x: Value) -> Value:
    return (x < 0) | (1 / x < 0)


@elementwise("atan2", 2)
def atan2(y: Value, x: Value) -> Value:
    # Two zeros or two infinities have no quotient.
    slope = abs(y).equals(abs(x)).choose(1, abs(y) / abs(x))
    slope = (y.equals(0) & x.equals(0)).choose(0, slope)
    acute = slope.op("Atan")
    angle = has_sign_bit(x).choose(math.pi - acute, acute)
    return has_sign_bit(y).choose(-angle, angle)
