"""The slow ways of `Model.run`. arrays.cpp calls these for what it cannot take as it is."""

import sys
from typing import Any

import numpy

from ._errors import InputError


def torch_for(value: Any) -> Any:
    """PyTorch if the value is one of its tensors, and otherwise None."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and isinstance(value, torch.Tensor) else None


def as_bfloat16(bits: Any) -> Any:
    import ml_dtypes

    return bits.view(ml_dtypes.bfloat16)


def from_numbers(value: Any, name: str, type_name: str) -> Any:
    """Python's own numbers have no width, so they take the input's, as long as they keep their values."""
    try:
        exact = numpy.asarray(value)
        wanted = as_bfloat16(numpy.zeros(1, "u2")).dtype if type_name == "bfloat16" else type_name
        if exact.dtype.kind in "biuf":
            array = exact.astype(wanted)
            if "float" in type_name or numpy.array_equal(array, exact):
                return array
    except ValueError:
        pass  # Its rows differ in length.
    raise InputError(
        f"input '{name}' must be an array of {type_name}, and this {type(value).__name__} is none"
    )


def dense(value: Any, raw_name: bytes, type_name: str) -> Any:
    """The value in row-major order, and in this machine's byte order. Another type is refused."""
    name = raw_name.decode(errors="replace")
    if not hasattr(value, "dtype"):
        value = from_numbers(value, name, type_name)
    found = getattr(value.dtype, "name", str(value.dtype)).removeprefix("torch.")
    if found != type_name:
        raise InputError(f"input '{name}' has type {found}, but needs {type_name}")
    if torch_for(value):
        return value.detach().resolve_neg().contiguous()
    if not isinstance(value, numpy.ndarray | numpy.generic):
        if hasattr(value, "__cuda_array_interface__"):
            return value.copy(order="C")
        value = numpy.asarray(value)
    array = numpy.require(value, value.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])
    return array.view("u2") if type_name == "bfloat16" else array


def raise_version(written: Any) -> None:
    """Autograd then refuses a gradient that needs the old values, as it does after PyTorch's own writes."""
    if torch := torch_for(written):
        torch.autograd.graph.increment_version(written)


def empty_on_gpu(like: Any, shape: list[int], type_name: str) -> Any:
    """The caller's own allocator knows when a stream is done with the memory."""
    if torch := torch_for(like):
        return like.new_empty(shape, dtype=getattr(torch, type_name))
    raise InputError("for GPU arrays that are not PyTorch's, pass an array for every output in `out`")


def current_stream(like: Any) -> int:
    if torch := torch_for(like):
        return int(torch.cuda.current_stream(like.device).cuda_stream)
    raise InputError("for GPU arrays that are not PyTorch's, pass their `stream`; 0 is the default one")
