"""Calls of PyTorch's operators, from its own OpInfo samples, and the same calls with other values."""

import dataclasses
import functools
import itertools
import math
import operator
import re
import warnings
from collections.abc import Callable

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from runnel.torch_backend.operators import ROWS, name_of

aten = torch.ops.aten

# An OpInfo whose first samples all need an operator without a row is not read further.
FIRST_SAMPLES = 4
# The first need a GPU, and the others read outside their tensors, which a copy of those does not keep.
SKIPPED = ("jiterator", "as_strided")
MAX_ELEMENTS = 100_000
TYPES = (torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.uint8, torch.bool)
MAGNITUDES = [
    0,
    1e-30,
    1e-10,
    1e-4,
    0.5,
    1,
    1.5,
    2,
    2.5,
    3,
    20,
    88,
    95,
    121,
    300,
    65504,
    1e10,
    3e38,
    math.inf,
]
EXTREME_FLOATS = [*MAGNITUDES, *(-float(magnitude) for magnitude in MAGNITUDES), math.nan]


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    target: Callable
    args: tuple
    kwargs: dict = dataclasses.field(default_factory=dict)
    # What gives the right result, if the operator itself does not run on a CPU.
    oracle: Callable | None = None

    @property
    def name(self):
        return name_of(self.target)

    @property
    def tensors(self):
        return [leaf for leaf in tree_leaves((self.args, self.kwargs)) if torch.is_tensor(leaf)]

    @property
    def sums(self):
        """Whether its result depends on the order of a sum, so that huge terms would make it arbitrary."""
        return bool(
            re.search(
                r"mm\.|mv\.|dot|convolution|avg|norm|softmax|sum\.|sumexp|mean|var|addcmul|std|attention|encoder",
                self.name,
            )
        )

    def __call__(self):
        return (self.oracle or self.target)(*self.args, **self.kwargs)

    def __repr__(self):
        text = tree_map_only(torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}", (self.args, self.kwargs))
        return f"{self.name}{text}".replace("torch.", "").replace("'", "")

    def with_tensors(self, change):
        args, kwargs = tree_map_only(torch.Tensor, change, (self.args, self.kwargs))
        return dataclasses.replace(self, args=args, kwargs=kwargs)


def functional_form(target):
    """A compiled graph has `add` where eager PyTorch has `add_`."""
    name, overload = target.__name__.split(".")
    return (
        getattr(getattr(aten, name.removesuffix("_"), None), overload, target)
        if name.endswith("_")
        else target
    )


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, target, types, args=(), kwargs=None):
        call = Call(functional_form(target), args, kwargs or {})
        if "empty" in call.name:
            # Any elements are right, and Runnel's are zeros.
            call = dataclasses.replace(call, oracle=lambda *args, **kwargs: target(*args, **kwargs).zero_())
        self.calls.append(call.with_tensors(torch.clone) if call.name in ROWS else call)
        return target(*args, **(kwargs or {}))


def calls_of(info, sample):
    with Recorder() as recorder:
        info(sample.input, *sample.args, **sample.kwargs)
    return recorder.calls


def opinfo_samples(dtypes):
    """The calls that each sample makes, for those that need only operators with a row."""
    from torch.testing._internal.common_methods_invocations import op_db

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for info in (info for info in op_db if not info.name.startswith(SKIPPED)):
            supported = [dtype for dtype in dtypes if dtype in info.supported_dtypes("cpu")]
            for dtype in supported:
                found = 0
                for at, sample in enumerate(info.sample_inputs_func(info, "cpu", dtype, False)):
                    calls = calls_of(info, sample)
                    is_small = all(x.numel() <= MAX_ELEMENTS for call in calls for x in call.tensors)
                    if calls and is_small and all(call.name in ROWS for call in calls):
                        found += 1
                        yield calls
                    if not found and at + 1 == FIRST_SAMPLES:
                        break
                if not found and dtype == torch.float32:
                    break


