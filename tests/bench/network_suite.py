"""The benchmark networks, with seeded weights.

    network_suite.py FOLDER BATCH

writes the network that the folder is named after as model.onnx and as module.pt, with an input.npy and
PyTorch's expected.npy.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

VOCABULARY = 500
IMAGE_SHAPES = {"r3d_18": (3, 16, 112, 112), "dcgan": (100, 1, 1), "tiny_resnet": (3, 12, 12)}
TOKEN_COUNTS = {"bert_base": 128, "llama_block": 100}


def generator() -> Any:
    layers = []
    channels = 100
    for width in (512, 256, 128, 64):
        step = (1, 0) if channels == 100 else (2, 1)
        layers += [
            torch.nn.ConvTranspose2d(channels, width, 4, *step),
            torch.nn.BatchNorm2d(width),
            torch.nn.ReLU(),
        ]
        channels = width
    return torch.nn.Sequential(*layers, torch.nn.ConvTranspose2d(channels, 3, 4, 2, 1), torch.nn.Tanh())


def language_model(name: str) -> Any:
    import transformers

    if name == "bert_base":
        return transformers.BertModel(transformers.BertConfig(vocab_size=VOCABULARY), add_pooling_layer=False)
    return transformers.LlamaModel(
        transformers.LlamaConfig(vocab_size=VOCABULARY, num_hidden_layers=1, use_cache=False)
    )


def vision_model(name: str) -> Any:
    import torchvision

    if name == "tiny_resnet":  # Small enough to emulate, for a rehearsal of the GPU check.
        stem = [
            torch.nn.Conv2d(3, 16, 3, 2, 1),
            torch.nn.BatchNorm2d(16),
            torch.nn.ReLU(),
            torch.nn.MaxPool2d(2),
        ]
        head = [torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(16, 10)]
        return torch.nn.Sequential(*stem, torchvision.models.resnet.Bottleneck(16, 4), *head)
    model = torchvision.models.get_model(name)
    if name == "vit_b_32":
        model.heads.head.reset_parameters()  # It starts as zeros, which any result would match.
    return model


def plain_output(name: str, module: Any) -> Any:
    """A transformer returns a record, of which only the hidden states count."""
    if name in TOKEN_COUNTS:
        module.register_forward_hook(lambda _module, _arguments, record: record.last_hidden_state)
    return module.eval()


def restore(folder: Path) -> Any:
    return plain_output(folder.name, torch.load(folder / "module.pt", weights_only=False))


def main() -> None:
    folder, batch = Path(sys.argv[1]), int(sys.argv[2])
    name = folder.name
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    if name in TOKEN_COUNTS:
        module, example = language_model(name), torch.randint(VOCABULARY, (batch, TOKEN_COUNTS[name]))
    else:
        module = generator() if name == "dcgan" else vision_model(name)
        samples = torch.randn(max(batch, 4), *IMAGE_SHAPES.get(name, (3, 224, 224)))
        # Norms that know their inputs' statistics keep the signal alive through the depth.
        torch.optim.swa_utils.update_bn([samples], module)
        example = samples[:batch].clone()
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(module, folder / "module.pt")
    module = plain_output(name, module)
    torch.onnx.export(module, (example,), folder / "model.onnx", dynamo=True, verbose=False)
    np.save(folder / "input.npy", example.numpy())
    np.save(folder / "expected.npy", module(example).numpy())


if __name__ == "__main__":
    main()
