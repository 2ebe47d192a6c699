"""sprat.from_torch, and tensors that cross by DLPack."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sprat
from small_models import parse, random
from sprat._conversion import conforming_inputs
from test_docs import ROOT, blocks

NEGATION = parse("(float[n,3] x) => (float[n,3] y) { y = Neg(x) }").SerializeToString()


class Foreign:
    """A tensor of some library, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_dlpack_tensor_is_read_and_written_in_place():
    model, x, y = sprat.load(NEGATION), random(2, 3), np.zeros((2, 3), np.float32)
    assert np.shares_memory(conforming_inputs({"x": Foreign(x)}, model.inputs)["x"], x)
    model.run({"x": Foreign(x)}, out={"y": Foreign(y)})
    np.testing.assert_array_equal(y, -x)


def test_an_output_is_lent_by_dlpack():
    (y,) = sprat.load(NEGATION).run({"x": random(2, 3)})
    assert np.shares_memory(np.from_dlpack(y), y)


def test_without_pytorch_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(sprat.Error, match="pip install onnxscript"):
        sprat.from_torch(object(), ())


@pytest.fixture
def torch_python(folder):
    """Runs the Python that has PyTorch, and shows it this sprat but no other package of ours."""
    Path("sprat").symlink_to(Path(sprat.__file__).parent)
    environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
    return lambda *words: subprocess.run([ROOT / "scripts/torch-python", *words], env=environment)


@pytest.mark.models
def test_modules_match_pytorch(torch_python):
    assert torch_python(ROOT / "tests/python/with_torch/from_torch_checks.py").returncode == 0


@pytest.mark.models
def test_the_examples_of_the_docs(torch_python, command):
    page = ROOT / "docs/from-pytorch.md"
    for example in blocks(page, "python"):
        assert torch_python("-c", example).returncode == 0
    (lines,) = blocks(page, "sh")
    for line in lines.splitlines():
        assert command(*line.split()[1:]).out
