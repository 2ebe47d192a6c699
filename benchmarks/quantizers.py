"""Print how close pretrained models stay to fp32 with `sprat quantize` and with ONNX Runtime's."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import engines
import peer_quantizer
import real_samples
from engines import Inputs
from sprat._cli.demo_models import pretrained

SUBJECTS = ("resnet50", "minilm")
# ONNX Runtime gets the best of these in place of a mask's huge number.
_SOFT_FILLS = (-30.0, -100.0)


@dataclass(frozen=True)
class Subject:
    model: Path
    calibration: list[Inputs]
    held_out: list[Inputs]
    modes: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    """Signal-to-noise ratios in decibels, by setting. sprat's default is the first of its own."""

    mode: str
    sprat: dict[str, float]
    peer: dict[str, float]


def subject_named(name: str, root: Path) -> Subject:
    if name == "minilm":
        encoder = pretrained.fetch_encoder()
        samples = real_samples.sentences(encoder)
        return Subject(Path(str(encoder.source)), *samples, ("8", "16", "dynamic"))
    folder = root / "microsoft" / "resnet-50"
    if not (folder / "model.onnx").is_file():
        top = Path(__file__).resolve().parents[1]
        example = [top / "scripts" / "torch-python", top / "examples" / "export_classifier.py"]
        subprocess.run([*example, folder], check=True, stdout=sys.stderr)
    return Subject(folder / "model.onnx", *real_samples.photographs(), ("8", "16"))


def outputs_of(model: Path, samples: list[Inputs]) -> NDArray[np.float64]:
    """One engine runs every file, node by node as it is written. Padding does not count."""
    run, rows = engines.start_onnxruntime(threads=1, optimise=False)(str(model)), []
    for sample in samples:
        first, *_ = run(sample)
        rows.append(first[sample["attention_mask"] == 1] if "attention_mask" in sample else first)
    return np.concatenate(rows).astype(np.float64)


def compare(subject: Subject, *, all_ranges: bool = True) -> Iterator[Comparison]:
    expected = outputs_of(subject.model, subject.held_out)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output, samples = folder / "quantized.onnx", folder / "samples"
        samples.mkdir()
        for index, sample in enumerate(subject.calibration):
            np.savez(samples / f"{index:03}.npz", allow_pickle=False, **sample)
        peer_models = _peer_models(subject.model, folder)

        def ratio() -> float:
            noise = outputs_of(output, subject.held_out) - expected
            return float(10 * np.log10(np.square(expected).sum() / np.square(noise).sum()))

        def ours(*options: str | Path) -> float:
            command = ["quantize", subject.model, "-o", output, "--threads", "1", *options]
            subprocess.check_output([sys.executable, "-m", "sprat", *command, "--json"])
            return ratio()

        for mode in subject.modes:
            if mode == "dynamic":
                peer_quantizer.quantize_dynamic(peer_models[""], output)
                peer = {"dynamic": ratio()}
                own = {
                    "dynamic": ours("--dynamic"),
                    "no-per-row": ours("--dynamic", "--no-per-row"),
                }
            else:
                options: list[str | Path] = ["--calibration", samples, "--activations", mode]
                kinds = ("mse", "minmax", "percentile") if all_ranges else ("mse",)
                own, peer = {kind: ours(*options, "--ranges", kind) for kind in kinds}, {}
                for variant, model in peer_models.items():
                    for method in peer_quantizer.STATIC_METHODS:
                        peer_quantizer.quantize_static(
                            model, output, subject.calibration, int(mode), method
                        )
                        peer[method + variant] = ratio()
            yield Comparison(mode, own, peer)


def _peer_models(model: Path, folder: Path) -> dict[str, Path]:
    models = {"": folder / "prepared.onnx"}
    peer_quantizer.preprocess(model, models[""])
    for fill in _SOFT_FILLS:
        softened = folder / f"fill{fill:.0f}.onnx"
        if peer_quantizer.soften_masks(models[""], softened, fill):
            models[f" with a fill of {fill:.0f}"] = softened
    return models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are, or are exported to")
    parser.add_argument("--only", choices=SUBJECTS)
    arguments = parser.parse_args()
    print("| Model | Activations | Quantiser | Setting | dB |\n|---|---|---|---|---|")
    for name in [arguments.only] if arguments.only else SUBJECTS:
        for each in compare(subject_named(name, arguments.folder)):
            for quantiser, ratios in (("sprat", each.sprat), ("ONNX Runtime", each.peer)):
                for setting, ratio in ratios.items():
                    row = f"| {name} | {each.mode} | {quantiser} | {setting} | {ratio:.1f} |"
                    print(row, flush=True)


if __name__ == "__main__":
    main()
