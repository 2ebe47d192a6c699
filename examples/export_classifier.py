"""Export a pretrained picture classifier from the Hugging Face hub to ONNX.

Writes FOLDER/model.onnx and FOLDER/labels.txt, then prints the `sprat run` command that names
what is in a picture. Needs torch, transformers and onnxscript; running the result needs none.
"""

import argparse
import json
import shlex
import tempfile
from pathlib import Path

import huggingface_hub
import torch
import transformers


class Logits(torch.nn.Module):
    """A classifier that returns a plain tensor, as the exporter wants."""

    def __init__(self, classifier: torch.nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.classifier(pixel_values=pixel_values).logits
        return logits


def export(classifier: torch.nn.Module, side: int, path: Path) -> None:
    torch.onnx.export(
        Logits(classifier).eval(),
        (torch.zeros(2, 3, side, side),),  # The exporter would take a batch of 1 for a constant.
        path,
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="microsoft/resnet-50", help="default: %(default)s")
    arguments = parser.parse_args()
    folder: Path = arguments.folder

    classifier = transformers.AutoModelForImageClassification.from_pretrained(arguments.model)
    settings = huggingface_hub.hf_hub_download(arguments.model, "preprocessor_config.json")
    preprocessing = json.loads(Path(settings).read_text(encoding="utf-8"))
    names = [name for _, name in sorted(classifier.config.id2label.items())]

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        staging = Path(name)
        export(classifier, getattr(classifier.config, "image_size", 224), staging / "model.onnx")
        (staging / "labels.txt").write_text("\n".join(names) + "\n", encoding="utf-8")
        for file in ("labels.txt", "model.onnx"):
            (staging / file).replace(folder / file)

    command = ["sprat", "run", str(folder / "model.onnx"), "-i", "PICTURE"]
    command += ["--labels", str(folder / "labels.txt")]
    command += ["--mean", ",".join(map(str, preprocessing["image_mean"]))]
    command += ["--std", ",".join(map(str, preprocessing["image_std"]))]
    print(shlex.join(command))


if __name__ == "__main__":
    main()
