"""A graph of PyTorch's as ONNX. Exporting takes many seconds, so the cache keeps it, without weights."""

import contextlib
import fcntl
import hashlib
import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._core import version
from .._errors import InputError
from .._programs import ask
from .settings import Refusal, Settings


def bytes_of(tensor: Any) -> Any:
    return tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Of the processes that meet a graph at once, one does the work, and the others find it done."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def apart_from_the_caller() -> Iterator[None]:
    """The exporter fails under the modes that watch a first call, and its reports would only confuse."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with (
            warnings.catch_warnings(),
            _disable_current_modes(),
            torch.inference_mode(False),
            torch.no_grad(),
        ):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def first_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


class OnnxForm:
    """Its inputs are named after the positions of the graph's arguments: x0, x1 and so on."""

    def __init__(self, module: Any, settings: Settings) -> None:
        self.module, self.settings = module, settings
        nodes = module.graph.find_nodes(op="placeholder")
        traced = [node.meta.get("val") for node in nodes]
        self.tensors = [at for at, value in enumerate(traced) if torch.is_tensor(value)]
        self.weights = [at for at in self.tensors if nodes[at].meta.get("is_weight")]
        self.inputs = [at for at in self.tensors if at not in self.weights]
        # The dimensions that vary, by their formulas, and for each formula one place that has it.
        self.formulas = {
            (at, d): str(size)
            for at in self.inputs
            for d, size in enumerate(traced[at].shape)
            if not str(size).isdecimal()
        }
        self.places = {formula: place for place, formula in self.formulas.items()}
        others = {at: str(value) for at, value in enumerate(traced) if at not in self.tensors}
        self.sizes = {at: self.places[formula] for at, formula in others.items() if formula in self.places}
        # Any other number is compiled in.
        self.numbers = [at for at in others if at not in self.sizes]

    def target_of(self, arguments: Sequence[Any]) -> dict[str, Any]:
        results = self.module.graph.find_nodes(op="output")[0].all_input_nodes
        devices = {arguments[at].device for at in self.inputs} | {node.meta["val"].device for node in results}
        if len(devices) != 1 or (device := devices.pop()).type not in ("cpu", "cuda"):
            raise Refusal("its tensors are not all on the CPU, or all on one NVIDIA GPU")
        if device.type == "cuda":
            return {"target": "cuda", "device": device.index}
        return {"target": "cpu", "threads": torch.get_num_threads()}

    def folder_for(self, arguments: Sequence[Any], varies: bool) -> Path:
        facts = [
            version,
            torch.__version__,
            metadata.version("onnxscript"),
            self.module.code,
            self.weights,
            self.sizes,
        ]
        facts += [arguments[at] for at in self.numbers]
        for at in self.tensors:
            shape = enumerate(arguments[at].shape)
            facts += [arguments[at].dtype, [self.formulas.get((at, d), n) if varies else n for d, n in shape]]
        digest = hashlib.sha256(repr(facts).encode())
        for constant in self.module.state_dict().values():
            digest.update(bytes_of(constant))
        return Path(self.settings.cache, digest.hexdigest()[:24])

    def export(self, arguments: Sequence[Any], varies: bool) -> Any:
        form = self

        class Exported(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.inner = form.module

            def forward(self, tensors: list[Any]) -> Any:
                values = dict(enumerate(arguments)) | dict(zip(form.tensors, tensors, strict=True))
                values |= {at: values[source].shape[d] for at, (source, d) in form.sizes.items()}
                return self.inner(*values.values())

        formulas = self.formulas if varies else {}
        dynamic = [
            {d: torch.export.Dim.DYNAMIC for owner, d in formulas if owner == at} for at in self.tensors
        ]
        with apart_from_the_caller():
            # The exporter would take a tensor that is passed twice for one input.
            examples = [
                arguments[at].new_empty_strided(arguments[at].shape, arguments[at].stride())
                for at in self.tensors
            ]
            model = torch.onnx.export(
                Exported().eval(),
                (examples,),
                dynamo=True,
                verbose=False,
                input_names=[f"x{at}" for at in self.tensors],
                dynamic_shapes=(dynamic,) if formulas else None,
            ).model_proto
        for (at, d), formula in formulas.items():
            model.graph.input[self.tensors.index(at)].type.tensor_type.shape.dim[d].dim_param = formula
        return model

    def without_weights(self, arguments: Sequence[Any], varies: bool) -> Any:
        folder = self.folder_for(arguments, varies)
        graph, draft, refusal = folder / "graph.onnx", folder / "draft.onnx", folder / "refusal.txt"
        with locked(folder):
            if refusal.exists():
                raise Refusal(refusal.read_text(encoding="utf-8"))
            try:
                if not graph.exists():
                    onnx.save(self.export(arguments, varies), draft)
                    draft.rename(graph)
            except torch.onnx.OnnxExporterError as error:
                reason = f"PyTorch does not export it to ONNX ({first_cause(error)})"
                # Any other failure may be one of this process alone.
                if "No ONNX function found" in reason:
                    refusal.write_text(reason, encoding="utf-8")
                raise Refusal(reason) from None
        return onnx.load(graph)

    @contextlib.contextmanager
    def written(self, arguments: Sequence[Any], varies: bool) -> Iterator[Path]:
        """A file of the model with these weights. What Runnel says against it becomes a `Refusal`."""
        model = self.without_weights(arguments, varies)
        inputs = dict(zip(self.tensors, model.graph.input, strict=True))
        with tempfile.TemporaryDirectory() as folder:
            with open(Path(folder, "weights"), "wb") as weights:
                for at in self.weights:
                    tensor = model.graph.initializer.add(name=inputs[at].name, dims=arguments[at].shape)
                    tensor.data_type = inputs[at].type.tensor_type.elem_type
                    tensor.data_location = onnx.TensorProto.EXTERNAL
                    place = {"location": "weights", "offset": weights.tell()}
                    place["length"] = weights.write(bytes_of(arguments[at]))
                    for key, value in place.items():
                        tensor.external_data.add(key=key, value=str(value))
            file = Path(folder, "model.onnx")
            file.write_bytes(model.SerializeToString())
            try:
                yield file
            except InputError as error:
                raise Refusal(" ".join(str(error).removeprefix(f"{file}: ").split())) from None

    def sizes_in(self, arguments: Sequence[Any]) -> Mapping[str, int]:
        return {formula: arguments[at].shape[d] for formula, (at, d) in self.places.items()}

    def check(self, arguments: Sequence[Any]) -> None:
        """Raises `Refusal` unless Runnel imports the graph, at least for these sizes."""
        target = self.target_of(arguments)
        with contextlib.suppress(Refusal), self.written(arguments, varies=bool(self.places)) as file:
            ask("tasks", file, dims=self.sizes_in(arguments), **target)
            return
        with self.written(arguments, varies=False) as file:
            ask("tasks", file, **target)
