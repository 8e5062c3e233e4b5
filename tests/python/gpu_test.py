"""Tensors that stay on the GPU. A stand-in plays the driver, and kernels run on the host."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import runnel
from models import BUILD, assert_same, encoded, encoder, feed_of, running_sum

STAND_INS = BUILD / "tests" / "stand-in"
STREAM = 7
if not (STAND_INS / "libcuda.so.1").exists():
    pytest.skip("this build has no CUDA target", allow_module_level=True)


class GpuArray:
    """The stand-in's memory is the host's, so this is a NumPy array whose capsule says otherwise."""

    def __init__(self, values):
        driver, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert driver.cuCtxPushCurrent_v2(1) == 0
        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(values.nbytes)) == 0
        assert driver.cuCtxPopCurrent_v2(None) == 0
        memory = (ctypes.c_char * values.nbytes).from_address(address.value)
        self.values = np.frombuffer(memory, values.dtype).reshape(values.shape)
        self.values[...] = values

    def __dlpack__(self, **_):
        capsule, pointer_in = self.values.__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
        pointer_in.restype, pointer_in.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        cuda = 2
        ctypes.c_int.from_address(
            pointer_in(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        ).value = cuda
        return capsule


def run_on_gpu(model, feed, wanted):
    out = [GpuArray(np.zeros_like(each)) for each in wanted]
    model.run(None, {name: GpuArray(array) for name, array in feed.items()}, out=out, stream=STREAM)
    assert_same([each.values for each in out], wanted)


def results():
    model = runnel.Model(encoder(), target="cuda", dims={"length": (1, 9)})
    for length in (3, 3, 3, 8):
        run_on_gpu(model, feed_of(length), encoded(feed_of(length)))
        assert_same(model.run(None, feed_of(length, 1)), encoded(feed_of(length, 1)))
    sums = runnel.Model(running_sum(), target="cuda", dims={"tokens": (1, 3), "before": (0, 9)})
    new, past = np.arange(16, dtype="f4").reshape(2, 2, 4), np.arange(24, dtype="f4").reshape(2, 3, 4)
    whole = np.concatenate([past, 2 * new], axis=1)
    run_on_gpu(sums, {"new": new, "past": past}, [whole.sum(1), whole])


def refusals():
    gpu, cpu = (runnel.Model(encoder(), target=target, dims={"length": 3}) for target in ("cuda", "cpu"))
    feed = {name: GpuArray(array) for name, array in feed_of(3).items()}
    out = [GpuArray(array) for array in encoded(feed_of(3))]
    for model, inputs, keywords, message in [
        (cpu, feed, {}, "input 'ids' is on a GPU, but the model is compiled for the CPU"),
        (gpu, feed | {"mask": feed_of(3)["mask"]}, {}, "input 'mask' is in the host's memory"),
        (gpu, feed, {"stream": 0}, "pass an array for every output"),
        (gpu, feed, {"out": out}, "pass their `stream`"),
        (gpu, feed, {"out": encoded(feed_of(3)), "stream": 0}, "output 'y' needs .* on the GPU"),
        (gpu, feed_of(3), {"stream": 0}, "no input is on a GPU"),
    ]:
        with pytest.raises(runnel.InputError, match=message):
            model.run(None, inputs, **keywords)


def order():
    x = np.arange(64, dtype="float32")
    model = runnel.Model("input x[64]\ny[i] = 2 * x[i]", target="cuda")
    os.environ["STAND_IN_FAULT"] = "trace"
    run_on_gpu(model, {"x": x}, [2 * x])
    del os.environ["STAND_IN_FAULT"]


def with_stand_ins(command, **how):
    """The loader reads its path when a process starts."""
    environment = os.environ | {"LD_LIBRARY_PATH": f"{STAND_INS}:{STAND_INS}/emulation"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr


def in_new_process(function):
    return with_stand_ins([sys.executable, "-B", "-c", f"import gpu_test; gpu_test.{function.__name__}()"])


def test_results_are_right():
    in_new_process(results)


def test_a_wrong_device_is_named():
    in_new_process(refusals)


# No step passes through the host, or makes it wait.
STEPS = f"record on {STREAM}; wait; copy; graph; copy; record; wait on {STREAM}; "


def test_a_run_joins_the_caller_s_stream():
    assert in_new_process(order).startswith(STEPS)


def test_an_exported_library_does_the_same(tmp_path):
    (tmp_path / "twice.rnl").write_text("input x[4096]\ny[i] = 2 * x[i]")
    command = [sys.executable, "-m", "runnel"]
    with_stand_ins(
        [*command, "tune", "twice.rnl", "--session=s", "--target=cuda", "--trials=1"], cwd=tmp_path
    )
    with_stand_ins([*command, "export", "s", "--format=library", "--output=net", "--name=net"], cwd=tmp_path)
    client = Path(__file__).parents[1] / "gpu_client.c"
    subprocess.run(["cc", "-std=gnu11", client, "-Inet", "net/libnet.a", "-ldl"], cwd=tmp_path, check=True)
    steps = with_stand_ins(["env", "STAND_IN_FAULT=trace", "./a.out", str(STREAM)], cwd=tmp_path).split("\n")[
        1
    ]
    assert steps == f"upload on {STREAM}; {STEPS}download on {STREAM}; synchronize on {STREAM}; "
