"""Packed weights follow every write, and the cache keeps sessions and nothing else."""

import copy
import gc
import io
import os
import pickle
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import numpy
import pytest

import runnel
from torch_support import assert_as_eager, compiled, convolutions, nn, torch, watched  # noqa: F401

randn = torch.randn


def input_counts(watch):
    """A weight that is not packed is one more input."""
    return [len(model["inputs"]) for model in watch.models]


def fused_step(layer):
    layer.weight.grad = torch.ones_like(layer.weight)
    torch.optim.Adam([layer.weight], lr=0.1, fused=True).step()


def write_in_inference_mode(layer):
    with torch.inference_mode():
        layer.weight.data[-1, -1] = 5


WRITES = {
    "in_place": lambda layer: layer.weight[-1].mul_(2),
    "through_data": lambda layer: layer.weight.data[-1].mul_(2),
    "through_out": lambda layer: torch.neg(layer.bias[-1:], out=layer.bias.data[-1:]),
    "fused_optimiser": fused_step,
    "inference_mode": write_in_inference_mode,
    "through_numpy": lambda layer: layer.weight.detach().numpy()[-1].fill(3),
    "through_dlpack": lambda layer: numpy.from_dlpack(layer.weight.detach())[-1].fill(3),
    "through_the_storage": lambda layer: layer.bias.untyped_storage().fill_(0),
    "state_dict": lambda layer: layer.load_state_dict(nn.Linear(6, 4).state_dict()),
    "replaced_data": lambda layer: setattr(layer.weight, "data", randn(4, 6)),
    "replaced_parameter": lambda layer: setattr(layer, "bias", nn.Parameter(randn(4))),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_is_noticed(watch, write):
    layer, x = nn.Linear(6, 4), randn(3, 6)
    fast = compiled(layer)
    before = fast(x)
    write(layer)
    assert not torch.allclose(layer(x), before)
    assert_as_eager(fast, layer, x)
    assert len(watch.runs) == 4


def test_reading_weights_packs_nothing_again(watch):
    module, x = convolutions(), randn(1, 3, 8, 8)
    fast = compiled(module)
    for read in (repr, copy.deepcopy, nn.Module.state_dict, lambda module: module(x), repr):
        assert_as_eager(fast, module, x)
        read(module)
    assert input_counts(watch) == [1]


def test_a_call_reads_no_weight(monkeypatch):
    from torch.utils._python_dispatch import TorchDispatchMode

    from runnel.torch_backend.weights import Weights

    class Forbidden(TorchDispatchMode):
        def __torch_dispatch__(self, target, *_):
            pytest.fail(f"{target} is called")

    weights, tensors = Weights([0, 1]), [randn(1000), randn(3, 3)]
    first = weights.packing_for(tensors)
    with Forbidden():
        assert weights.packing_for(tensors) is first


def test_a_packed_weight_is_still_an_ordinary_tensor():
    layer, x = nn.Linear(6, 4), randn(3, 6)
    fast, address = compiled(layer), layer.weight.data_ptr()
    for use in (pickle.dumps, lambda weight: torch.save(weight, io.BytesIO()), torch.Tensor.data_ptr):
        assert_as_eager(fast, layer, x)
        use(layer.weight)
    assert layer.weight.data_ptr() == address
    with torch.enable_grad():
        layer(x).sum().backward()
    assert layer.bias.grad.tolist() == [3] * 4
    kept = layer.bias.tolist()
    assert layer.bias.data.resize_(100)[:4].tolist() == kept


def test_an_embedding_is_averaged_through_data():
    """Its first row is padding, which no scaling changes."""
    table, ids = nn.Embedding(6, 4, padding_idx=0), torch.tensor([1, 2, 5])
    fast = compiled(lambda ids: table(ids) * 2)
    fast(ids)
    table.weight.data.mul_(0.5)
    torch.testing.assert_close(fast(ids), table(ids) * 2)


@pytest.mark.parametrize("sharing", ["from_numpy", "to_numpy", "mapped", "processes"])
def test_memory_that_others_may_write_is_an_input(watch, sharing, tmp_path):
    layer, x = nn.Linear(6, 4), randn(3, 6)
    if sharing == "processes":
        layer.weight.share_memory_()
        array = numpy.from_dlpack(layer.weight.detach())
    elif sharing == "to_numpy":
        array = layer.weight.detach().numpy()
    else:
        numpy.save(tmp_path / "weights.npy", numpy.ones((4, 6), "float32"))
        array = numpy.load(tmp_path / "weights.npy", mmap_mode="c" if sharing == "mapped" else None)
        layer.weight.data = torch.from_numpy(array)
    fast = compiled(layer)
    for step in range(3):
        array[-1, -1] = step
        assert_as_eager(fast, layer, x)
    assert input_counts(watch) == [2] and layer.weight[-1, -1] == 2


@pytest.mark.parametrize("loader", ["torch", "safetensors"])
def test_weights_that_a_loader_has_mapped_are_packed(watch, loader, tmp_path):
    layer, x, file = nn.Linear(6, 4), randn(3, 6), tmp_path / "weights"
    if loader == "torch":
        torch.save(layer.state_dict(), file)
        layer.load_state_dict(torch.load(file, mmap=True), assign=True)
    else:
        safetensors = pytest.importorskip("safetensors.torch")
        safetensors.save_file(layer.state_dict(), file)
        layer.load_state_dict(safetensors.load_file(file), assign=True)
    fast = compiled(layer)
    for _ in range(2):
        assert_as_eager(fast, layer, x)
        layer.weight.data[-1].add_(1)
    assert input_counts(watch) == [1, 1]


def test_a_tied_weight_is_followed_by_each_part(watch):
    words, head, ids = nn.Embedding(6, 4), nn.Linear(4, 6), torch.tensor([1, 5])
    head.weight = words.weight
    fast_words, fast_head = compiled(words), compiled(head)
    for _ in range(2):
        assert_as_eager(lambda ids: fast_head(fast_words(ids)), lambda ids: head(words(ids)), ids)
        words.weight.data[-1].mul_(2)
    assert input_counts(watch) == [1] * 4


def test_new_weights_are_packed_any_number_of_times(watch):
    layer, x = nn.Linear(6, 4), randn(3, 6)
    fast = compiled(layer)
    for _ in range(11):
        layer.weight.data[-1].add_(1)
        for _ in range(40):
            fast(x)
        assert_as_eager(fast, layer, x)
    assert input_counts(watch) == [1] * 11


class Scores(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix, self.keys = nn.Linear(3, 3), nn.Buffer(torch.zeros(4, 3))

    def forward(self, query):
        return self.mix(query) @ self.keys.T


@pytest.mark.parametrize("replaces", [False, True])
def test_a_buffer_that_changes_with_each_call_is_an_input_until_it_settles(watch, replaces):
    with torch.inference_mode():
        module, query, history = Scores(), randn(1, 3), []
        fast = compiled(module)
        for step in range(20):
            history.append(module.keys)
            module.keys = module.keys.clone() if replaces else module.keys
            module.keys[step % 4] = randn(3)
            assert_as_eager(fast, module, query)
        assert input_counts(watch) == [1, 1, 1, 2]
        for _ in range(200):
            assert_as_eager(fast, module, query)
        assert input_counts(watch) == [1, 1, 1, 2, 1]


def test_modules_of_one_class_keep_their_own_weights_and_free_them(watch, monkeypatch):
    made, make = [], runnel.Model.__init__
    monkeypatch.setattr(
        runnel.Model, "__init__", lambda *a, **k: made.append(weakref.ref(a[0])) or make(*a, **k)
    )
    modules, x = [Scores() for _ in range(10)], randn(2, 3)
    for module in modules:
        module.keys.normal_()
    for module in modules * 2:
        assert_as_eager(compiled(module), module, x)
    assert input_counts(watch) == [1] * 10
    del modules[1:-1]
    gc.collect()
    assert sum(model() is not None for model in made) == 2


def test_weights_that_one_file_cannot_hold(watch, monkeypatch):
    from runnel.torch_backend import model_file

    monkeypatch.setattr(model_file, "MAX_BYTES_INSIDE", 4000)
    for dtype, time in ((torch.float32, 1), (torch.bfloat16, 0)):
        module = nn.Sequential(nn.Linear(64, 48), nn.Linear(48, 64)).to(dtype)
        assert_as_eager(compiled(module, time=time), module, randn(3, 64, dtype=dtype), tolerance=0.02)
    assert input_counts(watch) == [1, 1]


def files_in(folder):
    return {
        file: (file.stat().st_mtime_ns, file.is_file() and file.read_bytes()) for file in folder.rglob("*")
    }


def test_a_module_is_tuned_once_and_again_if_its_entry_is_damaged(watch, tmp_path):
    module, x = nn.Linear(16, 8), randn(4, 16)

    def start_anew():
        """All that a new process has is the cache."""
        torch.compiler.reset()
        assert_as_eager(compiled(module, time=1), module, x)

    start_anew()
    (log,) = tmp_path.glob("runnel/torch/*/session/log.jsonl")
    assert runnel.Session(log.parent).trials()
    # Permissions do not bind root, so the test also sees that nothing is written.
    subprocess.run(["chmod", "-R", "a-w", tmp_path], check=True)
    before = files_in(tmp_path)
    start_anew()
    assert files_in(tmp_path) == before
    assert not any(
        module.bias.detach().clone().numpy().tobytes() in (data or b"") for _, data in before.values()
    )
    subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)
    for damage in (lambda: log.write_bytes(log.read_bytes()[:50]), log.unlink):
        damage()
        start_anew()
        assert runnel.Session(log.parent).trials()
    assert len(watch.runs) == 8


def test_a_cache_that_cannot_be_written_is_done_without(watch, tmp_path):
    (tmp_path / "file").touch()
    module = nn.Linear(16, 8)
    with pytest.warns(runnel.RunnelWarning, match="cannot write its cache"):
        assert_as_eager(compiled(module, time=1, cache=tmp_path / "file"), module, randn(4, 16))
    assert watch.runs


def test_constants_that_differ_only_in_shape_get_an_entry_each(tmp_path):
    for function in (lambda x: x * torch.tensor([1.0, 2.0]), lambda x: x * torch.tensor([[1.0], [2.0]])):
        fast = compiled(function, time=0.5)
        for x in (torch.zeros(2, 2), torch.ones(2, 2)):
            assert_as_eager(fast, function, x)
    assert len(list(tmp_path.glob("runnel/torch/*"))) == 2


def test_a_process_that_is_killed_while_it_tunes_leaves_no_weights(tmp_path):
    script = """
import torch
layer = torch.nn.Linear(64, 64).requires_grad_(False)
layer.weight.fill_(1234.5)
torch.compile(layer, backend="runnel")(torch.ones(64, 64))
"""
    how = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **how) as process:
        next(line for line in process.stderr if "trial" in line)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
        weights = numpy.full(8, 1234.5, "float32").tobytes()
        assert not [
            file for file in Path(tmp_path).rglob("*") if file.is_file() and weights in file.read_bytes()
        ]


def test_a_module_that_was_loaded_whole_is_packed_and_watched(watch, tmp_path):
    torch.save(nn.Linear(6, 4), tmp_path / "layer")
    layer, x = torch.load(tmp_path / "layer", weights_only=False), randn(3, 6)
    fast = compiled(layer)
    assert_as_eager(fast, layer, x)
    assert input_counts(watch) == [1]
    layer.weight.data[-1] += 1
    assert_as_eager(fast, layer, x)
    array = layer.weight.detach().numpy()
    for step in range(2):
        array[-1, -1] = step
        assert_as_eager(fast, layer, x)
