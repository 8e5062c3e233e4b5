"""Tune a whole network, and race it against ONNX Runtime."""

import argparse
from pathlib import Path

import numpy as np

from contest import add_flags, contest, print_heading, print_row, save


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench model", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds model.onnx, input.npy and expected.npy")
    add_flags(parser, seconds=300)
    flags = parser.parse_args()
    folder: Path = flags.folder.resolve()
    for name in ("model.onnx", "input.npy", "expected.npy"):
        if not (folder / name).is_file():
            parser.error(f"{folder} has no {name}")

    print_heading()
    expected = np.load(folder / "expected.npy")
    result = contest(folder.name, folder / "model.onnx", [folder / "input.npy"], expected, 1e-3, flags)
    print_row(result)
    print(f"\n{result.trials} trials, {result.failed_trials} failed")
    print(f"sum of the tuned kernels: {result.kernel_sum_ms:.3g} ms")
    print(f"largest error: {result.error:.1e} of the largest value")
    save(folder.name, [result], {}, flags)


if __name__ == "__main__":
    main()
