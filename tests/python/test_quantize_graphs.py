"""What `sprat quantize` writes: its form, and how close it stays to the float model."""

import numpy as np
import pytest

import sprat
from optimized import session
from quantized import Quantized, decibels, floats, normal_samples
from small_models import random

CONVOLUTIONS = """(float[n,3,9,9] x) => (float[n,5] y) <float low = {0}, float high = {6}> {
    a = Conv<pads=[1,1,1,1]>(x, w0)  normal = BatchNormalization(a, gain, shift, mean, variance)
    b = Relu(normal)  c = MaxPool<kernel_shape=[2,2]>(b)
    d = Conv<group=8, pads=[1,1,1,1]>(c, w1)  e = Clip(d, low, high)  f = Add(c, e)
    g = HardSwish(f)  gate = Sigmoid(f)  both = Concat<axis=1>(g, gate)
    h = GlobalAveragePool(both)  flat = Flatten(h)  y = Gemm<transB=1>(flat, w2, b2) }"""
CONVOLUTION_WEIGHTS = {
    "w0": random(8, 3, 3, 3, seed=1) / 4,
    "w1": random(8, 1, 3, 3, seed=2),
    "w2": random(5, 16, seed=3),
    "b2": random(5, seed=4),
    "gain": random(8, seed=5),
    "shift": random(8, seed=6),
    "mean": random(8, seed=7),
    "variance": 1 + abs(random(8, seed=8)),
}

# As exporters of opset 11 spell a norm and GELU.
FEED_FORWARD = """(int64[n,t] ids) => (float[n,t,16] y)
    <float two = {2}, float tiny = {1e-5}, float root = {1.4142135}, float one = {1},
     float half = {0.5}> {
    x = Gather(table, ids)
    mean = ReduceMean<axes=[-1]>(x)  centred = Sub(x, mean)  squares = Pow(centred, two)
    variance = ReduceMean<axes=[-1]>(squares)  safe = Add(variance, tiny)  spread = Sqrt(safe)
    unit = Div(centred, spread)  scaled = Mul(unit, gain)  normal = Add(scaled, shift)
    up = MatMul(normal, w1)  wide = Add(b1, up)
    inner = Div(wide, root)  erf = Erf(inner)  plus = Add(erf, one)  times = Mul(wide, plus)
    active = Mul(times, half)
    down = MatMul(active, w2)  sum = Add(down, x)  y = Tanh(sum) }"""
FEED_FORWARD_WEIGHTS = {
    "table": random(50, 16, seed=1),
    "gain": 1 + random(16, seed=2) / 4,
    "shift": random(16, seed=3),
    "w1": random(16, 32, seed=4) / 4,
    "b1": random(32, seed=5),
    "w2": random(32, 16, seed=6) / 8,
}
ALL_IDS = [{"ids": np.arange(50).reshape(5, 10)}]

LINEAR = "(float[n,64] x) => (float[n,8] y) { y = Gemm(x, w, b) }"
DOUBLE = "(float[n] x) => (float[n] y) { y = Add(x, x) }"


def feed_forward(command, *options):
    return Quantized(command, FEED_FORWARD, FEED_FORWARD_WEIGHTS, ALL_IDS, *options, opset=11)


def assert_engines_agree(out, inputs):
    """A sum in another order may flip an integer."""
    (ours,), peer = sprat.load("out.onnx").run(inputs), out.run(inputs)
    assert np.linalg.norm(ours - peer) < 0.01 * np.linalg.norm(peer)
    assert session("out.onnx", optimize=True).run(None, inputs)[0].shape == out.run(inputs).shape


@pytest.mark.parametrize(("bits", "least"), [(8, 33), (16, 42)])
def test_convolutions(command, bits, least):
    samples = normal_samples(4, 3, 9, 9)
    out = Quantized(command, CONVOLUTIONS, CONVOLUTION_WEIGHTS, samples, "--activations", bits)
    unseen = {"x": random(3, 3, 9, 9)}
    assert out.clarity(unseen) > least
    assert_engines_agree(out, unseen)
    assert out.float_operators() == []
    assert not {"BatchNormalization", "Relu", "Clip"} & out.operators.keys()
    assert out.range_of("b")[0] == 0
    np.testing.assert_allclose(out.range_of("e"), [0, 6], atol=0.7)
    assert out.range_of("e")[1] <= 6.000001
    assert out.stored("c")[1:] == out.stored("b")[1:]
    assert out.stored("gate")[1:] == [2.0**-bits, 0]
    for layer, channels in (("a", 8), ("d", 8), ("y", 5)):
        (_, input_scale, zero), weight, bias = (out.operand(layer, index) for index in range(3))
        assert (zero.dtype, weight[0].dtype, bias[0].dtype) == (f"uint{bits}", "int8", "int32")
        assert abs(weight[0]).reshape(channels, -1).max(1).tolist() == [127] * channels
        assert not weight[2].any()
        np.testing.assert_array_equal(bias[1], input_scale * weight[1])


