"""Pretrained and benchmark models against ONNX Runtime. Slow: scripts/test-models runs these."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import accuracy
import catalogue
import sprat
from small_models import random
from sprat._cli.demo_models import pretrained

pytestmark = pytest.mark.models

ROOT = Path(__file__).parents[2]
MODELS = Path(os.environ.get("SPRAT_MODELS", ROOT / "build" / "models")).resolve()


def assert_matches(model, path, inputs):
    expected = accuracy.expected_outputs(path, inputs)
    assert accuracy.relative_error(model.run(inputs), expected) <= accuracy.TOLERANCE


def assert_all_steps_are_tuned(command, path):
    steps = json.loads(command("inspect", path, "--json").out)["steps"]
    assert steps
    assert [step for step in steps if step["reference"]] == []


@pytest.fixture(scope="module", params=["microsoft/resnet-50", "google/vit-base-patch16-224"])
def classifier(request):
    """Runs the example. Gives the model's path and the arguments of the command that it prints."""
    folder = MODELS / request.param
    example = [ROOT / "scripts" / "torch-python", ROOT / "examples" / "export_classifier.py"]
    printed = subprocess.check_output([*example, folder, "--model", request.param], text=True)
    return folder / "model.onnx", shlex.split(printed.splitlines()[-1])[1:]


@pytest.mark.parametrize(("photograph", "subject"), [("chelsea", "cat"), ("coffee", "espresso")])
def test_classifier_names_a_photograph(command, classifier, photograph, subject):
    import skimage.data  # Only scripts/test-models installs it.

    Image.fromarray(getattr(skimage.data, photograph)()).save("PICTURE", "JPEG", quality=95)
    _, arguments = classifier
    assert subject in command(*arguments).out.splitlines()[1]


def test_classifier_matches(command, classifier):
    path, _ = classifier
    model = sprat.load(path)
    for batch in (1, 3):
        assert_matches(model, path, {"pixel_values": random(batch, 3, 224, 224)})
    assert_all_steps_are_tuned(command, path)


def test_sentence_encoder_matches_at_many_sizes_in_one_session(command):
    path = pretrained.fetch_encoder().source
    model = sprat.load(path)
    generator = np.random.default_rng(0)
    for shape in [(1, 1), (1, 128), (3, 17), (8, 65), (2, 512), (1, 7), (3, 17)]:
        lengths = generator.integers(1, shape[1], (shape[0], 1), endpoint=True)
        inputs = {
            "input_ids": generator.integers(30522, size=shape),
            "attention_mask": (np.arange(shape[1]) < lengths).astype(np.int64),
            "token_type_ids": generator.integers(2, size=shape),
        }
        assert_matches(model, path, inputs)
    assert_all_steps_are_tuned(command, path)


@pytest.mark.parametrize("name", catalogue.ARCHITECTURES)
def test_benchmark_model_matches(command, name):
    catalogue.export_missing(MODELS, [name])
    path = MODELS / name / catalogue.MODEL_FILE
    with np.load(MODELS / name / catalogue.INPUTS_FILE) as archive:
        assert_matches(sprat.load(path), path, dict(archive))
    assert_all_steps_are_tuned(command, path)


@pytest.mark.parametrize("name", [*catalogue.ARCHITECTURES, *catalogue.QUANTIZED])
def test_verify_finds_nothing_in_a_benchmark_model(command, name):
    catalogue.export_missing(MODELS, [name])
    files = MODELS / name / catalogue.MODEL_FILE, "-i", MODELS / name / catalogue.INPUTS_FILE
    cause = json.loads(command("verify", *files, "--json").out)["cause"]
    assert cause == "none" or (cause == "rounding" and name in catalogue.QUANTIZED)
