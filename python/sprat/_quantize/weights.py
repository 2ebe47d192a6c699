"""Rounds the weights and the biases of layers."""

from dataclasses import dataclass

import numpy as np

from sprat._element_types import Array
from sprat._quantize.encoding import SMALLEST_SCALE
from sprat._quantize.graph import Graph, Node
from sprat._quantize.operators import weight_axis

_INT8_TOP = 127
# Half of int32's range. The other half is for the sum of products.
_LARGEST_BIAS = 2**30


@dataclass(frozen=True)
class Weight:
    """Symmetric int8, with a scale for each index of `axis`, or one for all if that is None."""

    integers: Array
    scale: Array
    axis: int | None
    # What the rounding added to each element.
    error: Array


def rounded_weight(
    graph: Graph, layer: Node, *, per_channel: bool, least_scale: Array | float = 0.0
) -> Weight:
    values = graph.constants[layer.inputs[1]]
    axis = weight_axis(graph, layer) if per_channel else None
    others = tuple(other for other in range(values.ndim) if other != axis)
    peaks = np.abs(values).max(others)
    # Any scale suits a channel of zeros. One like its neighbours' suits a bias and an NPU too.
    scale = np.where(peaks > 0, peaks, peaks.max() or 1.0) / _INT8_TOP
    least_scale = np.max(least_scale) if axis is None else least_scale
    scale = np.asarray(np.maximum(scale, np.maximum(least_scale, SMALLEST_SCALE)), np.float32)
    spread = np.expand_dims(scale, others)
    integers = np.rint(values / spread).clip(-_INT8_TOP, _INT8_TOP)
    return Weight(integers.astype(np.int8), scale, axis, integers * spread - values)


def least_weight_scale(bias: Array, input_scale: float) -> Array:
    """Below it, the bias would not fit its integers."""
    return np.asarray(np.abs(bias.astype(float)) / (input_scale * _LARGEST_BIAS))


def mean_shift(layer: Node, weight: Weight, means: Array) -> Array:
    """What rounding the weight adds to each output channel, for inputs with these means."""
    if layer.op == "Conv":
        groups, (filters, depth) = layer.attributes.get("group", 1), weight.error.shape[:2]
        error = weight.error.reshape(groups, filters // groups, depth, -1).sum(-1)
        return np.asarray(error @ means.reshape(groups, depth, 1)).reshape(-1)
    return np.asarray(
        weight.error @ means if layer.attributes.get("transB") else means @ weight.error
    )


def rounded_bias(bias: Array, scale: Array) -> Array:
    limits = np.iinfo(np.int32)
    return np.asarray(np.rint(bias / scale.astype(float)).clip(limits.min, limits.max), np.int32)
