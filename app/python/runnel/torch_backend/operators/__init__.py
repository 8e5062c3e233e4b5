"""The operators of PyTorch's that Runnel compiles, each with its translation to ONNX nodes.

A row has PyTorch's meaning, for every value and every size, or else it raises `Refusal`.
tests/python/torch_operators_test.py holds each row to that, and fails for one that it does not reach.
"""

# Importing these enters their rows.
from . import arithmetic, attention, functions, indexing, layers, reductions, shapes, sizes  # noqa: F401
from .table import ROWS, name_of

__all__ = ["ROWS", "name_of"]
