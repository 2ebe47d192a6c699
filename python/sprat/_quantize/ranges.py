"""Chooses the encoding of every tensor that a quantised node reads or writes."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from sprat._quantize import operators
from sprat._quantize.calibration import Observed, Watch
from sprat._quantize.encoding import Encoding
from sprat._quantize.graph import Graph, Node
from sprat._quantize.masks import Masks
from sprat._quantize.settings import Ranges, Settings

_UNBOUNDED = (-math.inf, math.inf)
# With 16 bits, rounding is far below the noise of 8-bit weights, so one bit is better spent on
# values beyond those of the samples.
_HEADROOM = {8: 1.0, 16: 2.0}
# This many masked scores together still weigh less than half a step of a softmax's result.
_MASKED_SCORES = 512


@dataclass
class Plan:
    nodes: set[Node]
    # Of activations, and of the constants that are encoded like them.
    encodings: dict[str, Encoding] = field(default_factory=dict)
    # The Relu or Clip behind a node, where saturation does its work.
    folded: dict[Node, Node] = field(default_factory=dict)
    # Values beyond these change no result.
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    # What stands in for a mask's huge negative number.
    fill: float = 0.0


def what_to_watch(graph: Graph, nodes: Collection[Node], masks: Masks, bits: int) -> Watch:
    ordered = [node for node in graph.nodes if node in nodes]
    consumers, ranges = _consumers(graph), {}
    for node in ordered:
        operands = [node.inputs[index] for index in operators.data_operands(graph, node)]
        for name in (*operands, *node.outputs):
            if name not in graph.constants:
                consumer = consumers.get(name)
                bounds = consumer and operators.sensitive_range(graph, consumer, bits)
                ranges[name] = bounds or _UNBOUNDED
    softmaxes = [node for node in graph.nodes if node.op == "Softmax"]
    return Watch(
        ranges=ranges,
        masked=masks.tensors,
        layers=[node for node in ordered if operators.has_weight(graph, node)],
        softmaxes=[node for node in softmaxes if node.inputs[0] not in graph.constants],
    )


def _consumers(graph: Graph) -> dict[str, Node]:
    """The one node that takes a tensor's values as its first input, after any moves."""
    sole_readers = graph.sole_readers(ignoring=operators.SIZES)
    found: dict[str, Node] = {}
    for node in reversed(graph.nodes):
        if sole_readers.get(node.input(0)) is node:
            is_passed_on = operators.only_moves(graph, node) and len(node.outputs) == 1
            found[node.inputs[0]] = found.get(node.output, node) if is_passed_on else node
    return found


class Planner:
    def __init__(
        self,
        graph: Graph,
        nodes: set[Node],
        masks: Masks,
        watch: Watch,
        observed: Observed,
        settings: Settings,
    ) -> None:
        self.graph, self.masks, self.observed, self.settings = graph, masks, observed, settings
        self.bits = settings.activation_bits
        self.plan = Plan(nodes, bounds=dict(watch.ranges))
        self.sole_readers, self.producers = graph.sole_readers(), graph.producers()
        self.floors: dict[str, float] = {}

    def run(self) -> Plan:
        self._place_floors()
        for node in self.graph.nodes:
            if node not in self.plan.nodes or node in self.plan.folded.values():
                continue
            for index in operators.data_operands(self.graph, node):
                if node.inputs[index] not in self.graph.constants:
                    self._encoding_of(node.inputs[index])
            implied = self._implied(node)
            for name in node.outputs:
                self.plan.encodings[name] = implied or self._calibrated(name)
            self._fold_clip(node)
        return self.plan

    def _place_floors(self) -> None:
        """A score far below its row's largest gets no weight, so masks need reach no lower."""
        margin = math.log(2 ** (self.bits + 1) * _MASKED_SCORES)
        floor_of = {}
        for softmax, peak in self.observed.lowest_peaks.items():
            scores, headroom = softmax.inputs[0], _HEADROOM[self.bits]
            floor_of[softmax] = floor = min(peak - margin * headroom, 0.0)
            if scores in self.masks.tensors:
                highest = max(self.observed.histograms[scores].extremes()[1], margin)
                self.plan.fill = min(self.plan.fill, floor - highest * headroom)
        self.floors = dict.fromkeys(self.masks.tensors, self.plan.fill)
        for name, consumer in _consumers(self.graph).items():
            if consumer in floor_of:
                self.floors[name] = floor_of[consumer]
        self.plan.bounds |= {name: (floor, math.inf) for name, floor in self.floors.items()}

    def _encoding_of(self, name: str) -> Encoding:
        if name not in self.plan.encodings:
            self.plan.encodings[name] = (
                constant_encoding(self.graph, name, self.plan, self.masks, self.bits)
                if name in self.graph.constants
                else self._calibrated(name)
            )
        return self.plan.encodings[name]

    def _implied(self, node: Node) -> Encoding | None:
        """An encoding that follows from the operator, whatever the samples hold."""
        if node.op in operators.FIXED_RANGES:
            return Encoding.fixed(*operators.FIXED_RANGES[node.op], self.bits)
        if operators.only_moves(self.graph, node):
            return self._encoding_of(node.inputs[0])
        scaled = operators.scalar_factor(self.graph, node)
        if scaled and node.output not in self.masks.tensors:
            return self._encoding_of(scaled[0]).times(scaled[1])
        return None

    def _calibrated(self, name: str) -> Encoding:
        histogram, producer = self.observed.histograms[name], self.producers.get(name)
        # A rare value of these is no outlier, but a meaning of its own.
        is_discrete = name in self.masks.switches or (producer and producer.op == "Cast")
        if self.settings.ranges is Ranges.MINMAX or is_discrete:
            low, high = histogram.extremes()
        elif self.settings.ranges is Ranges.PERCENTILE:
            low, high = histogram.percentiles(self.settings.percentile)
        else:
            low, high = (end * _HEADROOM[self.bits] for end in histogram.least_error(self.bits))
        switch = self.masks.switches.get(name, 0.0)
        low, high = min(low, switch), max(high, switch)
        clipped = operators.clip_bounds(self.graph, producer) if producer else None
        for least, most in filter(None, (self.plan.bounds.get(name), clipped)):
            low, high = max(low, least), min(high, most)
        if name in self.masks.tensors:
            low = self.floors[name]
        return Encoding.covering(low, high, self.bits)

    def _fold_clip(self, node: Node) -> None:
        after = self.sole_readers.get(node.output)
        if after is None or after not in self.plan.nodes or len(node.outputs) > 1:
            return
        bounds, encoding = (
            operators.clip_bounds(self.graph, after),
            self.plan.encodings[node.output],
        )
        if bounds and encoding.clips_to(*bounds):
            self.plan.folded[node] = after
            self.plan.encodings[after.output] = encoding


def constant_encoding(graph: Graph, name: str, plan: Plan, masks: Masks, bits: int) -> Encoding:
    values = graph.constants[name]
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if name in masks.tensors:
        low = max(low, plan.fill)
        high = min(high, -plan.fill) if values.size == 1 else high
    return Encoding.covering(low, high, bits)
