"""Moves constant arithmetic into weights and biases. Each node that goes is one rounding less."""

import numpy as np
import onnx

from sprat._element_types import Array
from sprat._quantize.graph import Graph, Node
from sprat._quantize.operators import has_weight, weight_axis

_BATCH_NORM_EPSILON = 1e-5
# Larger constants are masks, which no weight or bias should take in.
_LARGEST_FOLDED = 1e4


def fold_constants(graph: Graph) -> None:
    """`sprat optimize` leaves these on weights, to keep the file small."""
    outputs = set(graph.outputs)
    for node in graph.nodes:
        if node.output in outputs or not all(name in graph.constants for name in node.inputs):
            continue
        values = [graph.constants[name] for name in node.inputs]
        shape = graph.shapes.get(node.output)
        if node.op == "Transpose":
            graph.set_constant(node.output, values[0].transpose(node.attributes.get("perm")))
        elif node.op == "Cast" and node.attributes["to"] == onnx.TensorProto.FLOAT:
            graph.set_constant(node.output, values[0].astype(np.float32))
        elif node.op in ("Reshape", "Squeeze", "Unsqueeze") and shape and None not in shape:
            graph.set_constant(node.output, values[0].reshape([size or 0 for size in shape]))
    graph.nodes = [node for node in graph.nodes if node.output not in graph.constants]


def fold_into_layers(graph: Graph) -> None:
    """Afterwards a MatMul may have a bias as a third input, which ONNX's has not."""
    for node in graph.nodes:
        _divide_by_multiplying(graph, node)
    sole_readers, absorbed = graph.sole_readers(), set()
    for layer in graph.nodes:
        if not has_weight(graph, layer) or not _make_plain(graph, layer):
            continue
        while (after := sole_readers.get(layer.output)) and _absorb(graph, layer, after):
            absorbed.add(after)
    nodes, graph.nodes = [node for node in graph.nodes if node not in absorbed], []
    for node in nodes:
        if node.op == "BatchNormalization":
            _spell_out_batch_norm(graph, node)
        graph.nodes.append(node)


def biased_products_as_gemm(graph: Graph) -> None:
    """Only a Gemm adds its bias to the 32-bit sums, and it takes only matrices."""
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        is_biased = node.op == "MatMul" and node.input(2)
        if is_biased and len(graph.shapes[node.output]) != 2:
            _flatten_around(graph, node)
        else:
            graph.nodes.append(node)
        if is_biased:
            node.op = "Gemm"


def with_separate_biases(graph: Graph) -> Graph:
    """A copy in which each MatMul is ONNX's again."""
    plain = graph.without_nodes()
    for node in graph.nodes:
        if node.op == "MatMul" and node.input(2):
            product = plain.new_name(f"{node.output}/product")
            plain.nodes.append(Node("MatMul", node.name, node.inputs[:2], [product]))
            plain.add_node("Add", node.name, [product, node.inputs[2]]).outputs = node.outputs
        else:
            plain.nodes.append(node)
    plain.remove_unread()
    return plain


def _flatten_around(graph: Graph, node: Node) -> None:
    data, result = node.inputs[0], node.output
    depth, width = graph.constants[node.inputs[1]].shape

    def sizes(*values: int) -> str:
        return graph.add_constant(f"{node.name}/shape", np.array(values, np.int64))

    before = graph.add_node("Reshape", node.name, [data, sizes(-1, depth)])
    node.inputs[0], node.outputs = before.output, [graph.new_name(f"{result}/rows")]
    graph.shapes |= {before.output: (None, depth), node.output: (None, width)}
    graph.nodes.append(node)
    if graph.shapes[result].count(None) <= 1:
        shape = sizes(*(-1 if size is None else size for size in graph.shapes[result]))
        after = graph.add_node("Reshape", node.name, [node.output, shape])
    else:
        leading = graph.add_node("Shape", node.name, [data], end=-1).output
        shape = graph.add_node("Concat", node.name, [leading, sizes(width)], axis=0).output
        after = graph.add_node("Reshape", node.name, [node.output, shape], allowzero=1)
    after.outputs = [result]
    before.sources = after.sources = node.sources


def _divide_by_multiplying(graph: Graph, node: Node) -> None:
    """A small divisor could round to zero."""
    if node.op == "Div" and graph.is_float(node.output) and node.inputs[1] in graph.constants:
        with np.errstate(all="ignore"):
            factor = np.asarray(1 / graph.constants[node.inputs[1]], np.float32)
        if np.isfinite(factor).all():
            node.op = "Mul"
            node.inputs[1] = graph.add_constant(f"{node.inputs[1]}/reciprocal", factor)


