"""Tunes and serves workloads/rows.onnx in the current folder, as the manual of this release says."""

import warnings
from pathlib import Path

import numpy
import onnx

import runnel

PATH = Path(__file__).parents[1] / "workloads" / "rows.onnx"
WEIGHTS = onnx.numpy_helper.to_array(onnx.load(PATH).graph.initializer[0])


def feed_of(length: int) -> dict[str, numpy.ndarray]:
    x = (numpy.arange(length * 48).reshape(length, 48) % 5).astype("float32")
    return {"x": x, "z": -x}


def check(found: numpy.ndarray, length: int, weights: numpy.ndarray = WEIGHTS) -> None:
    x = feed_of(length)["x"]
    numpy.testing.assert_array_equal(found, x @ weights - x + length)


assert runnel.__version__ and runnel.devices()
session = runnel.tune(
    PATH,
    session="tuned",
    target="cpu",
    trials=4,
    dims={"length": (0, 40)},
    typical={"length": [9]},
    progress=False,
)
assert session.summary(history=True)["trials"] == len(runnel.Session("tuned").trials()) == 4
assert session.export("library", format="library", name="rows")["tuned_kernels"] == 1

model = runnel.Model(PATH, session=[session], strict=True, threads=1)
assert [(each.name, each.type) for each in model.get_inputs()] == [
    ("x", "tensor(float)"),
    ("z", "tensor(float)"),
]
assert model.get_outputs()[0].shape == ["length", 48]
assert model.ranges == {"length": (0, 40)} and model.manifest["numbers"] == "float32"
for length in (0, 1, 23, 40):
    check(model.run(None, feed_of(length))[0], length)
given = numpy.empty((7, 48), "float32")
model.run(["y"], {name: array.tolist() for name, array in feed_of(7).items()}, out=[given])
check(given, 7)

# Without a session it is compiled for each size, here from bytes and with other weights.
check(
    runnel.Model(PATH.read_bytes(), target="cpu", constants={"w": 2 * WEIGHTS}).run(None, feed_of(3))[0],
    3,
    2 * WEIGHTS,
)
twice = runnel.Model("input x[2]\ny[i] = 2 * x[i]", target="cpu")
assert twice.run(None, {"x": [1, 2]})[0].tolist() == [2, 4]

try:
    model.run(None, feed_of(41))
except runnel.InputError as error:
    assert isinstance(error, ValueError) and isinstance(error, runnel.Error) and "length" in str(error)
else:
    raise AssertionError("a size outside the range was taken")
with warnings.catch_warnings(record=True) as remarks:
    warnings.simplefilter("always")
    runnel.Model("softmax:m=2,n=3", session="tuned")
assert [remark.category for remark in remarks] == [runnel.RunnelWarning]
print("all hold")
