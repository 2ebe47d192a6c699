"""sprat quantize: its samples, its report, its files and its errors."""

import json
import resource
import signal
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import sprat
from optimized import files_here, session
from quantized import Quantized, decibels, floats, normal_samples, write_samples
from small_models import COLOUR_CLASSIFIER, LAYER, LAYER_WEIGHT, SUM_AND_DIFFERENCE, random, save

QUANTIZE = ("quantize", "model.onnx", "-o", "out.onnx", "--threads", 1)
CALIBRATED = (*QUANTIZE, "--calibration", "samples")

CHAIN = """(float[n,32] x) => (float[n,32] y) {
    first = MatMul(x, w1)  second = MatMul(first, w2)  y = MatMul(second, w1) }"""
WIDE_LAYER = "(float[n,300] x) => (float[n,50] y) { y = MatMul(x, w) }"


@pytest.fixture
def layer(folder):
    save(LAYER, w=LAYER_WEIGHT)
    write_samples(normal_samples(9, 7))


def refused(command, *arguments, status=1):
    before = files_here()
    message = command(*arguments, status=status).err
    assert files_here() == before
    return " ".join(message.split())


def input_range(name):
    graph = onnx.load("out.onnx").graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    (node,) = (node for node in graph.node if node.input[0] == name)
    scale, zero_point = (constants[name] for name in node.input[1:])
    return (np.array([0, 255]) - int(zero_point)) * scale


def test_reports_the_layer_at_fault_first(command):
    w1, w2 = random(32, 32, seed=1), random(32, 32, seed=2)
    w1[:, 0], w2[0] = 0, 30  # A row that meets only zeros takes the steps of all the others.
    sample = {"x": random(64, 32)}
    out = Quantized(command, CHAIN, {"w1": w1, "w2": w2}, [sample], "--activations", 16)
    assert next(iter(out.layers)) == "second"
    alone = [layer["alone_db"] for layer in out.layers.values()]
    assert alone == sorted(alone)

    def rounded(weight):
        scale = np.maximum(abs(weight).max(0), 1e-9) / 127
        return np.rint(weight / scale) * scale

    for name, x, weight in (("second", sample["x"] @ w1, w2), ("y", sample["x"] @ w1 @ w2, w1)):
        expected = decibels(x @ rounded(weight), x @ weight)
        assert out.layers[name]["alone_db"] == pytest.approx(expected, abs=0.1)
    assert out.layers["y"]["total_db"] == pytest.approx(out.clarity(sample), abs=0.1)
    assert out.report["outputs"] == [{"name": "y", "total_db": out.layers["y"]["total_db"]}]

    shown = command(*CALIBRATED, "--activations", 16, "--top", 1).out
    assert f"{alone[0]:.1f}" in next(line for line in shown.splitlines() if "second" in line)
    assert "MatMul    first" not in shown


def test_reports_a_layer_that_its_rounded_input_harms(command):
    text = "(float[n] x) => (float[n] y) { power = Mul(x, x)  level = Log(power)  y = Neg(level) }"
    out = Quantized(command, text, {}, [{"x": np.geomspace(1e-3, 1, 99, dtype=np.float32)}])
    assert next(iter(out.layers)) == "level"
    assert out.layers["level"]["alone_db"] < 15 < 35 < out.layers["y"]["alone_db"]


def test_names_are_text(command):
    save('(float[n] x) => (float[n] y) { ["[bold]a[0]"] p = Add(x, x)  y = Mul(p, p) }')
    write_samples(normal_samples(9))
    shown = command(*CALIBRATED, "--keep-float", "[bold]a[0]").out
    assert "[bold]a[0]" in shown.partition("Left in float")[2]


def test_pictures_are_prepared_as_for_a_run(command):
    save(COLOUR_CLASSIFIER)
    Path("samples/class").mkdir(parents=True)
    Image.new("RGB", (300, 200), "black").save("samples/black.png")
    Image.new("RGB", (50, 80), "white").save("samples/class/white.bmp")
    Path("samples/.DS_Store").write_text("hidden")
    finished = command(*CALIBRATED, "--mean", 0.2, "--std", 0.5, "--ranges", "minmax")
    assert "2 samples" in finished.out
    assert finished.err.count("picture as") == 1
    np.testing.assert_allclose(input_range("pixel_values"), [-0.4, 1.6], atol=1e-5)


