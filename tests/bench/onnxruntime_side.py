"""Time one model in ONNX Runtime, the way `runnel run` times it, and print the median in milliseconds.

This is a process of its own because ONNX Runtime's idle threads spin.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

WARM_UP_SECONDS = 0.1
FEWEST_RUNS = 3
MOST_RUNS = 1000


def main() -> None:
    model, threads, output, *inputs = sys.argv[1:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    # Bound buffers, as on Runnel's side: no copy or allocation is timed.
    binding = session.io_binding()
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(np.load(path)) for path in inputs]
    for declared, value in zip(session.get_inputs(), values, strict=True):
        binding.bind_ortvalue_input(declared.name, value)
    declared = session.get_outputs()[0]
    result = onnxruntime.OrtValue.ortvalue_from_shape_and_type(declared.shape, np.float32)
    binding.bind_ortvalue_output(declared.name, result)

    session.run_with_iobinding(binding)
    start = time.perf_counter()
    while time.perf_counter() - start < WARM_UP_SECONDS:
        session.run_with_iobinding(binding)
    samples: list[float] = []
    start = time.perf_counter()
    while len(samples) < FEWEST_RUNS or (time.perf_counter() - start < 1 and len(samples) < MOST_RUNS):
        before = time.perf_counter()
        session.run_with_iobinding(binding)
        samples.append(time.perf_counter() - before)
    np.save(Path(output), result.numpy())
    print(1e3 * statistics.median(samples))


if __name__ == "__main__":
    main()
