"""Real text and photographs for published models. They come with Python and with scikit-image."""

import re
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np

from contest import Array

TOKENS = 128
SIDE = 224
# The colour photographs that scikit-image ships.
PHOTOGRAPHS = (
    "astronaut",
    "chelsea",
    "coffee",
    "rocket",
    "immunohistochemistry",
    "hubble_deep_field",
    "retina",
)
TOKENIZERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-uncased",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}

Feed = dict[str, Array]


def paragraphs(seed: int) -> list[str]:
    """The longer paragraphs of prose in Python's language reference, shuffled."""
    found = {" ".join(part.split()) for text in topics.values() for part in re.split(r"\n\s*\n", text)}
    prose = sorted(
        part for part in found if len(part) > 250 and sum(map(str.isalpha, part)) > 0.7 * len(part)
    )
    return [prose[at] for at in np.random.default_rng(seed).permutation(len(prose))]


def tokenizer_of(model: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(TOKENIZERS[model])


def texts(model: str, count: int, seed: int) -> list[list[Array]]:
    """Token ids, their mask and their types. A short paragraph is padded."""
    tokens = tokenizer_of(model)(
        paragraphs(seed)[:count],
        truncation=True,
        padding="max_length",
        max_length=TOKENS,
        return_tensors="np",
    )
    ids, mask = tokens["input_ids"].astype(np.int64), tokens["attention_mask"].astype(np.int64)
    return [[ids[[at]], mask[[at]], np.zeros_like(mask[[at]])] for at in range(count)]


def pictures(count: int, seed: int) -> list[list[Array]]:
    """Squares of random sizes from the photographs in turn, normalised as for ImageNet."""
    from PIL import Image
    from skimage import data

    random = np.random.default_rng(seed)
    crops = []
    for at in range(count):
        image = Image.fromarray(getattr(data, PHOTOGRAPHS[at % len(PHOTOGRAPHS)])())
        side = int(min(image.size) * random.uniform(0.4, 1))
        left, top = (int(random.integers(size - side + 1)) for size in image.size)
        pixels = np.asarray(image.crop((left, top, left + side, top + side)).resize((SIDE, SIDE))) / 255
        normalised = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        crops.append([np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)])
    return crops


def save_samples(feeds: list[Feed], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number, feed in enumerate(feeds):
        np.savez(folder / f"{number}.npz", allow_pickle=False, **feed)
    return folder
