"""sprat optimize: its report, its files and its errors."""

import json
import resource
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_cases import high_rank
from onnx_cases.case import parse
from optimized import files_here, operators, session
from small_models import LAYER, LAYER_WEIGHT, random, save
from sprat import _core

WIDE_LAYER = "(float[n,300] x) => (float[n,50] y) { p = MatMul(x, w)  y = Add(p, b) }"


def save_wide_layer(seed):
    weights = {"w": random(300, 50, seed=seed), "b": random(50, seed=seed)}
    save(WIDE_LAYER, **weights)
    return weights


def assert_is_wide_layer(path, weights):
    x = random(2, 300)
    onnx.checker.check_model(path, full_check=True)
    (y,) = session(path).run(None, {"x": x})
    np.testing.assert_allclose(y, x @ weights["w"] + weights["b"], atol=1e-4)


def test_reports_before_and_after(command):
    onnx.save(parse(high_rank.CASES["channel_shuffle"].text), "model.onnx")
    arguments = ("optimize", "model.onnx", "-o", "out.onnx", "--max-rank", 4, "--size", "n=2")
    report = json.loads(command(*arguments, "--json").out)
    figures = {"opset": 21, "nodes": 3, "transposes": 1, "bytes_moved": 2 * 6 * 4 * 5 * 4}
    assert report == {
        "before": figures | {"highest_rank": 5},
        "after": figures | {"highest_rank": 4},
        "above_limit": [],
        "external_data": None,
    }
    lines = [line.split() for line in command(*arguments).out.splitlines()]
    assert ["highest", "rank", "5", "4"] in lines
    assert ["bytes", "moved", "960", "B", "960", "B"] in lines


def test_names_what_stays_above_the_limit(command):
    graph = '(float[2,2,3,3,3] x) => (float[2,4,2,2,2] y) { ["cube"] y = Conv(x, w) }'
    save(graph, w=random(4, 2, 2, 2, 2))
    finished = command("optimize", "model.onnx", "-o", "out.onnx", "--max-rank", 4, status=1)
    for words in ('input "x"', 'Conv "cube"', "its window", 'output "y"'):
        assert words in finished.out
    assert "out.onnx was written" in finished.err
    onnx.checker.check_model("out.onnx", full_check=True)


def test_keeps_names_and_notes(command):
    model = parse(
        """(float[batch,3] x, float[2] spare)
           => (float[batch,3] y, float[batch,3] x, float[rows,3] z) {
          ["first"] hidden = Exp(x)  ["twin"] more = Neg(hidden)  ["twin"] y = Abs(more)
          z = Identity(y) }""",
        opset=17,
    )
    model.doc_string, model.graph.doc_string, model.model_version = "Über", "inner", 7
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    onnx.save(model, "model.onnx")
    command("optimize", "model.onnx", "-o", "out.onnx")
    out = onnx.load("out.onnx")
    assert (out.graph.input, out.graph.output) == (model.graph.input, model.graph.output)
    assert (out.doc_string, out.graph.doc_string, out.model_version) == ("Über", "inner", 7)
    assert out.metadata_props == model.metadata_props
    assert (out.opset_import[0].version, out.ir_version) == (17, 8)
    assert [value.name for value in out.graph.value_info] == ["hidden", "more"]
    names = [node.name for node in out.graph.node]
    assert {"first", "twin"} <= set(names)
    assert len(set(names)) == len(names)


def test_says_that_it_raised_the_opset(command):
    onnx.save(parse("(float[2,3,4] x) => (y) { y = Softmax(x) }", opset=11), "model.onnx")
    assert "from 11 to 13" in command("optimize", "model.onnx", "-o", "out.onnx").err


def test_fixes_sizes(command):
    save("(float[n,m] x) => (int64[2] y) { y = Shape(x) }")
    command("optimize", "model.onnx", "-o", "out.onnx", "--size", "m=5")
    assert session("out.onnx").get_inputs()[0].shape == ["n", 5]
    command("optimize", "model.onnx", "-o", "out.onnx", "--shape", "4,5")
    assert operators(onnx.load("out.onnx")) == ["Identity"]
    assert session("out.onnx").run(None, {"x": random(4, 5)})[0].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[] x) => (y) { y = Relu(x) }", 'declares no shape for the input "x"'),
        ("(float[n,m] x) => (y) { y = Squeeze(x) }", 'depend on the input "x"'),
    ],
)
def test_model_that_compiles_late_needs_a_shape(command, graph, words):
    save(graph)
    error = command("optimize", "model.onnx", "-o", "out.onnx", status=1).err
    assert words in error
    assert "--shape" in error
    assert files_here() == ["model.onnx"]
    command("optimize", "model.onnx", "-o", "out.onnx", "--shape", "1,3")


@pytest.mark.parametrize("options", [(), ("--external-data",)])
def test_same_input_gives_the_same_files(command, options):
    save_wide_layer(1)
    for folder in ("a", "b"):
        Path(folder).mkdir()
        command("optimize", "model.onnx", "-o", f"{folder}/out.onnx", *options)
    a, b = ({path.name: path.read_bytes() for path in Path(each).iterdir()} for each in "ab")
    assert len(a) == 1 + len(options)
    assert a == b


def test_weights_move_out_above_the_largest_file(folder):
    weights = save_wide_layer(1)
    _core.optimize_file("model.onnx", "out.onnx", None, {}, None)
    size = Path("out.onnx").stat().st_size
    assert _core.optimize_file("model.onnx", "out.onnx", None, {}, size)["external_data"] is None
    data = _core.optimize_file("model.onnx", "out.onnx", None, {}, size - 1)["external_data"]
    assert Path(data).read_bytes() == weights["w"].tobytes()
    assert_is_wide_layer("out.onnx", weights)


def test_a_pair_of_files_is_replaced_whole_or_not_at_all(command):
    arguments = ("optimize", "model.onnx", "-o", "out.onnx", "--external-data")
    old = save_wide_layer(1)
    command(*arguments)
    old_files = files_here()

    # The weights fit in this limit on a file's size, and the model with its long note does not.
    new = save_wide_layer(2)
    model = onnx.load("model.onnx")
    model.doc_string = "long " * 40_000
    onnx.save(model, "model.onnx")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(_core.Error, match=r"out\.onnx: cannot write it"):
            _core.optimize_file("model.onnx", "out.onnx", None, {}, 0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert files_here() == old_files
    assert_is_wide_layer("out.onnx", old)

    command(*arguments)
    assert len(files_here()) == len(old_files)
    assert_is_wide_layer("out.onnx", new)
    command(*arguments[:-1])
    assert files_here() == ["model.onnx", "out.onnx"]


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("model.onnx", "the model itself"),
        ("link.onnx", "the model itself"),
        ("./weights.bin", "its external data"),
        ("missing/out.onnx", "create its folder"),
        (".", "it is a folder"),
    ],
)
def test_refuses_an_output(command, output, words):
    model = onnx.load(save(LAYER, w=LAYER_WEIGHT))
    onnx.save(
        model, "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    Path("link.onnx").symlink_to("model.onnx")
    before = {name: Path(name).read_bytes() for name in files_here()}
    assert words in command("optimize", "model.onnx", "-o", output, status=1).err
    assert {name: Path(name).read_bytes() for name in files_here()} == before


@pytest.mark.parametrize("options", [(), ("-o", "out.onnx", "--max-rank", 1)])
def test_wrong_usage(command, options):
    command("optimize", save(LAYER, w=LAYER_WEIGHT), *options, status=2)
