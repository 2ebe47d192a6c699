"""Exporters' spellings are recognised, and compute what ONNX Runtime does without rewrites."""

import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

from small_models import parse, random
from sprat._calls import begin, finish
from sprat._load import loading


def rewritten(graph, feeds, **weights):
    """Checks the results for each of `feeds`, and counts the optimised graph's operators."""
    model = parse(graph, **weights)
    model.opset_import[0].version = 17  # The last in which ReduceMean's axes are an attribute.
    onnx.checker.check_model(model)
    data = model.SerializeToString()

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    reference = onnxruntime.InferenceSession(data, options)
    loaded = finish(begin(), loading(data, {"threads": 1}, keeps_text=True))
    for feed in feeds:
        outputs = loaded.run(feed)
        for index, expected in enumerate(reference.run(None, feed)):
            np.testing.assert_allclose(outputs[index], expected, rtol=1e-4, atol=1e-4, strict=True)

    text = loaded._native.method().text()
    return Counter(re.findall(r"^ +%.*? = (\w+)\(", text, re.MULTILINE))


ROWS = [{"x": random(3, 8)}, {"x": random(1, 8)}]


def on_rows(constants, nodes):
    return f"(float[n,8] x) => (float[n,8] y) <{constants}> {{ {nodes} }}"


NORM_CONSTANTS = (
    "float one = {1.0}, float two = {2.0}, float minus_half = {-0.5}, float e = {0.00001}"
)
NORMS = {
    "torch layer norm": """
        m = ReduceMean<axes=[-1]>(x)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean<axes=[-1]>(p)
        a = Add(v, e)  s = Sqrt(a)  n = Div(d, s)  g = Mul(n, G)  y = Add(g, B)""",
    "layer norm that subtracts twice": """
        m = ReduceMean<axes=[1]>(x)  d = Sub(x, m)  p = Mul(d, d)  v = ReduceMean<axes=[-1]>(p)
        again = Sub(x, m)  a = Add(e, v)  s = Sqrt(a)  n = Div(again, s)
        g = Mul(G, n)  y = Add(B, g)""",
    "keras layer norm": """
        m = ReduceMean<axes=[1]>(x)  d = Sub(x, m)  p = Mul(d, d)  v = ReduceMean<axes=[1]>(p)
        a = Add(v, e)  s = Sqrt(a)  r = Reciprocal(s)  f = Mul(r, G)
        scaled = Mul(x, f)  moved = Mul(m, f)  offset = Sub(B, moved)  y = Add(scaled, offset)""",
    "rms norm between idle casts": """
        c = Cast<to=1>(x)  p = Pow(c, two)  v = ReduceMean<axes=[-1]>(p)  a = Add(v, e)  s = Sqrt(a)
        r = Div(one, s)  n = Mul(c, r)  k = Cast<to=1>(n)  y = Mul(G, k)""",
    "rms norm by a power, with an offset scale": """
        p = Mul(x, x)  v = ReduceMean<axes=[-1]>(p)  a = Add(v, e)  r = Pow(a, minus_half)
        n = Mul(x, r)  g = Add(one, G)  y = Mul(n, g)""",
}


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_becomes_one_node(name):
    graph = on_rows(NORM_CONSTANTS, NORMS[name])
    assert rewritten(graph, ROWS, G=random(8, seed=1), B=random(8, seed=2)) == {"normalize": 1}


def test_a_norm_without_keepdims_is_another_function():
    nodes = NORMS["torch layer norm"].replace("axes=[-1]", "axes=[-1], keepdims=0")
    graph = on_rows(NORM_CONSTANTS, nodes).replace("[n,8]", "[8,8]")
    assert "normalize" not in rewritten(graph, [{"x": random(8, 8)}], G=random(8), B=random(8))


ACTIVATION_CONSTANTS = """float one = {1.0}, float half = {0.5}, float root = {1.4142135},
    float zero = {0.0}, float three = {3.0}, float six = {6.0}, float cubic = {0.044715},
    float slope = {0.7978846}"""


@pytest.mark.parametrize(
    ("operator", "nodes"),
    [
        ("gelu", "d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half)"),
        (
            "gelu",
            """h = Mul(x, half)  p = Pow(x, three)  c = Mul(p, cubic)  s = Add(x, c)
               u = Mul(s, slope)  t = Tanh(u)  a = Add(t, one)  y = Mul(h, a)""",
        ),
        ("silu", "s = Sigmoid(x)  y = Mul(x, s)"),
        ("hard_swish", "s = HardSigmoid<alpha=0.16666667>(x)  y = Mul(x, s)"),
        ("hard_swish", "a = Add(x, three)  c = Clip(a, zero, six)  m = Mul(x, c)  y = Div(m, six)"),
    ],
)
def test_an_activation_becomes_one_node(operator, nodes):
    assert rewritten(on_rows(ACTIVATION_CONSTANTS, nodes), ROWS) == {operator: 1}


def test_a_hard_sigmoid_with_its_default_slope_makes_no_hard_swish():
    graph = on_rows(ACTIVATION_CONSTANTS, "s = HardSigmoid(x)  y = Mul(x, s)")
    assert "hard_swish" not in rewritten(graph, ROWS)