@pytest.mark.parametrize(("bits", "least"), [(8, 27), (16, 40)])
def test_spelled_out_operators_are_quantised_whole(command, bits, least):
    out = feed_forward(command, "--activations", bits)
    unseen = {"ids": np.arange(42).reshape(2, 21)[::-1].copy()}
    assert out.clarity(unseen) > least
    assert_engines_agree(out, unseen)
    assert out.float_operators() == []
    operators = {layer["operator"]: name for name, layer in out.layers.items()}
    assert operators.keys() == {
        "Gather",
        "LayerNormalization",
        "Gemm",
        "Gelu",
        "MatMul",
        "Add",
        "Tanh",
    }
    data, gain, bias = (out.operand(operators["LayerNormalization"], index) for index in range(3))
    assert (gain[0].dtype, gain[1].shape, bias[0].dtype) == ("uint8", (), "int32")
    assert bias[1] == data[1] * gain[1]
    assert out.operand("x", 0)[1:] == out.stored("x")[1:]
    assert out.stored("y")[1:] == [2.0 ** (1 - bits), 2 ** (bits - 1)]


def test_rms_norm_is_quantised_whole(command):
    text = """(float[n,16] x) => (float[n,16] y) <float tiny = {1e-6}, int64[1] last = {-1}> {
        squares = Mul(x, x)  mean = ReduceMean(squares, last)  safe = Add(mean, tiny)
        root = Sqrt(safe)  unit = Div(x, root)  y = Mul(unit, gain) }"""
    out = Quantized(command, text, {"gain": random(16)}, normal_samples(50, 16))
    assert [layer["operator"] for layer in out.layers.values()] == ["RMSNormalization"]
    assert out.clarity({"x": random(9, 16)}) > 28


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("y = Gemm<alpha=2.0, beta=3.0>(x, w, b)", {"w": random(6, 6), "b": random(1, 6)}),
        ("y = Gemm<beta=300.0, transA=1, transB=1>(x, w)", {"w": random(6, 6)}),
        ("y = Gemm<alpha=2.0>(x, w, b)", {"w": random(6, 6), "b": random(6, 1)}),
        ("y = Gemm(x, w, x)", {"w": random(6, 6)}),
        ("y = MatMul(w, x)", {"w": random(6, 6)}),
        ("t = Transpose(w)  p = MatMul(x, t)  y = MatMul(p, w)", {"w": random(6, 6)}),
        ("p = MatMul(x, w)  q = Div(p, b)  y = Sub(b, q)", {"w": random(6, 6), "b": floats(2)}),
        ("p = MatMul(x, w)  y = Add(p, b)", {"w": random(6, 6), "b": random(6, 1)}),
        ("y = Div(x, b)", {"b": floats([0.01, 1, 1, 1, 1, 100])}),
        ("y = BatchNormalization(x, g, g, g, v)", {"g": random(6), "v": floats([2] * 6)}),
        ("p = Add(x, x)  y = Clip(p, a, b)", {"a": floats(0.5), "b": floats(2)}),
        ("p = Add(x, x)  r = Relu(p)  y = Sub(r, p)", {}),
        ("y = Pow(x, b)", {"b": floats(7)}),
        ("a, b = Split<num_outputs=2>(x)  r = Relu(a)  y = Concat<axis=0>(b, r)", {}),
    ],
)
def test_forms(command, body, weights):
    text = f"(float[6,6] x) => (float[6,6] y) {{ {body} }}"
    samples = [{"x": sample["x"] + 1} for sample in normal_samples(6, 6)]
    out = Quantized(command, text, weights, samples, "--activations", 16)
    assert out.clarity(samples[0]) > 38