def test_a_sample_is_an_archive_or_a_folder(command):
    save(SUM_AND_DIFFERENCE)
    write_samples([{"a": floats([1]), "b": floats([-1]), "label": np.array(3)}])
    Path("samples/named").mkdir()
    np.save("samples/named/a.npy", np.array([0.0, 2.0]))
    np.save("samples/named/b.npy", floats([0, 0]))
    Path("samples/numbered").mkdir()
    for name, value in (("input_0", 0), ("input_1", -3), ("output_0", 99)):
        tensor = onnx.numpy_helper.from_array(floats([value]))
        onnx.save_tensor(tensor, f"samples/numbered/{name}.pb")
    assert json.loads(command(*CALIBRATED, "--ranges", "minmax", "--json").out)["samples"] == 3
    np.testing.assert_allclose([input_range("a"), input_range("b")], [[0, 2], [-3, 0]], atol=1e-5)


def test_memory_does_not_grow_with_the_samples(command):
    save("(float[n] x) => (float[n] y) { y = Add(x, x) }")
    peaks = []
    for count in (2, 2, 40):
        write_samples(normal_samples(50_000, count=count))
        tracemalloc.start()
        command(*CALIBRATED, "--percentile", 99.9)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 5 * 50_000 * 4


def test_keeps_the_interface_and_fixes_sizes(layer, command):
    model = onnx.load("model.onnx")
    onnx.helper.set_model_props(model, {"author": "me"})
    onnx.save(model, "model.onnx")
    command(*CALIBRATED)
    first, written = Path("out.onnx").read_bytes(), onnx.load("out.onnx")
    assert (written.graph.input, written.graph.output) == (model.graph.input, model.graph.output)
    assert written.metadata_props == model.metadata_props
    command(*CALIBRATED)
    assert Path("out.onnx").read_bytes() == first
    command(*CALIBRATED, "--size", "batch=9")
    assert sprat.load("out.onnx").inputs[0].shape == (9, 7)


def test_external_data_replaces_that_of_an_older_model(command):
    write_samples(samples := normal_samples(9, 300))
    for seed in (1, 2):
        save(WIDE_LAYER, w=(weight := random(300, 50, seed=seed)))
        onnx.save(onnx.load("model.onnx"), "model.onnx", save_as_external_data=True, location="w")
        data = json.loads(command(*CALIBRATED, "--external-data", "--json").out)["external_data"]
        assert files_here() == ["model.onnx", "out.onnx", data, "samples", "w"]
        assert Path(data).stat().st_size == weight.size
        onnx.checker.check_model("out.onnx", full_check=True)
        assert decibels(session("out.onnx").run(None, samples[0])[0], samples[0]["x"] @ weight) > 30
        assert "the model itself" in refused(command, *CALIBRATED, "-o", "w")
        Path("w").unlink()


