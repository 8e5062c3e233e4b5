"""Common networks are one part each, and one model serves their sizes."""

import pytest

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

transformers = pytest.importorskip("transformers")
torchvision = pytest.importorskip("torchvision")

TEXTS = [(2, 7), (3, 12), (2, 5)]


def images(*sides):
    return [(torch.randn(batch, 3, *sides),) for batch in (2, 3)]


def of_texts(model, result):
    model.eval()
    return lambda ids, mask: model(ids, attention_mask=mask)[result], [left_padded(*size) for size in TEXTS]


def resnet50():
    """It has resnet50's blocks, but fewer and narrower ones."""
    model = torchvision.models.ResNet(torchvision.models.resnet.Bottleneck, [1] * 4, 10, width_per_group=8)
    return model.eval(), [(torch.randn(2, 3, 70, 66),), (torch.randn(3, 3, 81, 95),)]


def bert():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    return of_texts(transformers.BertModel(transformers.BertConfig(vocab_size=50, **sizes)), "pooler_output")


def gpt2():
    config = transformers.GPT2Config(
        vocab_size=50, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    return of_texts(transformers.GPT2LMHeadModel(config), "logits")


def t5():
    config = transformers.T5Config(vocab_size=50, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    model = transformers.T5Model(config).eval()
    return lambda ids, mask: model(ids, mask, ids, use_cache=False)[0], [left_padded(*size) for size in TEXTS]


def whisper():
    sizes = {
        "d_model": 16,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
    }
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = transformers.WhisperConfig(**sizes, **heads, num_mel_bins=8, max_source_positions=10)
    model = transformers.WhisperModel(config).eval()
    calls = [(torch.randn(batch, 8, 20), left_padded(batch, length)[0]) for batch, length in TEXTS]
    return lambda sound, ids: model(sound, decoder_input_ids=ids, use_cache=False)[0], calls


def vit():
    model = torchvision.models.VisionTransformer(32, 8, 1, 2, 16, 32)
    nn.init.normal_(model.heads.head.weight)
    return model.eval(), images(32, 32)


def encoder_layer():
    layers = (
        nn.TransformerEncoderLayer(16, 2, 32, batch_first=True),
        nn.TransformerEncoderLayer(16, 4, 32, 0, "gelu", batch_first=True, norm_first=True),
    )
    return nn.Sequential(*layers).eval(), [(torch.randn(*size, 16),) for size in TEXTS]


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.SiLU())
        self.down = nn.Sequential(
            nn.MaxPool2d(2), nn.Conv2d(8, 8, 3, 2, 1), nn.InstanceNorm2d(8), nn.LeakyReLU()
        )
        self.up = nn.Sequential(nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), nn.Upsample(scale_factor=2))
        self.last = nn.Conv2d(12, 2, 1)

    def forward(self, image):
        skipped = self.first(image)
        coarse = self.up(self.down(skipped))
        fitted = nn.functional.interpolate(coarse, skipped.shape[2:], mode="bilinear")
        return self.last(torch.cat([skipped, fitted], 1))


def unet():
    return UNet().eval(), [(torch.randn(2, 3, 18, 22),), (torch.randn(3, 3, 25, 31),)]


def a_llama():
    return of_texts(llama(), "logits")


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("network", [resnet50, bert, a_llama, gpt2, t5, whisper, vit, encoder_layer, unet])
def test_a_network_is_one_part(watch, network, dynamic):
    module, calls = network()
    calls = calls if dynamic else calls[:1]
    fast = compiled(module, dynamic)
    for inputs in calls:
        assert_as_eager(fast, module, *inputs)
    assert len(watch.models) == 1 and len(watch.runs) == 1 + len(calls)


def test_channels_last_is_one_part_too(watch):
    module = convolutions().to(memory_format=torch.channels_last)
    assert_as_eager(compiled(module), module, torch.randn(2, 3, 8, 8).to(memory_format=torch.channels_last))
    assert len(watch.models) == 1


def test_a_mask_that_is_padded_as_on_a_gpu_keeps_its_range(watch):
    def attend(q, mask):
        length = mask.shape[-1]
        aligned = nn.functional.pad(mask, (0, 8 - length % 8))[..., :length]
        return nn.functional.scaled_dot_product_attention(q, q, q, aligned.expand(2, 3, length, length))

    calls = [(torch.randn(2, 3, length, 4), torch.randn(2, 1, length, length)) for length in (7, 11, 5)]
    assert_as_eager_on_each(attend, *calls, dynamic=True)
    assert len(watch.models) == 1


def test_a_llama_generates_with_its_cache(watch):
    model, (ids, mask) = llama(), left_padded(2, 5)
    how = {
        "attention_mask": mask,
        "min_new_tokens": 8,
        "max_new_tokens": 8,
        "do_sample": False,
        "pad_token_id": 0,
    }
    wanted = model.generate(ids, **how)
    model.forward = compiled(model.forward, dynamic=True)
    assert torch.equal(model.generate(ids, **how), wanted)
    # One for the prompt, and one for the steps.
    assert len(watch.models) == 2 and len(watch.runs) == 2 + 8
