"""What stands around the patterns. Each takes a float32 value, and gives one."""

import numpy as np
from onnx import TensorProto

from differential.fusions import clip, need, regroup, some_axes, transpose

UNARY = [
    *("Abs", "Neg", "Relu", "Sigmoid", "Tanh", "Erf", "Sin", "Cos", "Atan", "Softplus"),
    *("Softsign", "Elu", "Selu", "LeakyRelu", "HardSigmoid", "Identity", "Floor", "Ceil"),
    *("Round", "Sign"),
]


def unary(g, x):
    return g.op(g.choice(UNARY), x)


def of_positives(g, x):
    positive = g.exactly("Add", g.exactly("Abs", x), g.constant(0.25, np.float32))
    if g.chance(0.4):
        return g.op("Pow", positive, g.choice([-2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3]))
    return g.op(g.choice(["Sqrt", "Log", "Reciprocal"]), positive)


def partner(g, x):
    if g.chance(0.5):
        return g.like(x)
    return g.choice([g.input, g.constant])(g.floats(g.broadcasting(x.shape)))


def binary(g, x):
    return g.op(g.choice(["Add", "Sub", "Mul", "Min", "Max", "PRelu"]), x, partner(g, x))


def neutral(g, x):
    op_type, number = g.choice([("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Mul", 0)])
    shape = (
        *[g.randint(1, 2)] * g.randint(0, 1),
        *(g.randint(1, 3) if n == 1 else 1 for n in x.shape),
    )
    return g.op(op_type, x, g.constant(np.full(shape, number, np.float32)))


def clamps(g, x):
    for _ in range(2):
        low = g.choice([-2, -0.5, 0, 1])
        x = clip(g, x, low, low + g.choice([1, 2, 6]))
    return x


def selection(g, x):
    condition = g.op(g.choice(["Less", "Greater"]), x, partner(g, x))
    if g.chance(0.3):
        condition = g.exactly("Not", condition)
    return g.op("Where", condition, partner(g, x), x)


def casts(g, x):
    # ONNX Runtime drops a cast to float16 and back even with its optimisations off.
    to = g.choice([TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL, TensorProto.DOUBLE])
    y = g.exactly(
        "Cast", g.exactly("Clip", x, *(g.constant(n, np.float32) for n in (-99, 99))), to=to
    )
    if y.dtype.kind == "i" and g.chance(0.6):
        y = g.exactly(
            g.choice(["Div", "Mod", "Mul", "Sub"]), y, g.constant(g.choice([2, -3]), y.dtype)
        )
    return g.exactly("Cast", y, to=TensorProto.FLOAT)


def reduction(g, x):
    kind = g.choice(["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"])
    return g.along(f"Reduce{kind}", x, some_axes(g, x), keepdims=g.randint(0, 1))


def any_axis(g, x):
    need(x.rank > 0)
    return g.randrange(-x.rank, x.rank)


def along_an_axis(g, x):
    axis = any_axis(g, x)
    if g.chance(0.3):
        return g.op("CumSum", x, g.ints(axis), exclusive=g.randint(0, 1), reverse=g.randint(0, 1))
    return g.op(g.choice(["Softmax", "LogSoftmax"]), x, axis=axis)


def whole_norm(g, x):
    need(x.rank > 2)
    if g.chance(0.5):
        parameters = (g.parameter(g.floats(x.shape[1:2])) for _ in range(2))
        return g.op("InstanceNormalization", x, *parameters, epsilon=0.01)
    axis = any_axis(g, x)
    parameters = (g.parameter(g.floats(x.shape[axis:])) for _ in range(2))
    return g.op("LayerNormalization", x, *parameters, axis=axis, epsilon=0.01)


def excitation(g, x):
    need(x.rank > 2)
    return g.op(
        "Mul", x, g.op("Sigmoid", g.op(g.choice(["GlobalAveragePool", "GlobalMaxPool"]), x))
    )


def slicing(g, x):
    axes = some_axes(g, x)
    steps = [g.choice([1, 1, 2, -1, -2]) for _ in axes]
    starts = [g.randrange(-x.shape[axis], x.shape[axis]) for axis in axes]
    ends = [
        g.choice([step * 2**40, start + 2 * step])
        for start, step in zip(starts, steps, strict=True)
    ]
    return g.op("Slice", x, *map(g.ints, (starts, ends, axes, steps)))


def gather(g, x):
    axis = any_axis(g, x)
    size = x.shape[axis]
    evenly = np.arange(g.randrange(size), size, g.randint(1, 2))
    anyhow = g.arrays.integers(-size, size, g.choice([(), (1,), (3,), (2, 2)]))
    return g.op("Gather", x, g.parameter(g.choice([evenly, anyhow])), axis=axis)


def concatenation(g, x):
    return g.op("Concat", *(g.like(x) for _ in range(g.randint(0, 2))), x, axis=any_axis(g, x))


def halves(g, x):
    axis = any_axis(g, x)
    need(x.shape[axis] % 2 == 0)
    count = {"num_outputs": 2} if g.opset >= 18 else {}
    first, second = g.exactly("Split", x, results=2, axis=axis, **count)
    if g.chance(0.5):
        return g.op("Mul", first, g.op("Sigmoid", second))
    return g.op("Concat", *g.sample([first, second], 2), axis=g.usually(axis, 0))


def unit_axes(g, x):
    units = [axis for axis, size in enumerate(x.shape) if size == 1]
    if units and g.chance(0.6):
        return g.along("Squeeze", x, [g.choice(units)])
    return g.along("Unsqueeze", x, [g.randint(0, x.rank)])


def repetition(g, x):
    if g.chance(0.3):
        return g.op("Tile", x, g.ints([g.choice([1, 1, 2]) for _ in x.shape]))
    return g.op(
        "Expand", x, g.ints([g.randint(1, 3) if n == 1 else g.choice([1, n]) for n in x.shape])
    )


def resize(g, x):
    need(x.rank == 4)
    factors = g.constant([1, 1, g.choice([1, 2, 1.5]), g.choice([0.5, 2, 3])], np.float32)
    mode = g.choice(["nearest", "linear"])
    coordinates = g.choice(
        ["asymmetric", "half_pixel", "align_corners"] if mode == "linear" else ["asymmetric"]
    )
    no_region = g.constant([], np.float32)
    return g.op(
        "Resize", x, no_region, factors, mode=mode, coordinate_transformation_mode=coordinates
    )


def product(g, x):
    need(x.rank > 1)
    other = g.op("Transpose", g.like(x), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    return g.op("Mul", g.op("MatMul", *g.sample([x, other], 2)), 0.25)


def between_transposes(g, x):
    need(x.rank > 1)
    perm = g.sample(range(x.rank), x.rank)
    y = g.op("Transpose", x, perm=perm)
    for _ in range(g.randint(1, 2)):
        y = g.choice([unary, binary, reduction, along_an_axis, slicing, concatenation])(g, y)
    return g.op("Transpose", y, perm=g.usually(np.argsort(perm).tolist(), perm))


def shuffle(g, x):
    return regroup(g, transpose(g, regroup(g, x)))


OPERATORS = [
    *(unary, of_positives, binary, neutral, clamps, selection, casts, reduction, along_an_axis),
    *(whole_norm, excitation, slicing, gather, concatenation, halves, unit_axes, repetition),
    *(resize, product, between_transposes, between_transposes, shuffle),
]
