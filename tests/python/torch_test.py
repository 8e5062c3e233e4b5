import math

import pytest

import runnel
from models import assert_same, encoded, encoder, feed_of
from torch_support import (
    assert_as_eager,
    assert_as_eager_on_each,
    compiled,
    convolutions,
    left_padded,
    llama,
    nn,
    torch,
    watched,  # noqa: F401
)

functional, randn, tensor = nn.functional, torch.randn, torch.tensor


def operators_named_in(said):
    return sorted(str(each.message).split()[2] for each in said if each.category is runnel.RunnelWarning)


def test_a_query_that_sees_no_key_gives_zeros():
    def attend(q, mask):
        return functional.scaled_dot_product_attention(q, q, q, mask)

    causal = torch.ones(5, 5, dtype=torch.bool).tril()
    for shape in ((1, 2, 5, 8), (2, 5, 8)):
        assert_as_eager_on_each(
            attend, (randn(shape), causal), (randn(shape), causal & (torch.arange(5) >= 2))
        )


def test_queries_may_share_keys_and_attention_stays_one_kernel(watch):
    def attend(q, k):
        return functional.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)

    calls = [(randn(2, 6, length, 8), randn(2, 2, length, 8)) for length in (5, 9, 13)]
    assert_as_eager_on_each(attend, *calls)
    assert [len(model["tasks"]) for model in watch.models] == [1, 1]


def test_a_left_padded_batch_of_a_llama():
    model, (ids, mask) = llama(use_cache=False), left_padded(3, 6)
    calls = (ids, torch.ones_like(mask)), (ids, mask)
    assert_as_eager_on_each(lambda ids, mask: model(ids, attention_mask=mask).logits[:, -1], *calls)


def test_a_row_under_a_finite_mask_weighs_all_keys():
    def attend(q):
        mask = torch.full((q.shape[-2],) * 2, torch.finfo().min).triu(0)
        return (q @ q.mT + mask).softmax(-1) @ q

    assert_as_eager_on_each(attend, (randn(1, 2, 40, 8),), (randn(1, 2, 90, 8),), dynamic=True)


def test_an_adaptive_pool_at_another_length():
    calls = (randn(1, 2, 8),), (randn(1, 2, 12),)
    with pytest.warns(runnel.RunnelWarning, match="adaptive_avg_pool2d.* only for fixed sizes"):
        assert_as_eager_on_each(lambda x: functional.adaptive_avg_pool1d(x, 4) * 2, *calls, dynamic=True)


@pytest.mark.parametrize(
    ("function", "tame", "wild"),
    [
        (
            lambda a, b: torch.logaddexp(a, b),
            [randn(2), randn(2)],
            [tensor([-120.0, 95]), tensor([-121.0, 90])],
        ),
        (lambda y, x: torch.atan2(y, x), [randn(1), randn(1)], [tensor([0.0]), tensor([-1.0])]),
        (lambda x: functional.avg_pool2d(x, 2, divisor_override=1), [torch.zeros(1, 4, 4)], [randn(1, 4, 4)]),
        (lambda x: (x * x).nan_to_num(), [randn(3).half()], [tensor([300.0, 2, -400]).half()]),
        (lambda x: (x * 2).long(), [randn(3)], [tensor([math.nan, 1e30, -2.6])]),
    ],
    ids=["logaddexp", "atan2", "pool_divisor", "float16_overflow", "float_without_an_integer"],
)
def test_a_tame_first_call_hides_nothing(watch, function, tame, wild):
    assert_as_eager_on_each(function, tame, wild)
    assert watch.runs


def test_a_lazily_negated_input():
    assert_as_eager_on_each(lambda x: x * 2, *[(tensor([complex(1, part)]).conj().imag,) for part in (0, 3)])


def test_chunks_of_a_length_that_varies(watch):
    calls = [(randn(2, length),) for length in (9, 11, 8)]
    assert_as_eager_on_each(lambda x: [part * 2 for part in x.chunk(3, 1)], *calls, dynamic=True)
    assert len(watch.models) == 1


def test_an_output_is_an_ordinary_tensor():
    fast = compiled(lambda x: x * 2, dynamic=True)
    for length in (3, 5, 5):
        assert fast(torch.ones(length)).resize_(8)[:length].tolist() == [2] * length


