"""ONNX Runtime's quantiser, set as close to `sprat quantize` as it goes."""

import contextlib
import io
import logging
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

import catalogue
from engines import Inputs

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime import quantization

STATIC_METHODS = ("MinMax", "Percentile")
_MASK_FILL = -1e4


class _Reader:
    def __init__(self, samples: Sequence[Inputs]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Inputs | None:
        return next(self._samples, None)


def preprocess(model: Path, output: Path) -> None:
    """As its manual advises. In opset 21, which 16 bits need, it fuses norms and GELU."""
    logging.getLogger().setLevel(logging.ERROR)
    raised = output.with_suffix(".raised.onnx")
    onnx.save(onnx.version_converter.convert_version(onnx.load(model), 21), raised)
    quantization.quant_pre_process(raised, output, skip_symbolic_shape=True)


def quantize_static(
    model: Path, output: Path, samples: Sequence[Inputs], bits: int, method: str
) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        quantization.quantize_static(
            model,
            output,
            _Reader(samples),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType[f"QUInt{bits}"],
            weight_type=quantization.QuantType.QInt8,
            calibrate_method=quantization.CalibrationMethod[method],
        )


def quantize_dynamic(model: Path, output: Path) -> None:
    """Embedding tables stay in float, as they do with sprat."""
    quantization.quantize_dynamic(
        model, output, op_types_to_quantize=["MatMul", "Gemm"], per_channel=True
    )


def quantize_folder(source: Path, target: Path, dynamic: bool) -> None:
    """A model of the catalogue, calibrated on its own inputs."""
    logging.getLogger().setLevel(logging.ERROR)
    target.mkdir(exist_ok=True)
    model, output = source / catalogue.MODEL_FILE, target / catalogue.MODEL_FILE
    if dynamic:
        untyped = onnx.load(model)
        del untyped.graph.value_info[:]  # The quantiser's own inference contradicts it.
        quantization.quantize_dynamic(untyped, output)
    else:
        with np.load(source / catalogue.INPUTS_FILE) as inputs:
            quantize_static(model, output, [dict(inputs)], 8, "MinMax")
    shutil.copy(source / catalogue.INPUTS_FILE, target)


def soften_masks(model: Path, output: Path, fill: float) -> bool:
    """Replaces huge negative scalars, which would take all of a range. False if there are none."""
    proto, found = onnx.load(model), False
    for weight in proto.graph.initializer:
        is_scalar = weight.data_type == onnx.TensorProto.FLOAT and not weight.dims
        if is_scalar and onnx.numpy_helper.to_array(weight) <= _MASK_FILL:
            weight.CopyFrom(onnx.numpy_helper.from_array(np.array(fill, "f"), weight.name))
            found = True
    if found:
        onnx.save(proto, output)
    return found
