"""The programs read workloads from files, so one that is only in memory is written out."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ._errors import InputError
from ._programs import Location


class Message(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Workload = Location | bytes | Message


@dataclass(frozen=True)
class Content:
    data: bytes
    suffix: str

    def place_in(self, folder: Location) -> Path:
        """The name follows from the content, so that no other model's file is overwritten."""
        return Path(folder, f"model-{hashlib.sha256(self.data).hexdigest()[:12]}{self.suffix}").absolute()


def source_of(workload: Workload) -> str | Content:
    """A path or an operator, or else the content of a file."""
    if isinstance(workload, str) and "\n" in workload.strip():
        return Content(workload.encode(), ".rnl")
    if isinstance(workload, str | os.PathLike):
        return os.fspath(workload)
    if isinstance(workload, bytes):
        return Content(workload, ".onnx")
    if hasattr(workload, "SerializeToString"):
        return Content(workload.SerializeToString(), ".onnx")
    raise InputError(
        "a workload is a path, an onnx.ModelProto or its bytes, an operator, or the text of an expression "
        f"file, and no {type(workload).__name__}"
    )
