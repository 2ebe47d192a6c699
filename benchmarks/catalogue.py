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
    """One of torchvision's models, on square pictures."""

    builder: str
    batch: int = 1
    side: int = 224


@dataclass(frozen=True)
class TextEncoder:
    """BERT."""

    layers: int
    width: int
    heads: int
    tokens: int
    batch: int = 1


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


@dataclass(frozen=True)
class TinyChain:
    """Operators on a few numbers, each reading the last, so that nothing but overhead shows."""

    operators: int


Architecture = PictureClassifier | TextEncoder | SpeechEncoder | KeywordSpotter | TinyChain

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

# These run only when they are named.
VARIANTS: dict[str, Architecture] = {
    "chain_100": TinyChain(operators=100),
    "minilm_128_batch8": TextEncoder(layers=6, width=384, heads=12, tokens=128, batch=8),
    "minilm_1280": TextEncoder(layers=6, width=384, heads=12, tokens=1280),
    "mobilenet_v2_704": PictureClassifier("mobilenet_v2", side=704),
    "mobilenet_v2_batch8": PictureClassifier("mobilenet_v2", batch=8),
    "resnet50_704": PictureClassifier("resnet50", side=704),
    "resnet50_batch8": PictureClassifier("resnet50", batch=8),
}

# ONNX Runtime's quantiser makes each of these of a model above.
QUANTIZED = {
    "minilm_128_dynint8": "minilm_128",
    "mobilenet_v2_int8": "mobilenet_v2",
    "resnet50_int8": "resnet50",
}

NAMES = (*ARCHITECTURES, *QUANTIZED, *VARIANTS)


def is_present(folder: Path) -> bool:
    return (folder / MODEL_FILE).is_file() and (folder / INPUTS_FILE).is_file()


def export_missing(root: Path, names: Sequence[str], script: str = "export_models.py") -> None:
    """Exports in another Python, so that only a missing model costs an install of PyTorch."""
    missing = [name for name in names if not is_present(root / name)]
    if quantized := [name for name in missing if name in QUANTIZED]:
        import peer_quantizer

        export_missing(root, [QUANTIZED.get(name, name) for name in missing], script)
        for name in quantized:
            peer_quantizer.quantize_folder(root / QUANTIZED[name], root / name, "dyn" in name)
    elif missing:
        here = Path(__file__).resolve().parent
        python = here.parent / "scripts" / "torch-python"
        subprocess.run([python, here / script, root, *missing], check=True)
