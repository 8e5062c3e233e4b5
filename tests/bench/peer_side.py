"""Time one model in a peer, the way `runnel run` times it, and print the median in milliseconds.

Each peer gets a process of its own, because idle threads spin.
"""

import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

WARM_UP_SECONDS = 0.1
FEWEST_RUNS = 3
MOST_RUNS = 1000

# One run, and the output of the last run as an array.
Side = tuple[Callable[[], Any], Callable[[], Any]]


def onnxruntime_side(model: Path, threads: int, inputs: list[Any]) -> Side:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    # Bound buffers, as on Runnel's side: no copy or allocation is timed.
    binding = session.io_binding()
    feed = {declared.name: array for declared, array in zip(session.get_inputs(), inputs, strict=True)}
    for name, array in feed.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    results = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in session.run(None, feed)]
    for declared, result in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(declared.name, result)
    return lambda: session.run_with_iobinding(binding), results[0].numpy


def openvino_side(model: Path, threads: int, inputs: list[Any], chooses_precision: bool = False) -> Side:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report the import.
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    if not chooses_precision:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(
        inputs, share_inputs=True, share_outputs=True
    ), lambda: request.get_output_tensor(0).data


def pytorch_side(model: Path, threads: int, inputs: list[Any]) -> Side:
    import torch

    from network_suite import restore

    torch.set_num_threads(threads)
    module = restore(model.parent)
    tensors = [torch.from_numpy(array) for array in inputs]

    def run() -> Any:
        with torch.inference_mode():
            return module(*tensors)

    return run, lambda: run().numpy()


def compiled_side(model: Path, threads: int, inputs: list[Any], backend: str = "") -> Side:
    """`model` is a pickled module. Runnel keeps its cache beside that, so it starts from an empty one."""
    import torch

    torch.set_num_threads(threads)
    module = torch.load(model, weights_only=False)
    tensors = [torch.from_numpy(array) for array in inputs]
    if backend == "inductor":
        from torch._inductor import config

        # PyTorch recommends this for inference on a CPU. Tracing reads it too, so it is no mere option.
        config.freezing = True
    if backend:
        options = {"cache": model.parent, "progress": False} if backend == "runnel" else None
        module = torch.compile(module, backend=backend, options=options)

    def run() -> Any:
        with torch.no_grad():
            output = module(*tensors)
        return output if torch.is_tensor(output) else output[0]

    return run, lambda: run().numpy()


def attention_side(_: Path, threads: int, inputs: list[Any], is_causal: bool = False) -> Side:
    import torch

    torch.set_num_threads(threads)
    # PyTorch takes its fused kernel only for four dimensions.
    q, k, v = (torch.from_numpy(array)[None] for array in inputs)

    def run() -> Any:
        with torch.inference_mode():
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)

    return run, lambda: run()[0].numpy()


def library_side(folder: Path, threads: int, inputs: list[Any]) -> Side:
    """Runnel's own exported library, called from Python as the peers are."""
    library = ctypes.CDLL(str(folder / "libmodel.so"))
    library.model_last_error.restype = ctypes.c_char_p

    def check(status: int) -> None:
        if status != 0:
            sys.exit(library.model_last_error().decode())

    def pointers(arrays: list[Any]) -> Any:
        return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))

    instance, sizes = ctypes.c_void_p(), (ctypes.c_int64 * library.model_size_count())()
    options = (ctypes.c_int * 2)(threads, 0)
    check(library.model_create(bytes(folder / "model.weights"), options, ctypes.byref(instance)))
    shapes = [np.array(array.shape, np.int64) for array in inputs]
    check(library.model_find_sizes(pointers(shapes), sizes))
    outputs = []
    for index, tensor in enumerate(json.loads((folder / "export.json").read_text())["outputs"]):
        shape = (ctypes.c_int64 * len(tensor["shape"]))()
        check(library.model_output_shape(index, sizes, shape))
        outputs.append(np.empty(tuple(shape), tensor["type"]))
    sources, targets = pointers(inputs), pointers(outputs)
    return lambda: check(library.model_run_sized(instance, sizes, sources, targets)), lambda: outputs[0]


SIDES: dict[str, Callable[..., Side]] = {
    "onnxruntime": onnxruntime_side,
    "openvino": openvino_side,
    "openvino_default": partial(openvino_side, chooses_precision=True),
    "torch": pytorch_side,
    "eager": compiled_side,
    "inductor": partial(compiled_side, backend="inductor"),
    "runnel": partial(compiled_side, backend="runnel"),
    "attention": attention_side,
    "causal_attention": partial(attention_side, is_causal=True),
    "library": library_side,
}


def median_ms(run: Callable[[], Any], warm_up_seconds: float, seconds: float) -> float:
    start = time.perf_counter()
    while time.perf_counter() - start < warm_up_seconds:
        run()
    samples: list[float] = []
    start = time.perf_counter()
    while len(samples) < FEWEST_RUNS or (time.perf_counter() - start < seconds and len(samples) < MOST_RUNS):
        before = time.perf_counter()
        run()
        samples.append(time.perf_counter() - before)
    return 1e3 * statistics.median(samples)


def main() -> None:
    peer, model, threads, output, *inputs = sys.argv[1:]
    arrays = [np.load(path) for path in inputs]
    run, result = SIDES[peer](Path(model), int(threads), arrays)
    run()
    print(median_ms(run, WARM_UP_SECONDS, 1))
    np.save(Path(output), result())


if __name__ == "__main__":
    main()