SELF_ATTENTION = """(float[b,n,8] x, float[b,n] keep) => (float[b,n,8] y)
    <int64[4] heads = {0,0,2,4}, int64[3] joined = {0,0,8}, int64[2] middle = {1,2},
     int64[1] first = {0}, int64[1] third = {2}, int64[1] last = {3}, int64[1] end = {4},
     int64[1] rest = {-1}, float zero = {0.0}, float one = {1.0}, float two = {2.0},
     float lowest = {-3.4028234e38}> {
    xq = MatMul(x, Q)  rq = Reshape(xq, heads)  q = Transpose<perm=[0,2,1,3]>(rq)
    xk = MatMul(x, K)  rk = Reshape(xk, heads)
    xv = MatMul(x, V)  rv = Reshape(xv, heads)  v = Transpose<perm=[0,2,1,3]>(rv)
    row = Unsqueeze(keep, middle)
    WEIGHTS
    sum = MatMul(p, v)  back = Transpose<perm=[0,2,1,3]>(sum)  y = Reshape(back, joined)
}"""
ATTENTION_WEIGHTS = {
    "divided scores and an added mask": """
        t = Transpose<perm=[0,2,3,1]>(rk)  s = MatMul(q, t)  d = Div(s, two)
        drop = Sub(one, row)  mask = Mul(drop, lowest)  a = Add(d, mask)  p = Softmax(a)""",
    "masked fill": """
        t = Transpose<perm=[0,2,3,1]>(rk)  d = Div(q, two)  s = MatMul(d, t)
        drop = Equal(row, zero)  shape = Shape(s)  mask = Expand(drop, shape)
        a = Where(mask, lowest, s)  p = Softmax(a)""",
    "scaled dot product attention, as torch writes it": """
        k = Transpose<perm=[0,2,1,3]>(rk)  size = Shape(k)
        batch = Slice(size, first, third)  length = Slice(size, third, last)
        depth = Slice(size, last, end)
        flat_shape = Concat<axis=0>(rest, length, depth)  flat = Reshape(k, flat_shape)
        swapped = Transpose<perm=[0,2,1]>(flat)
        t_shape = Concat<axis=0>(batch, depth, length)  t = Reshape(swapped, t_shape)
        count = Cast<to=1>(depth)  root = Sqrt(count)  scale = Div(one, root)
        half_scale = Sqrt(scale)  sq = Mul(q, half_scale)  st = Mul(t, half_scale)
        s = MatMul(sq, st)  mask = Log(row)  a = Add(s, mask)  w = Softmax(a)
        nan = IsNaN(w)  p = Where(nan, zero, w)""",
}


@pytest.mark.parametrize("name", ATTENTION_WEIGHTS)
def test_attention_becomes_one_node(name):
    # The last sequence of the first batch is masked whole.
    masks = [[[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 0, 0, 0, 0]], [[1]]]
    feeds = [{"x": random(*np.shape(keep), 8), "keep": np.float32(keep)} for keep in masks]
    weights = {letter: random(8, 8, seed=seed) / 2 for seed, letter in enumerate("QKV", 1)}
    found = rewritten(SELF_ATTENTION.replace("WEIGHTS", ATTENTION_WEIGHTS[name]), feeds, **weights)
    assert (found["attention"], found["matmul"], found["transpose"]) == (1, 3, 4)
    assert not found.keys() & {"softmax", "div", "is_nan", "broadcast", "sqrt"}


def test_a_select_still_hides_a_key_that_is_nan():
    graph = """(float[1,2,4] q, float[1,4,3] k, float[1,3,4] v) => (float[1,2,4] y)
        <bool[3] keep = {1,1,0}, float lowest = {-3.4028234e38}> {
        s = MatMul(q, k)  a = Where(keep, s, lowest)  p = Softmax(a)  y = MatMul(p, v) }"""
    keys = random(1, 4, 3)
    keys[..., 2] = np.nan
    assert "attention" not in rewritten(
        graph, [{"q": random(1, 2, 4), "k": keys, "v": random(1, 3, 4)}]
    )


def test_a_tensorflow_block_loses_its_transposes_pad_and_batch_norm():
    graph = """(float[n,h,w,3] x) => (float[n,h,w,3] y) <int64[8] p = {0,1,1,0,0,1,1,0}> {
        padded = Pad(x, p)  first = Transpose<perm=[0,3,1,2]>(padded)  c = Conv(first, W)
        normed = BatchNormalization(c, S, B, M, V)  last = Transpose<perm=[0,2,3,1]>(normed)
        biased = Add(last, B)  r = Relu(biased)  y = Add(r, x) }"""
    statistics = {"S": random(3, seed=1), "B": random(3, seed=2), "M": random(3, seed=3)}
    statistics["V"] = np.float32([0.5, 1, 2])
    feeds = [{"x": random(2, 5, 6, 3)}, {"x": random(1, 1, 1, 3)}]
    assert rewritten(graph, feeds, W=random(3, 3, 3, 3), **statistics) == {
        "conv": 1,
        "clamp": 1,
        "add": 1,
    }


def test_a_gemm_between_reshapes_is_a_product_with_its_bias_and_residual():
    graph = """(float[b,n,8] x) => (float[b,n,8] y) <int64[2] rows = {-1,8}> {
        shape = Shape(x)  flat = Reshape(x, rows)  g = Gemm<transB=1, alpha=0.5>(flat, W, B)
        r = Reshape(g, shape)  s = Mul(r, S)  y = Add(s, x) }"""
    weights = {"W": random(8, 8, seed=1), "B": random(8, seed=2), "S": random(8, seed=3)}
    assert rewritten(graph, [{"x": random(2, 3, 8)}], **weights) == {"matmul": 1, "add": 2}
