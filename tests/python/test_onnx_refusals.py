"""A graph that is wrong, or beyond sprat, gets an error that names the node and the cause."""

import numpy as np
import pytest

import sprat
from onnx_cases.case import parse, random_inputs

LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'

INVALID = {
    "(float x) => (b) { a = Mul(x, b)  b = Abs(a) }": 'Mul "a": .* cycle',
    "(float x) => (y) { y = Sub(x, nowhere) }": 'Sub "y": the value "nowhere" is not an input',
    "(float x) => (z) { y = Abs(x) }": 'the value "z" is not',
    "(float x) => (y) { y = Abs(x)  y = Neg(x) }": '"y" is defined more than once',
    "(float x) => (y) { y = Mul(x) }": 'Mul "y": input number 2 is missing',
    "(float x) => (y) { y = Abs(x, x) }": "2 inputs, but takes at most 1",
    "(float x, int64 i) => (y) { y = Add(x, i) }": 'Add "y": .*float32 and int64',
    "(float[2] x) => (y) { y = ReduceSum<keepdims=2>(x) }": "keepdims is 2, but must be 0 or 1",
    "(float[2] x) => (y) { y = Concat(x, x) }": '"axis" is missing',
    "(float[2] x) => (y) { y = Softmax<axis=1.0>(x) }": '"axis" must be an integer, but is a float',
    "(float[2] x) => (y) { y = Softmax<axis=-2>(x) }": "axis -2 is out of range for rank 1",
    "(float[2,5] a, float[6,2] b) => (y) { y = MatMul(a, b) }": 'MatMul "y": .*5 columns.*6 rows',
    "(float[2,2] a, float[3] c) => (y) { y = Gemm(a, a, c) }": "the bias has size 3 on axis 1",
    "(float[1,1,4] x, float[2,1,1] w, float[5] b) => (y) { y = Conv(x, w, b) }": "bias has 5",
    "(float[1,1,4] x) => (y) { y = MaxPool<kernel_shape=[2], strides=[0]>(x) }": r"strides \[0\]",
    "(float[1,1,4] x) => (y) { y = Conv<kernel_shape=[3]>(x, x) }": "kernel_shape has the size 3",
    "(float[2,2] x) => (y) { y = Transpose<perm=[0,0]>(x) }": r"perm \[0,0\]",
    "(float[6] x) => (y) <int64[2] s = {4,-1}> { y = Reshape(x, s) }": "6 elements",
    "(float[6] x) => (y) <int64[2] s = {-1,-1}> { y = Reshape(x, s) }": "one negative entry",
    "(float[6] x) => (y) <int64[1] a = {0}> { y = Squeeze(x, a) }": "axis 0 has size 6",
    "(float[6] x) => (a, b) <int64[2] s = {2,3}> { a, b = Split(x, s) }": "add up to 5",
    '(float[2,3] x) => (y) { y = Einsum<equation="ijk->i">(x) }': '"ijk" does not fit',
    "(float[2,3] x, float[2] s) => (y) { y = QuantizeLinear(x, s) }": (
        'QuantizeLinear "y": the scale has 2 values, but axis 1 has size 3'
    ),
    "(float[2,3] x, float[2,3] s) => (y) { y = QuantizeLinear(x, s) }": "without a block_size",
    "(float[2,3] x, float[3] s) => (y) { y = QuantizeLinear<axis=2>(x, s) }": "axis 2 is out of",
    "(float x, float s, int8 z) => (y) { y = QuantizeLinear<output_dtype=2>(x, s, z) }": "is uint8",
    "(int8[2,3] x, float[3] s, int8[2] z) => (y) { y = DequantizeLinear(x, s, z) }": "has size 2",
    "(int8[2] x, float s, uint8 z) => (y) { y = DequantizeLinear(x, s, z) }": "point is uint8",
    "(int8[7] x, float[2] s) => (y) { y = DequantizeLinear<block_size=3>(x, s) }": "but needs 3",
    "(int8[7] x, float[2] s) => (y) { y = DequantizeLinear<block_size=-1>(x, s) }": "positive",
    "(int8[2,2] a, int8[3] z) => (y) { y = MatMulInteger(a, a, z) }": "zero point has size 3",
    "(float[4,1,2] x, float[1,6,2] w, float[1,6,3] r) => (y) { y = GRU(x, w, r) }": (
        'GRU "y": .*weight has size 6 on axis 1, but needs 9'
    ),
    "(float[1,1,1] x) => (y) { y = RNN<clip=-1.0>(x, x, x) }": "clip is -1, but must be positive",
    "(float[1,8,3] x) => (y) { y = DFT(x) }": "size 1 for real numbers, or 2 for complex",
    "(float[1,8,1] x) => (y) <int64 n = {9}> { y = STFT(x, n, x, n) }": 'STFT "y": .*rank',
    "(float[1,8,1] x, float[9] w) => (y) <int64 n = {2}> { y = STFT(x, n, w) }": "has only 8",
    """(float[2] x, float[3] z, bool c) => (y) {
      y = If(c) <then_branch = t () => (a) { a = Add(x, z) }, else_branch = e () => (x) {}>
    }""": 'If "y": Add "a": ',
}

