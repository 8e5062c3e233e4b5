"""Write the operator cases of the installed `onnx` package into a folder, for `runnel-bench conformance`."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases


def tensor_bytes(value: Any) -> bytes:
    """Empty for a sequence or an optional, whose models Runnel refuses before it reads them."""
    if isinstance(value, np.ndarray | np.generic):
        value = onnx.numpy_helper.from_array(np.asarray(value))
    return value.SerializeToString() if isinstance(value, onnx.TensorProto) else b""


def main() -> None:
    warnings.simplefilter("ignore")
    for case in collect_testcases():
        folder = Path(sys.argv[1]) / case.name
        for number, (inputs, outputs) in enumerate(case.data_sets or []):
            data = folder / f"test_data_set_{number}"
            data.mkdir(parents=True, exist_ok=True)
            for role, values in (("input", inputs), ("output", outputs)):
                for position, value in enumerate(values):
                    (data / f"{role}_{position}.pb").write_bytes(tensor_bytes(value))
        if case.model is not None:
            onnx.save(case.model, folder / "model.onnx")


if __name__ == "__main__":
    main()
