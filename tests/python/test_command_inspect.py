import json

import pytest

import sprat
from small_models import LAYER, LAYER_WEIGHT, save, serialized


@pytest.fixture
def inspect(command):
    return lambda *options: command("inspect", save(LAYER, w=LAYER_WEIGHT), *options).out


def test_summary(inspect):
    assert inspect().splitlines()[:7] == [
        "Inputs",
        "  x  float32[batch,7]",
        "Outputs",
        "  y  float32[batch,5]",
        "Operators in the file (2 nodes)",
        "  1  MatMul",
        "  1  Relu",
    ]


def test_json(inspect):
    report = json.loads(inspect("--json"))
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", 7]}]
    assert report["outputs"] == [{"name": "y", "dtype": "float32", "shape": ["batch", 5]}]
    assert report["operators"] == {"MatMul": 1, "Relu": 1}
    assert report["weight_bytes"] >= LAYER_WEIGHT.nbytes
    assert {(step["backend"], step["reference"]) for step in report["steps"]} == {("cpu", False)}


def test_cost_needs_the_dynamic_sizes(inspect):
    assert json.loads(inspect("--json"))["flops"] is None
    assert "see --size" in inspect()
    assert "see --size" not in inspect("--size", "batch=100")
    flops = json.loads(inspect("--json", "--size", "batch=100"))["flops"]
    assert 2 * 100 * 7 * 5 <= flops <= 2 * 100 * 8 * 5


def test_plain_loops_are_marked(inspect):
    assert "(plain loops)" not in inspect("--steps")
    assert "(plain loops)" in inspect("--steps", "--backends", "reference").partition("Steps")[2]


def test_graph(inspect):
    assert "matmul" in inspect("--graph").lower()


def test_trial_sizes_respect_what_an_earlier_stage_checked():
    text = """(float[n] x, int64[1] size) => (y) {
        a = ConstantOfShape(size)  b = Add(a, x)  total = ReduceSum(b)  k = Cast<to=7>(total)
        c = ConstantOfShape(k)  e = ReduceSum(c)  f = Sub(a, e)  y = Mul(f, x) }"""
    steps = sprat.load(serialized(text))._native.method().describe({"x": [5]})["steps"]
    assert "y" in steps[-1]["nodes"]
