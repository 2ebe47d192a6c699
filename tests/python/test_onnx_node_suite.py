"""All of ONNX's node tests, judged as its runner does. Each must pass unless it is listed here."""

import fnmatch
import warnings

import ml_dtypes
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import sprat.backend
from onnx_cases.case import assert_same, onnx_runtime
from onnx_cases.documented import FAILING_NODE_TESTS, OPERATORS
from sprat import _core

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # Making the cases divides by zero, on purpose.
    CASES = {case.name: case for case in load_model_tests(kind="node")}


def as_values(values):
    return [
        onnx.numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each
        for each in values
    ]


def runs_of(case):
    """The inputs, our outputs and the expected ones, for each of its data sets."""
    model = sprat.backend.prepare(case.model, threads=1, seed=0)
    assert case.data_sets
    for given, expected in case.data_sets:
        inputs = as_values(given)
        yield inputs, model.run(inputs), as_values(expected)


def check_as_the_runner_does(case):
    for _, outputs, expected in runs_of(case):
        Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
        for got, wanted in zip(outputs, expected, strict=True):
            if isinstance(wanted, list):  # The runner would overlook missing items.
                assert len(got) == len(wanted)


def is_refused(case):
    with pytest.raises(sprat.Error, match=case.model.graph.node[0].op_type) as refusal:
        list(runs_of(case))
    assert refusal.value.code == "unsupported"


def draws_zeros_and_ones(case):
    for _, (got,), (wanted,) in runs_of(case):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        assert set(got.flat) <= {0, 1}


def is_within_two_roundings(case):
    for _, outputs, expected in runs_of(case):
        atol = 2 * float(ml_dtypes.finfo(expected[0].dtype).eps) * float(abs(expected[0]).max())
        Runner.assert_similar_outputs(expected, outputs, case.rtol, atol)


def agrees_with_onnx_runtime(case):
    names = [each.name for each in case.model.graph.input]
    for inputs, outputs, _ in runs_of(case):
        expected = onnx_runtime(case.model).run(None, dict(zip(names, inputs, strict=True)))
        Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)


def gives_the_expected_sequence(case):
    for _, (got,), (wanted,) in runs_of(case):
        assert_same(got, wanted)


# Those that fail: the reason, what holds of each instead, and their names without "test_".
FAILING = [
    (
        "sprat decodes no pictures",
        is_refused,
        """image_decoder_decode_bmp_rgb image_decoder_decode_jpeg2k_rgb
        image_decoder_decode_jpeg_bgr image_decoder_decode_jpeg_grayscale
        image_decoder_decode_jpeg_rgb image_decoder_decode_png_rgb image_decoder_decode_pnm_rgb
        image_decoder_decode_tiff_rgb image_decoder_decode_webp_rgb""",
    ),
    (
        "They expect one particular random draw",
        draws_zeros_and_ones,
        """bernoulli bernoulli_expanded bernoulli_double bernoulli_double_expanded
        bernoulli_seed bernoulli_seed_expanded""",
    ),
    (
        "The runner cannot compare a sequence that holds a scalar",
        gives_the_expected_sequence,
        "loop16_seq_none",
    ),
    (
        "They expect NumPy's own rounding errors",
        is_within_two_roundings,
        "attention_4d_causal_fp16_expanded dft_inverse dft_inverse_opset19",
    ),
    (
        "Its divisor counts what `ceil_mode` adds beyond the padding",
        agrees_with_onnx_runtime,
        "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    ),
]
INSTEAD = {f"test_{name}": check for _, check, names in FAILING for name in names.split()}


@pytest.mark.parametrize("name", sorted(CASES.keys() - INSTEAD.keys()))
def test_passes(name):
    check_as_the_runner_does(CASES[name])


@pytest.mark.parametrize("name", INSTEAD)
def test_fails_for_its_reason(name):
    """One that has come to pass must leave the list, so that it cannot fail again."""
    with pytest.raises((AssertionError, TypeError, sprat.Error)):
        check_as_the_runner_does(CASES[name])
    INSTEAD[name](CASES[name])


def test_the_docs_list_each_that_fails_with_its_reason():
    documented = {
        reason: {name for pattern in patterns for name in fnmatch.filter(CASES, f"test_{pattern}")}
        for reason, patterns in FAILING_NODE_TESTS.items()
    }
    assert documented == {
        reason: {f"test_{name}" for name in names.split()} for reason, _, names in FAILING
    }


def test_the_docs_list_exactly_the_supported_operators():
    assert _core.operator_names() == OPERATORS, "run scripts/list-operators"


def test_the_default_domain_lacks_only_the_image_decoder():
    schemas = onnx.defs.get_all_schemas()
    assert {schema.name for schema in schemas if not schema.domain} - {*OPERATORS} == {
        "ImageDecoder"
    }
