"""What the extension itself must get right, beneath the package's conversions."""

import sys

import numpy as np
import pytest

import sprat
from small_models import echo, serialized
from sprat._calls import begin, finish
from sprat._load import loading

ONNX_TYPES = {
    "float": "float32",
    "double": "float64",
    **{name: name for name in ("float16", "bool")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


def native(source):
    return finish(begin(), loading(source, {"threads": 1}, keeps_text=True))._native.method()


@pytest.mark.parametrize(("onnx_type", "dtype"), ONNX_TYPES.items())
def test_every_element_type_crosses_into_new_memory(onnx_type, dtype):
    x = np.array([[0, 1, 100]], dtype)
    x.flags.writeable = False
    (y,) = native(serialized(echo(f"{onnx_type}[1,n]"))).run({"x": x})
    np.testing.assert_array_equal(y, x, strict=True)
    assert y.flags.writeable
    assert not np.shares_memory(x, y)


@pytest.mark.parametrize(
    "x",
    [
        [1.0, 2.0],
        memoryview(np.ones(2, np.float32)),
        np.ones(4, np.float32)[::2],
        np.ones(2, np.dtype(np.float32).newbyteorder()),
        np.zeros(9, np.uint8)[1:].view(np.float32),
        np.ones(2, np.complex64),
        np.zeros(2, "datetime64[s]"),
    ],
    ids=["list", "memoryview", "strided", "swapped", "unaligned", "complex", "dates"],
)
def test_nothing_is_converted(x):
    with pytest.raises(TypeError, match='input "x"'):
        native(serialized(echo("float[2]"))).run({"x": x})


def test_any_byte_but_zero_is_true():
    model = native(serialized(echo("bool[3]")))
    (y,) = model.run({"x": np.array([0, 2, 255], np.uint8).view(bool)})
    assert y.view(np.uint8).tolist() == [0, 1, 1]


def test_a_name_that_is_not_utf8_can_be_shown_and_passed_back():
    source = serialized("(float[1] xQQ) => (float[1] y) { y = Neg(xQQ) }")
    model = native(source.replace(b"xQQ", b"x\xff\xfe"))
    ((name, *_),) = model.inputs
    assert model.run({name: np.ones(1, np.float32)}) == [-1]
    assert r"x\xff\xfe" in model.text()
    with pytest.raises(sprat.Error, match=r'input "x\\xff\\xfe" is missing'):
        model.run({})


def test_no_reference_outlives_a_call():
    source = serialized(echo("float[2]"))
    right, wrong = np.ones(2, np.float32), np.ones(3, np.float32)
    before = [sys.getrefcount(held) for held in (source, right, wrong)]
    model = native(source)
    model.run({"x": right})
    with pytest.raises(sprat.Error):
        model.run({"x": wrong})
    assert [sys.getrefcount(held) for held in (source, right, wrong)] == before
