"""torch.compile on a real GPU, where PyTorch chooses other operators and rounds its convolutions to TF32."""

import copy

import pytest

from torch_support import assert_as_eager, compiled, left_padded, llama, nn, torch, watched  # noqa: F401

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")


def test_a_deep_cnn_passes_the_check(watch):
    blocks = [
        nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU()) for _ in range(12)
    ]
    for block in blocks:
        nn.init.kaiming_normal_(block[0].weight)
    module, x = nn.Sequential(*blocks).eval(), torch.randn(2, 64, 16, 16)
    wanted, fast = module(x), compiled(copy.deepcopy(module).cuda())
    for _ in range(3):
        torch.testing.assert_close(fast(x.cuda()).cpu(), wanted, rtol=0, atol=1e-4 * float(wanted.max()))
    assert len(watch.models) == 1 and len(watch.runs) == 4


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_left_padded_llama_is_one_part(watch, dynamic):
    model = llama().cuda()

    def last_logits(ids, mask):
        return model(ids, attention_mask=mask).logits[:, -1]

    fast = compiled(last_logits, dynamic)
    for length in (7, 11 if dynamic else 7):
        assert_as_eager(fast, last_logits, *(each.cuda() for each in left_padded(3, length)))
    assert len(watch.models) == 1 and len(watch.runs) == 3


@pytest.mark.parametrize("kernel", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION", "MATH"])
def test_each_kernel_of_attention_is_compiled(watch, kernel):
    def attend(q, k):
        return nn.functional.scaled_dot_product_attention(q, k, -k, is_causal=True)

    q, k = torch.randn(2, 2, 4, 40, 64, dtype=torch.float16, device="cuda")
    with nn.attention.sdpa_kernel(getattr(nn.attention.SDPBackend, kernel)):
        assert_as_eager(compiled(attend), attend, q.clone(), k.clone(), tolerance=5e-3)
    assert len(watch.runs) == 2


def test_a_write_on_the_gpu_is_noticed(watch):
    module, x = nn.Linear(8, 4).cuda(), torch.randn(3, 8, device="cuda")
    module.weight.grad = torch.ones_like(module.weight)
    fast, optimiser = compiled(module), torch.optim.Adam([module.weight], lr=0.1, fused=True)
    for change in (lambda: None, lambda: None, lambda: module.bias.data[-1].add_(1), optimiser.step):
        change()
        assert_as_eager(fast, module, x)
    assert len(watch.models) == 3
