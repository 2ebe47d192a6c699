"""Judges outputs against those of ONNX Runtime with its optimisations off."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engines

TOLERANCE = 1e-4
BF16_TOLERANCE = 0.1


def expected_outputs(model: Path, inputs: engines.Inputs) -> list[NDArray[Any]]:
    return list(engines.start_onnxruntime(threads=0, optimise=False)(str(model))(inputs))


def quantized_tolerance(model: Path, inputs: engines.Inputs, expected: list[NDArray[Any]]) -> float:
    """Roundings compound from layer to layer, so it is twice the gap between two right runs."""
    run = engines.start_onnxruntime(threads=0, saturate=False)(str(model))
    return max(TOLERANCE, 2 * relative_error(run(inputs), expected))


def relative_error(outputs: Iterable[NDArray[Any]], expected: list[NDArray[Any]]) -> float:
    """The worst difference in any output, as a share of that output's largest magnitude."""
    arrays = list(outputs)
    if [array.shape for array in arrays] != [array.shape for array in expected]:
        return math.inf
    worst = 0.0
    for array, wanted in zip(arrays, expected, strict=True):
        got, right = array.astype(np.float64), wanted.astype(np.float64)
        differs = (got != right) & ~(np.isnan(got) & np.isnan(right))
        difference = np.abs(got[differs] - right[differs]).max(initial=0)
        if math.isnan(difference):
            return math.inf
        scale = np.abs(right[np.isfinite(right)]).max(initial=0) or 1
        worst = max(worst, float(difference / scale))
    return worst
