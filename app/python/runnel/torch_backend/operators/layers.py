"""Products, convolutions, pools and norms."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from .arithmetic import times
from .builder import Builder, Value, plain
from .table import fixed, require, row

Numbers = Sequence[Any]


def require_floats(g: Builder, *operands: Value | None) -> None:
    require(g.dtype.is_floating_point, "it is compiled only for floats")
    require(all(each is None or each.dtype == g.dtype for each in operands), "its operands' types differ")


@row("mm bmm mv dot")
def product(g: Builder, a: Value, b: Value, bias: Value | None = None) -> Value:
    require_floats(g, a, b, bias)
    if b.transposes is not None:
        # A layer's weights are read as they lie, so that no transposed copy of them is made.
        return a.op("Gemm", b.transposes, bias, transB=1)
    return a.op("MatMul", b) if bias is None else a.op("MatMul", b) + bias


@row("addmm baddbmm addmv")
def biased_product(g: Builder, bias: Value, a: Value, b: Value, beta: Any, alpha: Any) -> Value:
    require(not isinstance(alpha, Value) and not isinstance(beta, Value), "its factors vary")
    require(alpha != 0, "its product has the factor 0")
    if alpha == beta == 1:
        return product(g, a, b, bias)
    y = times(product(g, a, b).widened(), alpha)
    # With a factor of 0, even a NaN in the bias is ignored.
    return y if beta == 0 else y + times(bias.widened(), beta)


def each_side(numbers: Numbers, count: int) -> list[int]:
    """A single number holds for all of an image's dimensions."""
    return [fixed(number) for number in numbers] * (count if len(numbers) == 1 else 1)


@row("convolution")
def convolution(g: Builder, x: Value, weights: Value, bias: Value | None, *form: Any) -> Value:
    stride, padding, dilation, is_transposed, output_padding, groups = form
    require_floats(g, x, weights, bias)
    strides, pads, dilations = (each_side(numbers, x.rank - 2) for numbers in (stride, padding, dilation))
    window = {"strides": strides, "pads": pads * 2, "dilations": dilations, "group": fixed(groups)}
    if not is_transposed:
        return x.op("Conv", weights, bias, **window)
    return x.op(
        "ConvTranspose", weights, bias, output_padding=each_side(output_padding, x.rank - 2), **window
    )


def pool(
    kind: str, x: Value, count: int, kernel: Numbers, stride: Numbers, padding: Numbers, **rest: Any
) -> Value:
    require(x.dtype.is_floating_point, "it is compiled only for floats")
    window = {
        "kernel_shape": each_side(kernel, count),
        "strides": each_side(stride or kernel, count),
        "pads": each_side(padding, count) * 2,
    }
    if x.rank == count + 2:
        return x.op(kind, **window, **rest)
    return x.op("Unsqueeze", [0]).op(kind, **window, **rest).op("Squeeze", [0])


def max_pool(count: int, g: Builder, x: Value, *form: Any) -> tuple[Value, None]:
    *window, dilation, rounds_up = form
    dilations = each_side(dilation, count)
    return pool("MaxPool", x, count, *window, dilations=dilations, ceil_mode=int(rounds_up)), None


def average_pool(count: int, g: Builder, x: Value, *form: Any) -> Value:
    *window, rounds_up, pads_count, divisor = form
    require(divisor is None or not rounds_up, "it has both a divisor and ceil_mode")
    pads_count = pads_count or divisor is not None
    y = pool("AveragePool", x, count, *window, ceil_mode=int(rounds_up), count_include_pad=int(pads_count))
    return y if divisor is None else y.widened() * (math.prod(each_side(window[0], count)) / divisor)


def adaptive_window(x: Value, sizes: Numbers) -> list[int]:
    lengths = [fixed(length) for length in x.shape[-len(sizes) :]]
    pairs = list(zip(lengths, map(fixed, sizes), strict=True))
    require(all(length % size == 0 for length, size in pairs), "its windows differ in size")
    return [length // size for length, size in pairs]


@row("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_average_pool(g: Builder, x: Value, sizes: Numbers) -> Value:
    return pool("AveragePool", x, len(sizes), adaptive_window(x, sizes), [], [0])


@row("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(g: Builder, x: Value, sizes: Numbers) -> tuple[Value, None]:
    if all(fixed(size) == 1 for size in sizes):
        return x.op("ReduceMax", list(range(-len(sizes), 0))), None
    return pool("MaxPool", x, len(sizes), adaptive_window(x, sizes), [], [0]), None


for count in (2, 3):
    row(f"max_pool{count}d_with_indices")(partial(max_pool, count))
    row(f"avg_pool{count}d")(partial(average_pool, count))


def parameter(g: Builder, given: Value | None, fill: float, shape: Numbers) -> Value:
    return g.cast(fill, torch.float32).expand(shape) if given is None else given.widened()


def number(epsilon: Any) -> float:
    require(not isinstance(epsilon, Value), "its epsilon varies")
    return float(epsilon)


@row("_native_batch_norm_legit_no_training")
def batch_norm(g: Builder, x: Value, gain: Any, bias: Any, mean: Value, variance: Value, *rest: Any) -> Any:
    _, epsilon = rest
    gain, bias = parameter(g, gain, 1, [x.size(1)]), parameter(g, bias, 0, [x.size(1)])
    statistics = mean.widened(), variance.widened()
    return x.widened().op("BatchNormalization", gain, bias, *statistics, epsilon=number(epsilon)), None, None


@row("cudnn_batch_norm")
def batch_norm_on_a_gpu(g: Builder, *given: Any) -> Any:
    *tensors, is_training, momentum, epsilon = given
    require(not is_training, "it normalises over a batch")
    return *batch_norm(g, *tensors, momentum, epsilon), None


@row("_native_batch_norm_legit.no_stats")
def norm_of_this_batch(g: Builder, x: Value, gain: Any, bias: Any, is_training: bool, *rest: Any) -> Any:
    """An instance norm arrives as this, with its batch among the channels."""
    _, epsilon = rest
    require(is_training and plain(x.traced.shape[0]) == 1 and x.rank > 2, "it normalises over a batch")
    gain, bias = parameter(g, gain, 1, [x.size(1)]), parameter(g, bias, 0, [x.size(1)])
    return x.widened().op("InstanceNormalization", gain, bias, epsilon=number(epsilon)), None, None


@row("native_layer_norm")
def layer_norm(g: Builder, x: Value, shape: Numbers, gain: Any, bias: Any, epsilon: Any) -> Any:
    operands = parameter(g, gain, 1, []), None if bias is None else bias.widened()
    y = x.widened().op("LayerNormalization", *operands, axis=-len(shape), epsilon=number(epsilon))
    return y, None, None


@row("_fused_rms_norm")
def rms_norm(g: Builder, x: Value, shape: Numbers, gain: Any, epsilon: Any) -> Any:
    require(epsilon is not None or x.dtype == torch.float32, "PyTorch's releases differ in its epsilon")
    epsilon = torch.finfo(torch.float32).eps if epsilon is None else number(epsilon)
    return x.widened().op(
        "RMSNormalization", parameter(g, gain, 1, []), axis=-len(shape), epsilon=epsilon
    ), None


@row("native_group_norm")
def group_norm(g: Builder, x: Value, gain: Any, bias: Any, *form: Any) -> Any:
    *_, groups, epsilon = form
    gain, bias = parameter(g, gain, 1, [x.size(1)]), parameter(g, bias, 0, [x.size(1)])
    y = x.widened().op("GroupNormalization", gain, bias, num_groups=groups, epsilon=number(epsilon))
    return y, None, None
