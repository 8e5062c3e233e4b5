"""Runnel tunes neural networks for the chip at hand, and runs them.

runnel.tune("model.onnx", session="tuned", time=60)
model = runnel.Model("model.onnx", session="tuned")
outputs = model.run(None, {"input": array})
"""

from ._comparing import compare
from ._core import version as __version__
from ._errors import Error, InputError, RunnelWarning
from ._model import Conversation, Model, TensorInfo
from ._session import Session
from ._tuning import devices, tune

__all__ = [
    "Conversation",
    "Error",
    "InputError",
    "Model",
    "RunnelWarning",
    "Session",
    "TensorInfo",
    "__version__",
    "compare",
    "devices",
    "tune",
]
