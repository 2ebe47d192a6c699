"""sprat compiles ONNX models and runs them on the device at hand.

>>> model = sprat.load("model.onnx")
>>> logits = model.run({"pixel_values": pixels})["logits"]
"""

import importlib
from typing import TYPE_CHECKING

from sprat import _qnn, binary, vulkan
from sprat._calls import Profile, Signal
from sprat._core import Error
from sprat._devices import device_counters, keep_warm
from sprat._from_torch import from_torch
from sprat._load import load, load_async
from sprat._method import Method
from sprat._model import Model
from sprat._outputs import Outputs
from sprat._state import State
from sprat._tensor_spec import TensorSpec

__all__ = [
    "Error",
    "Method",
    "Model",
    "Outputs",
    "Profile",
    "Signal",
    "State",
    "TensorSpec",
    "binary",
    "device_counters",
    "from_torch",
    "keep_warm",
    "load",
    "load_async",
    "vulkan",
]
__version__ = "0.1.0"

_qnn.offer_wheel()

if TYPE_CHECKING:
    from sprat import backend as backend
else:

    def __getattr__(name: str) -> object:
        # sprat.backend needs the onnx package, which is optional and slow to import.
        if name == "backend":
            return importlib.import_module("sprat.backend")
        raise AttributeError(f"module 'sprat' has no attribute {name!r}")
