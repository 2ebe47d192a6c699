"""The benchmark models, and the folders that hold them.

A model is a folder with model.onnx and inputs.npz. Those listed here are exported on demand.
"""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MODEL_FILE = "model.onnx"
INPUTS_FILE = "inputs.npz"


@dataclass(frozen=True)
class PictureClassifier:
    """One of torchvision's models, on a picture of 224 by 224."""

    builder: str


@dataclass(frozen=True)
class TextEncoder:
    """BERT, on one text."""

    layers: int
    width: int
    heads: int
    tokens: int


@dataclass(frozen=True)
class SpeechEncoder:
    """Whisper's encoder, on 30 seconds of sound."""

    layers: int
    width: int
    heads: int


@dataclass(frozen=True)
class KeywordSpotter:
    """A depthwise-separable network on one second of sound, so small that overheads show."""

    blocks: int
    width: int
    keywords: int


Architecture = PictureClassifier | TextEncoder | SpeechEncoder | KeywordSpotter

ARCHITECTURES: dict[str, Architecture] = {
    "bert_128": TextEncoder(layers=12, width=768, heads=12, tokens=128),
    "convnext_t": PictureClassifier("convnext_tiny"),
    "keyword_spotter": KeywordSpotter(blocks=4, width=64, keywords=12),
    "minilm_128": TextEncoder(layers=6, width=384, heads=12, tokens=128),
    "mobilenet_v2": PictureClassifier("mobilenet_v2"),
    "mobilenet_v3": PictureClassifier("mobilenet_v3_large"),
    "resnet18": PictureClassifier("resnet18"),
    "resnet50": PictureClassifier("resnet50"),
    "swin_t": PictureClassifier("swin_t"),
    "vit_b16": PictureClassifier("vit_b_16"),
    "whisper_tiny_encoder": SpeechEncoder(layers=4, width=384, heads=6),
}


def is_present(folder: Path) -> bool:
    return (folder / MODEL_FILE).is_file() and (folder / INPUTS_FILE).is_file()


def export_missing(root: Path, names: Sequence[str], script: str = "export_models.py") -> None:
    """Exports in another Python, so that only a missing model costs an install of PyTorch."""
    missing = [name for name in names if not is_present(root / name)]
    if missing:
        here = Path(__file__).resolve().parent
        python = here.parent / "scripts" / "torch-python"
        subprocess.run([python, here / script, root, *missing], check=True)
