"""Compare the QNN back end with ONNX Runtime's QNN provider, on Qualcomm's emulator.

Both get the same file: as exported, or quantised by `sprat quantize` on the model's own inputs.
Each compile and each run is a fresh process. An error is the root mean square of the difference
from that engine's own CPU result for the same file, as a share of the result's. Run times are not
shown, since an emulator's say nothing. Exits with 1 if sprat's error is over twice the peer's.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import catalogue
import engines
import qnn_peer
import race
import sprat
from qnn_peer import Counts
from sprat import _core

MODELS = ("resnet18", "mobilenet_v2", "vit_b16", "minilm_128")
_FORMS = ("fp16", "a8", "a16")


def _fresh(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def _error(actual: Any, expected: Any) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def _compile(source: Path, output: Path) -> Counts:
    """With no back end to fall back to."""
    began = time.perf_counter()
    model = sprat.load(source, backends=["qnn"])
    model.save(output)
    seconds = time.perf_counter() - began
    graphs = _core.qnn_binary(model._native)["graphs"]
    transposes = sum(graph["operators"].get("Transpose", 0) for graph in graphs)
    return Counts(
        len(graphs), 0, transposes, max(graph["highest_rank"] for graph in graphs), seconds
    )


def _our_error(source: Path, compiled: Path, inputs: engines.Inputs) -> float:
    return _error(sprat.load(compiled).run(inputs)[0], sprat.load(source).run(inputs)[0])


def _peers_error(source: Path, compiled: Path, inputs: engines.Inputs) -> float:
    (expected, *_) = engines.start_onnxruntime(threads=0, optimise=False)(str(source))(inputs)
    return _error(qnn_peer.session(compiled).run(None, inputs)[0], expected)


def compare(source: Path, inputs: engines.Inputs, saved: Path) -> list[tuple[Counts, float]]:
    """The counts and the error of sprat, and then of the peer."""
    ours, theirs = saved / "model.sprat", saved / "context.onnx"
    return [
        (_fresh(_compile, source, ours), _fresh(_our_error, source, ours, inputs)),
        (
            _fresh(qnn_peer.compile_model, source, theirs),
            _fresh(_peers_error, source, theirs, inputs),
        ),
    ]


def in_form(folder: Path, form: str, saved: Path) -> Path:
    source = folder / catalogue.MODEL_FILE
    if form == "fp16":
        return source
    (saved / "samples").mkdir()
    shutil.copy(folder / catalogue.INPUTS_FILE, saved / "samples")
    command = [sys.executable, "-m", "sprat", "quantize", str(source), "-o", "quantised.onnx"]
    command += ["--calibration", "samples", "--activations", form[1:]]
    subprocess.run(command, cwd=saved, check=True, capture_output=True)
    return saved / "quantised.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-qnn", description=__doc__)
    race.add_model_arguments(parser, MODELS)
    parser.add_argument("--form", choices=_FORMS, action="append", help="(default: all)")
    arguments = parser.parse_intermixed_args()
    names = race.present_models(parser, arguments, MODELS)
    print("Each cell is sprat / ONNX Runtime.\n")
    print("| Model | Form | Parts | CPU nodes | Transposes | Highest rank | Compile, s | Error |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    are_close = []
    for name in names:
        folder = (arguments.folder / name).resolve()
        with np.load(folder / catalogue.INPUTS_FILE) as archive:
            inputs = dict(archive)
        for form in arguments.form or _FORMS:
            with tempfile.TemporaryDirectory() as saved:
                rows = compare(in_form(folder, form, Path(saved)), inputs, Path(saved))
            figures = [[*vars(counts).values(), error] for counts, error in rows]
            cells = [f"{ours:.3g} / {theirs:.3g}" for ours, theirs in zip(*figures, strict=True)]
            print(f"| {name} | {form} | {' | '.join(cells)} |", flush=True)
            are_close.append(rows[0][1] <= 2 * rows[1][1])
    sys.exit(not all(are_close))


if __name__ == "__main__":
    main()
