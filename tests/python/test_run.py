import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import sprat
from small_models import (
    LAYER,
    LAYER_WEIGHT,
    SUM_AND_DIFFERENCE,
    echo,
    layer,
    random,
    serialized,
)

X = random(3, 7)


def echoed(input_type, value):
    return sprat.load(serialized(echo(input_type))).run({"x": value})[0]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyArray:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


FORMS = {
    "fortran": np.asfortranarray(X),
    "strided": X.repeat(2, axis=1)[:, ::2],
    "reversed": X[::-1].copy()[::-1],
    "read_only": read_only(X),
    "misaligned": misaligned(X),
    "big_endian": X.astype(">f4"),
    "float64": X.astype(np.float64),
    "big_endian_fortran_float64": np.asfortranarray(X.astype(">f8")),
    "list": X.tolist(),
    "dlpack": OnlyDLPack(np.asfortranarray(X)),
    "array_protocol": OnlyArray(X),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_input_gives_the_same_bits(form):
    np.testing.assert_array_equal(echoed("float[3,7]", FORMS[form]), X, strict=True)


@pytest.mark.parametrize(
    ("input_type", "value", "expected"),
    [
        ("float", 2.5, np.float32(2.5)),
        ("float", 2, np.float32(2)),
        ("float", np.float32(2.5), np.float32(2.5)),
        ("float[2]", [-np.inf, np.nan], np.array([-np.inf, np.nan], np.float32)),
        ("int64", 7, np.int64(7)),
        ("int64[2]", np.array([1, -2], np.int32), np.array([1, -2], np.int64)),
        ("int32[2]", [1, -(2**31)], np.array([1, -(2**31)], np.int32)),
        ("int64[n]", [], np.zeros(0, np.int64)),
        ("bool[2]", [True, False], np.array([True, False])),
    ],
)
def test_conversions(input_type, value, expected):
    np.testing.assert_array_equal(echoed(input_type, value), expected, strict=True)


@pytest.mark.parametrize(
    ("input_type", "value", "words"),
    [
        ("int32[1]", [2**31], "2147483648 does not fit in int32"),
        ("uint8[1]", np.array([-1]), "-1 does not fit in uint8"),
        ("int64[1]", np.array([2**63], np.uint64), "does not fit in int64"),
        ("float[1]", [1e300], r"1e\+300 does not fit in float32"),
        ("int64[1]", [1.5], r"expected int64\[1\], got float64\[1\]"),
        ("float[1]", np.array([200], np.uint8), r'got uint8\[1\].*astype\("float32"\)'),
        ("bool[1]", [2], r"expected bool\[1\]"),
        ("bfloat16[1]", np.array([1], np.uint16), r"got uint16\[1\]"),
        ("float[1]", np.array([1j]), "real numbers"),
        ("float[1]", ["text"], "real numbers"),
        ("float[1]", None, "real numbers"),
        ("float[2,2]", [[1.0, 2.0], [3.0]], "cannot read this list"),
        ("float[3,7]", X.T.copy(), r"expected float32\[3,7\], got float32\[7,3\]"),
        ("float[3,7]", X.ravel(), r"expected float32\[3,7\], got float32\[21\]"),
    ],
)
def test_refused_values(input_type, value, words):
    with pytest.raises(sprat.Error, match=f'input "x": .*{words}') as refused:
        echoed(input_type, value)
    assert refused.value.code == "invalid_input"


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({}, '"x"'),
        ({"pixels": X}, '"pixels"'),
        ({"x": X, "extra": "text"}, '"extra"'),
        ({0: X}, "not 0"),
        (X, 'by name, as in {"x": array}'),
    ],
)
def test_refused_names(inputs, words):
    model = sprat.load(serialized(echo("float[3,7]")))
    with pytest.raises(sprat.Error, match=words):
        model.run(inputs)


def test_any_mapping_will_do():
    model = sprat.load(serialized(echo("float[3,7]")))
    np.testing.assert_array_equal(model.run(types.MappingProxyType({"x": X}))[0], X)


def test_bfloat16_goes_in_and_comes_out():
    rounded = X.astype(ml_dtypes.bfloat16)
    for value in (rounded, np.asfortranarray(rounded), X):
        result = echoed("bfloat16[3,7]", value)
        assert result.dtype == ml_dtypes.bfloat16
        np.testing.assert_array_equal(result.astype(np.float32), rounded.astype(np.float32))


def test_outputs_by_position_and_by_name():
    outputs = sprat.load(serialized(SUM_AND_DIFFERENCE)).run({"a": [5.0], "b": [2.0]})
    total, difference = outputs
    assert (total.tolist(), difference.tolist()) == ([7], [3])
    assert outputs[0] is outputs["sum"] is total
    assert outputs[-1] is outputs["difference"] is difference
    assert len(outputs) == 2
    assert list(dict(outputs)) == ["sum", "difference"]
    assert "sum" in outputs
    assert "product" not in outputs
    assert repr(outputs) == "<sprat.Outputs sum: float32[1], difference: float32[1]>"
    with pytest.raises(KeyError, match=r"product.*sum.*difference"):
        outputs["product"]
    with pytest.raises(IndexError):
        outputs[2]


def test_outputs_outlive_later_runs_and_the_model():
    model = sprat.load(serialized(LAYER, w=LAYER_WEIGHT))
    first = model.run({"x": X})[0]
    model.run({"x": -X})
    del model
    np.testing.assert_allclose(first, layer(X), atol=1e-5)


def test_many_threads_share_a_model():
    model = sprat.load(serialized(LAYER, w=LAYER_WEIGHT), threads=2)
    batches = [random(1 + seed % 9, 7, seed=seed) for seed in range(200)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda x: model.run({"x": x})[0], batches))
    for x, result in zip(batches, results, strict=True):
        np.testing.assert_allclose(result, layer(x), atol=1e-5)
