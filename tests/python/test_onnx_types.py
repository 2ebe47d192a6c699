"""Narrow numbers, packed codes and sparse constants, where ONNX's node tests stop short."""

import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import sprat
from onnx_cases.case import assert_same, onnx_runtime, parse

FLOAT8 = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"]
FLOATS = [*FLOAT8, "float4e2m1", "float6e2m3", "float6e3m2"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
NARROW = [*FLOATS, "float8e8m0", *INTEGERS]


def number_of(name):
    return getattr(onnx.TensorProto, name.upper())


def dtype_of(name):
    return helper.tensor_dtype_to_np_dtype(number_of(name))


def every_value(name):
    info = ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo
    return np.arange(2 ** info(dtype_of(name)).bits, dtype=np.uint8).view(dtype_of(name))


def some_values(name, *shape):
    values = every_value(name)
    return np.random.default_rng(3).choice(values[np.isfinite(values.astype(np.float32))], shape)


def proto_of(text, opset=28, **weights):
    proto = parse(text, opset)
    proto.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in weights.items())
    return proto


def load(proto, **options):
    return sprat.load(proto.SerializeToString(), threads=1, **options)


def assert_identical(actual, expected):
    """Tells the zeros apart, but not the NaNs."""
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def check_against_reference(proto, inputs, **options):
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(proto).run(None, inputs)
    for got, wanted in zip(load(proto, **options).run(inputs), expected, strict=True):
        assert_identical(got, wanted)


def rounding_edges(name, dtype):
    """Each value and each tie of the type, with their neighbours."""
    values = np.unique(every_value(name).astype(np.float64))
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    with np.errstate(over="ignore"):
        edges = np.concatenate([values, (values[1:] + values[:-1]) / 2, [0, np.inf]]).astype(dtype)
        edges = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    return np.concatenate([edges, -edges])


@pytest.mark.parametrize("name", NARROW)
def test_every_code_is_read_from_an_input_and_from_either_field_of_a_file(name):
    values = every_value(name)[:-1]  # An odd count leaves part of a byte over.
    proto = proto_of(
        f"""({name}[n] x) => (a, b, c, same) {{
          a = Cast<to=1>(x)  b = Cast<to=1>(raw)  c = Cast<to=1>(typed)  same = Identity(raw) }}""",
        raw=values,
    )
    typed = proto.graph.initializer.add(name="typed", data_type=number_of(name), dims=values.shape)
    is_packed = name not in ("float6e2m3", "float6e3m2")
    typed.int32_data.extend(proto.graph.initializer[0].raw_data if is_packed else values.tobytes())
    *widened, same = load(proto).run({"x": values})
    for each in widened:
        assert_identical(each, values.astype(np.float32))
    assert_identical(same, values)


@pytest.mark.parametrize("source", ["float", "float16"])
@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", FLOATS)
def test_floats_round_to_nearest_and_ties_to_even(name, saturate, source):
    x = rounding_edges(name, dtype_of(source))
    if name in FLOAT8:  # The others have no NaN.
        x = np.append(x, x.dtype.type("nan"))
    text = f"({source}[n] x) => (y) {{ y = Cast<to={number_of(name)}, saturate={saturate}>(x) }}"
    check_against_reference(proto_of(text), {"x": x})


def test_a_double_is_rounded_only_once():
    model = load(proto_of("(double[n] x) => (y) { y = Cast<to=17>(x) }"))
    (y,) = model.run({"x": [1.0625, 1.0625 + 2**-40, 1.1875 - 2**-40]})
    np.testing.assert_array_equal(y.astype(np.float64), [1, 1.125, 1.125])


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_powers_of_two_round_as_asked(mode):
    x = rounding_edges("float8e8m0", np.float32)
    text = f'(float[n] x) => (y) {{ y = Cast<to=24, round_mode="{mode}">(x) }}'
    check_against_reference(proto_of(text), {"x": x[np.isfinite(x) & (x >= 0)]})


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_wrap_and_floats_lose_their_fraction(name):
    to = number_of(name)
    text = f"(int32[n] i, float[m] f) => (a, b) {{ a = Cast<to={to}>(i)  b = Cast<to={to}>(f) }}"
    whole = every_value(name).astype(np.float32)
    inputs = {"i": np.arange(-300, 300, dtype=np.int32), "f": np.append(whole, whole * 0.9)}
    check_against_reference(proto_of(text), inputs)


