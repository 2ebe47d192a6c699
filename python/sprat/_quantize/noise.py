"""Measures how far each layer's output, and each of the model's, is from the float model's."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

import sprat
from sprat._element_types import Array
from sprat._quantize.graph import Graph
from sprat._quantize.layers import Layer, decibels, energy
from sprat._quantize.masks import HUGE, MASKED
from sprat._quantize.running import Probe
from sprat._quantize.sample import Samples

# Each costs three runs, and more of them hardly change the order of the layers.
MEASURED_SAMPLES = 8


def measure_noise(
    original: Graph,
    quantized: Graph,
    layers: Sequence[Layer],
    samples: Samples,
    threads: int | None,
) -> dict[str, float]:
    """Fills in the layers' ratios, and returns those of the float32 outputs."""
    outputs = [
        name for name in original.outputs if original.is_float(name) and name not in original.inputs
    ]
    measured = {name: Layer(name, "", name) for name in outputs}
    measured |= {layer.output: layer for layer in layers}
    exact, whole = Probe(original, measured, threads), Probe(quantized, measured, threads)
    isolated = _isolated(quantized, layers, threads)

    signal: dict[str, float] = defaultdict(float)
    total: dict[str, float] = defaultdict(float)
    alone: dict[str, float] = defaultdict(float)
    for sample in itertools.islice(samples, MEASURED_SAMPLES):
        expected, actual = exact.run(sample), whole.run(sample)
        for name, layer in measured.items():
            signal[name] += energy(_relevant(layer, expected[name], expected[name]))
            total[name] += _noise(layer, actual[name], expected[name])
        if isolated:
            actual = isolated.run(sample, {_cut(each): expected[each.output] for each in layers})
            for layer in layers:
                values = actual[_cut(layer)]
                values = layer.encoding.rounded(values) if layer.encoding else values
                alone[layer.output] += _noise(layer, values, expected[layer.output])

    for layer in layers:
        layer.total_db = decibels(signal[layer.output], total[layer.output])
        layer.alone_db = decibels(signal[layer.output], alone[layer.output]) if isolated else None
    return {name: decibels(signal[name], total[name]) for name in outputs}


def _isolated(quantized: Graph, layers: Sequence[Layer], threads: int | None) -> Probe | None:
    """Gives each layer the float model's values, which it then reads rounded."""
    try:
        return Probe(quantized, list(map(_cut, layers)), threads, override=True)
    except sprat.Error as error:
        if error.code != "unsupported":
            raise
        return None  # The size of some tensor depends on the data.


def _cut(layer: Layer) -> str:
    return layer.unrounded or layer.output


def _noise(layer: Layer, actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return math.inf
    with np.errstate(all="ignore"):
        return energy(_relevant(layer, actual, expected) - _relevant(layer, expected, expected))


def _relevant(layer: Layer, values: Array, expected: Array) -> Array:
    if layer.is_masked:
        values = values[expected > MASKED]
    elif not -HUGE < expected.min(initial=0) <= expected.max(initial=0) < HUGE:
        values = values[abs(expected) < HUGE]
    return values if layer.bounds == (-math.inf, math.inf) else values.clip(*layer.bounds)
