"""`sprat optimize --max-rank 4` on PyTorch's own exports. Slow: scripts/test-models runs these."""

import json

import numpy as np
import onnx
import pytest

import accuracy
import catalogue
import high_rank
from optimized import Trace, session
from small_models import random
from test_full_size_models import MODELS

pytestmark = pytest.mark.models


def exported(name):
    folder = high_rank.folder_of(MODELS, name)
    with np.load(folder / catalogue.INPUTS_FILE) as archive:
        return folder / catalogue.MODEL_FILE, dict(archive)


def lower(command, path, inputs):
    """Gives the report, and what ONNX Runtime sees of the files before and after."""
    report = json.loads(command("optimize", path, "-o", "out.onnx", "--max-rank", 4, "--json").out)
    onnx.checker.check_model("out.onnx", full_check=True)
    before, after = Trace(path, inputs), Trace("out.onnx", inputs)
    assert after.highest_rank == report["after"]["highest_rank"] <= 4
    assert after.count("Transpose") == report["after"]["transposes"]
    assert not after.has_index_tables()
    return before, after


def assert_same_outputs(path, inputs, optimize):
    expected, actual = (session(each, optimize).run(None, inputs) for each in (path, "out.onnx"))
    assert accuracy.relative_error(actual, expected) <= accuracy.TOLERANCE


@pytest.mark.parametrize("name", high_rank.NAMES)
def test_export_is_lowered(command, name):
    path, inputs = exported(name)
    before, after = lower(command, path, inputs)
    if "vit" in name:
        assert before.highest_rank > 4
        assert after.count("Transpose") <= before.count("Transpose")
        assert after.elements_moved() <= before.elements_moved()
    assert_same_outputs(path, inputs, optimize=True)
    if "dynamic" in name:
        for batch in (1, 5):
            batched = {"input": random(batch, *inputs["input"].shape[1:])}
            assert_same_outputs(path, batched, optimize=True)


@pytest.mark.parametrize("per_channel", [False, True])
def test_quantised_vit_is_lowered(command, per_channel):
    from onnxruntime import quantization

    path, inputs = exported("small_vit_dynamic")

    class Samples(quantization.CalibrationDataReader):
        remaining = iter([inputs])

        def get_next(self):
            return next(self.remaining, None)

    quantization.quantize_static(path, "int8.onnx", Samples(), per_channel=per_channel)
    before, after = lower(command, "int8.onnx", inputs)
    assert before.highest_rank > 4
    assert after.count("QuantizeLinear") > 0
    # Fused integer kernels round differently, so both files must run as they are written.
    assert_same_outputs("int8.onnx", inputs, optimize=False)
