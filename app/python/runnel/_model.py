import functools
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from . import _core
from ._errors import Error, InputError
from ._programs import Dimension, Location, raise_for, start, warn
from ._workload import Content, Workload, source_of

MAX_THREADS = 1024
# For a model whose dimensions are left open.
KEPT_SIZES = 8

Manifest = dict[str, Any]


class TensorInfo(NamedTuple):
    """As ONNX Runtime's `NodeArg`. A dimension that varies is a name, or a formula of names."""

    name: str
    shape: list[int | str]
    type: str


def info_of(tensor: Manifest) -> TensorInfo:
    sizes = tensor["formulas" if "formulas" in tensor else "shape"]
    shape = [int(size) if str(size).isdecimal() else size for size in sizes]
    return TensorInfo(tensor["name"], shape, f"tensor({tensor['type'].replace('float32', 'float')})")


class Compiler:
    """Has `runnel hand-over` compile a workload. This process only runs the result."""

    def __init__(
        self, workload: Workload, constants: Mapping[str, Any], threads: int, flags: Manifest
    ) -> None:
        source = source_of(workload)
        is_file = isinstance(source, str) and os.path.isfile(source)
        self.source = os.path.abspath(str(source)) if is_file else source
        self.constants, self.threads, self.flags = constants, threads, flags

    def write_files(self, folder: str) -> tuple[Location, list[str]]:
        bindings = []
        for number, (name, array) in enumerate(self.constants.items()):
            import numpy

            numpy.save(Path(folder, f"{number}.npy"), array)
            bindings.append(f"{name}={folder}/{number}.npy")
        if not isinstance(self.source, Content):
            return self.source, bindings
        file = self.source.place_in(folder)
        file.write_bytes(self.source.data)
        return file, bindings

    def compile(self, sizes: tuple[tuple[str, int], ...] = ()) -> tuple[Manifest, _core.Instance | None]:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
            subject, bindings = self.write_files(folder)
            flags = {**self.flags, "input": bindings, "dims": {**self.flags["dims"], **dict(sizes)}}
            failure = None
            with start("hand-over", subject, flags, stdout=subprocess.PIPE, stderr=errors) as process:
                try:
                    manifest, instance = _core.receive(process.stdout.fileno(), self.threads)
                except Error as error:
                    failure = error
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        # If this side gave up first, the program has only lost its pipe.
        if process.returncode not in (0, -signal.SIGPIPE):
            raise_for(process.returncode, said)
        if failure:
            raise failure
        warn(said, depth=1)
        return json.loads(manifest), instance


class OpenSizes:
    """Plays the instance of a model with open dimensions, by compiling it for the sizes of each run."""

    def __init__(self, compiler: Compiler, manifest: Manifest) -> None:
        self.compile = functools.lru_cache(KEPT_SIZES)(compiler.compile)
        self.inputs, self.open = manifest["inputs"], manifest["open"]

    def run(self, names: Sequence[str] | None, feed: dict[str, Any], *rest: Any) -> list[Any]:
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
                if dimension in self.open:
                    sizes.setdefault(dimension, size)
        instance = self.compile(tuple(sizes.items()))[1]
        assert instance is not None
        return instance.run(names, feed, *rest)


class Model:
    """A compiled model, which stands in for `onnxruntime.InferenceSession`.

    Any thread may run it, and the calls take turns. On a CPU it also works after a fork.
    """

    __module__ = "runnel"

    def __init__(
        self,
        workload: Workload,
        session: Location | Sequence[Location] | None = None,
        *,
        target: str = "auto",
        device: int | None = None,
        threads: int | None = None,
        dims: Mapping[str, Dimension] | None = None,
        precision: str | None = None,
        constants: Mapping[str, Any] | None = None,
        strict: bool = False,
    ) -> None:
        """Compiles the workload with the best schedules of the session, or of several.

        The keywords are the flags of `runnel run`. But `threads` keeps a session's schedules, whatever number
        they were tuned for. `constants` replaces weights by name, such as an operator's `w`.
        """
        if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
            raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}")
        flags: dict[str, Any] = {
            "session": session,
            "target": target,
            "device": device,
            "precision": precision,
        }
        flags |= {"dims": dims or {}, "strict": strict, "threads": None if session else threads}
        compiler = Compiler(workload, constants or {}, threads or 0, flags)
        manifest, instance = compiler.compile()
        self._run = (instance or OpenSizes(compiler, manifest)).run
        #: The device, the tensors and how far each kernel is tuned, as in a library's export.json.
        self.manifest: Manifest = manifest
        if seeded := manifest.get("seeded_constants"):
            warn(f"The model has random numbers for '{seeded[0]}'; pass yours in `constants`.")

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: None = None,
        *,
        out: Sequence[Any] | None = None,
        sizes: Mapping[str, int] | None = None,
        stream: int | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or with None all of them.

        Inputs are arrays of NumPy, PyTorch or any other library with DLPack. The outputs are new NumPy
        arrays, or PyTorch tensors for inputs on a GPU, unless `out` has an array for each. `stream` is the
        CUDA stream that the run joins, by default PyTorch's current one. A decoder's caches stay in the model
        if they are left out of the inputs; `sizes` then names the length of the past.
        """
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        return self._run(output_names, feed, out, sizes, stream)

    def get_inputs(self) -> list[TensorInfo]:
        return [info_of(tensor) for tensor in self.manifest["inputs"]]

    def get_outputs(self) -> list[TensorInfo]:
        return [info_of(tensor) for tensor in self.manifest["outputs"]]

    @property
    def ranges(self) -> dict[str, tuple[int, int]]:
        """The lowest and the highest value of each size that a run may choose."""
        return {size["name"]: (size["low"], size["high"]) for size in self.manifest.get("sizes", [])}