@pytest.mark.parametrize(
    ("attributes", "shape"),
    [("axis=0", ()), ("axis=0", (3,)), ("block_size=4", (3, 2)), ("block_size=3", (3, 3))],
)
@pytest.mark.parametrize("name", [*FLOATS, *INTEGERS])
def test_quantises_by_tensor_axis_and_block(name, attributes, shape):
    generator = np.random.default_rng(1)
    zero = some_values(name, *shape) if name in INTEGERS else np.zeros(shape, dtype_of(name))
    proto = proto_of(
        f"""(float[3,8] x) => (q, y) {{
          q = QuantizeLinear<{attributes}>(x, s, z)
          y = DequantizeLinear<{attributes}>(q, s, z) }}""",
        s=generator.uniform(0.1, 2, shape).astype(np.float32),
        z=np.asarray(zero, dtype_of(name)),
    )
    x = generator.standard_normal((3, 8), np.float32) * 10 ** generator.integers(0, 4, (3, 8))
    check_against_reference(proto, {"x": x.astype(np.float32)})


def test_scales_may_be_powers_of_two():
    proto = proto_of(
        "(float4e2m1[2,8] x) => (y) { y = DequantizeLinear<block_size=4, output_dtype=1>(x, s) }",
        s=np.float32([[1, 0.25], [8, 2]]).astype(ml_dtypes.float8_e8m0fnu),
    )
    check_against_reference(proto, {"x": some_values("float4e2m1", 2, 8)})


@pytest.mark.parametrize("name", ["int4", "float8e4m3fn"])
def test_large_narrow_weights_stay_narrow(name):
    weights = some_values(name, 1056, 1024)
    proto = proto_of(
        """(float[2,1056] x) => (y) {
          w = DequantizeLinear<axis=0, block_size=32>(q, s)  y = MatMul(x, w) }""",
        q=weights,
        s=np.full((33, 1024), 2**-10, np.float32),
    )
    model = load(proto)
    assert len(model.to_bytes()) < 1.5 * weights.size
    x = np.random.default_rng(0).standard_normal((2, 1056), np.float32)
    np.testing.assert_allclose(model.run({"x": x})[0], x @ weights.astype(float) / 1024, atol=1e-4)


@pytest.mark.parametrize("name", ["float8e5m2", "int4"])
def test_narrow_numbers_are_moved(name):
    proto = proto_of(
        f"""({name}[2,3] x, bool c) => (y, filled, chosen, carried, stacked)
          <int64[4] pads = {{1,0,0,2}}, int64[1] flat = {{-1}}, int64[1] two = {{2}},
           int64 n = {{2}}, bool on = {{1}}> {{
          t = Transpose(x)  p = Pad(t, pads)  y = Reshape(p, flat)
          filled = ConstantOfShape(two)
          chosen = If(c) <then_branch = a () => (u) {{ u = Identity(x) }},
                          else_branch = b () => (v) {{ v = Identity(t) }}>
          carried, stacked = Loop(n, on, x) <body = b (int64 i, bool g, z) => (h, w, item) {{
            h = Identity(g)  w = Transpose(z)  item = Identity(x) }}>
        }}"""
    )
    one = np.ones(1, dtype_of(name))
    proto.graph.node[3].attribute.append(
        helper.make_attribute("value", numpy_helper.from_array(one))
    )
    model, x = load(proto), some_values(name, 2, 3)
    padded = np.pad(x.T.astype(np.float32), ((1, 0), (0, 2))).ravel().astype(x.dtype)
    for c in (True, False):
        expected = [padded, one.repeat(2), x if c else x.T, x, np.stack([x, x])]
        for got, wanted in zip(model.run({"x": x, "c": c}), expected, strict=True):
            assert_identical(got, wanted)


@pytest.mark.parametrize("name", FLOAT8)
def test_casts_give_the_same_with_vulkan_first(name):
    text = f"(float[n] x) => (q, y) {{ q = Cast<to={number_of(name)}>(x)  y = Cast<to=1>(q) }}"
    x = rounding_edges(name, np.float32)
    x = x[(x == 0) | (abs(x) > 1e-30)]  # A GPU may flush subnormal numbers.
    options = {"backends": ["vulkan", "cpu"], "keep_small_parts": True}
    check_against_reference(proto_of(text), {"x": x}, **options)


ECHO = """(int4[n] i, float8e5m2[n] f) => (int4[n] j, float8e5m2[n] g) {
  j = Identity(i)  g = Identity(f) }"""


