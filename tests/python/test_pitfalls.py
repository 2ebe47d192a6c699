"""Graphs that engines are known to get wrong, on every back end that runs floats in full."""

import numpy as np
import pytest

import sprat
from onnx_cases.case import assert_same, onnx_runtime, parse, random_inputs
from onnx_cases.pitfalls import CASES

pytestmark = pytest.mark.parametrize(
    "backends", [["reference"], ["cpu"], ["vulkan", "cpu"]], ids=",".join
)


def run(proto, inputs, backends):
    return sprat.load(proto.SerializeToString(), backends=backends, keep_small_parts=True).run(
        inputs
    )


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, backends):
    CASES[name].check(*backends)


def test_same_padding_counts_the_dilation(backends):
    """ONNX Runtime refuses it, and so gets the pads spelled out."""
    text = "(float[1,2,8] x, float[3,2,2] w) => (y) {{ y = Conv<dilations=[3], {}>(x, w) }}"
    automatic, explicit = (
        parse(text.format(how)) for how in ('auto_pad="SAME_LOWER"', "pads=[2,1]")
    )
    inputs = random_inputs(explicit)
    assert_same(run(automatic, inputs, backends), onnx_runtime(explicit).run(None, inputs))


def test_products_of_extreme_bytes_do_not_saturate(backends):
    proto = parse("(uint8[2,70] a, int8[70,2] b) => (y) { y = MatMulInteger(a, b) }")
    a, b = np.full((2, 70), 255, np.uint8), np.tile(np.int8([127, -128]), (70, 1))
    assert_same(run(proto, {"a": a, "b": b}, backends), [a.astype(np.int32) @ b])
