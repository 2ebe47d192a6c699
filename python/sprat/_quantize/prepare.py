"""Reads the user's model as whole operators of a recent opset, under the user's names."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from sprat import _core
from sprat._errors import refusal
from sprat._quantize.files import read_graph
from sprat._quantize.graph import Graph, name_of, nodes_within
from sprat._quantize.operators import LINEAR
from sprat._quantize.selection import check_patterns, trace_sources

# The first opset with 16-bit QuantizeLinear. It also has LayerNormalization and Gelu.
_OPSET = 21
# Fewer engines read it, so only a model with an RMS norm is raised that far.
_OPSET_OF_RMS_NORM = 23

_QUANTIZED = frozenset(
    {
        "ConvInteger",
        "DequantizeLinear",
        "DynamicQuantizeLinear",
        "MatMulInteger",
        "MatMulNBits",
        "QLinearConv",
        "QLinearMatMul",
        "QuantizeLinear",
    }
)


def prepare(path: Path, shapes: dict[str, list[int]], patterns: Sequence[str]) -> Graph:
    _core.files_of(str(path))  # The library best explains a file that is no model.
    original = onnx.load(path, format="protobuf", load_external_data=False)
    _refuse_quantized(original, path)
    graph = _optimized(path, shapes)
    trace_sources(graph, original.graph)
    check_patterns(patterns, graph, original, path)
    _refuse_non_finite(graph, path)
    return graph


def _refuse_quantized(model: onnx.ModelProto, path: Path) -> None:
    bodies: list[onnx.GraphProto | onnx.FunctionProto] = [model.graph, *model.functions]
    for node in (node for body in bodies for node in nodes_within(body)):
        if node.op_type in _QUANTIZED:
            raise refusal(
                "invalid_argument",
                f'{path}: {node.op_type} "{name_of(node)}": the model is quantised already; '
                "give the float model that it was made from",
            )


def _optimized(path: Path, shapes: dict[str, list[int]]) -> Graph:
    with tempfile.TemporaryDirectory(prefix="sprat-") as folder:
        first = Path(folder, "first.onnx")
        opset = _core.optimize_file(str(path), str(first), None, shapes, 0)["after"]["opset"]
        graph = read_graph(first) if opset >= _OPSET else _raised(first, _OPSET, path)
        if opset < _OPSET_OF_RMS_NORM and any(node.op == "Sqrt" for node in graph.nodes):
            newer = _raised(first, _OPSET_OF_RMS_NORM, path)
            if any(node.op == "RMSNormalization" for node in newer.nodes):
                return newer
        return graph


def _raised(optimized: Path, opset: int, path: Path) -> Graph:
    """Optimises again, since norms and GELU become single operators only in an opset with them."""
    model = onnx.load(optimized, load_external_data=False)
    try:
        model = onnx.version_converter.convert_version(model, opset)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        message = f"{path}: cannot raise it to opset {opset} ({error}); export it in that one"
        raise refusal("unsupported", message) from error
    raised, result = (optimized.with_name(f"{step}{opset}.onnx") for step in ("raised", "result"))
    raised.write_bytes(model.SerializeToString())
    _core.optimize_file(str(raised), str(result), None, {}, 0)
    return read_graph(result)


def _refuse_non_finite(graph: Graph, path: Path) -> None:
    """Elsewhere an infinity may be a mask or a bound."""
    for node in graph.nodes:
        if node.op not in LINEAR:
            continue
        for name in filter(graph.is_float, node.inputs):
            if name in graph.constants and not np.isfinite(graph.constants[name]).all():
                raise refusal(
                    "invalid_argument",
                    f'{path}: {node.op} "{node.name}": its weight "{name}" holds NaN or infinity; '
                    "export the model again from sound weights",
                )
