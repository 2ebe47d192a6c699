"""Runs the float model on the samples, and records what the ranges and the biases need."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from sprat._element_types import Array, is_float
from sprat._errors import refusal
from sprat._quantize.graph import Graph, Node
from sprat._quantize.histogram import Histogram
from sprat._quantize.masks import HUGE, MASKED
from sprat._quantize.running import Probe
from sprat._quantize.sample import Sample, Samples


@dataclass
class Watch:
    # The tensors that need a range, each with the bounds beyond which its values do not matter.
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    masked: Collection[str] = ()
    # Linear layers, for the mean of each channel of their input.
    layers: Collection[Node] = ()
    softmaxes: Collection[Node] = ()


@dataclass
class Observed:
    histograms: dict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    # Tensors that no range can cover.
    unbounded: set[str] = field(default_factory=set)
    # For each softmax, the least of the rows' largest scores.
    lowest_peaks: dict[Node, float] = field(default_factory=dict)
    means: dict[Node, Array] = field(default_factory=dict)


def lowest_inputs(samples: Samples) -> dict[str, float]:
    """Reads every sample, so that a bad one is refused before the long work."""
    lowest: dict[str, float] = {}
    for sample in samples:
        for name, values in sample.inputs.items():
            if is_float(values.dtype):
                if not (values < np.inf).all():
                    raise _not_finite(sample, name)
                lowest[name] = min(lowest.get(name, 0.0), float(values.min(initial=0)))
    return lowest


def calibrate(graph: Graph, watch: Watch, samples: Samples, threads: int | None) -> Observed:
    names = {*watch.ranges, *(node.inputs[0] for node in (*watch.layers, *watch.softmaxes))}
    probe, observed = Probe(graph, names, threads), Observed()
    rows: dict[Node, int] = defaultdict(int)
    for sample in samples:
        tensors = probe.run(sample)
        for name, values in sample.inputs.items():
            if name not in watch.masked and is_float(values.dtype) and np.isinf(values).any():
                raise _not_finite(sample, name)
        for name, bounds in watch.ranges.items():
            _record_range(observed, sample, name, tensors[name], bounds, name in watch.masked)
        for node in watch.softmaxes:
            peaks = tensors[node.inputs[0]].max(node.attributes.get("axis", -1), initial=-np.inf)
            lowest = float(np.min(peaks, initial=math.inf, where=peaks > MASKED))
            observed.lowest_peaks[node] = min(observed.lowest_peaks.get(node, math.inf), lowest)
        for node in watch.layers:
            sums, count = _channel_sums(node, tensors[node.inputs[0]])
            if count and np.isfinite(sums).all():
                mean, rows[node] = observed.means.get(node, 0), rows[node] + count
                observed.means[node] = mean + (sums - count * mean) / rows[node]
    return observed


def _record_range(
    observed: Observed,
    sample: Sample,
    name: str,
    values: Array,
    bounds: tuple[float, float],
    is_masked: bool,
) -> None:
    low, high = values.min(initial=0), values.max(initial=0)
    if math.isnan(low):
        raise refusal(
            "invalid_input",
            f'{sample.path}: the model computes NaN from it, in "{name}"; '
            "remove the sample, or check how it was prepared",
        )
    if is_masked:
        values = values[values > MASKED]
    if low < bounds[0] or high > bounds[1]:
        values = values.clip(*bounds)
    if max(-low, high) >= HUGE and np.abs(values).max(initial=0) >= HUGE:
        observed.unbounded.add(name)
    else:
        observed.histograms[name].add(values)


def _channel_sums(layer: Node, values: Array) -> tuple[Array, int]:
    axis = 1 if layer.op == "Conv" else 0 if layer.attributes.get("transA") else values.ndim - 1
    others = tuple(other for other in range(values.ndim) if other != axis)
    with np.errstate(all="ignore"):
        return values.sum(others, dtype=float), values.size // values.shape[axis]


def _not_finite(sample: Sample, name: str) -> Exception:
    return refusal(
        "invalid_input",
        f'{sample.path}: input "{name}" holds NaN or infinity, which no range can cover; '
        "remove the sample, or replace those values",
    )
