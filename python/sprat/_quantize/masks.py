"""Finds attention masks. Their huge negative numbers would leave no steps for the scores."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from sprat._quantize.graph import Graph, Node
from sprat._quantize.operators import MOVING, SIZES, data_operands

# The mildest fill in common use is -10000. A score below half of that is a masked one.
FILL = -1e4
MASKED = FILL / 2
# No data is this large, so such a number is a marker even where no softmax follows.
HUGE = 1e8
# Stands in for minus infinity, and leaves room for sums of masks.
_FINITE_FILL = -1e30

_CARRIERS = (MOVING - {"ReduceMax", "MaxPool", "GlobalMaxPool"}) | {"Add", "Concat", "Min", "Where"}


@dataclass
class Masks:
    # Constants, inputs and results that may hold fills, all of which end in a softmax.
    tensors: set[str] = field(default_factory=set)
    # What is multiplied by a fill, and the value with which it selects that.
    switches: dict[str, float] = field(default_factory=dict)
    # The nodes that meet huge numbers in any other way.
    unsafe: set[Node] = field(default_factory=set)


def find_masks(graph: Graph, lowest_inputs: dict[str, float]) -> Masks:
    """A constant gets a new name where it is a fill, since exporters share equal constants."""
    masks, readers = Masks(), graph.readers()
    ranges = {name: (low, 0.0) for name, low in lowest_inputs.items()}
    for name, values in graph.constants.items():
        if graph.is_float(name) and values.size:
            ranges[name] = float(values.min()), float(values.max())
    for name, (low, high) in ranges.items():
        if low > FILL and high < -FILL:
            continue
        users = []
        for reader in readers[name]:
            operands = [reader.inputs[index] for index in data_operands(graph, reader)]
            if name not in operands or reader.op in SIZES:
                continue
            tensors, nodes, ends = _flow(graph, readers, reader)
            # A product that is added to nothing is a temperature.
            switch = _switch(graph, reader, name) if any(n.op == "Add" for n in nodes) else None
            is_fill = switch or (reader.op in _CARRIERS | {"Softmax"} and high < -FILL)
            if is_fill and ends == {"Softmax"}:
                users.append(reader)
                masks.tensors |= tensors
                masks.switches |= {switch: -float(np.sign(low))} if switch else {}
            elif max(-low, high) >= HUGE:
                masks.unsafe |= nodes
        if users:
            masks.tensors.add(_renamed(graph, name, users) if name in graph.constants else name)
    return masks


def _renamed(graph: Graph, constant: str, readers: Collection[Node]) -> str:
    fill = graph.add_constant(f"{constant}/fill", graph.constants[constant])
    for node in readers:
        node.inputs = [fill if name == constant else name for name in node.inputs]
    return fill


def drop_nan_guards(graph: Graph, masks: Masks, in_float: Collection[Node]) -> None:
    """PyTorch zeroes the NaN of a wholly masked row. A softmax of integers gives none."""
    producers, readers = graph.producers(), graph.readers()
    for guard in list(graph.nodes):
        if guard.op != "Where" or guard in in_float:
            continue
        test, softmax = producers.get(guard.inputs[0]), producers.get(guard.inputs[2])
        if not (test and softmax and (test.op, softmax.op) == ("IsNaN", "Softmax")):
            continue
        is_private = readers[softmax.output] == [test, guard] and readers[test.output] == [guard]
        is_shown = {softmax.output, test.output} & set(graph.outputs)
        is_alike = graph.shapes.get(guard.output) == graph.shapes.get(softmax.output)
        if is_private and is_alike and not is_shown and softmax not in in_float:
            softmax.outputs = guard.outputs
            graph.nodes.remove(test)
            graph.nodes.remove(guard)
            _make_fills_finite(graph, masks)


def _make_fills_finite(graph: Graph, masks: Masks) -> None:
    for name in masks.tensors & graph.constants.keys():
        if np.isneginf(graph.constants[name]).any():
            graph.set_constant(name, np.asarray(graph.constants[name].clip(_FINITE_FILL)))


def _switch(graph: Graph, node: Node, fill: str) -> str | None:
    if node.op == "Mul" and fill in graph.constants and graph.constants[fill].size == 1:
        return node.inputs[1 if node.inputs[0] == fill else 0]
    return None


def _flow(
    graph: Graph, readers: dict[str, list[Node]], first: Node
) -> tuple[set[str], set[Node], set[str]]:
    """The tensors and nodes that a fill reaches from `first`, and the operators where it ends."""
    if first.op == "Softmax":
        return set(), {first}, {"Softmax"}
    tensors, nodes, ends, pending = set(), {first}, set(), [first]
    while pending:
        for name in filter(graph.is_float, pending.pop().outputs):
            tensors.add(name)
            ends |= {"an output"} if name in graph.outputs else set()
            for reader in set(readers[name]) - nodes:
                if reader.op in SIZES:
                    continue
                nodes.add(reader)
                if reader.op not in _CARRIERS:
                    ends.add(reader.op)
                # These pass a huge number on, though not as a mask.
                if reader.op in _CARRIERS or reader.op in ("Div", "Mul", "Neg", "Sub"):
                    pending.append(reader)
    return tensors, nodes, ends