def test_a_binary_and_a_pickle_keep_the_types(folder):
    model = load(proto_of(ECHO))
    model.save("echo.sprat")
    inputs = {"i": some_values("int4", 9), "f": some_values("float8e5m2", 9)}
    for each in (sprat.load("echo.sprat"), pickle.loads(pickle.dumps(model))):
        assert [str(spec) for spec in each.inputs] == ["i: int4[n]", "f: float8_e5m2[n]"]
        for got, wanted in zip(each.run(inputs), inputs.values(), strict=True):
            assert_identical(got, wanted)


def test_other_numbers_are_taken_only_if_they_fit_exactly():
    model = load(proto_of(ECHO), shapes={"i": (2,)})
    assert model.run({"i": [-8, 7], "f": [0.5, -3]})["j"].tolist() == [-8, 7]
    for wrong in ({"i": [8, 0]}, {"f": [0.3]}, {"f": ["a"]}):
        with pytest.raises(sprat.Error, match=r"cannot hold these .*\.astype\(ml_dtypes"):
            model.run({"i": [0, 0], "f": [0.0]} | wrong)
    with pytest.raises(sprat.Error, match="no plain tensor"):
        model.run({"i": [0, 0], "f": [0.0]}, out={"j": np.zeros(2, np.int8)})


def test_commands_show_such_a_model_or_refuse_it(command):
    onnx.save(proto_of(ECHO), "echo.onnx")
    assert "float8_e5m2[n]" in command("inspect", "echo.onnx").out
    for words in (["run", "--random"], ["bench"]):
        assert "from Python" in command(words[0], "echo.onnx", *words[1:], status=1).err
    assert "cannot write" in command("optimize", "echo.onnx", "-o", "new.onnx", status=1).err


@pytest.mark.parametrize("size", [2, 4])
def test_packed_data_of_the_wrong_length_is_refused(size):
    proto = proto_of("() => (y) { y = Cast<to=1>(w) }", w=some_values("int4", 5))
    proto.graph.initializer[0].raw_data = bytes(size)
    with pytest.raises(sprat.Error, match=rf'tensor "w": it holds {size} bytes, .* needs 3'):
        load(proto)


GGUF_BLOCKS = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
    "q8_k": (256, 292),
}


@pytest.mark.parametrize("name", GGUF_BLOCKS)
def test_gguf_blocks(name):
    elements, size = GGUF_BLOCKS[name]
    text = f"""(uint8[n] x) => (y) {{
      y = DequantizePacked<format="gguf:{name}", shape=[8,{2 * elements}], output_dtype=1>(x) }}"""
    x = np.random.default_rng(2).integers(0, 256, 16 * size, np.uint8)
    check_against_reference(proto_of(text, 29), {"x": x})


@pytest.mark.parametrize("word", [2, 12])
@pytest.mark.parametrize(
    ("form", "radix"),
    [("bits=1", 2), ("bits=6", 64), ("bits=8", 256), ("radix=3, group_size=39", 3)],
)
def test_codes_are_packed_and_unpacked(form, radix, word):
    text = f"""(uint8[n,2] x, int64 count) => (p, y) {{
      p = Pack<{form}, axis=0, output_type={word}>(x)  y = Unpack<{form}, axis=0>(p, count) }}"""
    x = np.random.default_rng(4).integers(0, radix, (83, 2)).astype(np.uint8)
    check_against_reference(proto_of(text, 29), {"x": x, "count": np.array(83)})


def with_sparse_weight(indices):
    proto = parse("(float[2,3] x) => (y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    proto.graph.sparse_initializer.append(sparse)
    return proto


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_constants(indices):
    proto, inputs = with_sparse_weight(indices), {"x": np.ones((2, 3), np.float32)}
    expected = onnx_runtime(proto).run(None, inputs)
    assert_same(load(proto).run(inputs), expected)
    sparse = proto.graph.sparse_initializer.pop()
    proto.graph.node.append(helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    assert_same(load(proto).run(inputs), expected)


def test_bad_sparse_constants_are_refused():
    for indices, words in (
        ([1, 6], "out of range"),
        ([[0, 3], [1, 0]], "out of"),
        ([1], "not fit"),
    ):
        with pytest.raises(sprat.Error, match=words):
            load(with_sparse_weight(indices))
    huge = with_sparse_weight([1, 5])
    huge.graph.sparse_initializer[0].dims[:] = [1 << 20, 1 << 20]
    with pytest.raises(sprat.Error, match="pass the limit"):
        load(huge)
