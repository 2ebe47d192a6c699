"""Measures how far each layer's output, and each of the model's, is from the float model's."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

import sprat
from sprat._quantize.graph import Graph
from sprat._quantize.layers import Layer, decibels, energy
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
    bounds = dict.fromkeys(outputs, (-math.inf, math.inf))
    bounds |= {layer.output: layer.bounds for layer in layers}
    exact, whole = Probe(original, bounds, threads), Probe(quantized, bounds, threads)
    probes = {"total": whole}
    try:
        probes["alone"] = Probe(quantized, bounds, threads, override=True)
    except sprat.Error as error:
        if error.code != "unsupported":  # As for a tensor whose size depends on the data.
            raise

    signal: dict[str, float] = defaultdict(float)
    noise: dict[tuple[str, str], float] = defaultdict(float)
    for sample in itertools.islice(samples, MEASURED_SAMPLES):
        expected = exact.run(sample)
        wanted = {name: _within(expected[name], ends) for name, ends in bounds.items()}
        for name, values in wanted.items():
            signal[name] += energy(values)
        for kind, probe in probes.items():
            actual = probe.run(sample, expected)
            for name, values in wanted.items():
                if actual[name].shape == values.shape:
                    with np.errstate(all="ignore"):
                        noise[kind, name] += energy(_within(actual[name], bounds[name]) - values)
                else:
                    noise[kind, name] = math.inf

    for layer in layers:
        layer.total_db = decibels(signal[layer.output], noise["total", layer.output])
        if "alone" in probes:
            layer.alone_db = decibels(signal[layer.output], noise["alone", layer.output])
    return {name: decibels(signal[name], noise["total", name]) for name in outputs}


def _within(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    return values if bounds == (-math.inf, math.inf) else values.clip(*bounds)
