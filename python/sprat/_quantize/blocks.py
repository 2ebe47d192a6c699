"""Stores the weights of linear layers in 4 or 8 bits, with a scale for each block of inputs."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from sprat._element_types import Array
from sprat._quantize.graph import Graph, Node
from sprat._quantize.layers import Layer, decibels, energy
from sprat._quantize.settings import Settings

# MatMulNBits' word for "the activations may be rounded to int8".
_INT8_ACCURACY = 4
# How much smaller than the one that just fits the largest weight a scale may be tried.
_SHRINKINGS = (1.0, 0.95, 0.9, 1.05)
# Filters that are rounded together, which bounds the memory.
_FILTERS_AT_ONCE = 1024


@dataclass(frozen=True)
class _Stored:
    names: list[str]
    weight_db: float


def quantize_blocks(
    graph: Graph, nodes: Collection[Node], settings: Settings
) -> tuple[Graph, list[Layer]]:
    target, layers = graph.without_nodes(), []
    stored: dict[tuple[str, bool], _Stored] = {}
    for node in graph.nodes:
        if node not in nodes:
            target.nodes.append(node)
            continue
        key = name, transposed = node.inputs[1], bool(node.attributes.get("transB"))
        filters = graph.constants[name] if transposed else graph.constants[name].T
        if key not in stored:
            stored[key] = _store(target, name, filters, settings)
        attributes = {
            "K": filters.shape[1],
            "N": filters.shape[0],
            "bits": settings.weight_bits,
            "block_size": settings.block_size,
            "accuracy_level": 0 if settings.float_activations else _INT8_ACCURACY,
        }
        inputs, product = [node.inputs[0], *stored[key].names], f"{node.output}/product"
        last = Node("MatMulNBits", node.name, inputs, [target.new_name(product)], attributes)
        last.domain = "com.microsoft"
        target.nodes.append(last)
        if bias := node.input(2):
            last = target.add_node("Add", node.name, [last.output, bias])
        last.outputs = node.outputs
        layers.append(Layer(node.name, node.op, node.output, weight_db=stored[key].weight_db))
    target.remove_unread()
    return target, layers


def _store(target: Graph, name: str, filters: Array, settings: Settings) -> _Stored:
    size, all_bytes, all_scales, noise = settings.block_size, [], [], 0.0
    for first in range(0, len(filters), _FILTERS_AT_ONCE):
        some = np.pad(
            filters[first : first + _FILTERS_AT_ONCE], ((0, 0), (0, -filters.shape[1] % size))
        )
        blocks = np.ascontiguousarray(some).reshape(len(some), -1, size)
        middle = 2 ** ((settings.weight_bits or 8) - 1)
        scales = _best_scales(blocks, middle)
        steps = _steps(blocks, scales, middle)
        noise += energy(steps * scales - blocks)
        unsigned = (steps + middle).astype(np.uint8)
        all_bytes.append(
            unsigned if middle == 128 else unsigned[..., ::2] | unsigned[..., 1::2] << 4
        )
        all_scales.append(scales[..., 0])
    names = [
        target.add_constant(f"{name}/quantized", np.concatenate(all_bytes)),
        target.add_constant(f"{name}/scales", np.concatenate(all_scales)),
    ]
    return _Stored(names, decibels(energy(filters), noise))


def _steps(blocks: Array, scales: Array, middle: int) -> Array:
    quotients = np.divide(blocks, scales, out=np.zeros_like(blocks), where=scales != 0)
    return np.asarray(np.rint(quotients).clip(-middle, middle - 1))


def _best_scales(blocks: Array, middle: int) -> Array:
    """The sign of a scale puts the largest weight at the end that has one step more."""
    largest = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1)
    candidates = np.stack([_in_halves(largest * (-each / middle)) for each in _SHRINKINGS])
    errors = [
        np.square(_steps(blocks, scales, middle) * scales - blocks).sum(-1, keepdims=True)
        for scales in candidates
    ]
    return np.asarray(np.take_along_axis(candidates, np.argmin(errors, 0)[None], 0)[0])


def _in_halves(scales: Array) -> Array:
    """Rounded to float16, in which the CPU then keeps them; but not where that loses a percent."""
    with np.errstate(over="ignore"):
        rounded = scales.astype(np.float16).astype(np.float32)
    return np.where(np.abs(rounded - scales) <= np.abs(scales) / 100, rounded, scales)
