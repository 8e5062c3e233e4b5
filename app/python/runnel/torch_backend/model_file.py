"""Hands a model to Runnel's programs. Its weights reach no disk, so even a killed process leaves none."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import onnx

from .._core import memory_file
from .operators.builder import ONNX_TYPES, bytes_of, tensor_proto

# An ONNX file holds less than 2 GiB.
MAX_BYTES_INSIDE = 3 << 29


class LateArray:
    """A weight for `Model`'s `constants`, or a sample's input, which is copied only when its turn comes."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __array__(self, *_: Any, **__: Any) -> Any:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(ONNX_TYPES[self.tensor.dtype])
        return bytes_of(self.tensor).view(dtype).reshape(self.tensor.shape)


def append(file: BinaryIO, initializer: Any) -> None:
    """Messages that follow each other are read as one."""
    more = onnx.ModelProto()
    more.graph.initializer.append(initializer)
    file.write(more.SerializeToString())


def stand_in(name: str, tensor: Any, location: str) -> Any:
    proto = onnx.TensorProto(name=name, dims=tensor.shape, data_type=ONNX_TYPES[tensor.dtype])
    proto.data_location = onnx.TensorProto.EXTERNAL
    proto.external_data.add(key="location", value=location)
    return proto


@contextlib.contextmanager
def model_file(model: Any, weights: Mapping[str, Any]) -> Iterator[tuple[Path, dict[str, LateArray]]]:
    """The path of a file in memory, and the largest weights, if it has no room for all.

    It has zeros for those, which serve tuning as well.
    """
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(open(memory_file(), "wb"))
        file.write(model.SerializeToString())
        late = {}
        for name, tensor in sorted(weights.items(), key=lambda item: item[1].nbytes):
            if file.tell() + tensor.nbytes <= MAX_BYTES_INSIDE:
                append(file, tensor_proto(name, tensor))
            else:
                append(file, stand_in(name, tensor, "zeros"))
                late[name] = LateArray(tensor)
        file.flush()
        path = Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")
        if late:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with open(folder / "zeros", "wb") as zeros:
                zeros.truncate(max(weight.tensor.nbytes for weight in late.values()))
            (folder / "model.onnx").symlink_to(path)
            path = folder / "model.onnx"
        yield path, late
