"""The patterns that the passes look for. Each takes a float32 value, and gives one."""

import math

import numpy as np

from differential.draft import MisfitError

LOWEST = float(np.finfo(np.float32).min)


def need(condition):
    if not condition:
        raise MisfitError


def some_axes(g, x):
    need(x.rank > 0)
    return sorted(g.sample(range(x.rank), g.randint(1, min(x.rank, 3))))


def affine(g, x, shape):
    for _ in range(g.randint(0, 3)):
        shape = g.usually(shape, g.broadcasting(x.shape), x.shape[-1:], ())
        op_type = g.choice(["Add", "Mul", "Sub", "Div"])
        values = g.floats(shape)
        x = g.op(
            op_type,
            x,
            g.parameter(np.abs(values) + np.float32(0.5) if op_type == "Div" else values),
        )
    return x


def norm(g, x):
    axes = some_axes(g, x) if g.chance(0.3) or x.rank == 0 else [x.rank - 1]

    def mean(value):
        op_type = g.usually("ReduceMean", "ReduceSum", "ReduceMax")
        return g.along(op_type, value, g.usually(axes, some_axes(g, x)), keepdims=g.usually(1, 0))

    centre = mean(x) if g.chance(0.6) else None
    centred = g.op("Sub", x, centre) if centre else x
    squares = g.op("Pow", centred, 2) if g.chance(0.5) else g.op("Mul", centred, centred)
    spread = g.op("Add", mean(squares), g.choice([1e-5, 1e-2, 0.5]))
    shape = g.choice([x.shape[axes[0] :], g.broadcasting(x.shape)])
    form = g.randrange(5)
    if form == 0:
        return affine(g, g.op("Mul", centred, g.op("Pow", spread, -0.5)), shape)
    root = g.op("Sqrt", spread)
    if form == 1:
        return affine(g, g.op("Div", g.op("Sub", x, centre) if centre else x, root), shape)
    inverse = g.op("Reciprocal", root) if g.chance(0.5) else g.op("Div", 1, root)
    if form == 2 and centre:
        factor = g.op("Mul", inverse, g.parameter(g.floats(shape)))
        offset = g.op("Sub", g.parameter(g.floats(shape)), g.op("Mul", centre, factor))
        return g.op("Add", g.op("Mul", x, factor), offset)
    return affine(
        g, g.op("Div", centred, root) if form == 3 else g.op("Mul", centred, inverse), shape
    )


def product_of(g, factors):
    g.shuffle(factors)
    return g.op("Mul", g.op("Mul", *factors[:2]), factors[2])


def gelu(g, x):
    if g.chance(0.5):
        scaled = g.op("Div", x, math.sqrt(2)) if g.chance(0.5) else g.op("Mul", x, math.sqrt(0.5))
        curve = g.op("Erf", scaled)
    else:
        cube = g.op("Pow", x, 3) if g.chance(0.5) else g.op("Mul", g.op("Mul", x, x), x)
        inner = g.op("Add", x, g.op("Mul", cube, 0.044715))
        curve = g.op("Tanh", g.op("Mul", inner, math.sqrt(2 / math.pi)))
    return product_of(g, [x, 0.5, g.op("Add", curve, 1)])


def clip(g, x, low, high):
    return g.op("Clip", x, *(g.parameter(np.float32(g.usually(n, n + 1))) for n in (low, high)))


def swish(g, x):
    form = g.randrange(4)
    if form == 0:
        return g.op("Mul", x, g.op("Sigmoid", x))
    if form == 1:
        gate = g.op("HardSigmoid", x, alpha=g.usually(1 / 6, 0.2), beta=g.usually(0.5, 0.4))
        return g.op("Mul", x, gate)
    gate = clip(g, g.op("Add", x, 3), 0, 6)
    return g.op("Div", g.op("Mul", x, gate), 6) if form == 2 else product_of(g, [x, gate, 1 / 6])


