"""The race must be able to lose: wrong outputs and failures may never count as a lead."""

import math
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import accuracy
import report
from measurement import Figures, Result
from small_models import LAYER, LAYER_WEIGHT, random, save

RACE = Path(__file__).parents[2] / "benchmarks" / "race.py"


def race(*arguments):
    quick = ["--folder", ".", "--rounds", "2", "--turn-ms", "1", "--threads", "1"]
    return subprocess.run(
        [sys.executable, RACE, *quick, *arguments], capture_output=True, text=True
    )


def add_model(name, graph, x, **weights):
    Path(name).mkdir()
    save(graph, f"{name}/model.onnx", **weights)
    np.savez(f"{name}/inputs.npz", x=x)


def result(model, **latencies):
    return Result(model, {engine: Figures(1, 1, 0, [value]) for engine, value in latencies.items()})


def test_three_engines_race(folder):
    add_model("layer", LAYER, random(4, 7), w=LAYER_WEIGHT)
    finished = race("layer")
    assert finished.returncode == 0, finished.stderr
    rows = [line.split("|") for line in finished.stdout.splitlines() if line.startswith("| layer")]
    assert [row[2].strip() for row in rows] == ["sprat", "onnxruntime", "openvino"]
    assert all(float(row[8]) <= accuracy.TOLERANCE for row in rows)
    assert "Lead over the better peer in latency" in finished.stdout


def test_a_race_in_bf16_draws_a_chart_whose_names_stay_text(folder):
    add_model("<a&b>", LAYER, random(4, 7), w=LAYER_WEIGHT)
    finished = race("<a&b>", "--bf16", "--chart", "leads.svg")
    assert finished.returncode == 0, finished.stderr
    assert "onnxruntime" not in finished.stdout
    assert "<a&b>" in [element.text for element in ElementTree.parse("leads.svg").getroot()]


def test_a_model_that_sprat_refuses_fails_the_race(folder):
    Path("scaler").mkdir()
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["ai.onnx.ml": 1]>
        scaler (float[2] x) => (float[2] y) {
            y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x)
        }""")
    onnx.save(model, "scaler/model.onnx")
    np.savez("scaler/inputs.npz", x=random(2))
    finished = race("scaler", "--engines", "sprat,onnxruntime")
    assert finished.returncode == 1
    assert "sprat failed on scaler" in finished.stdout
    assert "Lead" not in finished.stdout


def test_an_unknown_model_is_wrong_usage(folder):
    finished = race("absent")
    assert finished.returncode == 2
    assert "absent lacks model.onnx or inputs.npz" in finished.stderr


def test_lead_is_over_the_better_peer():
    results = [result("a", sprat=1, onnxruntime=8, openvino=9), result("b", sprat=2, openvino=1)]
    assert report.summary(results)[0].endswith("2.00x (geometric mean of 2; least 0.50x, on b)")


def test_wrong_outputs_earn_no_lead():
    wrong = result("a", sprat=1, onnxruntime=8)
    wrong.figures["sprat"].error = 1e-3
    assert report.summary([wrong]) == []
    assert "WRONG" in report.rows(wrong, limit_gflops=100)[0]


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ([1, -4, np.inf], 0),
        ([2, -4, np.inf], 0.25),
        ([np.nan, -4, np.inf], math.inf),
        ([1, -4, 0], math.inf),
        ([[1, -4, np.inf]], math.inf),
    ],
)
def test_relative_error(output, error):
    assert accuracy.relative_error([np.array(output)], [np.array([1, -4, np.inf])]) == error
