"""Tune one operator with TVM MetaSchedule, or time again the schedules that such runs had as their best.

tvm_side.py tune OPERATOR FOLDER SEED TRIALS   writes a library for each new best, and curve.json
tvm_side.py time FOLDER...                     prints the milliseconds of each library, by its path
"""

import importlib
import json
import os
import statistics
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import tvm
from tvm import te, topi
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.transform import RemoveWeightLayoutRewriteBlock

import operator_suite
from operator_suite import Operator

CORES = len(os.sched_getaffinity(0))
TOLERANCE = 1e-4
PASSES = 5


def operator_named(text: str) -> Operator:
    kind, sizes = text.split(":")
    size = {name: int(value) for name, value in (pair.split("=") for pair in sizes.split(","))}
    if kind == "dense":
        return operator_suite.dense(**size)
    if kind == "matmul":
        return operator_suite.matmul(**size)
    image, stride = (size["c"], size["h"], size["w"]), size.get("stride", 1)
    if kind == "conv2d_transpose":
        return operator_suite.transposed(image, size["k"], size["r"], stride, size["pad"])
    if "groups" in size:
        return operator_suite.depthwise(image, size["r"])
    return operator_suite.convolution(image, size["k"], size["r"], stride)


def function_of(operator: Operator) -> Any:
    """TVM's own definition. It may lay the weights out as it likes, as Runnel does."""
    x, w = (te.placeholder(shape) for shape in operator.inputs + operator.weights)
    stride, pad = (operator.attributes.get(name, [0])[0] for name in ("strides", "pads"))
    definitions = {
        "dense": lambda: topi.nn.dense(x, w),
        "matmul": lambda: topi.nn.batch_matmul(x, w, transpose_b=False),
        "conv2d": lambda: topi.nn.conv2d_nchw(x, w, stride, pad, 1),
        "depthwise": lambda: topi.nn.depthwise_conv2d_nchw(x, w, stride, pad, 1),
        "transposed": lambda: topi.nn.conv2d_transpose_nchw(x, w, (stride, stride), pad, "float32", (0, 0)),
    }
    function = te.create_prim_func([x, w, definitions[operator.kind]()])
    if operator.weights:
        return function.with_attr("layout_free_buffers", [1])
    return function.without_attr("layout_free_buffers")


def skip_gpu_intrinsics() -> None:
    """TVM parses every target's intrinsics in each process that builds, which outlasts its own time limit."""
    name = "tvm.s_tir.tensor_intrin"
    package = sys.modules[name] = ModuleType(name)
    package.__path__ = [str(Path(tvm.s_tir.__file__).with_name("tensor_intrin"))]
    importlib.import_module(f"{name}.x86")


@derived_object
class ClockedRunner(ms.runner.PyRunner):  # type: ignore[misc]
    """TVM's local runner. A schedule counts as found when its own run ends, not when its batch does."""

    def __init__(self) -> None:
        self.local = ms.runner.LocalRunner()
        self.ends: list[float] = []

    def run(self, inputs: list[Any]) -> list[Any]:
        futures = []
        for each in inputs:
            futures += self.local.run([each])
            self.ends.append(time.perf_counter())
        return futures


@derived_object
class Witness(ms.measure_callback.PyMeasureCallback):  # type: ignore[misc]
    """Keeps each candidate that was built, with its seconds; those are infinite if it failed to run."""

    def __init__(self) -> None:
        self.timed: list[tuple[Any, float]] = []

    def apply(self, _scheduler: Any, _task: int, candidates: Any, builds: Any, runs: Any) -> None:
        for candidate, build, run in zip(candidates, builds, runs, strict=True):
            if build.error_msg is None:
                seconds = [float(each) for each in run.run_secs or [np.inf]]
                self.timed.append((candidate.sch.mod, statistics.mean(seconds)))


def save_checked(module: Any, target: Any, operator: Operator, path: Path) -> list[list[int]]:
    """The library takes weights that are already laid out. Gives the shapes of its arguments."""
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape) for shape in operator.inputs + operator.weights]
    expected = operator.reference(*arrays)
    tensors = [tvm.runtime.tensor(array.astype(np.float32)) for array in [*arrays, 0 * expected]]
    tvm.tirx.build(module, target=target)(*tensors)
    if not np.abs(tensors[-1].numpy() - expected).max() <= TOLERANCE * np.abs(expected).max():
        sys.exit(f"TVM's schedule {path} is wrong")
    bare = RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module)
    tvm.tirx.build(bare, target=target).export_library(str(path))
    return [list(map(int, each.shape)) for each in ms.arg_info.ArgInfo.from_entry_func(bare, False)]


def tune(text: str, folder: Path, seed: int, trials: int) -> None:
    operator = operator_named(text)
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": CORES})
    skip_gpu_intrinsics()
    start = time.perf_counter()
    builder = ms.builder.LocalBuilder(max_workers=CORES, initializer=skip_gpu_intrinsics)
    runner, witness = ClockedRunner(), Witness()
    callbacks = [*ms.MeasureCallback.create("default"), witness]
    ms.tune_tir(
        function_of(operator), target, str(folder), trials,
        builder=builder, runner=runner, measure_callbacks=callbacks, num_tuning_cores=CORES, seed=seed + 1,
    )  # fmt: skip
    best, curve = np.inf, []
    for number, (end, (module, seconds)) in enumerate(zip(runner.ends, witness.timed, strict=True), 1):
        if seconds < best:
            best, path = seconds, folder / f"trial_{number}.so"
            shapes = save_checked(module, target, operator, path)
            curve.append({"seconds": end - start, "trials": number, "library": str(path), "shapes": shapes})
    if not curve:
        sys.exit(f"TVM measured no schedule; its logs are in {folder}")
    curve.append(curve[-1] | {"seconds": runner.ends[-1] - start, "trials": len(runner.ends)})
    (folder / "curve.json").write_text(json.dumps(curve))


def time_again(folders: list[Path]) -> None:
    random = np.random.default_rng(0)
    kernels = {}
    for folder in folders:
        for point in json.loads((folder / "curve.json").read_text()):
            module = tvm.runtime.load_module(point["library"])
            tensors = [tvm.runtime.tensor(random.random(shape, np.float32)) for shape in point["shapes"]]
            timer = module.time_evaluator("main", tvm.cpu(), number=1, min_repeat_ms=10)
            kernels[point["library"]] = (timer, tensors)
    passes = [
        {path: timer(*tensors).mean for path, (timer, tensors) in kernels.items()} for _ in range(PASSES)
    ]
    print(json.dumps({path: 1e3 * statistics.median(each[path] for each in passes) for path in kernels}))


if __name__ == "__main__":
    os.environ["TVM_NUM_THREADS"] = str(CORES)  # It would take every second core for a hyperthread.
    if sys.argv[1] == "tune":
        tune(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5]))
    else:
        time_again([Path(folder) for folder in sys.argv[2:]])