def linear(g, x, columns=None):
    need(x.rank > 0)
    columns = columns or g.choice([1, 3, 8, 17, 40, x.shape[-1]])
    weight = g.floats((x.shape[-1], columns)) / np.float32(math.sqrt(x.shape[-1]))
    if x.rank > 1 and g.chance(0.4):
        rows = g.reshape(x, [x.size // x.shape[-1], x.shape[-1]])
        bias = g.parameter(g.floats(g.usually((columns,), (), (rows.shape[0], 1))))
        scales = {"alpha": g.usually(1.0, 0.5), "beta": g.usually(1.0, 2.0, 0.0)}
        y = g.op("Gemm", rows, g.parameter(weight.T.copy()), bias, transB=1, **scales)
        return g.reshape(y, [*x.shape[:-1], columns])
    if g.chance(0.2):
        return g.op("MatMul", x, g.op("Transpose", g.parameter(weight.T.copy())))
    return g.op("MatMul", x, g.parameter(weight))


def layer(g, x):
    y = linear(g, x)
    return finished(g, affine(g, y, y.shape[-1:]))


def finished(g, y):
    """With what a product's or a convolution's kernel takes in."""
    for _ in range(g.randint(0, 2)):
        y = g.choice(
            [gelu, swish, lambda g, y: g.op("Relu", y), lambda g, y: g.op("Add", y, g.like(y))]
        )(g, y)
    return y


def masked(g, scores):
    shape = g.choice([scores.shape[-2:], (*g.broadcasting(scores.shape[:-1]), scores.shape[-1])])
    shape = g.usually(shape, g.broadcasting(scores.shape))
    keep = np.asarray(g.arrays.random(shape) < 0.75)
    fill = g.choice([LOWEST, -math.inf, -10000.0])
    given = g.choice([g.input, g.constant])
    if g.chance(0.5):
        return g.op("Add", scores, given(np.where(keep, 0, fill).astype(np.float32)))
    if g.chance(0.5):
        return g.op("Where", given(keep), scores, fill)
    return g.op("Where", given(~keep), fill, scores)


def attention(g, x):
    need(2 <= x.rank <= 3)
    heads, size = g.randint(1, 3), g.choice([2, 5, 16])
    if x.rank == 2:
        q, k, v = (linear(g, x, size) for _ in range(3))
        keys = g.op("Transpose", k, perm=[1, 0])
    else:
        split = [*x.shape[:2], heads, size]
        if g.chance(0.3):
            packed = g.reshape(linear(g, x, 3 * heads * size), [*x.shape[:2], 3, heads, size])
            packed = g.op("Transpose", packed, perm=[2, 0, 3, 1, 4])
            q, k, v = (g.op("Gather", packed, g.ints(g.usually(i, 0))) for i in range(3))
            keys = g.op("Transpose", k, perm=[0, 1, 3, 2])
        else:
            q, k, v = (g.reshape(linear(g, x, heads * size), split) for _ in range(3))
            q, v = (g.op("Transpose", value, perm=[0, 2, 1, 3]) for value in (q, v))
            keys = g.op("Transpose", k, perm=g.usually([0, 2, 3, 1], [0, 2, 1, 3]))
    if g.chance(0.3):
        q, keys = g.op("Mul", q, 0.7), g.op("Mul", keys, 0.7)
    scores = g.op("MatMul", q, keys)
    for _ in range(g.randint(0, 3)):
        scores = masked(g, scores) if g.chance(0.5) else g.op(g.choice(["Mul", "Div"]), scores, 0.8)
    weights = g.op("Softmax", scores, axis=g.usually(scores.rank - 1, scores.rank - 2))
    if g.chance(0.5):
        weights = g.op("Where", g.op("IsNaN", weights), 0, weights)
    y = g.op("MatMul", g.op("Mul", weights, 2) if g.slips() else weights, v)
    if y.rank != 4:
        return y
    y = g.op("Transpose", y, perm=[0, 2, 1, 3])
    return g.reshape(y, [*y.shape[:2], y.shape[2] * y.shape[3]])


def padded(g, x, fill):
    amounts = [g.usually(0, 1) if axis < 2 else g.randint(0, 2) for axis in [*range(x.rank)] * 2]
    if g.slips() and x.shape[-1] > 2:
        amounts[-1] = -1
    mode = g.usually("constant", "edge", "reflect")
    need(mode == "constant" or (min(amounts) >= 0 and min(x.shape) > 2))
    return g.op(
        "Pad", x, g.ints(amounts), g.parameter(np.float32(g.usually(fill, 0, 1))), mode=mode
    )


def window_of(g, x):
    spatial = x.shape[2:]
    window = (
        [min(size, 3) for size in spatial]
        if g.chance(0.5)
        else [g.randint(1, min(n, 4)) for n in spatial]
    )
    attributes = {"kernel_shape": window, "strides": [g.choice([1, 1, 2]) for _ in spatial]}
    if g.chance(0.6):
        attributes["pads"] = [g.randint(0, size - 1) for size in window * 2]
    elif g.chance(0.3) and all(np.greater_equal(window, attributes["strides"])):
        attributes["auto_pad"] = g.choice(["SAME_UPPER", "SAME_LOWER"])
    return attributes


def batch_norm(g, x):
    need(x.rank > 1)
    scale, bias, mean, variance = (g.floats(x.shape[1:2]) for _ in range(4))
    statistics = scale, bias, mean, np.abs(variance) + np.float32(0.3)
    return g.op("BatchNormalization", x, *map(g.parameter, statistics))


def convolution(g, x):
    need(3 <= x.rank <= 5)
    channels_last = g.chance(0.2)
    if channels_last:
        x = g.op("Transpose", x, perm=[0, x.rank - 1, *range(1, x.rank - 1)])
    if g.chance(0.15):
        x = batch_norm(g, x)
    if g.chance(0.3):
        x = padded(g, x, 0)
    attributes = window_of(g, x)
    channels = x.shape[1]
    groups = g.choice([1, 1, channels, *(n for n in (2, 3) if channels % n == 0)])
    each = g.choice([1, 2] if groups > 3 else [1, 3, 8, 17, channels // groups])
    transposed = g.chance(0.15) and "auto_pad" not in attributes
    if "auto_pad" not in attributes and all(n > 6 for n in x.shape[2:]) and g.chance(0.3):
        attributes["dilations"] = [g.randint(1, 2) for _ in x.shape[2:]]
    shape = (channels, each) if transposed else (each * groups, channels // groups)
    weight = g.floats((*shape, *attributes["kernel_shape"]))
    operands = [g.parameter(weight / np.float32(math.sqrt(weight[0].size)))]
    if g.chance(0.6):
        operands.append(g.parameter(g.floats((each * groups,))))

    def convolved():
        y = g.op(
            "ConvTranspose" if transposed else "Conv", x, *operands, group=groups, **attributes
        )
        return affine(
            g, batch_norm(g, y) if g.chance(0.4) else y, (y.shape[1], *[1] * (y.rank - 2))
        )

    y = finished(g, g.op("Add", convolved(), convolved()) if g.slips() else convolved())
    return g.op("Transpose", y, perm=[0, *range(2, y.rank), 1]) if channels_last else y


def pool(g, x):
    need(3 <= x.rank <= 5)
    is_max = g.chance(0.5)
    if g.chance(0.5):
        x = padded(g, x, g.choice([0, LOWEST]) if is_max else 0)
    attributes = window_of(g, x)
    if not is_max:
        attributes["count_include_pad"] = g.randint(0, 1)
    # ONNX's inference would count a last window that starts in the padding.
    if (
        "auto_pad" not in attributes
        and "pads" not in attributes
        and min(attributes["kernel_shape"]) > 1
    ):
        attributes["ceil_mode"] = g.randint(0, 1)
    y = g.op("MaxPool" if is_max else "AveragePool", x, **attributes)
    return clip(g, y, -9, 9)


def quantization(g, x):
    """A round trip, or two with something that moves data between them."""
    dtype = g.choice([np.uint8, np.int8])

    def parameters(value):
        axis = g.randrange(value.rank) if value.rank and g.opset >= 13 and g.chance(0.3) else None
        shape = () if axis is None else (value.shape[axis],)
        scale = np.asarray(np.abs(g.floats(shape)) / 40 + 0.01, np.float32)
        zero_point = np.asarray(g.arrays.integers(0, 128, shape), dtype)
        return [g.parameter(scale), g.constant(zero_point)], {} if axis is None else {"axis": axis}

    def round_trip(value, how):
        integers = g.op("QuantizeLinear", value, *how[0], **how[1])
        back = parameters(value) if g.slips() else how
        return g.op("DequantizeLinear", integers, *back[0], **back[1])

    how = parameters(x)
    y = round_trip(x, how)
    if g.chance(0.3):
        return y
    moved = g.choice([lambda g, y: y, lambda g, y: g.op("Relu", y), transpose, regroup, linear])(
        g, y
    )
    return round_trip(moved, how if not how[1] or moved.shape == y.shape else parameters(moved))


def dynamic_quantization(g, x):
    need(x.rank > 1)
    integers, scale, zero_point = g.exactly("DynamicQuantizeLinear", x, results=3)
    # Seven bits, since ONNX Runtime's products saturate on some processors.
    weight = g.arrays.integers(-64, 64, (x.shape[-1], g.choice([3, 20])), np.int8)
    offset = g.constant(g.usually(0, 3), np.int8)
    sums = g.op("MatMulInteger", integers, g.parameter(weight), zero_point, offset)
    y = g.op("Mul", g.op("Cast", sums, to=1), g.op("Mul", scale, 0.01))
    return affine(g, y, y.shape[-1:])


def transpose(g, x):
    need(x.rank > 1)
    return g.op("Transpose", x, perm=g.sample(range(x.rank), x.rank))


def regroup(g, x):
    """Merges two axes or splits one."""
    need(x.rank > 0)
    shape, axis = list(x.shape), g.randrange(x.rank)
    if axis + 1 < x.rank and g.chance(0.5):
        shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
    else:
        factor = g.choice([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
        shape[axis : axis + 1] = [factor, shape[axis] // factor]
    if g.slips():
        g.shuffle(shape)
    return g.reshape(x, shape)


def scales(g, x):
    return affine(g, x, g.broadcasting(x.shape))


FUSIONS = [
    *(norm, gelu, swish, layer, attention, convolution, pool) * 2,
    *(batch_norm, quantization, dynamic_quantization, transpose, regroup, scales),
]
