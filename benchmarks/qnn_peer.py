"""ONNX Runtime's QNN provider, on the same emulator as sprat's back end."""

import functools
import json
import os
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

_PROVIDER = "QNNExecutionProvider"


@dataclass
class Counts:
    parts: int
    cpu_nodes: int
    transposes: int
    highest_rank: int
    compile_seconds: float


@functools.cache
def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import onnxruntime_qnn

    onnxruntime.register_execution_provider_library(_PROVIDER, onnxruntime_qnn.get_library_path())
    return onnxruntime


def session(model: Path, entries: dict[str, str] | None = None, **settings: str) -> Any:
    """For sprat's default SoC, and with the quantisation of inputs on the NPU, as sprat has it."""
    import onnxruntime_qnn

    runtime = _runtime()
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    for key, value in (entries or {}).items():
        options.add_session_config_entry(key, value)
    settings |= {
        "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
        "soc_model": "57",
        "htp_arch": "75",
        "offload_graph_io_quantization": "0",
    }
    devices = [device for device in runtime.get_ep_devices() if device.ep_name == _PROVIDER]
    options.add_provider_for_devices(devices[:1], settings)
    return runtime.InferenceSession(str(model), options)


def compile_model(model: Path, output: Path) -> Counts:
    """Writes an EPContext file. The graphs are read from a second compile, which is not timed."""
    _runtime()
    began = time.perf_counter()
    session(model, {"ep.context_enable": "1", "ep.context_file_path": str(output)})
    seconds = time.perf_counter() - began

    dumps = output.with_suffix(".graphs")
    dumps.mkdir()
    session(model, dump_json_qnn_graph="1", json_qnn_graph_dir=str(dumps))
    graphs = [json.loads(path.read_text()).get("graph") for path in dumps.glob("*.json")]
    nodes = [node for graph in graphs if graph for node in graph["nodes"].values()]
    tensors = [tensor for graph in graphs if graph for tensor in graph["tensors"].values()]
    left = Counter(node.op_type for node in onnx.load(output).graph.node)
    return Counts(
        parts=left["EPContext"],
        cpu_nodes=left.total() - left["EPContext"],
        transposes=left["Transpose"] + sum(node["type"] == "Transpose" for node in nodes),
        highest_rank=max(len(tensor["dims"]) for tensor in tensors),
        compile_seconds=seconds,
    )
