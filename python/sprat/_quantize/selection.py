"""Finds the nodes that the user names, though rewrites have merged them."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

import onnx

from sprat._errors import refusal
from sprat._quantize.graph import Graph, Node, name_of, nodes_within
from sprat._quantize.operators import only_moves


def trace_sources(graph: Graph, original: onnx.GraphProto) -> None:
    """A node stands for all that led from the tensors which survive to its results."""
    producers = {name: node for node in original.node for name in node.output}
    tensors = graph.producers().keys() | graph.constants.keys()
    survivors = {node.name for node in graph.nodes}
    for node in graph.nodes:
        sources, pending = {node.name}, list(node.outputs)
        seen = set(pending)
        while pending:
            source = producers.get(pending.pop())
            if source is None or source.op_type in ("Constant", "Shape", "Size"):
                continue
            if name_of(source) == node.name or name_of(source) not in survivors:
                sources.add(name_of(source))
                pending += set(source.input) - seen - tensors
                seen.update(source.input)
        node.sources = frozenset(sources)


def check_patterns(
    patterns: Sequence[str], graph: Graph, original: onnx.ModelProto, path: Path
) -> None:
    names = {name_of(node) for node in nodes_within(original.graph)}
    names.update(node.name for node in graph.nodes)
    for pattern in patterns:
        if not any(map(_compiled(pattern).fullmatch, names)):
            close = difflib.get_close_matches(pattern, sorted(names), n=1)
            hint = f'did you mean "{close[0]}"?' if close else "`sprat inspect --nodes` lists them"
            message = f'--keep-float: no node of {path} matches "{pattern}"; {hint}'
            raise refusal("invalid_argument", message)


def chosen_nodes(graph: Graph, patterns: Sequence[str]) -> set[Node]:
    """With the moves behind them, so that a result is rounded only for a node that needs it."""
    expressions, producers = list(map(_compiled, patterns)), graph.producers()
    chosen: set[Node] = set()
    for node in graph.nodes:
        is_named = any(each.fullmatch(name) for each in expressions for name in node.sources)
        if is_named or (only_moves(graph, node) and producers.get(node.input(0)) in chosen):
            chosen.add(node)
    return chosen


def _compiled(pattern: str) -> re.Pattern[str]:
    """Only * and ? are special, since names hold brackets. Atomic groups keep it linear."""
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)
