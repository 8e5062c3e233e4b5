import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._compiler import Compiler, Manifest, Runner
from ._errors import InputError
from ._programs import Dimension, Location, warn
from ._workload import Workload

MAX_THREADS = 1024


class TensorInfo(NamedTuple):
    """As ONNX Runtime's `NodeArg`. A dimension that varies is a name, or a formula of names."""

    name: str
    shape: list[int | str]
    type: str


def info_of(tensor: Manifest) -> TensorInfo:
    sizes = tensor["formulas" if "formulas" in tensor else "shape"]
    shape = [int(size) if str(size).isdecimal() else size for size in sizes]
    return TensorInfo(tensor["name"], shape, f"tensor({tensor['type'].replace('float32', 'float')})")


def absolute(sessions: Location | Sequence[Location] | None) -> list[str]:
    """A model may compile again after the process has changed its folder."""
    if not sessions:
        return []
    return [
        os.path.abspath(each)
        for each in ([sessions] if isinstance(sessions, str | os.PathLike) else sessions)
    ]


class Runnable:
    """What a model and its conversations have in common."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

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
        arrays, or PyTorch tensors for inputs on a GPU, unless `out` has an array for each. `sizes` names
        those that no input shows. `stream` is the CUDA stream that the run joins, by default PyTorch's
        current one.
        """
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        return self._runner.run(output_names, feed, out, sizes, stream)


class Conversation(Runnable):
    """Holds a decoder's caches, and shares the weights and the turns of the model that made it.

    A run leaves the caches out of its inputs, and `sizes` names the length of the past to go on from.
    """

    __module__ = "runnel"


class Model(Runnable):
    """A compiled model, which stands in for `onnxruntime.InferenceSession`.

    Each run takes all inputs, and leaves nothing behind. Any thread may run it, and the calls take turns.
    On a CPU it also works after a fork.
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
            "session": absolute(session),
            "target": target,
            "device": device,
            "precision": precision,
        }
        flags |= {"dims": dims or {}, "strict": strict, "threads": None if session else threads}
        compiler = Compiler(workload, constants or {}, threads or 0, flags)
        manifest, runner = compiler.compile()
        super().__init__(runner)
        #: The device, the tensors and how far each kernel is tuned, as in a library's export.json.
        self.manifest: Manifest = manifest
        if seeded := manifest.get("seeded_constants"):
            warn(f"The model has random numbers for '{seeded[0]}'; pass yours in `constants`.")

    def conversation(self) -> Conversation:
        """A new one, whose caches are empty."""
        return Conversation(self._runner.conversation())

    def get_inputs(self) -> list[TensorInfo]:
        return [info_of(tensor) for tensor in self.manifest["inputs"]]

    def get_outputs(self) -> list[TensorInfo]:
        return [info_of(tensor) for tensor in self.manifest["outputs"]]

    @property
    def ranges(self) -> dict[str, tuple[int, int]]:
        """The lowest and the highest value of each size that a run may choose."""
        return {size["name"]: (size["low"], size["high"]) for size in self.manifest.get("sizes", [])}
