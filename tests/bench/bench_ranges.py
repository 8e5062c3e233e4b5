"""Tune a model once for ranges of sizes, export it, and race that one library at each of several sizes.

The peers take the same file, with its sizes left open. Inputs are drawn: integers are 1 in a mask, below
1000 in an input named input_ids, and 0 elsewhere.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from importlib import util
from pathlib import Path

import numpy as np
import onnx

from contest import (
    Array,
    add_flags,
    checked_error,
    export_library,
    output_of,
    print_named_row,
    save,
    tolerance_of,
    tune,
)
from published_suite import model_of
from short_turns import Racer

Sizes = dict[str, int]


def exported(folder: Path, dims: dict[str, str], seconds: float, flags: argparse.Namespace) -> Path:
    """A library from a new session, unless `--keep` holds one already."""
    if not (folder / "library").exists():
        budget = argparse.Namespace(**vars(flags) | {"time": seconds})
        tune(
            flags.model, folder / "session", budget, *(f"--dim={name}={size}" for name, size in dims.items())
        )
        export_library(folder / "session", folder / "library")
    return folder / "library"


def drawn_inputs(model: Path, sizes: Sizes) -> list[Array]:
    random = np.random.default_rng(0)
    arrays = []
    for declared in onnx.load(model, load_external_data=False).graph.input:
        tensor = declared.type.tensor_type
        shape = [sizes[each.dim_param] if each.dim_param else each.dim_value for each in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if np.issubdtype(dtype, np.floating):
            array: np.ndarray = random.standard_normal(shape)
        elif declared.name == "input_ids":
            array = random.integers(0, 1000, shape)
        else:
            array = np.full(shape, "mask" in declared.name)
        arrays.append(array.astype(dtype))
    return arrays


def race(libraries: dict[str, Path], sizes: Sizes, flags: argparse.Namespace) -> dict[str, float]:
    inputs = drawn_inputs(flags.model, sizes)
    tolerance = tolerance_of(libraries["runnel"])
    peers = [name for name in ("onnxruntime", "openvino") if util.find_spec(name)]
    sides = {name: (name, flags.model) for name in peers} | {
        name: ("library", path) for name, path in libraries.items()
    }
    with ExitStack() as stack:
        racers = {
            name: stack.enter_context(closing(Racer(*side, flags.threads, inputs)))
            for name, side in sides.items()
        }
        for name, racer in racers.items():
            checked_error(name, racer.output, racers["onnxruntime"].output, tolerance)
        for racer in list(racers.values()) * flags.turns:
            racer.take_turn()
    times = {name: racer.times for name, racer in racers.items()}
    fastest = min((times[name] for name in peers), key=statistics.median)
    ratios = [their / our for our, their in zip(times["runnel"], fastest, strict=True)]
    row = {f"{name} ms": statistics.median(values) for name, values in times.items()}
    row |= dict(zip(("lower quartile", "ratio", "upper quartile"), statistics.quantiles(ratios), strict=True))
    if "alone" in times:
        row["time / alone"] = statistics.median(
            a / b for a, b in zip(times["runnel"], times["alone"], strict=True)
        )
    return row


def footprint(library: Path) -> dict[str, float]:
    """What has to be shipped, and the most memory that the example program takes at the largest sizes."""
    output_of(
        "cc", "-o", library / "example", library / "example.c", library / "libmodel.a", "-pthread", "-ldl"
    )
    # A child starts with its parent's peak of memory, so a small process has to start it.
    peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    peak += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    kib = subprocess.check_output([sys.executable, "-c", peak, "./example", "model.weights"], cwd=library)
    shipped = sum((library / name).stat().st_size for name in ("libmodel.so", "model.weights"))
    return {"files MB": shipped / 1e6, "memory MB": int(kib) * 1024 / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench ranges", description=__doc__)
    parser.add_argument(
        "model", type=model_of, help="an ONNX file, or a name that `./dev bench published` takes"
    )
    parser.add_argument("--dim", action="append", required=True, help="as for `runnel tune`")
    parser.add_argument(
        "--at", action="append", required=True, help="NAME=N,N,...; the n-th values go together"
    )
    parser.add_argument(
        "--alone", type=float, default=0, help="also tune for each size alone, for so many seconds"
    )
    parser.add_argument("--keep", type=Path, help="a folder that keeps the sessions and libraries")
    add_flags(parser, seconds=120)
    parser.set_defaults(turns=15)
    flags = parser.parse_args()
    dims = dict(item.split("=") for item in flags.dim)
    lists = {name: values.split(",") for name, values in (item.split("=") for item in flags.at)}
    largest = {name: value.split("..")[-1] for name, value in dims.items()}
    rows: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as temporary:
        home = (flags.keep or Path(temporary)).resolve()
        library = exported(home / "range", dims, flags.time, flags)
        for values in zip(*lists.values(), strict=True):
            own = largest | dict(zip(lists, values, strict=True))
            name = " x ".join(values)
            libraries = {"runnel": library}
            if flags.alone:
                libraries["alone"] = exported(home / name, own, flags.alone, flags)
            rows[name] = race(libraries, {size: int(value) for size, value in own.items()}, flags)
            print_named_row(" x ".join(lists), rows)
        mean = statistics.geometric_mean(row["ratio"] for row in rows.values())
        print(f"geometric mean, against the faster peer: {mean:.2f}")
        footprints = {"the ranges": footprint(library)}
        if flags.alone:
            footprints["the largest sizes"] = footprint(
                exported(home / "largest", largest, flags.alone, flags)
            )
    for name, each in footprints.items():
        print(f"a library for {name}: {', '.join(f'{value:.1f} {unit}' for unit, value in each.items())}")
    save("ranges", {"rows": rows, "footprints": footprints}, flags)


if __name__ == "__main__":
    main()
