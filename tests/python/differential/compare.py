"""Runs one seed's graph on both engines, and accounts for any difference."""

import copy
from dataclasses import dataclass

import numpy as np
from onnx import helper, numpy_helper

import sprat
from differential.draft import Draft
from differential.fusions import FUSIONS
from differential.operators import OPERATORS
from onnx_cases.case import onnx_runtime

TOLERANCE = 1e-4
#: A few units in the last place of a float32.
ROUNDING = 5e-7
#: The second count is for a result that hangs on one exact rounding, as x / (1 + tanh(x)) does.
NOISY_RUNS = 24, 500
#: An infinity that a node makes of a finite operand this large is an overflow.
HUGE = 1e37
#: Their error follows the size of their terms, or of their range, and not that of their result.
ABSOLUTE_ERROR = [
    *("MatMul", "Gemm", "Conv", "ConvTranspose", "AveragePool", "GlobalAveragePool"),
    *("ReduceMean", "ReduceSum", "CumSum", "Resize", "BatchNormalization"),
    *("InstanceNormalization", "LayerNormalization", "LogSoftmax", "Sigmoid", "Tanh", "Erf"),
    *("Sin", "Cos", "Elu", "Selu", "Softplus", "HardSigmoid"),
]
#: ONNX does not say what these make of a NaN, and ONNX Runtime's answer depends on where it lies.
LOSE_NAN = [
    *("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "ReduceLogSumExp", "Relu", "Clip"),
    *("HardSigmoid", "Sign", "Cast", "PRelu", "QuantizeLinear", "DynamicQuantizeLinear"),
]


@dataclass
class Verdict:
    #: "same", "rounding", "nan", "overflow", "invalid" (for ONNX Runtime) or "different".
    kind: str
    detail: str = ""


def random_graph(seed):
    g = Draft(seed)
    shape = [
        g.choice([1, 2, 2, 3, 4, 4, 6, 8, 9, 17]) for _ in range(g.choice([1, 2, 3, 3, 4, 4, 5]))
    ]
    while np.prod(shape) > 1500:
        shape[int(np.argmax(shape))] //= 2
    x = g.input(g.floats(shape))
    g.values.append(x)
    ends, steps = [x], g.randint(1, 5)
    while len(ends) <= steps:
        start = g.choice(ends) if g.chance(0.15) else ends[-1]
        if end := g.attempt(g.choice(FUSIONS if g.chance(0.55) else OPERATORS), start):
            ends.append(end)
    read = {name for node in g.nodes for name in node.input}
    g.outputs += [end for end in ends[1:] if end.name not in read or end is ends[-1]]
    return g.model(dynamic_share=g.choice([0, 0, 0.3, 1])), g.feeds


def distance(a, b):
    """Equal infinities and two NaNs are 0 apart, and anything else is infinitely far from those."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    with np.errstate(invalid="ignore"):
        gap = np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, gap)


def excess(actual, expected):
    size = np.abs(np.nan_to_num(np.asarray(expected, np.float64), posinf=0, neginf=0))
    return distance(actual, expected) - TOLERANCE * (size + 0.1)


def every_value(proto, feeds):
    exposed = copy.deepcopy(proto)
    names = [name for node in proto.graph.node for name in node.output]
    del exposed.graph.output[:]
    exposed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return dict(zip(names, onnx_runtime(exposed).run(None, feeds), strict=True))


def sensitivity(proto, feeds, values, expected, runs):
    """How far ONNX Runtime's own outputs move when each node rounds differently."""
    noisy, noise_sizes = copy.deepcopy(proto), {}
    del noisy.graph.node[:]
    for node in map(copy.deepcopy, proto.graph.node):
        name = node.output[0]
        if values[name].dtype != np.float32:
            noisy.graph.node.append(node)
            continue
        size = np.abs(np.nan_to_num(values[name], posinf=0, neginf=0))
        if node.op_type in ABSOLUTE_ERROR:
            size = np.full_like(size, size[size < 1e30].max(initial=1))
        noise_sizes[f"{name}_noise"] = ROUNDING * np.where(size < 1e30, size, 0)
        node.output[0] = f"{name}_exact"
        noisy.graph.node.extend(
            [node, helper.make_node("Add", [node.output[0], f"{name}_noise"], [name])]
        )
        noisy.graph.input.append(helper.make_tensor_value_info(f"{name}_noise", 1, size.shape))
    session, generator = onnx_runtime(noisy), np.random.default_rng(0)
    moves = [np.zeros(array.shape) for array in expected]
    for run in range(runs):
        # Some nodes stay exact in the later runs, or no result could cancel to just 0.
        is_noisy = (run < NOISY_RUNS[0]) | (generator.random(len(noise_sizes)) < 0.4)
        noise = {
            name: np.asarray(on * size * generator.uniform(-1, 1, size.shape), np.float32)
            for (name, size), on in zip(noise_sizes.items(), is_noisy, strict=True)
        }
        results = session.run(None, feeds | noise)
        moves = [
            np.maximum(m, distance(r, e)) for m, r, e in zip(moves, results, expected, strict=True)
        ]
    return moves


def overflows(node, values):
    """Merging two scales moves the point at which they overflow."""
    if node.op_type not in ("Mul", "Div", "Add", "Sub", "MatMul", "Gemm"):
        return False
    sizes = [np.abs(values[name]) for name in node.input]
    has_huge = any((np.isfinite(size) & (size > HUGE)).any() for size in sizes)
    return has_huge and not np.isfinite(values[node.output[0]]).all()


def explained(proto, feeds, actual, expected):
    values = every_value(proto, feeds)
    values |= {
        weight.name: numpy_helper.to_array(weight) for weight in proto.graph.initializer
    } | feeds
    for runs in NOISY_RUNS:
        moves = sensitivity(proto, feeds, values, expected, runs)
        triples = zip(actual, expected, moves, strict=True)
        if all((excess(a, e) <= 4 * m).all() for a, e, m in triples):
            return Verdict("rounding")
    if any(overflows(node, values) for node in proto.graph.node):
        return Verdict("overflow")
    for node in proto.graph.node:
        if node.op_type in LOSE_NAN and np.isnan(values[node.input[0]]).any():
            return Verdict("nan")
    gaps = [float(distance(a, e).max(initial=0)) for a, e in zip(actual, expected, strict=True)]
    return Verdict("different", f"the outputs differ by up to {gaps}")


def judge(proto, feeds, backends=("cpu",), change=lambda outputs: outputs):
    """`change` stands between sprat and the comparison, so that a test can plant a fault."""
    try:
        expected = onnx_runtime(proto).run(None, feeds)
    except Exception as error:  # noqa: BLE001, as ONNX Runtime's errors share no base class.
        return Verdict("invalid", str(error))
    try:
        model = sprat.load(
            proto.SerializeToString(), backends=backends, threads=1, keep_small_parts=True
        )
        actual = change(list(model.run(feeds)))
    except sprat.Error as error:
        return Verdict("different", str(error))
    types = [[(array.dtype, array.shape) for array in arrays] for arrays in (actual, expected)]
    if types[0] != types[1]:
        return Verdict("different", f"the outputs are {types[0]}, not {types[1]}")
    if all((excess(a, e) <= 0).all() for a, e in zip(actual, expected, strict=True)):
        return Verdict("same")
    return explained(proto, feeds, actual, expected)
