"""The operators that an integer NPU runs, and the role of each operand."""

import math

import numpy as np

from sprat._quantize.graph import Graph, Node


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each result is one of the first operand's elements.
MOVING = _names(
    """DepthToSpace Expand Flatten Gather GatherElements GatherND GlobalMaxPool Identity MaxPool
    ReduceMax ReduceMin Reshape Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze"""
)
# Their operands are data, a weight and a bias.
LINEAR = _names("Conv ConvTranspose Gemm MatMul")
NORMS = _names("GroupNormalization InstanceNormalization LayerNormalization RMSNormalization")
SIZES = _names("Shape Size")
# Operands after the first are settings. A rounded exponent would make NaN of a negative base.
_UNARY = MOVING | _names(
    """Abs AveragePool Clip Cos Elu Exp Gelu GlobalAveragePool HardSigmoid HardSwish LeakyRelu Log
    LogSoftmax LpNormalization LRN Neg Pad Pow Reciprocal ReduceL2 ReduceMean ReduceSum Relu Resize
    Sigmoid Sin Softmax Softplus Sqrt Swish Tanh"""
)
_VARIADIC = LINEAR | NORMS | _names("Add Concat Div Einsum Max Min Mul PRelu Sub Sum Where")

FIXED_RANGES = {"Sigmoid": (0.0, 1.0), "Softmax": (0.0, 1.0), "Tanh": (-1.0, 1.0)}


def is_quantizable(node: Node) -> bool:
    return node.op in _UNARY or node.op in _VARIADIC


def data_operands(graph: Graph, node: Node) -> list[int]:
    """The positions of those that become integers."""
    count = 1 if node.op in _UNARY else len(node.inputs)
    return [index for index in range(count) if graph.is_float(node.inputs[index])]


def only_moves(graph: Graph, node: Node) -> bool:
    if node.op == "Resize":
        return bool(node.attributes.get("mode", b"nearest") == b"nearest")
    if node.op == "Pad":
        return _setting(graph, node, 2, 0.0) == 0
    return node.op in MOVING


def scalar_factor(graph: Graph, node: Node) -> tuple[str, float] | None:
    """The operand and the factor, if the node multiplies by one positive number."""
    if node.op == "Mul":
        for data, constant in (node.inputs, node.inputs[::-1]):
            values = graph.constants.get(constant)
            if values is not None and values.size == 1 and values.item() > 0:
                return data, values.item()
    return None


def clip_bounds(graph: Graph, node: Node) -> tuple[float, float] | None:
    if node.op == "Relu":
        return 0.0, math.inf
    if node.op == "Clip":
        low, high = _setting(graph, node, 1, -math.inf), _setting(graph, node, 2, math.inf)
        if low is not None and high is not None:
            return low, high
    return None


def sensitive_range(graph: Graph, node: Node, bits: int) -> tuple[float, float] | None:
    """Outside it, the node's input changes the result by less than half a step of `bits`."""
    tail = math.log(2 ** (bits + 1))
    match node.op:
        case "Sigmoid":
            return -tail, tail
        case "Tanh":
            return -tail / 2, tail / 2
        case "Gelu":
            return -math.sqrt(2 * tail) - 1, math.inf
        case "HardSwish":
            # The slope at -3 is not zero, so the least integer must lie clear of it.
            return -4.0, math.inf
    bounds = clip_bounds(graph, node)
    return bounds if bounds and bounds[0] <= 0 <= bounds[1] else None


def weight_axis(graph: Graph, node: Node) -> int | None:
    """The axis of a linear layer's constant weight that runs along the output's channels."""
    if node.op == "Conv":
        return 0
    if node.op == "ConvTranspose":
        return 1 if node.attributes.get("group", 1) == 1 else None
    if node.op == "Gemm":
        return 0 if node.attributes.get("transB") else 1
    return 1 if graph.constants[node.inputs[1]].ndim == 2 else None


def has_weight(graph: Graph, node: Node) -> bool:
    """Whether it is a float32 linear layer with a constant weight."""
    weight = node.input(1)
    return (
        node.op in LINEAR
        and weight in graph.constants
        and graph.is_float(weight)
        and graph.constants[weight].size > 0
        and node.inputs[0] not in graph.constants
    )


def _setting(graph: Graph, node: Node, index: int, default: float) -> float | None:
    if not node.input(index):
        return default
    values = graph.constants.get(node.inputs[index])
    return None if values is None else float(np.ravel(values)[0])
