"""Has `runnel hand-over` compile a workload. This process only runs the result."""

import copy
import functools
import json
import os
import re
import signal
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._errors import Error, InputError
from ._programs import raise_for, start, warn
from ._workload import Content, Workload, source_of

# For a model whose dimensions are left open.
KEPT_SIZES = 8

Manifest = dict[str, Any]
Sizes = tuple[tuple[str, int], ...]


class MemoryFile:
    """Nothing is left of it, however the process ends. A child that inherits it opens it by the same path."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.descriptor = _core.memory_file()
        self.path = Path(f"/proc/self/fd/{self.descriptor}")
        weakref.finalize(self, os.close, self.descriptor)


def stored_array(name: str, array: Any) -> MemoryFile:
    import numpy

    stored = MemoryFile(f"constants[{name}]")
    with stored.path.open("wb") as file:
        numpy.save(file, array)
    return stored


def with_titles(message: str, files: Sequence[MemoryFile]) -> str:
    """A memory file of the program's own holds a kept model."""
    titles = {str(file.path): file.title for file in files}
    return re.sub(r"/proc/\w+/fd/\d+", lambda path: titles.get(path[0], "workload"), message)


class Compiler:
    """It has its own copy of all that it was given in memory."""

    def __init__(
        self, workload: Workload, constants: Mapping[str, Any], threads: int, flags: Manifest
    ) -> None:
        source = source_of(workload)
        self.source: str | MemoryFile
        if isinstance(source, Content):
            self.source = MemoryFile("workload")
            self.source.path.write_bytes(source.data)
        else:
            self.source = source
        self.constants = {name: stored_array(name, array) for name, array in constants.items()}
        self.threads, self.flags = threads, flags

    def changed(self, source: "str | MemoryFile", **flags: Any) -> "Compiler":
        other = copy.copy(self)
        other.source, other.flags = source, self.flags | flags
        return other

    def compile(self, sizes: Sizes = ()) -> tuple[Manifest, "Runner"]:
        kept, errors = MemoryFile("workload"), MemoryFile("errors")
        files = [kept, *self.constants.values()]
        subject = self.source.path if isinstance(self.source, MemoryFile) else self.source
        if isinstance(self.source, MemoryFile):
            files.append(self.source)
        dims = {**self.flags["dims"], **dict(sizes)}
        flags = self.flags | {"dims": dims, "keep": kept.path, "without": _core.missing_extensions()}
        flags["input"] = [f"{name}={file.path}" for name, file in self.constants.items()]
        pipes = {"stdout": subprocess.PIPE, "stderr": errors.descriptor}
        failure = None
        with start("hand-over", subject, flags, pass_fds=[f.descriptor for f in files], **pipes) as process:
            try:
                text, instance = _core.receive(process.stdout.fileno(), self.threads)
            except Error as error:
                failure = error
        said = with_titles(errors.path.read_bytes().decode(errors="replace"), files)
        # If this side gave up first, the program has only lost its pipe.
        if process.returncode not in (0, -signal.SIGPIPE):
            raise_for(process.returncode, said)
        if failure:
            raise failure
        warn(said, depth=1)
        manifest = json.loads(text)
        return manifest, instance or OpenSizes(self.changed(kept, kept=True, dims=dims), manifest)


class OpenSizes:
    """Plays the instance of a model with open dimensions, by compiling it for the sizes of each run."""

    def __init__(self, compiler: Compiler, manifest: Manifest) -> None:
        self.compile = functools.lru_cache(KEPT_SIZES)(compiler.compile)
        self.inputs, self.open = manifest["inputs"], manifest["open"]
        self.ranges = {size["name"]: (size["low"], size["high"]) for size in manifest.get("sizes", [])}
        # A caller's CUDA graph refers to these, so they are never dropped.
        self.captured: dict[Sizes, Runner] = {}

    def sizes_of(self, feed: dict[str, Any]) -> Sizes:
        import numpy

        known = [tensor["name"] for tensor in self.inputs]
        for name in feed.keys() - known:
            raise InputError(f"the model has no input '{name}'; it has {', '.join(known)}")
        sizes: dict[str, int] = {}
        for tensor in self.inputs:
            name, declared = tensor["name"], tensor["shape"]
            if name not in feed:
                raise InputError(f"input '{name}' is missing; the model has {', '.join(known)}")
            shape = list(numpy.shape(feed[name]))
            if len(shape) != len(declared):
                raise InputError(f"input '{name}' has the shape {shape}, but needs {declared}")
            for dimension, size in zip(declared, shape, strict=True):
                low, high = self.ranges.get(dimension, (size, size))
                if not low <= size <= high:
                    outside = f"outside the range {low}..{high}, in input '{name}'"
                    raise InputError(f"the size '{dimension}' is {size}, {outside}")
                if dimension in self.open:
                    sizes.setdefault(dimension, size)
        return tuple(sizes.items())

    def run(
        self,
        names: Sequence[str] | None,
        feed: dict[str, Any],
        out: Sequence[Any] | None,
        given: Mapping[str, int] | None,
        stream: int | None,
        /,
    ) -> list[Any]:
        sizes, others = self.sizes_of(feed), dict(given or {})
        for name, size in sizes:
            if (asked := others.pop(name, size)) != size:
                raise InputError(f"the size '{name}' is {size} in the inputs, but {asked} is asked for")
        runner = self.captured.get(sizes) or self.compile(sizes)[1]
        results = runner.run(names, feed, out, others, stream)
        if runner.was_captured():
            self.captured[sizes] = runner
        return results

    def was_captured(self) -> bool:
        return bool(self.captured)

    def conversation(self) -> "OpenSizes":
        raise InputError(
            "this model is compiled for each size, and so has no caches for a conversation; "
            "that needs a range in `dims` for each dimension that varies, which Runnel can follow"
        )


Runner = _core.Instance | OpenSizes