def attention_by(kernel, target, *args, **kwargs):
    """What one of the CPU's kernels gives for the arguments of any kernel."""
    named = dict(zip((argument.name for argument in target._schema.arguments), args, strict=False)) | kwargs
    mask = named.get("attn_mask", named.get("attn_bias"))
    how = {"is_causal": named.get("is_causal", False), "scale": named.get("scale"), "enable_gqa": True}
    with sdpa_kernel(kernel):
        return (functional.scaled_dot_product_attention(*args[:3], mask, **how),)


def second_opinion(call):
    """The call in float64, for where float32 loses digits or overflows.

    Attention also takes its plain kernel, since PyTorch's own differ on a query that is not finite.
    """
    if "attention" in call.name:
        call = dataclasses.replace(call, oracle=functools.partial(attention_by, SDPBackend.MATH, call.target))
    if call.sums and getattr(call.kwargs.get("dtype"), "is_floating_point", False):
        call = dataclasses.replace(call, kwargs=call.kwargs | {"dtype": torch.float64})
    return call.with_tensors(lambda x: x.double() if x.is_floating_point() else x)


def attention_calls():
    """Only a GPU runs three of the four kernels. Some rows of the mask hide every key."""
    q, k, v, few = (
        torch.randn(2, 4, 7, 8),
        torch.randn(2, 4, 7, 8),
        torch.randn(2, 4, 7, 8),
        torch.randn(2, 2, 9, 8),
    )
    mask = torch.randn(2, 1, 7, 7).masked_fill(torch.ones(7, 7).tril(-2) == 0, -math.inf)

    forms = [(k, v, None, False), (k, v, None, True), (k, v, mask, False)]
    forms += [(few, -few, None, True), (few, -few, None, False)]
    for (keys, values, bias, is_causal), scale in itertools.product(forms, (None, 0.2)):
        on_a_cpu = aten._scaled_dot_product_flash_attention_for_cpu.default
        yield Call(on_a_cpu, (q, keys, values, 0.0, is_causal), {"attn_mask": bias, "scale": scale})
        on_a_gpu = {
            aten._scaled_dot_product_efficient_attention.default: (bias, False, 0.0, is_causal),
            aten._scaled_dot_product_cudnn_attention.default: (bias, False, 0.0, is_causal),
        }
        if bias is None:
            on_a_gpu[aten._scaled_dot_product_flash_attention.default] = (0.0, is_causal)
        for target, rest in on_a_gpu.items():
            oracle = functools.partial(attention_by, SDPBackend.FLASH_ATTENTION, target)
            yield Call(target, (q, keys, values, *rest), {"scale": scale}, oracle)


def encoder_calls():
    x, padding = torch.randn(2, 7, 8), torch.arange(7) >= torch.tensor([[7], [4]])
    future = torch.full((7, 7), -math.inf).triu(1)
    masks = [{}, {"src_key_padding_mask": padding}, {"src_mask": future}]
    for mask, activation, norm_first in zip(
        masks, ("relu", "gelu", "relu"), (False, True, True), strict=True
    ):
        layer = torch.nn.TransformerEncoderLayer(
            8, 2, 12, 0, activation, batch_first=True, norm_first=norm_first
        )
        with torch.no_grad(), Recorder() as recorder:
            for parameter in layer.parameters():
                parameter.normal_(0, 0.3)
            layer.eval()(x, **mask)
        yield recorder.calls[-1]


def rms_norm(*given):
    """Its second result serves the gradients."""
    return torch.rms_norm(*given), torch.zeros(())


def cudnn_batch_norm(*given):
    """Its other results serve the gradients."""
    return torch.batch_norm(*given, False), *[torch.zeros(())] * 3


