"""Puts each quantised node between DequantizeLinear and QuantizeLinear."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from sprat._element_types import Array
from sprat._quantize import operators, weights
from sprat._quantize.encoding import Encoding
from sprat._quantize.graph import Graph, Node
from sprat._quantize.layers import Layer, decibels, energy
from sprat._quantize.masks import Masks
from sprat._quantize.ranges import Plan, constant_encoding
from sprat._quantize.settings import Settings

_GAIN_BITS = 8


def quantize_static(
    graph: Graph, plan: Plan, masks: Masks, means: Mapping[Node, Array], settings: Settings
) -> tuple[Graph, list[Layer]]:
    """Every tensor keeps its name, which then stands for its dequantised values."""
    writer = _Writer(graph, plan, masks, means, settings)
    folded = set(plan.folded.values())
    for node in graph.nodes:
        if node not in plan.nodes:
            writer.target.nodes.append(node)
        elif node not in folded:
            writer.write(node)
    writer.target.remove_unread()
    return writer.target, writer.layers


class _Writer:
    def __init__(
        self,
        graph: Graph,
        plan: Plan,
        masks: Masks,
        means: Mapping[Node, Array],
        settings: Settings,
    ) -> None:
        self.graph, self.plan, self.masks = graph, plan, masks
        self.means, self.settings = means, settings
        self.target = graph.without_nodes()
        self.layers: list[Layer] = []
        self._dequantized: dict[str, str] = {}
        self._parameters: dict[Encoding, list[str]] = {}
        self._weights: dict[tuple[str, int | None, bytes], str] = {}

    def write(self, source: Node) -> None:
        graph, node = self.graph, source.copy()
        results = self.plan.folded.get(source, source).outputs
        layer = Layer(node.name, node.op, results[0], bounds=self.plan.bounds[results[0]])
        layer.is_masked = layer.output in self.masks.tensors
        if operators.has_weight(graph, source):
            layer.weight_db = self._write_weight(source, node)
        elif node.op in operators.NORMS and node.inputs[0] not in graph.constants:
            self._write_gain(node)
        for index in operators.data_operands(graph, source):
            if node.inputs[index] == source.inputs[index]:
                node.inputs[index] = self._operand(source.inputs[index])

        node.outputs = [self.target.new_name(f"{name}/float") for name in results]
        layer.unrounded, layer.encoding = node.output, self.plan.encodings[layer.output]
        self.target.nodes.append(node)
        for name, computed in zip(results, node.outputs, strict=True):
            self._round(name, computed).outputs = [name]
            self._dequantized[name] = name
        if not operators.only_moves(graph, source) or source.inputs[0] in graph.constants:
            self.layers.append(layer)

    def _operand(self, name: str) -> str:
        if name not in self._dequantized:
            if name in self.graph.constants:
                bits = self.settings.activation_bits
                encoding = constant_encoding(self.graph, name, self.plan, self.masks, bits)
                self._dequantized[name] = self._unsigned(name, encoding)
            else:
                self._dequantized[name] = self._round(name, name).output
        return self._dequantized[name]

    def _round(self, name: str, computed: str) -> Node:
        parameters = self._parameters_of(name, self.plan.encodings[name])
        integers = self.target.add_node("QuantizeLinear", name, [computed, *parameters]).output
        return self.target.add_node("DequantizeLinear", name, [integers, *parameters])

    def _parameters_of(self, name: str, encoding: Encoding) -> list[str]:
        if encoding not in self._parameters:
            add = self.target.add_constant
            self._parameters[encoding] = [
                add(f"{name}/scale", np.array(encoding.scale, np.float32)),
                add(f"{name}/zero_point", np.array(encoding.zero_point, encoding.dtype)),
            ]
        return self._parameters[encoding]

    def _unsigned(self, name: str, encoding: Encoding) -> str:
        integers = encoding.quantize(self.graph.constants[name])
        stored = self.target.add_constant(f"{name}/quantized", integers)
        inputs = [stored, *self._parameters_of(name, encoding)]
        return self.target.add_node("DequantizeLinear", name, inputs).output

    def _signed(self, name: str, integers: Array, scale: Array, axis: int | None) -> str:
        parts = {"quantized": integers, "scale": scale}
        parts["zero_point"] = np.zeros(scale.shape, integers.dtype)
        inputs = [self.target.add_constant(f"{name}/{role}", part) for role, part in parts.items()]
        attributes = {} if axis is None else {"axis": axis}
        return self.target.add_node("DequantizeLinear", name, inputs, **attributes).output

    def _write_weight(self, source: Node, node: Node) -> float:
        """Returns the weight's signal-to-noise ratio."""
        name, values = node.inputs[1], self.graph.constants[node.inputs[1]]
        input_scale = self.plan.encodings[node.inputs[0]].scale
        bias = self.graph.constants.get(node.input(2))
        if bias is not None and (bias.ndim != 1 or {"alpha", "beta"} & node.attributes.keys()):
            bias = None  # It is no term of the integer sums.
        least = 0.0 if bias is None else weights.least_weight_scale(bias, input_scale)
        weight = weights.rounded_weight(
            self.graph, source, per_channel=self.settings.per_channel, least_scale=least
        )
        key = (name, weight.axis, weight.scale.tobytes())
        if key not in self._weights:
            self._weights[key] = self._signed(name, weight.integers, weight.scale, weight.axis)
        node.inputs[1] = self._weights[key]

        has_room = bias is not None or not node.input(2)
        if node.op in ("Conv", "Gemm") and has_room and source in self.means:
            shift = weights.mean_shift(source, weight, self.means[source])
            bias = -shift if bias is None else bias - shift
        if bias is not None:
            self._write_bias(node, bias, np.asarray(np.float32(input_scale) * weight.scale))
        return decibels(energy(values), energy(weight.error))

    def _write_gain(self, node: Node) -> None:
        if node.inputs[1] not in self.graph.constants:
            return
        input_scale = self.plan.encodings[node.inputs[0]].scale
        gain = constant_encoding(self.graph, node.inputs[1], self.plan, self.masks, _GAIN_BITS)
        bias = self.graph.constants.get(node.input(2))
        if bias is not None:
            least = np.float32(weights.least_weight_scale(bias, input_scale).max(initial=0))
            gain = dataclasses.replace(gain, scale=max(gain.scale, float(least)))
            self._write_bias(node, bias, np.array(input_scale * gain.scale, np.float32))
        node.inputs[1] = self._unsigned(node.inputs[1], gain)

    def _write_bias(self, node: Node, bias: Array, scale: Array) -> None:
        name, integers = node.input(2) or f"{node.name}/bias", weights.rounded_bias(bias, scale)
        node.inputs[2:3] = [self._signed(name, integers, scale, 0 if scale.ndim else None)]
