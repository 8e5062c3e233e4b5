import functools
import gc
import os
import re
import shutil
import signal
import subprocess
import sys
import tracemalloc
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import gpu_cases
import runnel
from models import WEIGHTS, assert_same, encoded, encoder, feed_of, parsed, running_sum

pytestmark = pytest.mark.filterwarnings("error::runnel.RunnelWarning")


@pytest.fixture(scope="module")
def model():
    return runnel.Model(encoder(), target="cpu", dims={"length": (1, 40)})


@pytest.mark.parametrize("length", [1, 2, 17, 40])
def test_each_size_of_a_range_is_right(model, length):
    assert_same(model.run(None, feed_of(length)), encoded(feed_of(length)))


@pytest.mark.parametrize("dims", [{"length": range(1, 41)}, None])
def test_it_answers_as_an_inference_session_does(dims):
    ours = runnel.Model(encoder().SerializeToString(), target="cpu", dims=dims)
    theirs = onnxruntime.InferenceSession(encoder().SerializeToString())
    for method in ("get_inputs", "get_outputs"):
        wanted = [(each.name, each.shape, each.type) for each in getattr(theirs, method)()]
        assert getattr(ours, method)() == wanted
    for names, length in [(None, 3), ([], 3), (["x"], 5), (["x", "y"], 3)]:
        assert_same(ours.run(names, feed_of(length)), theirs.run(names, feed_of(length)))
    assert ours.ranges == ({"length": (1, 40)} if dims else {})


def test_arrays_of_any_layout_give_one_result(model):
    feed = feed_of(6)
    unaligned = np.frombuffer(b"\0" + feed["mask"].tobytes(), "float32", offset=1).reshape(1, 6, 1)
    for mask in (
        np.repeat(feed["mask"], 2, axis=1)[:, ::2],
        feed["mask"][:, ::-1].copy()[:, ::-1],
        feed["mask"].astype(">f4"),
        feed["mask"].tolist(),
        unaligned,
    ):
        assert_same(model.run(None, {"mask": mask, "ids": feed["ids"].tolist()}), encoded(feed))
    feed["mask"] = np.broadcast_to(np.float32(2), (1, 6, 1))
    assert_same(model.run(None, feed), encoded(feed))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": None}, "input 'mask' is missing; the model has ids, mask"),
        ({"masks": 1}, "the model has no input 'masks'; it has ids, mask"),
        ({"mask": None, 7: 1}, "the model has no input '7'"),
        ({"mask": np.ones((1, 3, 1))}, "input 'mask' has type float64, but needs float32"),
        ({"ids": np.ones((1, 3), "uint64")}, "input 'ids' has type uint64, but needs int64"),
        ({"ids": [[0.5, 1, 2]]}, "input 'ids' must be an array of int64"),
        ({"ids": [[1, 2], [3]]}, "input 'ids' must be an array of int64"),
        ({"ids": "text"}, "input 'ids' must be an array of int64"),
        ({"ids": np.ones(3, "int64")}, "input 'ids' has the shape [3], but must have 2 dimensions"),
        ({"ids": np.ones((2, 3), "int64")}, "dimension 0 of input 'ids' is 2, but must be 1"),
        ({"ids": np.ones((1, 4), "int64")}, "the size 'length' is 3 in input 'mask', but 4 in input 'ids'"),
        (feed_of(41), "the size 'length' is 41, outside the range 1..40, in input 'ids'"),
        ({"ids": np.array([[0, 29, 0]])}, "is 29, but must be from -29 to 28"),
    ],
)
def test_a_wrong_input_is_named(model, change, message):
    feed = {name: value for name, value in (feed_of(3) | change).items() if value is not None}
    with pytest.raises(runnel.InputError, match=re.escape(message)):
        model.run(None, feed)
    assert_same(model.run(None, feed_of(3)), encoded(feed_of(3)))


def test_a_wrong_output_is_named(model):
    with pytest.raises(runnel.InputError, match="no output 'z'; it has y, x"):
        model.run(["z"], feed_of(3))
    frozen = np.zeros((1, 3, 8), "float32")
    frozen.flags.writeable = False
    for out in (frozen, np.zeros((1, 3, 8)), np.zeros((1, 4, 8), "f4"), np.zeros((1, 3, 16), "f4")[..., ::2]):
        with pytest.raises(runnel.InputError, match=re.escape("output 'y' needs a dense, writable array")):
            model.run(["y"], feed_of(3), out=[out])
    with pytest.raises(runnel.InputError, match="two arrays for output 'y'"):
        model.run(["y", "y"], feed_of(3), out=[frozen.copy(), frozen.copy()])