UNSUPPORTED = {
    "(float[2] x) => (y) { y = Relu<leak=0.5>(x) }": 'Relu "y": its attribute "leak" is not',
    '(float[2] x) => (y) { y = Gelu<approximate="fast">(x) }': 'approximate "fast" .*none, tanh',
    "(complex64[2] x) => (y) { y = Identity(x) }": 'input "x": the element type complex64',
    "(float[2] x) => (y) { y = Cast<to=15>(x) }": 'Cast "y": the element type complex128',
    "(int4[2] x) => (y) { y = Abs(x) }": 'Abs "y": .* of the type int4, .*cast it first',
    "(map(int64, float) x) => (x) {}": 'input "x" is a map',
    "(seq(seq(float)) x) => (x) {}": 'input "x" is .* a nested sequence',
    "(float[1,1,1,1,1,1,1,1,1,1,1,1,1] x) => (x) {}": "rank 13, above the limit of 12",
    f"""(float x) => (y) {{ y = local.Again(x) }}
    {LOCAL} Again (x) => (y) {{ y = local.Again(x) }}""": "a function calls itself",
    f"""(float x, bool c) => (y) {{
      a = Zig(x)  b = vendor.Zag(a)  d = local.Wrap(b)
      y = If(c) <then_branch = t () => (p) {{ p = Zig(d) }}, else_branch = e () => (d) {{}}> }}
    {LOCAL} Wrap (x) => (y) {{ y = Zog(x) }}
    {LOCAL} Unused (x) => (y) {{ y = Zug(x) }}
    """: r"Zig \(2 nodes\), Zog \(1 node\), vendor.Zag \(1 node\);",
}

# Each with the inputs that show the fault.
FAILING_RUNS = [
    *(
        (
            '(float[1,1,1] x, int32[1] n) => (y) { y = RNN(x, x, x, "", n) }',
            {"n": [length]},
            'RNN "y": sequence_lens has 1 values that are below 0 or above',
        )
        for length in (-1, 2)
    ),
    ("(float[4,2] t, int64[1] i) => (y) { y = Gather(t, i) }", {"i": [77]}, 'Gather "y": .*77'),
    ("(int64[1] a, int64[1] b) => (y) { y = Mod(a, b) }", {"b": [0]}, 'Mod "y": .*zero'),
    ("(float[6] x, int64[2] s) => (y) { y = Reshape(x, s) }", {"s": [-1, -1]}, "2 entries of -1"),
    ("(float[6] x, int64[2] s) => (y) { y = Reshape(x, s) }", {"s": [4, -1]}, "6 elements"),
    ("(int64[1] s) => (y) { y = ConstantOfShape(s) }", {"s": [-2]}, "at least 0, but is -2"),
    # The size 0 would mean "copy this axis", and so give [2, 0] where the expression says [0, 0].
    (
        "(float[2,m] x, float[m,m] z) => (y) { s = Shape(z)  y = Reshape(x, s) }",
        {"x": np.ones((2, 0)), "z": np.ones((0, 0))},
        'Reshape "y": .*at least 1, but comes to 0',
    ),
    (
        """(float[n,4] a, float[n,4] b) => (y) <int64[1] rest = {-1}> {
          sum = Add(a, b)  n = Shape<end=1>(a)  s = Concat<axis=0>(n, rest)  y = Reshape(sum, s)
        }""",
        {"a": np.ones((1, 4))},
        "one name differ: 1 and 3",
    ),
]


@pytest.mark.parametrize(
    ("text", "code", "pattern"),
    [(text, "invalid_model", pattern) for text, pattern in INVALID.items()]
    + [(text, "unsupported", pattern) for text, pattern in UNSUPPORTED.items()],
    ids=[*INVALID.values(), *UNSUPPORTED.values()],
)
def test_refused_when_loaded(text, code, pattern):
    with pytest.raises(sprat.Error, match=pattern) as refusal:
        sprat.load(parse(text).SerializeToString())
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("text", "inputs", "pattern"), FAILING_RUNS, ids=[run[2] for run in FAILING_RUNS]
)
def test_refused_when_run(text, inputs, pattern):
    proto = parse(text)
    model = sprat.load(proto.SerializeToString())
    with pytest.raises(sprat.Error, match=pattern):
        model.run(random_inputs(proto) | inputs)


def test_a_result_beyond_memory_is_refused():
    text = "(float x) => (y) <int64[3] s = {100000,100000,100000}> { y = Expand(x, s) }"
    with pytest.raises(sprat.Error) as refusal:
        sprat.load(parse(text).SerializeToString()).run({"x": 1.0})
    assert refusal.value.code == "out_of_memory"


def test_functions_that_multiply_stop_at_a_limit():
    doubling = (
        f"{LOCAL} F{level} (x) => (y) {{ a = local.F{level + 1}(x)  y = local.F{level + 1}(a) }}"
        for level in range(30)
    )
    text = (
        f"(float x) => (y) {{ y = local.F0(x) }} {' '.join(doubling)} {LOCAL} F30 (x) => (x) {{}}"
    )
    with pytest.raises(sprat.Error, match="past the limit of 1000000 nodes"):
        sprat.load(parse(text).SerializeToString())
