"""Published models from Hugging Face, downloaded, exported and quantised as their users would.

    published_suite.py FOLDER

writes the model that the folder is named after as model.onnx, with input_N.npy and ONNX Runtime's
expected_N.npy. A quantised model's float32 original lands beside that folder.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from contest import BUILD, Array, output_of

TOKENS, UNMASKED_TOKENS = 128, 100
IMAGE = (1, 3, 224, 224)
SPECTROGRAM = (1, 80, 3000)


def noise(shape: tuple[int, ...], seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def sentence() -> list[Array]:
    """Token ids, their mask and their types."""
    mask = np.zeros((1, TOKENS), np.int64)
    mask[:, :UNMASKED_TOKENS] = 1
    ids = np.random.default_rng(0).integers(1000, 20000, mask.shape)
    return [ids * mask, mask, np.zeros_like(mask)]


def downloaded(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, file))


def exported(module: Any, example: Array, model: Path) -> list[Array]:
    import torch

    with torch.no_grad():
        torch.onnx.export(module.eval(), (torch.from_numpy(example),), model, verbose=False)
    return [example]


def hidden_states_only(module: Any) -> Any:
    module.register_forward_hook(lambda _module, _arguments, record: record.last_hidden_state)
    return module


def minilm(model: Path) -> list[Array]:
    shutil.copyfile(downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), model)
    return sentence()


def minilm_int8(model: Path) -> list[Array]:
    shutil.copyfile(downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), model)
    return sentence()


def minilm_4bit(model: Path) -> list[Array]:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    original = write(model.parent.with_name("minilm"))
    quantizer = MatMulNBitsQuantizer(str(original), block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(str(model))
    return sentence()


def bert(model: Path) -> list[Array]:
    import torch
    from transformers import AutoModel

    module = AutoModel.from_pretrained("google-bert/bert-base-uncased", add_pooling_layer=False)
    with torch.no_grad():
        example = tuple(map(torch.from_numpy, sentence()))
        torch.onnx.export(hidden_states_only(module).eval(), example, model, verbose=False)
    return sentence()


def dinov2(model: Path) -> list[Array]:
    from transformers import AutoModel

    return exported(
        hidden_states_only(AutoModel.from_pretrained("facebook/dinov2-small")), noise(IMAGE), model
    )


def whisper_encoder(model: Path) -> list[Array]:
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return exported(hidden_states_only(encoder), noise(SPECTROGRAM) / 2, model)


def resnet18(model: Path) -> list[Array]:
    import torchvision
    from safetensors.torch import load_file

    module = torchvision.models.resnet18()
    module.load_state_dict(load_file(downloaded("timm/resnet18.a1_in1k", "model.safetensors")))
    return exported(module, noise(IMAGE), model)


def resnet18_qdq(model: Path) -> list[Array]:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_static

    original = write(model.parent.with_name("resnet18"))
    name = onnx.load(original, load_external_data=False).graph.input[0].name
    samples = ({name: noise(IMAGE, seed)} for seed in range(4))
    calibration = SimpleNamespace(get_next=lambda: next(samples, None))
    quantize_static(original, model, calibration, per_channel=True, activation_type=QuantType.QUInt8)
    return [noise(IMAGE)]


# Each writes the model and returns its inputs.
MAKERS: dict[str, Callable[[Path], list[Array]]] = {
    maker.__name__: maker
    for maker in (minilm, bert, dinov2, whisper_encoder, resnet18, minilm_int8, minilm_4bit, resnet18_qdq)
}


def is_written(folder: Path) -> bool:
    return (folder / "expected_0.npy").exists()


def write(folder: Path) -> Path:
    import onnxruntime

    model = folder / "model.onnx"
    if is_written(folder):
        return model
    folder.mkdir(parents=True, exist_ok=True)
    inputs = MAKERS[folder.name](model)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    feed = {declared.name: array for declared, array in zip(session.get_inputs(), inputs, strict=True)}
    (expected,) = session.run(None, feed)
    for number, array in enumerate(inputs):
        np.save(folder / f"input_{number}.npy", array)
    np.save(folder / "expected_0.npy", expected)
    return model


def folder_of(name: str) -> Path:
    """A model of the suite, made in a process of its own if it is not there yet. Any other name is a path."""
    if name not in MAKERS:
        return Path(name).resolve()
    folder = BUILD / "bench" / "published" / name
    if not is_written(folder):
        output_of(sys.executable, "-B", __file__, folder)
    return folder


def model_of(name: str) -> Path:
    return folder_of(name) / "model.onnx" if name in MAKERS else Path(name).resolve()


if __name__ == "__main__":
    write(Path(sys.argv[1]))
