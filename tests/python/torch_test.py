import copy
import warnings

import pytest

import runnel
from models import assert_same, encoded, encoder, feed_of

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn = torch.nn


@pytest.fixture(autouse=True)
def calls(monkeypatch, tmp_path):
    """The outputs of each call that reaches Runnel. Whatever it leaves to PyTorch unasked is an error."""
    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    made, run = [], runnel.Model.run
    monkeypatch.setattr(runnel.Model, "run", lambda *given: made.append(run(*given)) or made[-1])
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("error", runnel.RunnelWarning)
        yield made


def compiled(module, dynamic=None, **options):
    return torch.compile(module, backend="runnel", dynamic=dynamic, options={"time": 0} | options)


def assert_as_eager(fast, module, *inputs):
    torch.testing.assert_close(fast(*inputs), module(*inputs), rtol=1e-4, atol=1e-4, check_stride=True)


def convolutions():
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)).eval()


def test_a_module_is_tuned_once_for_all_processes(calls, tmp_path, monkeypatch):
    module, x = convolutions(), torch.randn(2, 3, 12, 12)
    assert_as_eager(compiled(module, time=2), module, x)
    (log,) = tmp_path.glob("runnel/torch/*/session-*/log.jsonl")
    tuned = log.read_bytes()
    assert runnel.Session(log.parent).trials()
    # All that a new process has is the cache.
    torch.compiler.reset()
    calls.clear()
    monkeypatch.setattr(torch.onnx, "export", None)
    assert_as_eager(compiled(module, time=2), module, x)
    assert calls and log.read_bytes() == tuned


def test_weights_may_change_or_be_another_module_s(calls):
    module, x = convolutions(), torch.randn(1, 3, 8, 8)
    fast, twin = compiled(module), copy.deepcopy(module)
    for change in (
        lambda: None,
        lambda: module[0].weight[-1].mul_(2),
        lambda: module[1].running_mean.add_(1),
        lambda: module[6].weight.data.neg_(),
        lambda: setattr(module[6], "bias", nn.Parameter(torch.ones(5))),
    ):
        change()
        calls.clear()
        assert_as_eager(fast, module, x)
        assert calls
    assert_as_eager(compiled(twin), twin, x)


def test_lengths_that_vary_share_one_model(calls, monkeypatch):
    class Attention(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.mix = nn.Embedding(29, 16), nn.Linear(16, 48)

        def forward(self, ids):
            q, k, v = self.mix(self.words(ids)).view(1, ids.shape[1], 3, 2, 8).permute(2, 0, 3, 1, 4)
            return nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    made, make = [], runnel.Model.__init__
    monkeypatch.setattr(runnel.Model, "__init__", lambda *a, **k: made.append(k["dims"]) or make(*a, **k))
    module = Attention()
    fast = compiled(module, dynamic=True)
    for length in (5, 16, 2, 11, 40, 7):
        assert_as_eager(fast, module, torch.randint(29, (1, length)))
    assert [list(dims.values()) for dims in made] == [[(2, 16)], [(2, 128)]]
    assert len(calls) == 6 + len(made)
    with pytest.raises(IndexError):
        fast(torch.full((1, 3), 29))


def test_what_it_cannot_compile_is_named_and_left_to_pytorch(calls):
    def function(x):
        y = torch.special.i0((x @ x.T).tanh().T)
        return (y + torch.rand(4) + torch.arange(4)).relu() @ x

    x = torch.randn(4, 6)
    torch.manual_seed(1)
    with pytest.warns(runnel.RunnelWarning) as said:
        found = compiled(function)(x)
    torch.manual_seed(1)
    torch.testing.assert_close(found, function(x))
    assert sorted(str(each.message).split()[2] for each in said if each.category is runnel.RunnelWarning) == [
        "aten.i0.default",
        "aten.rand.default",
    ]
    assert len(calls) == 4  # Two parts, each checked and run.


def test_views_strides_and_mutation_are_pytorch_s(calls):
    def function(x, counter):
        counter.add_(1)
        doubled = x.T * 2
        return x[1:], doubled, doubled[:, 2], counter.sum()

    x, counter = torch.randn(4, 6), torch.zeros(3)
    found = compiled(function)(x, counter)
    torch.testing.assert_close(found, function(x, torch.zeros(3)), check_stride=True)
    assert calls and counter.tolist() == [1, 1, 1]
    assert found[0].data_ptr() == x[1].data_ptr() and found[2].data_ptr() == found[1][0, 2].data_ptr()


def test_a_result_that_differs_is_never_returned(monkeypatch):
    run = runnel.Model.run
    monkeypatch.setattr(runnel.Model, "run", lambda *given: [array + 1 for array in run(*given)])
    with pytest.warns(runnel.RunnelWarning, match="its results are not PyTorch's"):
        assert_as_eager(compiled(lambda x: x * 3), lambda x: x * 3, torch.randn(5))


def test_gradients_are_left_to_pytorch(calls):
    module = nn.Linear(3, 1)
    with torch.enable_grad(), pytest.warns(runnel.RunnelWarning, match="it needs gradients"):
        compiled(module)(torch.ones(3)).backward()
    assert module.weight.grad.tolist() == [[1, 1, 1]] and not calls


def test_inference_mode_and_bfloat16(calls):
    with torch.inference_mode():
        module, x = nn.Linear(8, 4).bfloat16(), torch.randn(3, 8).bfloat16()
        torch.testing.assert_close(compiled(module)(x), module(x), rtol=0.02, atol=0.02)
    assert calls


def test_a_wrong_option_is_named():
    with pytest.raises(Exception, match="no option 'seconds'; it has time, "):
        compiled(nn.ReLU(), seconds=1)(torch.ones(1))


def test_a_model_takes_tensors():
    model, feed = runnel.Model(encoder(), target="cpu", dims={"length": 4}), feed_of(4)
    mask = torch.from_numpy(feed["mask"]).repeat(1, 1, 2)[..., :1].requires_grad_()
    assert_same(model.run(None, {"ids": torch.from_numpy(feed["ids"]), "mask": mask}), encoded(feed))
    with pytest.raises(runnel.InputError, match="input 'mask' has type float64, but needs float32"):
        model.run(None, feed | {"mask": mask.double()})
    with pytest.raises(runnel.InputError, match="input 'mask' must lie in the memory of the host or"):
        model.run(None, feed | {"mask": mask.to("meta")})
