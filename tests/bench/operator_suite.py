"""The operator suite: each entry is a one-node ONNX model with a float64 reference in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from contest import Array

Shape = tuple[int, ...]


@dataclass
class Operator:
    kind: str
    sizes: str
    onnx_type: str
    inputs: list[Shape]
    weights: list[Shape]
    reference: Callable[..., Array]
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.kind} {self.sizes}"


def windows(x: Array, r: int, stride: int, pad: int, fill: float) -> Array:
    """Shape [n, c, positions..., taps...]."""
    rank = x.ndim - 2
    padded = np.pad(x, [(0, 0)] * 2 + [(pad, pad)] * rank, constant_values=fill)
    for axis in range(2, x.ndim):
        padded = sliding_window_view(padded, r, axis=axis)
    return padded[(slice(None),) * 2 + (slice(None, None, stride),) * rank]


def window_attributes(rank: int, r: int, stride: int, pad: int) -> dict[str, Any]:
    return {"kernel_shape": [r] * rank, "strides": [stride] * rank, "pads": [pad] * 2 * rank}


def describe(image: Shape, r: int, stride: int, k: int | None = None) -> str:
    text = (
        "x".join(map(str, image)) + (f" to {k}" if k else "") + ", " + "x".join([str(r)] * (len(image) - 1))
    )
    return text + (f", stride {stride}" if stride > 1 else "")


def dense(m: int, n: int, k: int) -> Operator:
    return Operator("dense", f"{m}x{n}x{k}", "Gemm", [(m, k)], [(n, k)], lambda x, w: x @ w.T, {"transB": 1})


def matmul(b: int, m: int, n: int, k: int) -> Operator:
    return Operator("matmul", f"{b} of {m}x{n}x{k}", "MatMul", [(b, m, k), (b, k, n)], [], np.matmul)


def convolution(image: Shape, k: int, r: int, stride: int = 1) -> Operator:
    rank = len(image) - 1

    def reference(x: Array, w: Array) -> Array:
        reduced = ([1, *range(2 + rank, 2 + 2 * rank)], list(range(1, 2 + rank)))
        return np.moveaxis(np.tensordot(windows(x, r, stride, r // 2, 0), w, reduced), -1, 1)

    weights = (k, image[0], *[r] * rank)
    attributes = window_attributes(rank, r, stride, r // 2)
    sizes = describe(image, r, stride, k)
    return Operator(f"conv{rank}d", sizes, "Conv", [(1, *image)], [weights], reference, attributes)


def depthwise(image: Shape, r: int) -> Operator:
    def reference(x: Array, w: Array) -> Array:
        return np.asarray(np.einsum("nchwrs,crs->nchw", windows(x, r, 1, r // 2, 0), w[:, 0]))

    attributes = window_attributes(2, r, 1, r // 2) | {"group": image[0]}
    weights = (image[0], 1, r, r)
    return Operator(
        "depthwise", describe(image, r, 1), "Conv", [(1, *image)], [weights], reference, attributes
    )


def transposed(image: Shape, k: int, r: int, stride: int, pad: int) -> Operator:
    c, height, width = image

    def reference(x: Array, w: Array) -> Array:
        y = np.zeros((1, k, (height - 1) * stride + r, (width - 1) * stride + r))
        for i, j in np.ndindex(r, r):
            cells = y[:, :, i::stride, j::stride][:, :, :height, :width]
            cells += np.einsum("nchw,ck->nkhw", x, w[:, :, i, j])
        return y[:, :, pad : y.shape[2] - pad, pad : y.shape[3] - pad]

    attributes = window_attributes(2, r, stride, pad)
    sizes = describe(image, r, stride, k)
    return Operator(
        "transposed", sizes, "ConvTranspose", [(1, *image)], [(c, k, r, r)], reference, attributes
    )


def softmax(rows: int, columns: int) -> Operator:
    def reference(x: Array) -> Array:
        return np.asarray(np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True))

    return Operator("softmax", f"{rows}x{columns}", "Softmax", [(rows, columns)], [], reference)


def max_pool(image: Shape, r: int, stride: int) -> Operator:
    def reference(x: Array) -> Array:
        return np.asarray(windows(x, r, stride, r // 2, -np.inf).max(axis=(-2, -1)))

    attributes = window_attributes(2, r, stride, r // 2)
    return Operator(
        "max pool", describe(image, r, stride), "MaxPool", [(1, *image)], [], reference, attributes
    )


SUITE = [
    dense(128, 768, 768),
    dense(50, 3072, 768),
    dense(197, 768, 3072),
    dense(1, 1000, 2048),
    dense(100, 11008, 4096),
    matmul(12, 128, 128, 64),
    convolution((64, 56, 56), 64, 3),
    convolution((512, 7, 7), 512, 3),
    convolution((1024, 14, 14), 256, 1),
    convolution((3, 224, 224), 64, 7, stride=2),
    depthwise((144, 56, 56), 3),
    transposed((256, 8, 8), 128, 4, stride=2, pad=1),
    convolution((128, 8, 28, 28), 128, 3),
    softmax(1536, 128),
    max_pool((64, 112, 112), 3, stride=2),
]
