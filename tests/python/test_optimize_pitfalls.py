"""Graphs on which a rewrite that is right for sprat would mislead another engine."""

import numpy as np
import pytest

import sprat
from onnx_cases.case import assert_same, parse
from optimized import operators, optimized, session
from small_models import random

pytestmark = pytest.mark.usefixtures("folder")


def assert_agrees(model, inputs, max_rank=None):
    written = optimized(model, max_rank)
    assert_same(session("out.onnx").run(None, inputs), session("in.onnx").run(None, inputs))
    return written


def test_one_name_for_two_sizes():
    model = parse("""(float[n,4] x, float[n] k) => (float[a,b] y) <int64[1] rest = {-1}> {
        s = Shape(k)  t = Concat <axis = 0> (s, rest)  y = Reshape(x, t) }""")
    assert_agrees(model, {"x": random(6, 4), "k": random(3)})


@pytest.mark.parametrize("name", ["?", "None", "-1"])
def test_a_placeholder_is_no_name(name):
    model = parse("""(float[a,b,8] x, float[a,b] mask) => (float[a,b,c,4] y)
        <int64[2] heads = {-1,4}> {
        s = Shape(mask)  t = Concat <axis = 0> (s, heads)  y = Reshape(x, t) }""")
    for port in (*model.graph.input, *model.graph.output):
        for axis in port.type.tensor_type.shape.dim:
            if axis.dim_param:
                axis.dim_param = name
    inputs = {"x": random(1, 6, 8), "mask": random(1, 6)}
    assert_agrees(model, inputs)
    assert_same(sprat.load("in.onnx").run(inputs), [inputs["x"].reshape(1, 6, 2, 4)])


def test_a_branch_captures_a_dequantise_and_not_its_reshape():
    model = parse("""(bool c, float[2,24] x) => (float[1,48] y)
        <int64[5] a = {2,2,2,2,3}, float s = {0.05}, uint8 z = {5}> {
        r = Reshape(x, a)  q = QuantizeLinear(r, s, z)  d = DequantizeLinear(q, s, z)
        i = If(c) <then_branch = t () => (float[2,2,2,2,3] p) { p = Neg(d) },
                   else_branch = e () => (float[2,2,2,2,3] o) { o = Abs(d) }>
        y = Flatten <axis = 0> (i) }""")
    written = operators(assert_agrees(model, {"c": np.array(True), "x": random(2, 24)}, 4))
    assert written[written.index("If") - 1] == "DequantizeLinear"