def test_a_bad_model_gives_the_command_line_s_message(tmp_path):
    with pytest.raises(runnel.InputError, match=r"^cannot read 'gone\.onnx': No such file"):
        runnel.Model("gone.onnx")
    with pytest.raises(runnel.InputError, match="is not an ONNX model, or is cut short"):
        runnel.Model(b"\x01\x02")
    with pytest.raises(runnel.InputError, match="no input has a symbolic dimension 'width'"):
        runnel.Model(encoder(), dims={"length": 1, "width": 3})
    with pytest.raises(runnel.InputError, match="threads must be from 1"):
        runnel.Model(encoder(), threads=0)
    with pytest.raises(runnel.InputError, match="no list"):
        runnel.Model([])
    onnx.save(encoder(), tmp_path / "-é, a.onnx")
    with pytest.raises(runnel.InputError, match="strict allows no default schedule"):
        runnel.Model(tmp_path / "-é, a.onnx", dims={"length": 1}, strict=True)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def test_no_array_is_copied_on_the_way():
    model = runnel.Model("input x[10000000]\ny[i] = 2 * x[i]", target="cpu")
    x, y = np.ones(10000001, "float32")[1:], np.ones(10000003, "float32")[3:]
    before = resident_bytes()  # The runtime's own room for the two is untouched so far.
    tracemalloc.start()  # NumPy reports its memory there.
    assert model.run(None, {"x": x}, out=[y])[0] is y
    assert resident_bytes() - before < x.nbytes / 2
    assert not model.run(None, {"x": y})[0].flags.owndata
    assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    tracemalloc.stop()
    assert (y == 2).all()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bool", bool), ("uint8", "u1"), ("int32", "i4"), ("float16", "f2"), ("bfloat16", ml_dtypes.bfloat16)],
)
def test_each_type_passes(name, dtype):
    model = runnel.Model(
        parsed(f"turn ({name}[2, 3] x) => ({name}[3, 2] y) {{ y = Transpose(x) }}"), target="cpu"
    )
    x = np.arange(6).reshape(2, 3).astype(dtype)
    assert_same(model.run(None, {"x": x}), [x.T])


def test_scalars_and_empty_arrays_pass():
    scale = parsed("scale (float[n] x, float by) => (float[n] y) { y = Mul(x, by) }")
    model = runnel.Model(scale, target="cpu", dims={"n": (0, 3)})
    for x in (np.ones(0, "f4"), np.ones(3, "f4")):
        for by in (3, np.float32(3), np.array(3, "f4")):
            assert_same(model.run(None, {"x": x, "by": by}), [3 * x])


def test_an_operator_takes_its_weights_or_says_that_they_are_made_up():
    with pytest.warns(runnel.RunnelWarning, match="random numbers for 'w'"):
        runnel.Model("dense:m=2,n=8,k=16", target="cpu")
    model = runnel.Model("dense:m=2,n=8,k=16", target="cpu", constants={"w": WEIGHTS.T})
    x = np.ones((2, 16), "float32")
    assert_same(model.run(None, {"x": x}), [x @ WEIGHTS])


@pytest.fixture
def sums():
    return runnel.Model(running_sum(), target="cpu", dims={"tokens": (1, 3), "before": (0, 9)})


NEW, PAST = np.arange(16, dtype="f4").reshape(2, 2, 4), np.arange(24, dtype="f4").reshape(2, 3, 4)
WHOLE = np.concatenate([PAST, 2 * NEW], axis=1)


def test_a_model_keeps_no_cache(sums):
    assert_same(sums.run(None, {"new": NEW, "past": PAST}), [WHOLE.sum(1), WHOLE])
    for before in (0, 5):
        with pytest.raises(runnel.InputError, match=r"'past' is missing; .*model\.conversation\(\)"):
            sums.run(["sum"], {"new": NEW}, sizes={"before": before})
    with pytest.raises(runnel.InputError, match="holds only 0"):
        sums.conversation().run(["sum"], {"new": NEW}, sizes={"before": 5})


