"""Check published models untuned, tuned and exported, and race them against ONNX Runtime and OpenVINO."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from importlib import util
from pathlib import Path

import numpy as np
import onnx

from contest import (
    BUILD,
    TOLERANCES,
    add_flags,
    checked_error,
    export_library,
    output_of,
    print_named_row,
    runnel,
    save,
    target_flags,
    time_peer,
    tune,
)
from published_suite import MAKERS, folder_of


def numbered(folder: Path, stem: str) -> list[Path]:
    return [folder / f"{stem}_{number}.npy" for number in range(len(list(folder.glob(f"{stem}_*.npy"))))]


def dimension_flags(model: Path, inputs: list[Path]) -> set[str]:
    declared = onnx.load(model, load_external_data=False).graph.input
    return {
        f"--dim={dimension.dim_param}={size}"
        for tensor, path in zip(declared, inputs, strict=False)
        for dimension, size in zip(tensor.type.tensor_type.shape.dim, np.load(path).shape, strict=True)
        if dimension.dim_param
    }


def run_library(library: Path, inputs: list[Path], expected: list[Path]) -> None:
    """Leaves the example program's outputs beside it, as `runnel run` would write them."""
    output_of(
        "cc", "-o", library / "example", library / "example.c", library / "libmodel.a", "-pthread", "-ldl"
    )
    subprocess.run(["./example", "model.weights", *inputs], cwd=library, check=True, capture_output=True)
    for number, wanted in enumerate(map(np.load, expected)):
        np.save(
            library / f"output_{number}.npy",
            np.fromfile(library / f"output_{number}.bin", wanted.dtype).reshape(wanted.shape),
        )


def measure(folder: Path, scratch: Path, flags: argparse.Namespace) -> dict[str, float]:
    model, session, library = folder / "model.onnx", scratch / "session", scratch / "library"
    inputs, expected = numbered(folder, "input"), numbered(folder, "expected")
    run = ["run", model, *target_flags(flags), "--output", scratch, *(f"--input={path}" for path in inputs)]
    tolerance = TOLERANCES[runnel(*run, "--repeat", 1)["numbers"]]

    def error_in(outputs: Path) -> float:
        pairs = zip(numbered(outputs, "output"), expected, strict=True)
        return max(checked_error("Runnel", output, np.load(wanted), tolerance) for output, wanted in pairs)

    row = {"untuned error": error_in(scratch)}
    if flags.cuda_on_host:
        return row
    tune(model, session, flags, *dimension_flags(model, inputs))
    times: dict[str, list[float]] = {}
    for _ in range(flags.turns):
        times.setdefault("runnel", []).append(runnel(*run, "--session", session)["latency_ms"])
        for peer in (name for name in flags.peers if util.find_spec(name.removesuffix("_default"))):
            latency = time_peer(peer, model, inputs, scratch / "peer.npy", flags.threads)
            times.setdefault(peer, []).append(latency)
            row[f"{peer} error"] = checked_error(peer, scratch / "peer.npy", np.load(expected[0]), tolerance)
    row["tuned error"] = error_in(scratch)
    export_library(session, library)
    run_library(library, inputs, expected)
    row["exported error"] = error_in(library)
    file_bytes = sum(path.stat().st_size for path in folder.glob("model.onnx*"))
    row["weights / file"] = json.loads((library / "export.json").read_text())["weight_bytes"] / file_bytes
    row |= {f"{side} ms": statistics.median(values) for side, values in times.items()}
    ours = times.pop("runnel")
    if times:
        fastest = min(times.values(), key=statistics.median)
        ratios = [their / our for our, their in zip(ours, fastest, strict=True)]
        row |= {"ratio": statistics.median(ratios), "lowest": min(ratios), "highest": max(ratios)}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench published", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=[*MAKERS],
        help=f"of {', '.join(MAKERS)}; or a folder with model.onnx, input_N.npy and expected_N.npy",
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        default=["onnxruntime", "openvino"],
        help="openvino_default lets OpenVINO choose its precision",
    )
    parser.add_argument(
        "--cuda-on-host", action="store_true", help="only check the untuned CUDA source, on an emulated GPU"
    )
    add_flags(parser, seconds=60)
    flags = parser.parse_args()
    if flags.cuda_on_host:
        stand_ins = BUILD / "tests" / "stand-in"
        os.environ["LD_LIBRARY_PATH"] = f"{stand_ins}:{stand_ins}/emulation"
        flags.target = "cuda"
    rows: dict[str, dict[str, float]] = {}
    for folder in [folder_of(name) for name in flags.models]:
        with tempfile.TemporaryDirectory() as scratch:
            rows[folder.name] = measure(folder, Path(scratch), flags)
        print_named_row("model", rows)
    if ratios := [row["ratio"] for row in rows.values() if "ratio" in row]:
        print(f"geometric mean, against the faster peer: {statistics.geometric_mean(ratios):.2f}")
    save(f"published_{flags.precision}", {"rows": rows}, flags)


if __name__ == "__main__":
    main()
