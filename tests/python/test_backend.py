import subprocess
import sys

import numpy as np
import onnx
import pytest

import sprat
import sprat.backend
from small_models import LAYER, LAYER_WEIGHT, SUM_AND_DIFFERENCE, layer, parse, random

A, B = random(4, seed=1), random(4, seed=2)


def test_is_reached_through_the_package_alone():
    code = "import sprat; print(sprat.backend.supports_device('CPU'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}])
def test_prepared_model_takes_inputs_in_order_or_by_name(inputs):
    outputs = sprat.backend.prepare(parse(SUM_AND_DIFFERENCE), threads=1, rtol=1e-3).run(inputs)
    assert isinstance(outputs, tuple)
    np.testing.assert_array_equal(outputs[0], A + B)
    np.testing.assert_array_equal(outputs["difference"], A - B)


def test_run_model_takes_a_lone_array():
    x = random(2, 7)
    (y,) = sprat.backend.run_model(parse(LAYER, w=LAYER_WEIGHT), x)
    np.testing.assert_allclose(y, layer(x), atol=1e-5)


def test_run_node_honours_the_opset():
    x = random(2, 3, 4)
    node = onnx.helper.make_node("Softmax", ["x"], ["y"], axis=1)
    for version, axes in ((11, (1, 2)), (13, 1)):
        (y,) = sprat.backend.run_node(node, [x], opset_version=version)
        np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axes, keepdims=True), atol=1e-6)


def test_run_node_skips_absent_inputs():
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    (y,) = sprat.backend.run_node(node, [A, np.float32(0)])
    np.testing.assert_array_equal(y, np.minimum(A, 0))


def test_options_reach_load():
    with pytest.raises(sprat.Error, match="abacus"):
        sprat.backend.prepare(parse(SUM_AND_DIFFERENCE), backends=["abacus"])


def test_other_devices_are_refused():
    model = parse(SUM_AND_DIFFERENCE)
    assert sprat.backend.is_compatible(model)
    assert not sprat.backend.is_compatible(model, "CUDA")
    with pytest.raises(sprat.Error, match="CUDA"):
        sprat.backend.prepare(model, "CUDA")


def test_wrong_number_of_inputs():
    with pytest.raises(sprat.Error, match=r"expected 2 inputs \(a, b\), got 1"):
        sprat.backend.run_model(parse(SUM_AND_DIFFERENCE), [A])
