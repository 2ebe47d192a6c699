"""Decides which nodes cannot be quantised, and says why."""

from collections.abc import Collection

from sprat._quantize.graph import Graph, Node
from sprat._quantize.masks import Masks
from sprat._quantize.operators import LINEAR, SIZES, data_operands, is_quantizable

CHOSEN = "--keep-float chooses it"
HOLDS_HUGE = "it meets infinite or huge numbers"
HAS_SUBGRAPHS = "subgraphs are not quantised"

CONTROL_FLOW = ("If", "Loop", "Scan")


def split_nodes(
    graph: Graph, chosen: Collection[Node], masks: Masks
) -> tuple[set[Node], dict[Node, str]]:
    """The nodes to quantise, and the reason for each other one that computes floats."""
    from_data, exact = _from_data(graph), _exact_tensors(graph)
    quantized, reasons = set(), {}
    for node in graph.nodes:
        if node.op in CONTROL_FLOW:
            reasons[node] = HAS_SUBGRAPHS
        elif not any(map(graph.is_float, node.outputs)) or node.op == "Cast":
            continue
        elif node in chosen:
            reasons[node] = CHOSEN
        elif node.output not in from_data:
            reasons[node] = "it follows from sizes and constants"
        elif exact.intersection(node.outputs):
            reasons[node] = "it computes an index, a size or a condition"
        elif not is_quantizable(node):
            reasons[node] = "the operator has no quantised form"
        elif node in masks.unsafe:
            reasons[node] = HOLDS_HUGE
        else:
            quantized.add(node)
    return quantized, reasons


def _from_data(graph: Graph) -> set[str]:
    """What follows from the inputs' elements, or picks from a table of weights."""
    found = set(graph.inputs)
    for node in graph.nodes:
        is_lookup = node.op == "Gather" and graph.is_float(node.output)
        is_lookup &= node.input(0) in graph.constants
        if is_lookup or (node.op not in SIZES and found.intersection(node.reads())):
            found.update(node.outputs)
    return found


def _exact_tensors(graph: Graph) -> set[str]:
    """Floats that are made from integers and go on to be integers or settings."""
    signals = set(filter(graph.is_float, graph.inputs))
    for node in graph.nodes:
        if node.op in LINEAR or node.op == "Gather" or signals.intersection(node.reads()):
            signals.update(filter(graph.is_float, node.outputs))
    exact: set[str] = set()
    for node in reversed(graph.nodes):
        if node.op in SIZES:
            continue
        is_exact = node.op == "Range" or not graph.is_float(node.output) or node.output in exact
        data = [] if is_exact else data_operands(graph, node)
        exact.update(
            name
            for index, name in enumerate(node.inputs)
            if index not in data and graph.is_float(name) and name not in signals
        )
    return exact
