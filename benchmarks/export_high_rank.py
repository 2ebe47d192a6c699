"""Export models that hold tensors above rank 4, to FOLDER/NAME/model.onnx and inputs.npz."""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from torch import nn

import export_models
import high_rank

_HEADS = 6
_WIDTH = 384


class PackedAttention(nn.Module):
    """Self-attention with one product for queries, keys and values, as timm writes it."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, tokens, width = x.shape
        packed = self.qkv(x).reshape(batch, tokens, 3, _HEADS, -1).permute(2, 0, 3, 1, 4)
        heads = nn.functional.scaled_dot_product_attention(*packed.unbind(0))
        return heads.transpose(1, 2).reshape(batch, tokens, width)


class InterleavedRotary(nn.Module):
    """Turns each pair of neighbouring features, as Llama's own code does."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        tokens, width = x.shape[-2:]
        angles = torch.outer(torch.arange(tokens), 1e4 ** (-torch.arange(0, width, 2) / width))
        even, odd = x.reshape(*x.shape[:-1], -1, 2).unbind(-1)
        cos, sin = angles.cos(), angles.sin()
        return torch.stack((even * cos - odd * sin, even * sin + odd * cos), -1).flatten(-2)


def small_vit() -> nn.Module:
    return torchvision.models.VisionTransformer(
        image_size=64, patch_size=16, num_layers=2, num_heads=4, hidden_dim=64, mlp_dim=256
    )


NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "vit_b16": (torchvision.models.vit_b_16, (1, 3, 224, 224)),
    "small_vit": (small_vit, (2, 3, 64, 64)),
    "swin_t": (torchvision.models.swin_t, (1, 3, 224, 224)),
    "shufflenet_v2": (torchvision.models.shufflenet_v2_x1_0, (2, 3, 224, 224)),
    "pixel_shuffle": (lambda: nn.PixelShuffle(3), (2, 27, 64, 48)),
    "pixel_unshuffle": (lambda: nn.PixelUnshuffle(2), (2, 3, 64, 48)),
    "packed_qkv": (PackedAttention, (4, 197, _WIDTH)),
    "rotary": (InterleavedRotary, (2, _HEADS, 128, 64)),
}


def export(name: str, folder: Path) -> None:
    recipe = high_rank.RECIPES[name]
    build, shape = NETWORKS[recipe.network]
    torch.manual_seed(0)
    network, inputs = build(), {"input": torch.randn(shape)}
    export_models.prepare(network, inputs)
    free_axes = {"input": {0: "batch"}, "output": {0: "batch"}} if recipe.dynamic_batch else None
    export_models.save(network, inputs, folder, dynamo=recipe.dynamo, dynamic_axes=free_axes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=high_rank.RECIPES, metavar="name")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The exporters warn of their own deprecations.
    for name in arguments.names:
        print(f"Exporting {name}", file=sys.stderr, flush=True)
        export(name, arguments.folder / name)


if __name__ == "__main__":
    main()
