"""Fourier transforms against NumPy's, and recurrent layers in forms that ONNX Runtime lacks."""

import numpy as np
import pytest

import sprat
from onnx_cases.case import assert_same, onnx_runtime, parse, random_inputs


def load(text, **options):
    return sprat.load(parse(text).SerializeToString(), threads=1, **options)


def noise(*shape):
    return np.random.default_rng(3).standard_normal(shape, np.float32)


def as_complex(pairs):
    return pairs[..., 0] + 1j * pairs[..., 1] if pairs.shape[-1] == 2 else pairs[..., 0]


def assert_close(pairs, expected):
    assert pairs.dtype == np.float32
    assert pairs.shape[:-1] == expected.shape
    np.testing.assert_allclose(as_complex(pairs), expected, atol=1e-5 * abs(expected).max())


TRANSFORMS = [
    ("", 1, np.fft.fft),
    ("", 2, np.fft.fft),
    ("<inverse=1>", 2, np.fft.ifft),
    ("<onesided=1>", 1, np.fft.rfft),
    ("<inverse=1, onesided=1>", 2, np.fft.irfft),
]


@pytest.mark.parametrize("is_static", [True, False], ids=["static", "dynamic"])
@pytest.mark.parametrize(("attributes", "parts", "transform"), TRANSFORMS)
def test_dft_of_any_length(attributes, parts, transform, is_static):
    for length in (2, 7, 64, 515):
        model = load(
            f"""(float[2,{length if is_static else "n"},3,{parts}] x) => (y) <int64 axis = {{1}}> {{
              y = DFT{attributes}(x, "", axis) }}"""
        )
        x = noise(2, length, 3, parts)
        assert_close(model.run({"x": x})[0], transform(as_complex(x), axis=1))


@pytest.mark.parametrize(("attributes", "parts", "transform"), TRANSFORMS)
def test_dft_cuts_or_fills_to_a_length_from_an_input(attributes, parts, transform):
    model = load(f"(float[2,9,{parts}] x, int64 n) => (y) {{ y = DFT{attributes}(x, n) }}")
    x = noise(2, 9, parts)
    for length in (1, 4, 9, 21, 1024):
        assert_close(model.run({"x": x, "n": length})[0], transform(as_complex(x), length))
    with pytest.raises(sprat.Error, match=r'DFT "y": dft_length must be at least 1, but is 0'):
        model.run({"x": x, "n": 0})


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize(("length", "step"), [(1, 1), (15, 4), (16, 19), (600, 160)])
def test_stft(length, step, parts):
    text = f"""(float[2,t,{parts}] x, int64 step, float[{length}] w) => (y) {{
      y = STFT<onesided={2 - parts}>(x, step, w) }}"""
    x, window = noise(2, length + 3 * step + 1, parts), noise(length)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
    expected = (np.fft.rfft if parts == 1 else np.fft.fft)(frames * window)
    assert_close(load(text).run({"x": x, "step": step, "w": window})[0], expected)
    assert_close(load(text, values={"step": step}).run({"x": x, "w": window})[0], expected)


def test_a_negative_real_bin_has_the_phase_that_numpy_gives():
    # This is how PyTorch exports atan2, which gives -pi where the imaginary part is exactly 0.
    model = load(
        """(float[1,40,1] x) => (y) <int64 n = {20}, int64 one = {1}, int64 first = {0},
                                     float zero = {0}, float pi = {3.14159265}> {
          bins = STFT(x, n, "", n)
          re = Gather<axis=3>(bins, first)  im = Gather<axis=3>(bins, one)
          slope = Div(im, re)  near = Atan(slope)  up = Add(near, pi)  down = Sub(near, pi)
          is_up = Greater(im, zero)  far = Where(is_up, up, down)
          is_far = Less(re, zero)  y = Where(is_far, far, near) }"""
    )
    x = noise(1, 40, 1) - 1
    expected = np.angle(np.fft.rfft(x.reshape(1, 2, 20)))
    np.testing.assert_allclose(model.run({"x": x})[0], expected, atol=1e-4)


@pytest.mark.parametrize(("kind", "width"), [("RNN", 3), ("GRU", 9), ("LSTM", 12)])
def test_batch_first_is_a_transpose_of_time_first(kind, width):
    def layer(layout):
        x, state = ("4,t,5", "4,2,3") if layout else ("t,4,5", "2,4,3")
        return f"""(float[{x}] x, float[2,{width},5] w, float[2,{width},3] r, int32[4] n,
                    float[{state}] h0) => (y, h) {{
          y, h = {kind}<hidden_size=3, direction="bidirectional", layout={layout}>(
            x, w, r, "", n, h0) }}"""

    inputs = random_inputs(parse(layer(0))) | {"n": np.int32([3, 1, 2, 3])}
    y, h = onnx_runtime(parse(layer(0))).run(None, inputs)
    swapped = inputs | {name: inputs[name].swapaxes(0, 1) for name in ("x", "h0")}
    model = load(layer(1))
    assert_same(model.run(swapped), [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1)])

    y, h = model.run(swapped | {"x": np.zeros((4, 0, 5)), "n": [0, 0, 0, 0]})
    assert y.shape == (4, 0, 2, 3)
    np.testing.assert_array_equal(h, np.zeros((4, 2, 3), np.float32), strict=True)


@pytest.mark.parametrize("columns", ["", ",12"], ids=["per_direction", "per_column"])
def test_lstm_with_8_bit_weights(columns):
    proto = parse(
        f"""(float[t,2,5] x, uint8[2,5,12] w, uint8[2,3,12] r, float[2,24] b,
             float[2{columns}] scale, uint8[2{columns}] zero) => (y, h, c) {{
          y, h, c = com.microsoft.DynamicQuantizeLSTM<hidden_size=3, direction="bidirectional">(
            x, w, r, b, "", "", "", "", scale, zero, scale, zero) }}"""
    )
    proto.opset_import.add(domain="com.microsoft", version=1)
    inputs = random_inputs(proto)
    # ONNX Runtime takes only one zero point for all columns.
    inputs |= {"scale": abs(inputs["scale"]) / 8, "zero": np.full_like(inputs["zero"], 4)}
    outputs = sprat.load(proto.SerializeToString()).run(inputs)
    assert_same(outputs, onnx_runtime(proto).run(None, inputs))
