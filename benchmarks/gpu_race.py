"""Race the Vulkan back end against ncnn's on the same driver, in fp32, and time its first run.

Each engine has a process of its own, and they take turns. Each first run is a fresh process that
loads a context binary, with the driver's own disk cache off. Exits with 1 if an output is wrong.
"""

import argparse
import contextlib
import importlib.util
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import accuracy
import catalogue
import engines
import race
import sprat
from contestant import median_latency

_MODELS = ("resnet18", "mobilenet_v2")
_TOLERANCE = 1e-3
_TURN_SECONDS = 1.0
# The engine of this process.
_runs: list[engines.Run] = []


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _convert_for_ncnn(source: Path, inputs: engines.Inputs, saved: Path) -> None:
    # Its converter is a program. The package around that needs PyTorch, so it is not imported.
    package = importlib.util.find_spec("pnnx")
    assert package is not None
    converter = Path(package.origin or "").with_name("pnnx")
    (saved / "model.onnx").symlink_to(source.resolve())
    shapes = ",".join(str(list(array.shape)).replace(" ", "") for array in inputs.values())
    command = [str(converter), "model.onnx", f"inputshape={shapes}", "fp16=0"]
    subprocess.run(command, cwd=saved, check=True, capture_output=True)


def _start_ncnn(saved: Path) -> engines.Run:
    import ncnn

    if ncnn.get_gpu_count() == 0:
        raise RuntimeError("ncnn finds no Vulkan device")
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    net.load_param(str(saved / "model.ncnn.param"))
    net.load_model(str(saved / "model.ncnn.bin"))

    def run(inputs: engines.Inputs) -> list[Any]:
        extractor = net.create_extractor()
        for name, array in zip(net.input_names(), inputs.values(), strict=True):
            extractor.input(name, ncnn.Mat(array[0]))
        return [np.array(extractor.extract(name)[1])[None] for name in net.output_names()]

    return run


def _first_result(engine: str, saved: Path, inputs: engines.Inputs) -> tuple[float, list[Any]]:
    """`engine` is "ncnn", or a configuration of sprat's back end."""
    began = time.perf_counter()
    if engine == "ncnn":
        _runs.append(_start_ncnn(saved))
    else:
        _runs.append(sprat.load(saved / "model.sprat", backends=[engine]).run)
    outputs = list(_runs[0](inputs))
    return time.perf_counter() - began, outputs


def _turn(inputs: engines.Inputs) -> float:
    return median_latency(_runs[0], inputs, _TURN_SECONDS)


def _report(folder: Path, saved: Path, rounds: int) -> bool:
    source = folder / catalogue.MODEL_FILE
    with np.load(folder / catalogue.INPUTS_FILE) as archive:
        inputs = dict(archive)
    expected = accuracy.expected_outputs(source, inputs)
    _convert_for_ncnn(source, inputs, saved)
    sprat.load(source, backends=["vulkan:device=0"]).save(saved / "model.sprat")

    cached = f"vulkan:device=0:cache={saved}"
    warm: dict[str, list[float]] = {cached: [], "ncnn": []}
    with contextlib.ExitStack() as stack:
        processes = {engine: stack.enter_context(_process()) for engine in warm}
        errors = [
            accuracy.relative_error(
                process.submit(_first_result, engine, saved, inputs).result()[1], expected
            )
            for engine, process in processes.items()
        ]
        for _ in range(rounds):
            for engine, process in processes.items():
                warm[engine].append(process.submit(_turn, inputs).result())
    ours, theirs = map(statistics.median, warm.values())
    print(f"\n{folder.name}: errors of {errors[0]:.0e} (sprat) and {errors[1]:.0e} (ncnn)")
    print(
        f"  warm: sprat {ours * 1e3:.1f} ms, ncnn {theirs * 1e3:.1f} ms; lead {theirs / ours:.2f}"
    )

    starts = {
        "sprat, 1 worker": "vulkan:device=0:workers=1",
        "sprat, 4 workers": "vulkan:device=0",
        "sprat, saved cache": cached,
        "ncnn": "ncnn",
    }
    firsts: dict[str, list[float]] = {label: [] for label in starts}
    for _ in range(rounds):
        for label, engine in starts.items():
            with _process() as fresh:
                firsts[label].append(fresh.submit(_first_result, engine, saved, inputs).result()[0])
    for label, times in firsts.items():
        print(f"  load and first run, {label}: {statistics.median(times):.2f} s", flush=True)
    return max(errors) <= _TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-vulkan", description=__doc__)
    race.add_model_arguments(parser, _MODELS)
    parser.add_argument("--rounds", type=race.positive, default=3, help="(default: %(default)s)")
    arguments = parser.parse_intermixed_args()
    names = race.present_models(parser, arguments, _MODELS)
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    os.environ["__GL_SHADER_DISK_CACHE"] = "0"

    adapter = sprat.vulkan.adapters()[0]
    is_software = adapter["kind"] == "software"
    print(adapter["name"], "is a software driver: these are no GPU's times" if is_software else "")
    are_right = []
    for name in names:
        with tempfile.TemporaryDirectory() as saved:
            are_right.append(_report(arguments.folder / name, Path(saved), arguments.rounds))
    sys.exit(not all(are_right))


if __name__ == "__main__":
    main()
