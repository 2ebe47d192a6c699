"""Exports a causal language model of Transformers, with its keys and values as inputs and outputs.

    scripts/torch-python examples/export_language_model.py FOLDER

The names are those that Optimum gives, so continue_prompt.py takes the files of either.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import torch
import transformers


class Step(torch.nn.Module):
    """The model over plain tensors: a key and a value for each layer, in place of a cache."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        position_ids: torch.Tensor,
        past: list[torch.Tensor],
    ) -> list[torch.Tensor]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(input_ids, attention_mask, position_ids, past_key_values=cache).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def export(name: str, folder: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = model.config
    names = [f"{n}.{part}" for n in range(config.num_hidden_layers) for part in ("key", "value")]
    head_size = config.hidden_size // config.num_attention_heads
    # The exporter takes a size of 0 or 1 for a fixed one.
    ids = torch.ones(2, 3, dtype=torch.int64)
    mask = torch.ones(2, 8, dtype=torch.int64)
    past = [torch.zeros(2, config.num_key_value_heads, 5, head_size) for _ in names]
    tokens = {0: "batch", 1: "length"}
    torch.onnx.export(
        Step(model).eval(),
        (ids, mask, ids.cumsum(1), past),
        folder / "model.onnx",
        input_names=["input_ids", "attention_mask", "position_ids"]
        + [f"past_key_values.{name}" for name in names],
        output_names=["logits"] + [f"present.{name}" for name in names],
        dynamic_shapes=(
            tokens,
            {0: "batch", 1: "total"},
            tokens,
            [{0: "batch", 2: "past"}] * len(names),
        ),
        opset_version=20,
        verbose=False,
    )
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    model.generation_config.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The exporter warns of its own deprecations.
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as staging:
        export(arguments.model, Path(staging))
        # The model comes last, so that a folder which has it is whole.
        for file in sorted(Path(staging).iterdir(), key=lambda file: file.name == "model.onnx"):
            file.replace(arguments.folder / file.name)


if __name__ == "__main__":
    main()