def _make_plain(graph: Graph, layer: Node) -> bool:
    """Gives a layer a vector for a bias and no factors. False if it cannot have that form."""
    axis = weight_axis(graph, layer)
    if axis is None or (layer.input(2) and layer.inputs[2] not in graph.constants):
        return False
    if layer.op == "Gemm":
        weight = graph.constants[layer.inputs[1]]
        if layer.input(2):
            bias = _along_channels(graph.constants[layer.inputs[2]], 2, 1, weight.shape[axis])
            if bias is None:
                return False
            _replace(graph, layer, 2, bias * layer.attributes.get("beta", 1.0))
        layer.attributes.pop("beta", None)
        if (alpha := layer.attributes.pop("alpha", 1.0)) != 1:
            _replace(graph, layer, 1, weight * alpha)
    return True


def _absorb(graph: Graph, layer: Node, after: Node) -> bool:
    weight, axis = graph.constants[layer.inputs[1]], weight_axis(graph, layer)
    assert axis is not None
    rank = len(graph.shapes[layer.output])
    channel_axis = rank - 1 if layer.op == "MatMul" else 1
    affine = _affine(graph, after, layer.output, channel_axis, weight.shape[axis])
    if affine is None or not all((abs(each) < _LARGEST_FOLDED).all() for each in affine):
        return False
    factor, shift = affine
    if (factor != 1).any():
        others = tuple(other for other in range(weight.ndim) if other != axis)
        _replace(graph, layer, 1, weight * np.expand_dims(factor, others))
    if layer.input(2):
        _replace(graph, layer, 2, graph.constants[layer.inputs[2]] * factor + shift)
    elif shift.any():
        _replace(graph, layer, 2, shift)
    layer.outputs, layer.sources = after.outputs, layer.sources | after.sources
    return True


def _affine(
    graph: Graph, node: Node, data: str, axis: int, channels: int
) -> tuple[Array, Array] | None:
    """The factor and the shift that the node applies to each channel of `data`."""
    if node.op == "BatchNormalization":
        return _batch_norm_affine(graph, node) if axis == 1 else None
    if node.op not in ("Add", "Mul", "Sub"):
        return None
    is_first = node.inputs[0] == data
    constant = graph.constants.get(node.inputs[1 if is_first else 0])
    rank = len(graph.shapes[data])
    values = None if constant is None else _along_channels(constant, rank, axis, channels)
    if values is None:
        return None
    ones = np.ones(channels, np.float32)
    if node.op == "Sub":
        return (ones, -values) if is_first else (-ones, values)
    return (ones, values) if node.op == "Add" else (values, 0 * ones)


def _batch_norm_affine(graph: Graph, node: Node) -> tuple[Array, Array] | None:
    if node.attributes.get("training_mode") or not graph.is_float(node.output):
        return None
    if not all(name in graph.constants for name in node.inputs[1:]):
        return None
    gain, shift, mean, variance = (graph.constants[name].astype(float) for name in node.inputs[1:])
    with np.errstate(all="ignore"):
        factor = gain / np.sqrt(variance + node.attributes.get("epsilon", _BATCH_NORM_EPSILON))
        return factor.astype(np.float32), (shift - mean * factor).astype(np.float32)


def _spell_out_batch_norm(graph: Graph, node: Node) -> None:
    """Appends a multiplication, and makes the node the addition."""
    if affine := _batch_norm_affine(graph, node):
        shape = graph.shapes[node.output]
        factor, shift = (
            graph.add_constant(f"{node.name}/{role}", each.reshape(-1, *[1] * (len(shape) - 2)))
            for role, each in zip(("factor", "shift"), affine, strict=True)
        )
        product = graph.add_node("Mul", node.name, [node.inputs[0], factor])
        product.sources, graph.shapes[product.output] = node.sources, shape
        node.op, node.inputs, node.attributes = "Add", [product.output, shift], {}


def _along_channels(values: Array, rank: int, axis: int, channels: int) -> Array | None:
    """One value for each channel, if they vary along no other axis."""
    shape = (1,) * (rank - values.ndim) + values.shape
    if len(shape) > rank or values.size != shape[axis] or values.size not in (1, channels):
        return None
    return np.broadcast_to(values.reshape(-1), channels)


def _replace(graph: Graph, layer: Node, index: int, values: Array) -> None:
    """Others may read the constant, so it is not changed."""
    stem = f"{layer.name}/{'weight' if index == 1 else 'bias'}"
    layer.inputs[index : index + 1] = [graph.add_constant(stem, values.astype(np.float32))]
