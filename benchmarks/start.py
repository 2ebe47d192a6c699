"""Time the start of each engine from its saved form, with the file in the page cache.

sprat loads a context binary, or an ONNX file through its compile cache. ONNX Runtime loads its
saved optimised model, and OpenVINO uses its model cache. Each measurement is a fresh process, the
engines take turns, and figures are medians. "Allowed" is 1.3 warm runs plus 10 ms. Private memory
is the growth in anonymous memory. Exits with 1 if a binary's outputs differ from those before it
was saved.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import catalogue
import engines
import race
import sprat
from contestant import median_latency, memory_figure

_MODELS = ("vit_b16", "resnet50", "bert_128")
_MIB = 2**20


class Figures(NamedTuple):
    load: float
    first_result: float
    warm: float
    private_bytes: float


def _starters(
    threads: int, saved: Path, source: Path
) -> dict[str, Callable[[], Callable[[], engines.Run]]]:
    """For each engine: what imports it, and gives what loads the model."""

    def loading(load: engines.Load, path: Path) -> Callable[[], engines.Run]:
        return lambda: load(str(path))

    return {
        "sprat": lambda: loading(engines.start_sprat(threads), saved / "model.sprat"),
        "sprat cache": lambda: loading(engines.start_sprat(threads, saved / "sprat"), source),
        "onnxruntime": lambda: loading(
            engines.start_onnxruntime(threads, optimise=False), saved / "optimised.onnx"
        ),
        "openvino": lambda: loading(engines.start_openvino(threads, saved / "openvino"), source),
    }


def _inputs(folder: Path) -> engines.Inputs:
    with np.load(folder / catalogue.INPUTS_FILE) as archive:
        return dict(archive)


def _prepare(folder: Path, saved: Path, threads: int) -> tuple[bool, int | None]:
    """Saves each form. Gives whether sprat's outputs are the same afterwards, and its arena."""
    source, inputs = folder / catalogue.MODEL_FILE, _inputs(folder)
    engines.start_onnxruntime(threads, save_to=saved / "optimised.onnx")(str(source))
    engines.start_openvino(threads, saved / "openvino")(str(source))
    compiled = sprat.load(source, threads=threads, cache=saved / "sprat")
    compiled.save(saved / "model.sprat")
    pairs = zip(compiled.run(inputs), sprat.load(saved / "model.sprat").run(inputs), strict=True)
    shapes = {name: list(array.shape) for name, array in inputs.items()}
    arena = compiled._native.method().describe(shapes)["arena_bytes"]
    return all(a.tobytes() == b.tobytes() for a, b in pairs), arena


def _measure(engine: str, folder: Path, saved: Path, threads: int) -> Figures:
    inputs = _inputs(folder)
    load = _starters(threads, saved, folder / catalogue.MODEL_FILE)[engine]()
    idle_bytes = memory_figure("RssAnon")
    began = time.perf_counter()
    run = load()
    loaded = time.perf_counter()
    run(inputs)
    answered = time.perf_counter()
    warm = median_latency(run, inputs, seconds=0.3)
    return Figures(loaded - began, answered - began, warm, memory_figure("RssAnon") - idle_bytes)


def _report(folder: Path, threads: int, rounds: int) -> bool:
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory(dir=folder) as name,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh,
    ):
        saved = Path(name)
        same, arena = fresh.submit(_prepare, folder, saved, threads).result()
        os.sync()
        turns: dict[str, list[Figures]] = {name: [] for name in _starters(threads, saved, folder)}
        for _ in range(rounds):
            for engine, figures in turns.items():
                figures.append(fresh.submit(_measure, engine, folder, saved, threads).result())

    bits = "the same bits" if same else "OTHER BITS"
    print(f"\n{folder.name}: {bits} after saving; arena {(arena or 0) / _MIB:.1f} MiB")
    print(
        f"  {'':12}{'load ms':>10}{'+ first ms':>12}{'warm ms':>10}"
        f"{'allowed':>10}{'private MiB':>13}"
    )
    for engine, figures in turns.items():
        load, first, warm, private = map(statistics.median, zip(*figures, strict=True))
        times = f"{load * 1e3:10.1f}{first * 1e3:12.1f}{warm * 1e3:10.1f}{warm * 1300 + 10:10.1f}"
        print(f"  {engine:12}{times}{private / _MIB:13.1f}", flush=True)
    return same


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-start", description=__doc__)
    race.add_model_arguments(parser, _MODELS)
    parser.add_argument("--rounds", type=race.positive, default=5, help="(default: %(default)s)")
    arguments = parser.parse_intermixed_args()
    names = race.present_models(parser, arguments, _MODELS)
    print(f"{race.processor_name()}; threads: {arguments.threads}")
    same = [_report(arguments.folder / name, arguments.threads, arguments.rounds) for name in names]
    sys.exit(not all(same))


if __name__ == "__main__":
    main()