def own_calls():
    """Calls that only tracing makes, and forms that the samples lack."""
    x, channels, image = torch.randn(2, 3, 5), torch.rand(3) + 0.5, torch.randn(2, 3, 8, 12)
    rows, columns = torch.tensor([[0], [1], [-1]]), torch.tensor([1, 0, -2, 1])
    yield from attention_calls()
    yield from encoder_calls()
    for target in (operator.add, operator.sub, operator.mul, operator.mod, operator.floordiv):
        yield from (Call(target, (7, 3)), Call(target, (100, 7)))
    yield from (Call(torch.sym_max, (7, 9)), Call(torch.sym_min, (7, 9)), Call(torch.sym_sum, ([7, 2, 7],)))
    yield from (Call(operator.neg, (7,)), Call(aten.sym_size.int, (x, 2)))
    for name in ("add", "sub", "mul", "div", "rsub", "remainder", "fmod"):
        yield Call(getattr(aten, name).Scalar, (x, 2.5))
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        yield Call(getattr(aten, name).Scalar, (columns, 6))
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        yield from (Call(getattr(aten, name).Scalar, (each, 0.5)) for each in (x, x.half(), columns))
    for power in (2, 3, 0.5, -0.5, -1, 0, 2.5):
        yield Call(aten.pow.Tensor_Scalar, (x, power))
    for gain in (channels, None):
        statistics = (channels - 1, channels, 0.1, 1e-5)
        yield Call(aten._native_batch_norm_legit_no_training.default, (image, gain, gain, *statistics))
        arguments = (image, gain, gain, channels - 1, channels, False, 0.1, 1e-5)
        yield Call(aten.cudnn_batch_norm.default, arguments, {}, cudnn_batch_norm)
        yield Call(aten._native_batch_norm_legit.no_stats, (image[:1], gain, gain, True, 0.1, 1e-5))
    for gain, epsilon in ((torch.randn(5), None), (None, 0.1)):
        yield Call(aten._fused_rms_norm.default, (x, [5], gain, epsilon), {}, rms_norm)
    for indices in ([rows, columns], [None, rows, columns], [columns, None, columns], [None, columns]):
        yield from (Call(each.Tensor, (image, indices)) for each in (aten.index, aten._unsafe_index))
    for name, arguments in {
        "alias.default": (x,),
        "detach.default": (x,),
        "lift_fresh_copy.default": (x,),
        "copy.default": (x, torch.arange(5)),
        "fill.Tensor": (x, torch.tensor(2.5)),
        "scalar_tensor.default": (7,),
        "arange.default": (7,),
        "arange.start": (2, 7),
        "arange.start_step": (1, 7, 2),
        "pow.Scalar": (2.5, x),
        "std.correction": (x, [1]),
        "where.self": (x > 0, x, x[0, 0]),
        "native_layer_norm.default": (x, [5], x[0, 0], x[0, 1], 1e-5),
        "unbind.int": (x, 1),
        "split_with_sizes.default": (x, [1, 2], 1),
        "pixel_unshuffle.default": (image, 2),
        "as_strided.default": (x[:, :, :1].contiguous(), [2, 3, 1], [3, 1, 3]),
        "clamp.default": (x, -0.5, 2),
        "clamp_min.default": (x, 0.5),
        "clamp_max.default": (x, 0.5),
        "div.Scalar_mode": (columns, -2),
        "unsafe_split.Tensor": (x, 2, 1),
        "glu.default": (image, -1),
        "avg_pool2d.default": (image, [2], [], [1], False, False, 3),
        "_adaptive_avg_pool2d.default": (image, [4, 3]),
        "_adaptive_avg_pool3d.default": (image, [1, 2, 6]),
        "adaptive_max_pool2d.default": (image, [1, 1]),
        "adaptive_max_pool3d.default": (image, [3, 4, 4]),
    }.items():
        keywords = {"rounding_mode": "floor"} if name.endswith("mode") else {}
        yield Call(operator.attrgetter(name)(aten), arguments, keywords)
    yield Call(aten.as_strided.default, (image[0, 0, :, :8].contiguous(), [8, 8], [1, 8]))
    for kernel in (1, 3, 4):
        window = ([2, 2], [1, 0], [1, 1], True, [1, 0], 1)
        yield Call(aten.convolution.default, (image, torch.randn(3, 3, kernel, kernel), channels, *window))
    for is_transposed in (False, True):
        window = ([2], [1], [1], is_transposed, [0], 1)
        yield Call(aten.convolution.default, (torch.randn(1, 1, 9), torch.randn(1, 1, 1), None, *window))
    yield Call(aten.as_strided.default, (torch.randn(7, 1), [7, 1], [1, 5]))
    yield from (Call(aten.roll.default, (torch.randn(9), [shift], [0])) for shift in (3, -3))
    yield Call(torch.ops.prims.convert_element_type.default, (x, torch.float16))