def test_a_failed_write_keeps_the_older_file(command):
    # The weights pass through a smaller file first, and the doc string makes the last one large.
    save(WIDE_LAYER, w=random(300, 50))
    model = onnx.load("model.onnx")
    model.doc_string = "words " * 20_000
    onnx.save(model, "model.onnx")
    Path("out.onnx").write_text("older")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (128_000, limits[1]))
    try:
        message = refused(command, *QUANTIZE, "--dynamic")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "out.onnx: cannot write: File too large" in message
    assert Path("out.onnx").read_text() == "older"


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (random(3, 8), 'input "x": expected float32[batch,7], got float32[3,8]'),
        (random(7), "add a batch axis"),
        (np.ones((1, 7), np.int64), "got int64[1,7]"),
        (floats([[np.nan] * 7]), 'input "x" holds NaN or infinity'),
        (floats([[np.inf] * 7]), 'input "x" holds NaN or infinity'),
        (floats([[-np.inf] * 7]), 'input "x" holds NaN or infinity'),
        ({"a": random(1, 7), "b": random(1, 7)}, 'has no array "x", only "a", "b"'),
        (b"", "the file is empty"),
        (b"some notes", "picture"),
    ],
)
def test_a_bad_sample_is_named(layer, command, contents, words):
    with Path("samples/bad").open("wb") as file:
        if isinstance(contents, bytes):
            file.write(contents)
        elif isinstance(contents, dict):
            np.savez(file, **contents)
        else:
            np.save(file, contents)
    message = refused(command, *CALIBRATED)
    assert "samples/bad: " in message
    assert words in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--calibration", "empty"], "empty: holds no samples"),
        (["--calibration", "absent"], "absent: there is no such folder"),
        (["--calibration", "model.onnx"], "is not a folder"),
        (["--keep-float", "prodcut"], 'matches "prodcut"; did you mean "product"?'),
        (["--keep-float", "*"], 'nothing to quantise: MatMul "product" stays in float'),
        (["--size", "batch=2"], "expected float32[2,7], got float32[9,7]"),
        (["-o", "model.onnx"], "the model itself"),
        (["-o", "empty"], "is not a regular file"),
        (["-o", "absent/out.onnx"], "does not exist; create it first"),
    ],
)
def test_bad_arguments(layer, command, arguments, words):
    Path("empty").mkdir()
    assert words in refused(command, *CALIBRATED, *arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (QUANTIZE, "give a folder of samples, or pass --dynamic"),
        ([*CALIBRATED, "--activations", 4], "expected 8 or 16"),
        ([*CALIBRATED, "--percentile", 0.99], "above 50"),
        ([*CALIBRATED, "--percentile", "nan"], "above 50"),
        ([*CALIBRATED, "--percentile", 99, "--ranges", "minmax"], "leave one out"),
        ([*CALIBRATED, "--no-per-row"], "only with --dynamic"),
        ([*QUANTIZE, "--weight-bits", 3], "expected 4 or 8"),
        ([*QUANTIZE, "--weight-bits", 4, "--block-size", 0], "expected 16, 32"),
        ([*QUANTIZE, "--weight-bits", 4, "--dynamic"], "does not go with --weight-bits"),
        ([*CALIBRATED, "--block-size", 32], "only with --weight-bits"),
        ([*QUANTIZE, "--dynamic", "--activations", 16], "always has 8 bits"),
        ([*QUANTIZE, "--dynamic", "--ranges", "mse"], "finds ranges in each run"),
    ],
)
def test_wrong_usage(layer, command, arguments, words):
    assert words in refused(command, *arguments, status=2)


@pytest.mark.parametrize("options", [[], ["--dynamic"]])
def test_a_quantised_model_is_refused(layer, command, options):
    command(*CALIBRATED, *options)
    Path("out.onnx").replace("model.onnx")
    assert "is quantised already" in refused(command, *CALIBRATED)


def test_other_files_than_float_models_are_refused(layer, command):
    Path("model.onnx").write_bytes(sprat.load("model.onnx").to_bytes())
    assert "model.onnx: is a context binary" in refused(command, *CALIBRATED)
    Path("model.onnx").write_text("no model")
    assert "model.onnx: " in refused(command, *QUANTIZE, "--dynamic")
    save(LAYER, w=LAYER_WEIGHT * floats(np.inf))
    assert 'MatMul "product": its weight "w" holds NaN' in refused(command, *CALIBRATED)
    save("(float16[n,7] x) => (float16[n,7] y) { y = Add(x, x) }")
    assert "export it in float32" in refused(command, *CALIBRATED)
    assert "leave out --dynamic" in refused(command, *QUANTIZE, "--dynamic")


def test_a_sample_that_gives_nan_is_named(layer, command):
    save("(float[n,7] x) => (float[n,7] y) { root = Sqrt(x)  y = Add(root, x) }")
    assert '000.npz: the model computes NaN from it, in "root"' in refused(command, *CALIBRATED)


def test_one_array_for_two_inputs_is_refused(command):
    save(SUM_AND_DIFFERENCE)
    Path("samples").mkdir()
    np.save("samples/a.npy", random(3))
    assert 'a.npy: gives one input, but the model takes "a", "b"' in refused(command, *CALIBRATED)


def test_says_how_to_get_the_onnx_package(layer, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in refused(command, *CALIBRATED)
