"""Makes linear layers multiply integers, with the inputs' scales found in each run."""

from collections.abc import Collection, Mapping

import numpy as np
import onnx

from sprat._element_types import Array
from sprat._quantize import weights
from sprat._quantize.encoding import SMALLEST_SCALE
from sprat._quantize.graph import Graph, Node
from sprat._quantize.layers import Layer, decibels, energy
from sprat._quantize.operators import has_weight
from sprat._quantize.settings import Settings


def is_linear_layer(graph: Graph, node: Node) -> bool:
    return (
        node.op in ("Gemm", "MatMul")
        and has_weight(graph, node)
        and graph.constants[node.inputs[1]].ndim == 2
        and all(node.attributes.get(name, 1) == 1 for name in ("alpha", "beta"))
        and not node.attributes.get("transA")
    )


def quantize_dynamic(
    graph: Graph, nodes: Collection[Node], means: Mapping[Node, Array], settings: Settings
) -> tuple[Graph, list[Layer]]:
    writer = _Writer(graph, settings)
    layers = []
    for node in graph.nodes:
        if node in nodes:
            layers.append(writer.write(node, means.get(node)))
        else:
            writer.target.nodes.append(node)
    writer.target.remove_unread()
    return writer.target, layers


class _Writer:
    def __init__(self, graph: Graph, settings: Settings) -> None:
        self.graph, self.settings = graph, settings
        self.target = graph.without_nodes()
        self._inputs: dict[str, tuple[list[str], str | None]] = {}
        self._weights: dict[tuple[str, bool], list[str]] = {}

    def write(self, node: Node, means: Array | None) -> Layer:
        target, name = self.target, node.inputs[1]
        weight = weights.rounded_weight(self.graph, node, per_channel=self.settings.per_channel)
        key = name, bool(node.attributes.get("transB"))
        if key not in self._weights:
            self._weights[key] = [
                target.add_constant(
                    f"{name}/quantized", weight.integers.T if key[1] else weight.integers
                ),
                target.add_constant(f"{name}/scale", weight.scale),
            ]
        matrix, weight_scale = self._weights[key]
        (integers, scale, zero_point), peaks = self._quantized(node.inputs[0])

        sums = target.new_name(f"{node.output}/sums")
        target.nodes.append(
            Node("MatMulInteger", node.name, [integers, matrix, zero_point], [sums])
        )
        scales = target.add_node("Mul", node.name, [scale, weight_scale])
        last = target.add_node("Cast", node.name, [sums], to=onnx.TensorProto.FLOAT)
        last = target.add_node("Mul", node.name, [last.output, scales.output])
        if peaks:
            last = target.add_node("Mul", node.name, [last.output, peaks])
        if bias := node.input(2):
            if means is not None and bias in self.graph.constants:
                corrected = self.graph.constants[bias] - weights.mean_shift(node, weight, means)
                bias = target.add_constant(f"{bias}/corrected", corrected.astype(np.float32))
            last = target.add_node("Add", node.name, [last.output, bias])
        last.outputs = node.outputs
        ratio = decibels(energy(self.graph.constants[name]), energy(weight.error))
        return Layer(node.name, node.op, node.output, weight_db=ratio)

    def _quantized(self, name: str) -> tuple[list[str], str | None]:
        """The integers, their scale and their zero point; and what each row was divided by."""
        if name not in self._inputs:
            target, values, peaks = self.target, name, None
            if self.settings.per_row:
                # Else one token with large values would take the steps of all the others.
                axes = target.add_constant(f"{name}/axes", np.array([-1], np.int64))
                least = target.add_constant(f"{name}/least", np.array(SMALLEST_SCALE, np.float32))
                peaks = target.add_node("Abs", name, [name]).output
                peaks = target.add_node("ReduceMax", name, [peaks, axes]).output
                peaks = target.add_node("Max", name, [peaks, least]).output
                values = target.add_node("Div", name, [name, peaks]).output
            node = target.add_node("DynamicQuantizeLinear", name, [values])
            node.outputs += [target.new_name(f"{name}/{role}") for role in ("scale", "zero_point")]
            self._inputs[name] = node.outputs, peaks
        return self._inputs[name]
