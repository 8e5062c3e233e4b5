"""What the suites of torch.compile share. Importing it skips a suite where PyTorch is missing."""

import warnings

import pytest

import runnel

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")
nn = torch.nn


class Watch:
    """What reaches Runnel."""

    def __init__(self):
        self.models, self.runs = [], []


@pytest.fixture(autouse=True, name="watch")
def watched(monkeypatch, tmp_path):
    """Whatever Runnel leaves to PyTorch unasked is an error."""
    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    watch, make, run = Watch(), runnel.Model.__init__, runnel.Model.run

    def watched_make(model, *arguments, **keywords):
        make(model, *arguments, **keywords)
        watch.models.append(model.manifest)

    def watched_run(model, *arguments, **keywords):
        outputs = run(model, *arguments, **keywords)
        watch.runs.append(model.manifest)
        return outputs

    monkeypatch.setattr(runnel.Model, "__init__", watched_make)
    monkeypatch.setattr(runnel.Model, "run", watched_run)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("error", runnel.RunnelWarning)
        yield watch


def compiled(module, dynamic=None, **options):
    return torch.compile(module, backend="runnel", dynamic=dynamic, options={"time": 0} | options)


def assert_as_eager(fast, module, *inputs, tolerance=1e-4):
    how = {"rtol": tolerance, "atol": tolerance, "equal_nan": True, "check_stride": True}
    torch.testing.assert_close(fast(*inputs), module(*inputs), **how)


def assert_as_eager_on_each(function, *calls, dynamic=None):
    """Runnel checks only the first call itself."""
    fast = compiled(function, dynamic)
    for inputs in calls:
        assert_as_eager(fast, function, *inputs)


def convolutions():
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)).eval()


def llama(**changes):
    """It has grouped queries."""
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, **changes)
    return transformers.LlamaForCausalLM(config).eval()


def left_padded(batch, length):
    """Tokens, and a mask that hides the start of each text but the first."""
    return torch.randint(3, 50, (batch, length)), (
        torch.arange(length) >= torch.arange(batch)[:, None]
    ).long()