def test_a_conversation_is_restored_and_saved_and_outlives_its_model():
    chat = runnel.Model(running_sum(), target="cpu", dims={"tokens": (1, 3), "before": (0, 9)}).conversation()
    gc.collect()
    assert_same(chat.run(["sum"], {"new": NEW, "past": PAST}), [WHOLE.sum(1)])
    longer = np.concatenate([WHOLE, 2 * NEW], axis=1)
    assert_same(chat.run(None, {"new": NEW}, sizes={"before": 5}), [longer.sum(1), longer])
    for sizes, message in [
        (None, "no given input has the size 'before'"),
        ({"before": 8}, "holds only 7"),
        ({"before": 1, "tokens": 1}, "'tokens' is 2 in the inputs, but 1 is asked for"),
        ({"before": 1, "after": 1}, "no size 'after'; it has before, tokens"),
    ]:
        with pytest.raises(runnel.InputError, match=message):
            chat.run(["sum"], {"new": NEW}, sizes=sizes)


def test_interleaved_conversations_do_not_mix():
    host = types.SimpleNamespace(put=np.copy, read=np.copy)
    host.run = lambda model, names, feed, _wanted, **keywords: model.run(names, feed, **keywords)
    gpu_cases.interleaved_conversations(host, gpu_cases.decoder("cpu"))


def go_on(chat, factor, start):
    """Each step adds two rows of `2 * factor * NEW`."""
    for step in range(start, 5):
        found = chat.run(["sum"], {"new": factor * NEW}, sizes={"before": 2 * step})
        assert_same(found, [(step + 1) * 2 * factor * NEW.sum(1)])


def test_conversations_work_on_threads_and_after_a_fork(sums):
    chat = sums.conversation()
    go_on(chat, -1, 0)
    with ThreadPoolExecutor(4) as threads:
        calls = [threads.submit(lambda f: go_on(sums.conversation(), f, 0), factor) for factor in range(200)]
        if (child := os.fork()) == 0:
            status = 1
            try:
                signal.alarm(120)
                go_on(chat, -1, 3)
                go_on(sums.conversation(), 5, 0)
                del chat
                status = 0
            finally:
                os._exit(status)
        assert [call.result() for call in calls] == [None] * 200
    go_on(chat, -1, 4)
    assert os.waitpid(child, 0)[1] == 0


def scaled_by(factor):
    weights = np.full((16, 8), factor, "float32")
    return parsed("scale (float[n, 16] x) => (float[n, 8] y) { y = MatMul(x, w) }", w=weights)


@pytest.mark.parametrize("external", [False, True])
def test_a_model_stays_the_same_whatever_becomes_of_its_files(tmp_path, monkeypatch, external):
    def save(factor, folder):
        (folder / "data").mkdir(parents=True)
        how = {"save_as_external_data": external, "location": 'data/"w" 1', "size_threshold": 0}
        onnx.save(scaled_by(factor), folder / "model.onnx", **how)

    own, other, temporary = tmp_path / "own", tmp_path / "other", tmp_path / "temporary"
    save(1, own)
    save(2, other)
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    model = runnel.Model(own / "model.onnx", target="cpu")
    overwrite_in_place = functools.partial(shutil.copytree, other, own, dirs_exist_ok=True)
    for rows, change in enumerate([overwrite_in_place, functools.partial(shutil.rmtree, own)], start=1):
        change()
        assert_same(model.run(None, {"x": np.ones((rows, 16), "f4")}), [np.full((rows, 8), 16, "f4")])
    assert not list(temporary.iterdir())


def test_constants_are_taken_when_the_model_is_made():
    weights = np.full((16, 8), 3, "float32")
    model = runnel.Model(scaled_by(1), target="cpu", constants={"w": weights})
    weights[...] = 0
    assert_same(model.run(None, {"x": np.ones((1, 16), "f4")}), [np.full((1, 8), 48, "f4")])
    with pytest.raises(runnel.InputError, match=re.escape("'constants[w]' has shape")):
        runnel.Model(scaled_by(1), target="cpu", dims={"n": 1}, constants={"w": weights.T})


def test_a_killed_process_leaves_no_weights_behind(tmp_path):
    """It dies just when the compiler would start, with all that this needs in place."""
    script = """
import os, signal, runnel, model_test
runnel._compiler.start = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
runnel.Model(model_test.scaled_by(1), constants={"w": model_test.WEIGHTS})"""
    done = subprocess.run([sys.executable, "-B", "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert done.returncode == -signal.SIGKILL
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size >= WEIGHTS.nbytes
    ]


def squeezer(shape):
    """Its structure depends on the size `n`, since a Squeeze without axes drops a dimension of 1."""
    model = parsed("drop (float[n, 3] x) => (float[] y) { s = Squeeze(x)  y = Relu(s) }")
    for dimension, name in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=False):
        dimension.dim_param = name
    return model


