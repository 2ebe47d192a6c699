"""Print what `sprat optimize --max-rank 4` does to models that hold tensors of a higher rank."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import catalogue


@dataclass(frozen=True)
class Recipe:
    """A network of export_high_rank.py, and how PyTorch exports it."""

    network: str
    dynamo: bool = True
    dynamic_batch: bool = False


RECIPES = {
    "vit_b16_torchscript": Recipe("vit_b16", dynamo=False),
    "swin_t_torchscript": Recipe("swin_t", dynamo=False),
    "small_vit_dynamic": Recipe("small_vit", dynamic_batch=True),
    "small_vit_dynamic_torchscript": Recipe("small_vit", dynamo=False, dynamic_batch=True),
    "shufflenet_v2": Recipe("shufflenet_v2", dynamo=False),
    "pixel_shuffle": Recipe("pixel_shuffle"),
    "pixel_unshuffle": Recipe("pixel_unshuffle", dynamo=False),
    "packed_qkv": Recipe("packed_qkv"),
    "packed_qkv_dynamic": Recipe("packed_qkv", dynamo=False, dynamic_batch=True),
    "rotary": Recipe("rotary"),
}
# The first two are benchmark models, which the dynamo exporter writes.
NAMES = ["vit_b16", "swin_t", *RECIPES]


def folder_of(root: Path, name: str) -> Path:
    """Exports the model if it is missing."""
    script = "export_high_rank.py" if name in RECIPES else "export_models.py"
    catalogue.export_missing(root, [name], script)
    return root / name


def row(root: Path, name: str) -> str:
    model = folder_of(root, name) / catalogue.MODEL_FILE
    with tempfile.TemporaryDirectory() as folder:
        command = ["optimize", str(model), "-o", f"{folder}/out.onnx", "--max-rank", "4", "--json"]
        report = json.loads(subprocess.check_output([sys.executable, "-m", "sprat", *command]))
    before, after = report["before"], report["after"]
    counts = [f"{before[key]} → {after[key]}" for key in ("nodes", "highest_rank", "transposes")]
    moved = f"{before['bytes_moved'] / 1e6:.2f} → {after['bytes_moved'] / 1e6:.2f}"
    return f"| `{name}` | {' | '.join(counts)} | {moved} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are, or are exported to")
    root = parser.parse_args().folder
    print("| Model | Nodes | Highest rank | Transposes | MB moved |\n|---|---|---|---|---|")
    for name in NAMES:
        print(row(root, name), flush=True)


if __name__ == "__main__":
    main()
