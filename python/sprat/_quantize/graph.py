"""An ONNX graph in a form that is easy to edit."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import onnx

from sprat._element_types import Array

Shape = tuple[int | None, ...]


@dataclass(eq=False)
class Node:
    op: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    # The names of the nodes in the user's file that it stands for.
    sources: frozenset[str] = frozenset()
    domain: str = ""

    @property
    def output(self) -> str:
        return self.outputs[0]

    def input(self, index: int) -> str:
        """Empty if it is absent."""
        return self.inputs[index] if index < len(self.inputs) else ""

    def reads(self) -> list[str]:
        """Its inputs, and whatever its subgraphs read."""
        names = list(self.inputs)
        for body in self.attributes.values():
            if isinstance(body, onnx.GraphProto):
                names += [name for node in nodes_within(body) for name in node.input]
        return [name for name in names if name]

    def copy(self) -> "Node":
        return dataclasses.replace(self, inputs=list(self.inputs), outputs=list(self.outputs))


@dataclass
class Graph:
    # The model without its nodes, weights and inner types.
    shell: onnx.ModelProto
    # In an order in which they can run.
    nodes: list[Node]
    constants: dict[str, Array]
    # Of each float32 tensor.
    shapes: dict[str, Shape]
    # All that are taken, of nodes and of tensors.
    names: set[str]

    @property
    def inputs(self) -> list[str]:
        return [value.name for value in self.shell.graph.input]

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self.shell.graph.output]

    def is_float(self, name: str) -> bool:
        return name in self.shapes

    def producers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs}

    def readers(self) -> dict[str, list[Node]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for name in node.reads():
                readers[name].append(node)
        return readers

    def sole_readers(self, *, ignoring: Collection[str] = ()) -> dict[str, Node]:
        """For each tensor that is no output and is read once, besides by the ignored operators."""
        outputs, found = set(self.outputs), {}
        for name, nodes in self.readers().items():
            counted = [node for node in nodes if node.op not in ignoring]
            if len(counted) == 1 and name not in outputs:
                found[name] = counted[0]
        return found

    def new_name(self, stem: str) -> str:
        name, count = stem, 1
        while name in self.names:
            name, count = f"{stem}_{count}", count + 1
        self.names.add(name)
        return name

    def add_constant(self, stem: str, values: Array) -> str:
        name = self.new_name(stem)
        self.set_constant(name, values)
        return name

    def set_constant(self, name: str, values: Array) -> None:
        self.constants[name] = values
        if values.dtype == "float32":
            self.shapes[name] = values.shape

    def add_node(self, op: str, stem: str, inputs: Iterable[str], **attributes: Any) -> Node:
        """Appends a node with one new output."""
        name = self.new_name(f"{stem}/{op}")
        node = Node(op, name, list(inputs), [self.new_name(f"{name}_output")], attributes)
        self.nodes.append(node)
        return node

    def without_nodes(self) -> "Graph":
        return Graph(self.shell, [], dict(self.constants), dict(self.shapes), set(self.names))

    def remove_unread(self) -> None:
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.reads())
                kept.append(node)
        self.nodes = kept[::-1]
        self.constants = {name: each for name, each in self.constants.items() if name in needed}


def nodes_within(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    """With those of its subgraphs."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_within(attribute.g)


def name_of(node: onnx.NodeProto) -> str:
    return node.name or next((name for name in node.output if name), "")
