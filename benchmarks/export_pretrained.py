"""Export pretrained models from the Hugging Face hub, with dynamic sizes, to FOLDER/NAME."""

import argparse
import sys
import warnings
from pathlib import Path

import torch
import transformers
from torch import nn

import export_models


class Fields(nn.Module):
    """Gives some fields of a model's result, as plain tensors."""

    def __init__(self, model: nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(x)
        return tuple(result[name] for name in self.names)


def export_detr(folder: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    export_models.save(
        Fields(model, "logits", "pred_boxes"),
        {"pixel_values": torch.randn(1, 3, 320, 416)},
        folder,
        dynamo=False,
        dynamic_axes={"pixel_values": {0: "batch", 2: "height", 3: "width"}},
    )


def export_wav2vec2(folder: Path) -> None:
    model = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    export_models.save(
        Fields(model, "logits"),
        {"input_values": torch.randn(1, 48_000)},
        folder,
        dynamo=True,
        dynamic_shapes=[{1: "samples"}],
    )


EXPORTS = {"detr": export_detr, "wav2vec2": export_wav2vec2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=EXPORTS, metavar="name")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The exporters warn of their own deprecations.
    for name in arguments.names:
        print(f"Exporting {name}", file=sys.stderr, flush=True)
        EXPORTS[name](arguments.folder / name)


if __name__ == "__main__":
    main()
