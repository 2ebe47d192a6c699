"""Models as ONNX Runtime's quantiser writes them, and forms that only ONNX's reference computes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

import sprat
from onnx_cases.case import assert_same, onnx_runtime, parse, random_inputs

CONVOLUTIONS = """(float[n,3,9,9] x, float[8,3,3,3] w0, float[8] b0, float[8,1,3,3] w1,
                   float[5,8] w2, float[5] b2) => (float[n,5] y)
  <float low = {0}, float high = {6}> {
  a = Conv<pads=[1,1,1,1]>(x, w0, b0)  b = Relu(a)  c = MaxPool<kernel_shape=[2,2]>(b)
  d = Conv<group=8, pads=[1,1,1,1]>(c, w1)  e = Clip(d, low, high)  f = Add(c, e)
  g = GlobalAveragePool(f)  h = Flatten(g)  y = Gemm<transB=1>(h, w2, b2) }"""

TRANSFORMER = """(float[2,n,16] x, float[16,16] wq, float[16,16] wk, float[16,16] wv,
                  float[16,16] wo, float[16] bo, float[16] gain) => (float[2,n,16] y)
  <int64[4] split = {0,0,2,8}, int64[3] joined = {0,0,16}> {
  q = MatMul(x, wq)  q4 = Reshape(q, split)  qt = Transpose<perm=[0,2,1,3]>(q4)
  k = MatMul(x, wk)  k4 = Reshape(k, split)  kt = Transpose<perm=[0,2,3,1]>(k4)
  v = MatMul(x, wv)  v4 = Reshape(v, split)  vt = Transpose<perm=[0,2,1,3]>(v4)
  scores = MatMul(qt, kt)  weights = Softmax(scores)  heads = MatMul(weights, vt)
  back = Transpose<perm=[0,2,1,3]>(heads)  flat = Reshape(back, joined)
  out = MatMul(flat, wo)  biased = Add(out, bo)  sum = Add(biased, x)
  y = LayerNormalization(sum, gain) }"""


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.pending = [inputs]

    def get_next(self):
        return self.pending.pop() if self.pending else None


def quantized(text, method, folder):
    """The inputs after the first become weights."""
    model = parse(text)
    del model.opset_import[1:]
    inputs = random_inputs(model)
    for value in model.graph.input[1:]:
        weight = inputs.pop(value.name) / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, value.name))
    del model.graph.input[1:]
    source, target = folder / "float.onnx", folder / "quantized.onnx"
    onnx.save(model, source)
    if method == "static":
        quantization.quantize_static(source, target, Calibration(inputs), per_channel=True)
    else:
        # With weights of all 8 bits, ONNX Runtime's products saturate on AVX2.
        quantization.quantize_dynamic(source, target, per_channel=True, reduce_range=True)
    return onnx.load(target), inputs


@pytest.mark.parametrize(
    ("text", "method", "operator"),
    [
        (CONVOLUTIONS, "static", "QuantizeLinear"),
        (TRANSFORMER, "static", "QuantizeLinear"),
        (TRANSFORMER, "dynamic", "MatMulInteger"),
    ],
    ids=["convolutions", "transformer", "dynamic"],
)
def test_agrees_with_onnx_runtime(text, method, operator, tmp_path):
    model, inputs = quantized(text, method, tmp_path)
    assert operator in {node.op_type for node in model.graph.node}
    (expected,) = onnx_runtime(model).run(None, inputs)
    for backend in ["reference", "cpu"]:
        (actual,) = sprat.load(model.SerializeToString(), backends=[backend]).run(inputs)
        # A sum in another order may flip an integer, which changes a few results a little.
        np.testing.assert_allclose(actual, expected, atol=0.03 * abs(expected).max())
        assert np.isclose(actual, expected, atol=1e-5).mean() > 0.8


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize(
    "text",
    [
        """(float[500] x, float16[500] h) => (a, b, c) <float s = {0.0003}, int16 z = {3}> {
          hs = Cast<to=10>(s)  a = QuantizeLinear(h, hs, z)
          b = QuantizeLinear<precision=10>(x, s, z)  c = QuantizeLinear<precision=1>(h, hs, z) }""",
        """(int16[50] i, float s, bfloat16 b) => (x, y) {
          x = DequantizeLinear<output_dtype=10>(i, s)
          y = DequantizeLinear<output_dtype=1>(i, b) }""",
        """(uint8[2,3,4] a, int8[4,5] b, uint8[2,3,1] rows) => (y) {
          y = MatMulInteger(a, b, rows) }""",
    ],
    ids=["precision", "output_dtype", "rows"],
)
def test_agrees_with_the_reference_of_onnx(text, backend):
    model = parse(text, opset=25)
    inputs = random_inputs(model)
    if "s" in inputs:
        inputs["b"] = np.asarray(0.3, ml_dtypes.bfloat16)
    actual = sprat.load(model.SerializeToString(), backends=[backend]).run(inputs)
    assert_same(actual, ReferenceEvaluator(model).run(None, inputs))


def test_a_vector_of_zero_points_is_for_the_rows():
    model = parse("(uint8[3,3] a, int8[3,2] b, uint8[3] z) => (y) { y = MatMulInteger(a, b, z) }")
    inputs = random_inputs(model)
    a, b, z = (array.astype(np.int32) for array in inputs.values())
    assert_same(sprat.load(model.SerializeToString()).run(inputs), [(a - z[:, None]) @ b])
