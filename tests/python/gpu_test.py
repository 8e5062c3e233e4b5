"""Tensors that stay on the GPU. A stand-in plays the driver, and kernels run on the host."""

import contextlib
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpu_cases
import runnel
from models import BUILD, assert_same, encoded, encoder, feed_of, parsed

STAND_INS = BUILD / "tests" / "stand-in"
STREAM = 7
if not (STAND_INS / "libcuda.so.1").exists():
    pytest.skip("this build has no CUDA target", allow_module_level=True)


def call(name, *arguments):
    """As a library does that may be called during a capture."""
    driver, relaxed = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(2)
    assert driver.cuCtxPushCurrent_v2(1) == 0
    assert driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(relaxed)) == 0
    assert getattr(driver, name)(*arguments) == 0
    assert driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(relaxed)) == 0
    assert driver.cuCtxPopCurrent_v2(None) == 0


class GpuArray:
    """The stand-in's memory is the host's, so this is a NumPy array whose capsule says otherwise."""

    def __init__(self, values):
        address = ctypes.c_void_p()
        call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(max(values.nbytes, 1)))
        memory = (ctypes.c_char * values.nbytes).from_address(address.value)
        self.values = np.frombuffer(memory, values.dtype).reshape(values.shape)
        self.values[...] = values
        self.shape = values.shape

    def __dlpack__(self, **_):
        capsule, pointer_in = self.values.__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
        pointer_in.restype, pointer_in.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        cuda = 2
        ctypes.c_int.from_address(
            pointer_in(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        ).value = cuda
        return capsule


class StandInGpu:
    put = GpuArray

    def write(self, array, values):
        array.values[...] = values

    def read(self, array):
        return array.values

    def run(self, model, names, feed, wanted, **keywords):
        out = [GpuArray(np.zeros_like(each)) for each in wanted]
        return model.run(names, feed, out=out, stream=STREAM, **keywords)

    @contextlib.contextmanager
    def capture(self):
        stream, graph, ready = ctypes.c_void_p(STREAM), ctypes.c_void_p(), ctypes.c_void_p()
        global_mode = 0
        call("cuStreamBeginCapture_v2", stream, global_mode)
        yield lambda: call("cuGraphLaunch", ready, stream)
        call("cuStreamEndCapture", stream, ctypes.byref(graph))
        call("cuGraphInstantiateWithFlags", ctypes.byref(ready), graph, ctypes.c_ulonglong(0))


def run_on_gpu(model, feed, wanted):
    gpu = StandInGpu()
    assert_same([*map(gpu.read, gpu.run(model, None, gpu_cases.put_all(gpu, feed), wanted))], wanted)


def results():
    model = runnel.Model(encoder(), target="cuda", dims={"length": (1, 9)})
    for length in (3, 3, 3, 8):
        run_on_gpu(model, feed_of(length), encoded(feed_of(length)))
        assert_same(model.run(None, feed_of(length, 1)), encoded(feed_of(length, 1)))


def decoding():
    gpu, model = StandInGpu(), gpu_cases.decoder()
    gpu_cases.a_captured_run(gpu, model)
    gpu_cases.refusals_leave_a_capture_whole(gpu, model)
    gpu_cases.sizes_of_a_range(gpu, model)
    gpu_cases.interleaved_conversations(gpu, model)


def long_text():
    model = gpu_cases.decoder()
    os.environ["STAND_IN_FAULT"] = "trace"
    gpu_cases.a_long_text(StandInGpu(), model)

    first, second = gpu_cases.step_of(2, 3), gpu_cases.step_of(3, 9)
    model.run(None, first)
    os.environ["STAND_IN_FAULT"] = "second_revision"
    with pytest.raises(runnel.Error, match="OUT_OF_MEMORY"):
        model.run(None, second)
    gpu_cases.assert_close(model.run(None, first), gpu_cases.SESSION.run(None, first))


def open_sizes():
    runnel._compiler.KEPT_SIZES = 1
    gpu, x = StandInGpu(), np.arange(5, dtype="float32")
    triple = parsed("triple (float[n] x) => (float[n] y) { y = Mul(x, three) }", three=np.float32([3]))
    model = runnel.Model(triple, target="cuda")
    with gpu.capture() as replay:
        (y,) = gpu.run(model, None, {"x": gpu.put(x)}, [x])
    os.environ["STAND_IN_FAULT"] = "trace"
    model.run(None, {"x": x[:2]})
    del os.environ["STAND_IN_FAULT"]
    replay()
    assert_same([gpu.read(y)], [3 * x])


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


def test_a_decoder_serves_graphs_ranges_and_conversations():
    in_new_process(decoding)


def test_one_graph_serves_a_prompt_and_its_steps_unless_a_revision_has_failed():
    steps = in_new_process(long_text)
    assert (steps.count("instantiate; "), steps.count("graph; ")) == (1, 66)


def test_a_size_that_a_graph_has_captured_is_never_dropped():
    steps = in_new_process(open_sizes)
    assert "download" in steps and "unload" not in steps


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
