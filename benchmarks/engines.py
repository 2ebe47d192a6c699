"""The engines in the race, each set for the lowest latency.

An engine is imported only in the process that runs it, and before the clock starts.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
Run = Callable[[Inputs], Iterable[NDArray[Any]]]
Load = Callable[[str], Run]


def start_sprat(threads: int, cache: Path | None = None, *, bf16: bool = False) -> Load:
    import sprat

    precision = "bf16" if bf16 else None
    return lambda path: sprat.load(path, threads=threads, cache=cache, precision=precision).run


def start_onnxruntime(
    threads: int, *, optimise: bool = True, save_to: Path | None = None, saturate: bool = True
) -> Load:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors alone.
    if not saturate:
        options.add_session_config_entry("session.x64quantprecision", "1")
    if save_to:
        options.optimized_model_filepath = str(save_to)
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL

    def load(path: str) -> Run:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda inputs: session.run(None, inputs)

    return load


def start_openvino(threads: int, cache: Path | None = None, *, bf16: bool = False) -> Load:
    # Without its telemetry package, OpenVINO reports nothing and starts no thread to do so.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino
    from openvino import properties

    core = openvino.Core()
    settings = {
        properties.inference_num_threads: threads,
        properties.hint.performance_mode: properties.hint.PerformanceMode.LATENCY,
        # Its default is bf16 wherever the processor has that.
        properties.hint.inference_precision: openvino.Type.bf16 if bf16 else openvino.Type.f32,
    }
    core.set_property("CPU", settings)
    if cache:
        core.set_property({properties.cache_dir: str(cache)})

    def load(path: str) -> Run:
        request = core.compile_model(path, "CPU").create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True).values()

    return load


ENGINES: dict[str, Callable[[int], Load]] = {
    "sprat": start_sprat,
    "onnxruntime": start_onnxruntime,
    "openvino": start_openvino,
}
BF16_ENGINES: dict[str, Callable[[int], Load]] = {
    "sprat": functools.partial(start_sprat, bf16=True),
    "openvino": functools.partial(start_openvino, bf16=True),
}
