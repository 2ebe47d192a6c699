"""What `sprat optimize` writes passes ONNX's checker, and computes the same in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx.backend.test.runner import Runner

import sprat
import test_onnx_node_suite as suite
from onnx_cases import high_rank
from onnx_cases.case import Case, assert_same, each, onnx_runtime, parse
from optimized import Trace, operators, optimized
from small_models import random
from test_onnx_graphs import CASES

pytestmark = pytest.mark.usefixtures("folder")

# The ranks of their results depend on their inputs.
COMPILED_LATE = {"branches_of_different_ranks", "squeeze_without_axes"}


def round_trip(case, max_rank=None):
    model = parse(case.text, case.opset)
    rewritten = optimized(model, max_rank)
    before, after = onnx_runtime(model), onnx_runtime(rewritten)
    for inputs in case.inputs(model):
        assert_same(after.run(None, inputs), before.run(None, inputs))
    return rewritten


# Under the lowest limit few nodes are kept whole, so the primitives behind them are written.
@pytest.mark.parametrize("max_rank", [None, 2])
@pytest.mark.parametrize("name", CASES)
def test_graph(name, max_rank):
    if name in COMPILED_LATE:
        with pytest.raises(sprat.Error, match="depend on the input"):
            round_trip(CASES[name], max_rank)
    elif (name, max_rank) == ("lp_pool_with_partial_windows", 2):
        with pytest.raises(sprat.Error, match="cannot state its padding"):
            round_trip(CASES[name], max_rank)
    else:
        round_trip(CASES[name], max_rank)


@pytest.mark.parametrize("name", high_rank.CASES)
def test_high_rank_is_lowered(name):
    case = high_rank.CASES[name]
    model = round_trip(case, 4)
    inputs = case.inputs(model)[0]
    before, after = Trace("in.onnx", inputs), Trace("out.onnx", inputs)
    assert before.highest_rank > 4 >= after.highest_rank
    assert not after.has_index_tables()
    declared = {value.name: value.type.tensor_type.shape.dim for value in model.graph.value_info}
    assert declared
    for value, sizes in declared.items():
        for size, actual in zip(sizes, after.shapes[value], strict=True):
            assert not size.HasField("dim_value") or size.dim_value == actual


def with_constant_operands(case):
    """Makes initializers of the small integer inputs, which is where axes and shapes come from."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    arrays, expected = ([*map(np.asarray, suite.as_values(each))] for each in case.data_sets[0])
    inputs = {}
    for index, (value, array) in enumerate(zip(case.model.graph.input, arrays, strict=True)):
        if index > 0 and array.dtype in (np.int32, np.int64) and array.ndim <= 1:
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
            model.graph.input.remove(value)
        else:
            inputs[value.name] = array
    model.ir_version = max(model.ir_version, 4)
    return model, inputs, expected


def check_node_case(case):
    """False if ONNX Runtime fails the original, or sprat refuses it."""
    model, inputs, expected = with_constant_operands(case)

    def check(candidate):
        results = onnx_runtime(candidate).run(None, inputs)
        atol = max(case.atol, 2e-3 if expected[0].dtype == np.float16 else 1e-6)
        Runner.assert_similar_outputs(expected, results, case.rtol, atol)

    try:
        check(model)
    except Exception:  # noqa: BLE001 - ONNX Runtime's errors have no base of their own.
        return False
    try:
        check(optimized(model))
        if any(array.ndim > 2 for array in [*inputs.values(), *expected]):
            check(optimized(model, max_rank=2))
    except sprat.Error as error:
        if error.code != "unsupported":
            raise
        return False
    except Exception as error:
        error.add_note(case.name)
        raise
    return True


def is_plain(model):
    """Whether its inputs and outputs are tensors of types that `sprat optimize` writes."""
    names = "BOOL FLOAT DOUBLE FLOAT16 BFLOAT16 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
    types = {getattr(onnx.TensorProto, name) for name in names.split()}
    ports = [*model.graph.input, *model.graph.output]
    return all(port.type.tensor_type.elem_type in types for port in ports)


def test_node_suite():
    # The expanded cases spell a function in operators that have cases of their own.
    cases = [c for name, c in suite.CASES.items() if is_plain(c.model) and "_expanded" not in name]
    assert sum(map(check_node_case, cases)) > 0.8 * len(cases)


LAYER_NORM = """(float[n,4] x) => (y)
    <float two = {2}, float small = {1e-5}, float[4] g = {1,2,3,4}, float[4] b = {4,3,2,1}> {
  m = ReduceMean<axes=[-1]>(x)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean<axes=[-1]>(p)
  e = Add(v, small)  s = Sqrt(e)  q = Div(d, s)  scaled = Mul(q, g)  y = Add(scaled, b) }"""
GELU = """(float[n,4] x) => (y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
  d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half) }"""
SCALES = "<float[4] scales = {1,1,2,3}>"