def test_lengths_that_vary_share_one_model(watch):
    class Attention(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.mix = nn.Embedding(29, 16), nn.Linear(16, 48)

        def forward(self, ids):
            q, k, v = self.mix(self.words(ids)).view(1, ids.shape[1], 3, 2, 8).permute(2, 0, 3, 1, 4)
            return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    module = Attention()
    fast = compiled(module, dynamic=True)
    for length in (5, 16, 2, 11, 40, 7):
        assert_as_eager(fast, module, torch.randint(29, (1, length)))
    assert [(size["low"], size["high"]) for model in watch.models for size in model["sizes"]] == [
        (2, 16),
        (2, 128),
    ]
    assert len(watch.runs) == 6 + len(watch.models)
    for stray in (29, -1):
        with pytest.raises(IndexError):
            fast(torch.full((1, 3), stray))


def test_a_number_that_changes_becomes_an_input(watch):
    def function(x, temperature, step):
        return (x / temperature).softmax(-1) + step

    calls = [(randn(4), 0.5 + step, step) for step in range(2, 14)]
    assert_as_eager_on_each(function, *calls, dynamic=True)
    assert len(watch.models) == 2


def test_a_number_that_decides_a_shape_is_compiled_eight_times(watch):
    calls = [(randn(3), count) for count in range(2, 12)]
    with pytest.warns(runnel.RunnelWarning, match="it has compiled 8 for one graph"):
        assert_as_eager_on_each(lambda x, count: x.repeat(count) * 2, *calls, dynamic=True)
    assert len(watch.models) == 8


def test_what_it_cannot_compile_is_named_and_left_to_pytorch(watch):
    def function(x):
        y = torch.special.i0((x @ x.T).tanh().T)
        return (y + torch.rand(4) + torch.arange(4)).relu() @ x

    x = randn(4, 6)
    torch.manual_seed(1)
    with pytest.warns(runnel.RunnelWarning) as said:
        found = compiled(function)(x)
    torch.manual_seed(1)
    torch.testing.assert_close(found, function(x))
    assert operators_named_in(said) == ["aten.i0.default", "aten.rand.default"]
    assert len(watch.models) == 2


def test_types_and_results_without_a_row_are_left_to_pytorch(watch):
    def function(x):
        pooled, positions = functional.max_pool2d(x + 1, 2, return_indices=True)
        return (pooled.double() / 3).float() * positions

    with pytest.warns(runnel.RunnelWarning) as said:
        assert_as_eager_on_each(function, (randn(1, 4, 4),))
    assert "aten.max_pool2d_with_indices.default" in operators_named_in(said) and len(watch.models) == 2


def test_no_failure_of_a_row_or_of_the_compiler_reaches_the_caller(monkeypatch):
    from runnel.torch_backend.operators import ROWS

    monkeypatch.setitem(ROWS, "aten.sin.default", lambda g: None)
    monkeypatch.setitem(ROWS, "aten.cos.default", lambda g, x: x.op("NoSuchOperator"))
    with pytest.warns(runnel.RunnelWarning) as said:
        assert_as_eager_on_each(lambda x: x.sin().cos(), (randn(3),), (randn(3),))
    assert operators_named_in(said) == ["a", "aten.sin.default"]


def test_views_strides_and_mutation_are_pytorch_s(watch):
    def function(x, counter):
        counter.add_(1)
        doubled = x.T * 2
        return x[1:], doubled, doubled[:, 2], counter.sum()

    x, counter = randn(4, 6), torch.zeros(3)
    found = compiled(function)(x, counter)
    torch.testing.assert_close(found, function(x, torch.zeros(3)), check_stride=True)
    assert watch.runs and counter.tolist() == [1, 1, 1]
    assert found[0].data_ptr() == x[1].data_ptr() and found[2].data_ptr() == found[1][0, 2].data_ptr()


def test_a_result_that_differs_is_never_returned(monkeypatch):
    from runnel.torch_backend.operators import ROWS

    monkeypatch.setitem(ROWS, "aten.sin.default", lambda g, x: x.op("Sin") * 1.002)
    with pytest.warns(runnel.RunnelWarning, match="its results are not PyTorch's"):
        assert_as_eager_on_each(lambda x: x.sin(), (randn(5),), (randn(5),))


def test_products_that_pytorch_rounds_do_not_fail_the_check(watch):
    """A GPU's convolutions round to TF32. Here a kernel of the test's own rounds even more."""
    module, x = convolutions(), randn(2, 3, 12, 12)
    exact = module(x)

    def rounding(image, weights, *rest):
        if image.dtype == torch.float32:
            image, weights = (
                each.view(torch.int32).bitwise_and(-1 << 18).view(each.dtype) for each in (image, weights)
            )
        return torch._convolution(image, weights, *rest, False, False, False, False)

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("convolution", rounding, "CPU")
        assert (module(x) - exact).abs().max() > 2e-3 * exact.abs().max()
        torch.testing.assert_close(compiled(module)(x), exact)
    assert len(watch.runs) == 2


def test_gradients_are_left_to_pytorch(watch):
    module = nn.Linear(3, 1)
    with torch.enable_grad(), pytest.warns(runnel.RunnelWarning, match="it needs gradients"):
        compiled(module)(torch.ones(3)).backward()
    assert module.weight.grad.tolist() == [[1, 1, 1]] and not watch.runs


def test_inference_mode_bfloat16_and_autocast(watch):
    module, x = nn.Linear(8, 4), randn(3, 8)
    with torch.autocast("cpu"):
        assert_as_eager(compiled(module), module, x, tolerance=0.02)
    with torch.inference_mode():
        module = nn.Linear(8, 4).bfloat16()
        assert_as_eager(compiled(module), module, x.bfloat16(), tolerance=0.02)
    assert len(watch.runs) == 4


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


def test_a_python_without_memfd_create_compiles_too(monkeypatch, watch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    assert_as_eager_on_each(torch.relu, (randn(3, 4),))
    assert len(watch.models) == 1


def test_a_tolerance_is_judged_on_the_first_calls_and_for_these_weights(watch, capsys):
    for _ in range(2):
        module = nn.Linear(256, 192).eval()
        fast = compiled(module, time=0.1, tolerance=0.04, samples=3)
        known = len(watch.models)
        for call in range(4):
            x = randn(32, 256)
            assert (fast(x) - module(x)).norm() <= 0.04 * module(x).norm()
            assert len(watch.models) == known + (call >= 2)
        assert watch.runs[-1]["tolerance"] == 0.04
        assert "Judging the tolerance" in capsys.readouterr().err


def test_a_tolerance_needs_calls_that_differ(watch):
    module, x = nn.Linear(64, 64).eval(), randn(8, 64)
    with pytest.raises(Exception, match="seeded noise says nothing"):
        compiled(module, time=0.1, tolerance=0.04)(x)
    fast = compiled(module, time=0.1, tolerance=0.04, samples=2, progress=False)
    fast(x)
    with pytest.warns(runnel.RunnelWarning, match="all had the same inputs"):
        assert_as_eager(fast, module, x)
    assert "tolerance" not in watch.runs[-1]