@pytest.mark.parametrize("groups", [1, 2])
def test_transposed_convolution(command, groups):
    text = f"""(float[1,4,5,5] x) => (float[1,6,10,10] y) {{
        y = ConvTranspose<strides=[2,2], group={groups}>(x, w, b) }}"""
    weights = {"w": random(4, 6 // groups, 2, 2), "b": random(6)}
    samples = normal_samples(1, 4, 5, 5)
    out = Quantized(command, text, weights, samples, "--activations", 16)
    assert out.clarity(samples[0]) > 40
    assert out.operand("y", 1)[1].shape == ((6,) if groups == 1 else ())


def test_relu_folds_into_a_layer_of_any_rank(command):
    text = "(float[2,n,8] x) => (float[2,n,4] y) { p = MatMul(x, w)  q = Add(p, b)  y = Relu(q) }"
    out = Quantized(command, text, {"w": random(8, 4), "b": random(4)}, normal_samples(2, 40, 8))
    assert "Relu" not in out.operators
    assert out.range_of(out.layers["p"]["output"])[0] == 0
    assert out.clarity({"x": random(2, 3, 8)}) > 30


def test_per_channel_keeps_a_faint_channel(command):
    weights = {"w": random(64, 8) * floats([0.01] + [1] * 7), "b": floats([0] * 8)}
    samples, ratios = normal_samples(20, 64), []
    for options, shape in (([], (8,)), (["--per-tensor"], ())):
        out = Quantized(command, LINEAR, weights, samples, "--activations", 16, *options)
        assert out.operand("y", 1)[1].shape == shape
        ratios.append(decibels(out.run(samples[0])[:, 0], samples[0]["x"] @ weights["w"][:, 0]))
    assert ratios[0] > 35 > 15 > ratios[1]


@pytest.mark.parametrize("options", [[], ["--per-tensor"]])
def test_a_large_bias_does_not_overflow(command, options):
    weights = {"w": random(64, 8) * floats([1e-7, 0] + [1e-3] * 6), "b": floats([900, -700] * 4)}
    samples = normal_samples(20, 64)
    out = Quantized(command, LINEAR, weights, samples, "--activations", 16, *options)
    assert abs(out.operand("y", 2)[0]).max() < 1.01 * 2**30
    np.testing.assert_allclose(out.run(samples[0]), out.expected(samples[0]), atol=0.05)


@pytest.mark.parametrize(
    ("text", "shape", "weight"),
    [
        ("(float[n,64] x) => (float[n,8] y) { y = Gemm(x, w) }", (200, 64), (64, 8)),
        ("(float[n,64] x) => (float[n,8] y) { y = Gemm<transB=1>(x, w) }", (200, 64), (8, 64)),
        (
            "(float[n,16,4] x) => (float[n,8,1] y) { y = Conv<group=2>(x, w) }",
            (200, 16, 4),
            (8, 8, 4),
        ),
    ],
)
def test_biases_make_up_for_rounded_weights(command, text, shape, weight):
    offsets = 3 * random(shape[1], *[1] * (len(shape) - 2))
    sample = {"x": random(*shape, seed=1) + offsets}
    out = Quantized(command, text, {"w": random(*weight, seed=2)}, [sample], "--activations", 16)
    errors = out.run(sample) - out.expected(sample)
    assert abs(errors.mean(0)).max() < errors.std() / 4


def test_minmax_covers_all_samples(command):
    samples = [{"x": floats([-1, 0.5])}, {"x": floats([4, 2, 0])}, {"x": floats([])}]
    out = Quantized(command, DOUBLE, {}, samples, "--ranges", "minmax")
    np.testing.assert_allclose(out.range_of("y"), [-2, 8], rtol=1e-6)


def test_percentile_is_that_of_numpy(command):
    samples = [{"x": random(5000, seed=seed) ** 3 * (1 + seed)} for seed in range(3)]
    out = Quantized(command, DOUBLE, {}, samples, "--percentile", 99, "--activations", 16)
    doubled = 2 * np.concatenate([sample["x"] for sample in samples])
    np.testing.assert_allclose(out.range_of("y"), np.percentile(doubled, [1, 99]), rtol=0.015)


def test_the_default_range_has_the_least_error(command):
    sample = {"x": np.random.default_rng(0).laplace(size=300_000).astype(np.float32)}
    text = "(float[n] x) => (float[n] y) <float two = {2}> { y = Mul(x, two) }"
    x = sample["x"]
    steps = np.linspace(0.3, 1, 30) * abs(x).max() / 127
    best = max(decibels(np.rint(x / step).clip(-128, 127) * step, x) for step in steps)
    assert Quantized(command, text, {}, [sample]).clarity(sample) > best - 0.1
    assert Quantized(command, text, {}, [sample], "--ranges", "minmax").clarity(sample) < best - 0.3


def test_16_bits_leave_room_beyond_the_samples(command):
    out = Quantized(command, DOUBLE, {}, [{"x": floats([-1, 1])}], "--activations", 16)
    np.testing.assert_allclose(out.run({"x": floats([1.9, -1.9])}), [3.8, -3.8], atol=1e-3)


@pytest.mark.parametrize("operator", ["Gelu", "HardSwish", "Sigmoid", "Tanh"])
def test_values_in_a_flat_tail_take_no_steps(command, operator):
    text = f"(float[n] x) => (float[n] y) {{ y = {operator}(x) }}"
    sample = {"x": np.append(random(1000), floats([-500]))}
    assert Quantized(command, text, {}, [sample], "--ranges", "minmax").clarity(sample) > 35


def test_a_tensor_of_zeros_gets_a_valid_scale(command):
    out = Quantized(command, DOUBLE, {}, [{"x": floats([0, 0])}])
    assert out.stored("y")[1] > 0
    assert out.run({"x": floats([0])}) == 0


MASKS = {
    "product": ("f = Cast<to=1>(mask)  off = Sub(one, f)  m = Mul(off, fill)  s = Add(x, m)", 1),
    "positive": ("f = Cast<to=1>(mask)  off = Sub(f, one)  m = Mul(off, fill)  s = Add(x, m)", -1),
    "choice": ("on = Cast<to=9>(mask)  m = Where(on, zero, fill)  s = Add(x, m)", 1),
    "overwrite": ("on = Cast<to=9>(mask)  s = Where(on, x, fill)", 1),
}


def masked_sample(length, seed):
    return {"x": 2 * random(40, 12, seed=seed), "mask": (np.arange(12) < length).astype(np.int64)}


@pytest.mark.parametrize("calibrated_length", [7, 12], ids=["padded", "never_padded"])
@pytest.mark.parametrize(
    ("form", "fill"),
    [
        ("product", -3.4e38),
        ("product", -1e4),
        ("positive", -1e9),
        ("choice", -np.inf),
        ("overwrite", -np.inf),
    ],
)
def test_masks_leave_steps_for_the_scores(command, form, fill, calibrated_length):
    body, sign = MASKS[form]
    text = f"""(float[n,12] x, int64[12] mask) => (float[n,12] y)
        <float one = {{1}}, float zero = {{0}}> {{
        {body}  p = Softmax(s)  bad = IsNaN(p)  y = Where(bad, zero, p) }}"""
    samples = [masked_sample(calibrated_length, seed) for seed in range(3)]
    out = Quantized(command, text, {"fill": floats(sign * fill)}, samples)
    assert set(out.float_operators()) <= {"Cast"}
    unseen = masked_sample(4, seed=9)
    assert out.clarity(unseen) > 28
    assert not out.run(unseen)[:, 4:].any()
    assert min(layer["alone_db"] for layer in out.layers.values()) > 28


def test_a_mask_may_be_an_input_or_a_constant(command):
    text = """(float[8,8] x, float[8] mask) => (float[8,8] y) {
        a = Add(x, causal)  b = Add(a, mask)  y = Softmax(b) }"""
    causal = np.triu(np.full((8, 8), -np.inf, np.float32), 1)
    mask = floats([0] * 5 + [-np.inf] * 3)
    samples = [sample | {"mask": mask} for sample in normal_samples(8, 8)]
    out = Quantized(command, text, {"causal": causal}, samples, "--activations", 16)
    assert out.float_operators() == []
    assert out.clarity({"x": random(8, 8), "mask": mask}) > 55


def test_huge_numbers_that_mask_no_softmax_stay_in_float(command):
    text = """(float[n,12] x, int64[12] mask) => (float[n,1] y) <int64[1] last = {1}> {
        twice = Add(x, x)  on = Cast<to=9>(mask)  s = Where(on, twice, fill)
        y = ReduceMax(s, last) }"""
    out = Quantized(command, text, {"fill": floats(-1e9)}, [masked_sample(12, seed=1)])
    assert out.left_in_float == dict.fromkeys("sy", "it meets infinite or huge numbers")
    assert out.clarity(masked_sample(3, seed=1)) > 30


def test_an_infinite_result_stays_in_float(command):
    text = "(float[n] x) => (float[n] y) { a = Abs(x)  l = Log(a)  y = Exp(l) }"
    sample = {"x": floats([0, 1, -2, 3])}
    out = Quantized(command, text, {}, [sample])
    assert out.left_in_float.keys() == {"l", "y"}
    np.testing.assert_allclose(out.run(sample), [0, 1, 2, 3], atol=0.02)


def test_floats_that_become_indices_stay_exact(command):
    text = """(float[n] x, int64[1] at) => (float[1] y) <float share = {0.7}> {
        f = Cast<to=1>(at)  part = Mul(f, share)  index = Cast<to=7>(part)
        twice = Add(x, x)  y = Gather(twice, index) }"""
    x = random(1000)
    out = Quantized(command, text, {}, [{"x": x, "at": np.array([10])}], "--ranges", "minmax")
    assert "an index" in out.left_in_float["part"]
    np.testing.assert_allclose(out.run({"x": x, "at": np.array([1001])}), 2 * x[700], atol=0.06)


@pytest.mark.parametrize("options", [[], ["--dynamic"]])
def test_subgraphs_stay_in_float(command, options):
    text = """(float[n,8] x, bool choice) => (float[n,8] y) {
        p = MatMul(x, w)
        q = If(choice) <
            then_branch = yes () => (float[n,8] a) { a = MatMul(p, w) },
            else_branch = no () => (float[n,8] b) { b = Neg(p) } >
        y = MatMul(q, w) }"""
    samples = [{"x": random(30, 8), "choice": np.array(choice)} for choice in (True, False)]
    out = Quantized(command, text, {"w": random(8, 8) / 3}, samples, *options)
    assert out.left_in_float == {"q": "subgraphs are not quantised"}
    assert out.layers.keys() == {"p", "y"}
    assert min(map(out.clarity, samples)) > 25


def test_sizes_that_depend_on_the_data(command):
    text = """(float[n] x, bool[n] keep) => (float[m] y) {
        some = Compress<axis=0>(x, keep)  y = Add(some, some) }"""
    sample = {"x": random(100), "keep": random(100, seed=1) > 0}
    out = Quantized(command, text, {}, [sample])
    assert out.layers["y"]["alone_db"] is None
    assert out.layers["y"]["total_db"] == pytest.approx(out.clarity(sample), abs=0.1)


@pytest.mark.parametrize(
    ("patterns", "operators"),
    [
        (["squares"], ["LayerNormalization", "Reshape"]),
        (["er?", "down"], ["Gelu", "MatMul"]),
        (["s*m", "y"], ["Add", "Tanh"]),
        (["wide"], ["Gemm", "Reshape", "Reshape"]),
    ],
)
def test_keep_float_knows_the_names_of_merged_nodes(command, patterns, operators):
    out = feed_forward(command, *(f"--keep-float={pattern}" for pattern in patterns))
    assert out.float_operators() == operators
    assert len(out.left_in_float) == len(operators)
    assert out.clarity(ALL_IDS[0]) > 27


def test_dynamic_needs_no_samples(command):
    out = Quantized(command, FEED_FORWARD, FEED_FORWARD_WEIGHTS, None, "--dynamic", opset=11)
    assert (out.operators["MatMulInteger"], out.operators["MatMul"]) == (2, 0)
    assert out.report["outputs"] == []
    assert decibels(sprat.load("out.onnx").run(ALL_IDS[0])[0], out.expected(ALL_IDS[0])) > 36
    w1 = FEED_FORWARD_WEIGHTS["w1"]
    scale = abs(w1).max(0) / 127
    assert out.layers["up"]["weight_db"] == pytest.approx(decibels(np.rint(w1 / scale) * scale, w1))


def test_dynamic_keeps_chosen_layers(command):
    out = feed_forward(command, "--dynamic", "--keep-float", "up")
    assert (out.operators["MatMulInteger"], out.operators["MatMul"]) == (1, 1)
    assert decibels(sprat.load("out.onnx").run(ALL_IDS[0])[0], out.expected(ALL_IDS[0])) > 36


def test_dynamic_rows_do_not_disturb_each_other(command):
    text = "(float[n,64] x) => (float[n,8] y) { y = Gemm<transB=1>(x, w) }"
    w, x, ratios = random(8, 64), random(3, 64, seed=1) * floats([[1], [100], [0]]), []
    for option in ("--per-row", "--no-per-row"):
        Quantized(command, text, {"w": w}, None, "--dynamic", option)
        # ONNX Runtime's integer products saturate on AVX2.
        (y,) = sprat.load("out.onnx").run({"x": x})
        assert not y[2].any()
        ratios.append(decibels(y[0], w @ x[0]))
    assert ratios[0] > 35 > 15 > ratios[1]
