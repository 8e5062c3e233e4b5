"""Tune each operator of the suite, and race it against ONNX Runtime."""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from contest import Result, add_flags, contest, print_heading, print_row, save, tune
from operator_suite import SUITE, Operator


def race(operator: Operator, folder: Path, flags: argparse.Namespace) -> Result:
    """Both sides get the same file, so the weights and the layouts at the boundary are the same."""
    random = np.random.default_rng(0)
    inputs = {f"x{i}": random.standard_normal(shape, np.float32) for i, shape in enumerate(operator.inputs)}
    weights = {f"w{i}": random.standard_normal(shape, np.float32) for i, shape in enumerate(operator.weights)}
    expected = operator.reference(*(array.astype(np.float64) for array in (inputs | weights).values()))
    graph = helper.make_graph(
        [helper.make_node(operator.onnx_type, [*inputs, *weights], ["y"], **operator.attributes)],
        operator.kind,
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape) for name, x in inputs.items()],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, expected.shape)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = folder / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), model)
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    tuning = tune(model, folder / "session", flags)
    return contest(operator.name, tuning, [folder / f"{name}.npy" for name in inputs], expected, 1e-4, flags)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench operators", description=__doc__)
    add_flags(parser, seconds=30)
    parser.add_argument("--only", action="append", help="only the operators whose name contains this")
    flags = parser.parse_args()
    chosen = [op for op in SUITE if not flags.only or any(part in op.name for part in flags.only)]
    if not chosen:
        parser.error("no operator matches --only")

    print_heading()
    results = []
    for operator in chosen:
        with tempfile.TemporaryDirectory() as folder:
            results.append(race(operator, Path(folder), flags))
        print_row(results[-1])

    summary = {"geometric_mean": statistics.geometric_mean(result.ratio for result in results)}
    core = [
        result.ratio for op, result in zip(chosen, results, strict=True) if op.kind in ("dense", "conv2d")
    ]
    if core:
        summary["geometric_mean_dense_and_conv2d"] = statistics.geometric_mean(core)
    print("\n" + "\n".join(f"{name.replace('_', ' ')}: {value:.2f}" for name, value in summary.items()))
    save(
        f"operators_{flags.target}_threads_{flags.threads}",
        {"results": results, **summary},
        flags,
    )


if __name__ == "__main__":
    main()