# A graph, and the operators that it is written with.
SPELLINGS = [
    (Case(LAYER_NORM, 17), "LayerNormalization"),
    (Case(LAYER_NORM, 13), "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add"),
    (
        Case("""(float[n,2,3] a, float[n,4,3] b) => (y) <float half = {0.5}> {
          t = Transpose<perm=[0,2,1]>(b)  scaled = Mul(t, half)  y = MatMul(a, scaled) }"""),
        None,
    ),
    (
        Case("""(float[1,1,5,6] x) => (y) {
          y = MaxPool<kernel_shape=[2,2], strides=[2,3], pads=[1,0,1,0], ceil_mode=1>(x) }"""),
        "Slice MaxPool",
    ),
    (Case(GELU, 20), "Gelu"),
    (Case(GELU, 17), "Div Erf Add Mul Mul"),
    (Case("(float[n] x) => (y) <float zero = {0}> { y = Max(x, zero) }"), "Relu"),
    (Case("(float[n] x) => (y) { y = HardSwish(x) }"), "HardSwish"),
    (Case("(float[n] x) => (y) { l = LeakyRelu<alpha=0.2>(x)  y = HardSigmoid(l) }"), None),
    (
        Case(
            "(float[n,2,3] x, float[2] g, float[2] b) => (y) { y = InstanceNormalization(x, g, b) }"
        ),
        None,
    ),
    (Case("(float16[n,4] x, float16[4] g) => (y) { y = LayerNormalization(x, g) }"), None),
    (Case("(float[n,8,h,3] x) => (y) { y = DepthToSpace<blocksize=2>(x) }"), None),
    (Case("(float[n,8,h,3] x) => (y) { l = LRN<size=3>(x)  y = GlobalAveragePool(l) }"), None),
    (
        Case(
            "(float[1,2,h,3] x, float[2,3,2,2] w) => (y) { y = ConvTranspose<strides=[2,2]>(x, w) }"
        ),
        None,
    ),
    (Case(f"(float[1,2,h,3] x) => (y) {SCALES} {{ y = Resize(x, , scales) }}"), None),
    (Case(f"(float[1,2,h,3] x) => (y) {SCALES} {{ y = Upsample(x, scales) }}", 9), "Resize"),
    (
        Case(
            '(float[2,3,4] a, float[2,5,3] b) => (y) { y = Einsum<equation="bij,bki->jbk">(a, b) }'
        ),
        None,
    ),
    (Case("(float[n,3] x) => (y) { found = NonZero(x)  y = Neg(found) }"), None),
    (
        Case("(float[n,3] x) => (y) { found = NonZero(x)  y = Shape(found) }"),
        "NonZero Shape Gather Reshape Concat Identity",
    ),
    (Case("(float[n,6] x) => (a, b) <int64[1] k = {2}> { a, b = TopK(x, k) }"), None),
    (Case("(float[n,6] x) => (b) <int64[1] k = {2}> { a, b = TopK(x, k) }"), None),
    (Case("(int64[n] x) => (counts) { y, first, inverse, counts = Unique(x) }"), None),
    (Case("(float[n,6] x) => (a, b) { a, b = Split<axis=1, num_outputs=2>(x) }"), None),
    (Case("(float[n,6] x) => (y) { y = ReduceMax<axes=[1], keepdims=0>(x) }", 13), None),
    (
        Case("""(float[n,3] x, float[2,3] w, float[2] b) => (y) {
          t = Transpose(w)  p = MatMul(x, t)  y = Add(p, b) }"""),
        "Gemm",
    ),
    (
        Case(
            "(float[n,6] x) => (y) <int64[3] s = {-1,2,3}> { y = Reshape(x, s) }",
            13,
            each(n=[2, 0]),
        ),
        None,
    ),
    (
        Case(
            "(float[a,b,c] x) => (y) { y = Flatten<axis=2>(x) }", 13, each(a=[2, 2, 0], b=[3, 0, 3])
        ),
        "Shape Gather Gather Mul Gather Concat Reshape",
    ),
    (
        Case("""(float[n,4] x, int8[4,2] w) => (y) {
          q, s, z = DynamicQuantizeLinear(x)  p = MatMulInteger(q, w, z)
          f = Cast<to=1>(p)  y = Mul(f, s) }"""),
        None,
    ),
    (
        Case(
            """(float[n,2] x) => (y) <float[2] s = {0.1,0.02}, int8[2] z = {1,-3}> {
          q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }""",
            13,
        ),
        None,
    ),
    (
        Case("(int8[2,5] q, float[2,3] s) => (y) { y = DequantizeLinear<block_size=2>(q, s) }"),
        None,
    ),
]


@pytest.mark.parametrize(("case", "expected"), SPELLINGS)
def test_spelling(case, expected):
    """With nothing expected, the operators stay."""
    written = operators(round_trip(case))
    assert written == (expected.split() if expected else operators(parse(case.text, case.opset)))


def test_weights_are_stored_once_and_as_engines_want_them():
    model = parse("""(float[2,n,200] x) => (y, z) <int64[1] flat = {-1}> {
      t = Transpose(turned)  p = MatMul(x, t)  y = Add(p, bias)
      wide = Cast<to=1>(halves)  all = Reshape(wide, flat)  a = Mul(x, twice)  r = Reshape(a, flat)
      again = Reshape(twice, flat)  z = Concat<axis=0>(all, r, again) }""")
    weights = {
        "turned": random(100, 200),
        "bias": random(100),
        "halves": random(100, 200).astype(np.float16),
        "twice": random(2, 1, 200),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in weights.items())
    rewritten = optimized(model)
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in rewritten.graph.initializer}
    large = {name: array for name, array in stored.items() if array.size >= 100}
    assert "Transpose" not in operators(rewritten)
    assert sum(a.nbytes for a in large.values()) == sum(a.nbytes for a in weights.values())
    assert large["bias"].shape == (100,)
    inputs = {"x": random(2, 3, 200)}
    assert_same(onnx_runtime(rewritten).run(None, inputs), onnx_runtime(model).run(None, inputs))
