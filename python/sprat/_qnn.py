"""Finds QNN's libraries in the onnxruntime-qnn wheel, without importing it."""

import importlib.util
from pathlib import Path

from sprat import _core


def offer_wheel() -> None:
    wheel = importlib.util.find_spec("onnxruntime_qnn")
    if wheel and wheel.origin:
        _core.set_qnn_folder(str(Path(wheel.origin).parent))