def drawn_from(choices, like):
    values = torch.tensor(choices, dtype=torch.float64 if like.is_floating_point() else like.dtype)
    return values[torch.randint(len(values), like.shape)].to(like.dtype)


def with_extremes(call):
    """Each element is huge, tiny, a zero of either sign, a tie, an infinity, a NaN, or an integer's limit."""
    has_positions = re.search("index|gather|embedding", call.name)
    divides = re.search("div|remainder|fmod", call.name)

    def change(x):
        if x.is_floating_point():
            return drawn_from(EXTREME_FLOATS, x)
        if x.dtype == torch.bool or has_positions:
            return x
        limits = torch.iinfo(x.dtype)
        choices = [limits.min, limits.min + 1, limits.max - 1, limits.max, 1, 2, 7, 2**24 + 1, -3]
        # A division by 0 is an error, and one of the lowest integer by -1 kills PyTorch.
        choices += [] if divides else [0, -1]
        return drawn_from([choice for choice in choices if limits.min <= choice <= limits.max], x)

    return call.with_tensors(change)


def with_one_outlier(call, outlier):
    """One element of the first operand is replaced."""
    first = next(iter(call.tensors), None)
    if first is None or not first.is_floating_point() or first.numel() == 0:
        return call
    changed = first.contiguous().clone()
    changed.view(-1)[torch.randint(first.numel(), ())] = outlier
    return call.with_tensors(lambda x: changed if x is first else x)


def hard_forms(call):
    """Each call has as many, so that the n-th ones of all can run together."""
    outliers = [with_one_outlier(call, outlier) for outlier in (math.inf, -math.inf, math.nan)]
    if not call.sums:
        return outliers + [with_extremes(call) for _ in range(6)]
    first = next(iter(call.tensors))
    factors = (1e-30, 1e-4, 0, 100) if first.is_floating_point() else (1,) * 4
    scaled = [call.with_tensors(lambda x, by=by: x * by if x is first and by != 1 else x) for by in factors]
    return outliers + scaled + [with_one_outlier(call, outlier) for outlier in (1e4, -1e4)]


def sizes_of(call):
    """Those that its tensors have, or else those that it is given."""
    sizes = {size for x in call.tensors for size in x.shape}
    if not sizes:
        sizes = {leaf for leaf in tree_leaves(call.args) if type(leaf) is int}
    return sorted(size for size in sizes if size > 1)


def with_size(call, old, new, resize):
    """Every size that is `old` becomes `new`. `resize` makes a tensor of the new shape."""

    def replaced(value):
        return tree_map_only(int, lambda size: new if size == old else size, value)

    schema = getattr(call.target, "_schema", None)
    names = [argument.name for argument in schema.arguments] if schema else ["size"] * len(call.args)
    is_size = [name in ("size", "end", "s", "N") for name in names]
    args = tuple(replaced(arg) if is_size[at] else arg for at, arg in enumerate(call.args))
    return dataclasses.replace(call, args=args).with_tensors(lambda x: resize(x, replaced(list(x.shape))))


def repeated(x, shape):
    for axis, size in enumerate(shape):
        x = x if x.shape[axis] == size else x.index_select(axis, torch.arange(size) % x.shape[axis])
    return x
