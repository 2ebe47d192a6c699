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
    exact = Probe(original, measured, threads)
    probes = {"total": Probe(quantized, measured, threads)}
    try:
        probes["alone"] = Probe(quantized, measured, threads, override=True)
    except sprat.Error as error:
        if error.code != "unsupported":  # As for a tensor whose size depends on the data.
            raise

    signal: dict[str, float] = defaultdict(float)
    noise: dict[tuple[str, str], float] = defaultdict(float)
    for sample in itertools.islice(samples, MEASURED_SAMPLES):
        expected = exact.run(sample)
        for name, layer in measured.items():
            signal[name] += energy(_relevant(layer, expected[name], expected[name]))
        for kind, probe in probes.items():
            actual = probe.run(sample, expected)
            for name, layer in measured.items():
                noise[kind, name] += _noise(layer, actual[name], expected[name])

    for layer in layers:
        layer.total_db = decibels(signal[layer.output], noise["total", layer.output])
        if "alone" in probes:
            layer.alone_db = decibels(signal[layer.output], noise["alone", layer.output])
    return {name: decibels(signal[name], noise["total", name]) for name in outputs}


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