@pytest.mark.parametrize("shape", [["n"], ["?"], ["n", "unbound"]])
def test_a_range_that_cannot_be_followed_is_compiled_for_each_size(shape):
    with pytest.warns(runnel.RunnelWarning, match="workload: Squeeze node 's'.* cannot be followed"):
        model = runnel.Model(squeezer(shape), target="cpu", dims={shape[0]: (1, 9)})
        for rows in (1, 9, 4, 1):
            x = np.arange(-2, 3 * rows - 2, dtype="f4").reshape(rows, 3)
            assert_same(model.run(None, {"x": x}), [np.maximum(x, 0).squeeze()])
    if shape[0] == "n":
        assert model.ranges == {"n": (1, 9)}
        with pytest.raises(runnel.InputError, match=re.escape("'n' is 10, outside the range 1..9")):
            model.run(None, {"x": np.ones((10, 3), "f4")})


def test_a_range_may_be_invalid_at_some_sizes_but_not_at_all():
    text = "fold (float[n] x) => (float[m, 16] y) {{ y = {}(x, shape) }}"
    shape = np.array([-1, 16])
    model = runnel.Model(parsed(text.format("Reshape"), shape=shape), target="cpu", dims={"n": (16, 64)})
    x = np.arange(48, dtype="f4")
    assert_same(model.run(None, {"x": x}), [x.reshape(3, 16)])
    with pytest.raises(runnel.InputError):
        model.run(None, {"x": x[:17]})
    with pytest.raises(runnel.InputError, match="Unheard"):
        runnel.Model(parsed(text.format("Unheard"), shape=shape), target="cpu", dims={"n": (16, 64)})


def test_pytorch_s_lazy_signs_and_versions_hold():
    torch = pytest.importorskip("torch")
    model = runnel.Model("input x[1]\ny[i] = 2 * x[i]", target="cpu")
    negated = torch.tensor([1 + 2j]).conj().imag
    assert negated.is_neg() and negated.is_contiguous()
    assert_same(model.run(None, {"x": negated}), [np.float32([-4])])
    with pytest.raises(runnel.InputError, match="output 'y' needs"):
        model.run(None, {"x": [1]}, out=[negated])
    weight, saved = torch.ones(1, requires_grad=True), torch.ones(1)
    loss = (weight * saved).sum()
    model.run(None, {"x": [3]}, out=[saved])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert model.run(None, {"x": [3]}, out=[torch.ones(1)])[0] == 6


def test_an_extension_that_this_process_may_not_use_is_left_out(monkeypatch):
    """Linux refuses AMX to a process with a small signal stack. The compiler's may still use it."""
    if "avx512_bf16" not in runnel.devices()["devices"][-1]["facts"]["extensions"]:
        pytest.skip("it needs an extension whose use shows")

    def numbers():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return runnel.Model("dense:m=32,n=32,k=64", target="cpu", precision="bfloat16").manifest[
                "numbers"
            ]

    assert numbers() == "bfloat16"
    monkeypatch.setattr(runnel._core, "missing_extensions", lambda: ["amx", "avx512_bf16"])
    assert numbers() == "float16"  # As exact as scaled integers are.


def serve(model, seed):
    for length in np.random.default_rng(seed).integers(1, 41, 200):
        assert_same(model.run(None, feed_of(length, seed)), encoded(feed_of(length, seed)))


def test_threads_and_forked_workers_share_a_model(model):
    with ThreadPoolExecutor(2) as threads:
        # The workers are made in the middle of these calls.
        calls = [threads.submit(serve, model, seed) for seed in range(8)]
        workers = []
        for seed in range(4):
            if (worker := os.fork()) == 0:
                status = 1
                try:
                    signal.alarm(120)
                    with ThreadPoolExecutor(2) as own:
                        status = any(own.map(serve, [model] * 2, [seed, seed + 4]))
                finally:
                    os._exit(status)
            workers.append(worker)
        assert [call.result() for call in calls] == [None] * 8
    assert [os.waitpid(worker, 0)[1] for worker in workers] == [0] * 4
