import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import sprat
from small_models import LAYER, LAYER_WEIGHT, layer, parse, random, save, serialized


def test_public_names_are_pinned():
    assert sprat.__all__ == [
        "Error",
        "Method",
        "Model",
        "Outputs",
        "Profile",
        "Signal",
        "State",
        "TensorSpec",
        "binary",
        "device_counters",
        "from_torch",
        "keep_warm",
        "load",
        "load_async",
        "vulkan",
    ]
    method, model = ({n for n in dir(kind) if n[0] != "_"} for kind in (sprat.Method, sprat.Model))
    assert method == {"inputs", "outputs", "run", "run_async", "statistics"}
    assert model == method | {
        "close",
        "methods",
        "new_state",
        "save",
        "self_test",
        "to_bytes",
        "trim",
    }


def test_version_is_the_projects():
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert sprat.__version__ == settings["project"]["version"]


def test_import_leaves_heavy_packages_alone():
    code = "import sys, sprat; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sprat._core" in modules
    assert not {"PIL", "ml_dtypes", "onnx", "rich", "typer"} & set(modules)


@pytest.mark.parametrize(
    "source_of",
    [str, Path, Path.read_bytes, lambda path: bytearray(path.read_bytes())],
    ids=["str", "path", "bytes", "bytearray"],
)
def test_sources(folder, source_of):
    path = Path(save(LAYER, "modèle 1.onnx", w=LAYER_WEIGHT))
    x = random(3, 7)
    np.testing.assert_allclose(sprat.load(source_of(path)).run({"x": x})[0], layer(x), atol=1e-5)


def test_path_that_is_not_utf8(folder):
    path = save(LAYER, b"mod\xe8le.onnx".decode(errors="surrogateescape"), w=LAYER_WEIGHT)
    assert sprat.load(path).inputs[0].name == "x"


@pytest.mark.parametrize(
    "options", [{"threads": 1}, {"threads": np.int64(3)}, {"backends": ("reference",)}]
)
def test_options(options):
    x = random(3, 7)
    model = sprat.load(serialized(LAYER, w=LAYER_WEIGHT), **options)
    np.testing.assert_allclose(model.run({"x": x})[0], layer(x), atol=1e-5)


def test_inputs_and_outputs_are_described():
    model = sprat.load(serialized(LAYER, w=LAYER_WEIGHT))
    assert model.inputs == (sprat.TensorSpec("x", np.dtype("float32"), ("batch", 7)),)
    assert model.outputs == (sprat.TensorSpec("y", np.dtype("float32"), ("batch", 5)),)
    assert repr(model) == "<sprat.Model (x: float32[batch,7]) -> (y: float32[batch,5])>"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threads": -1}, "threads is -1"),
        ({"threads": 2**40}, "threads is"),
        ({"threads": 1.5}, "threads is 1.5"),
        ({"backends": "cpu"}, "list of names"),
        ({"backends": []}, "list of names"),
        ({"backends": ["abacus"]}, "abacus"),
    ],
)
def test_wrong_options(options, words):
    with pytest.raises(sprat.Error, match=words) as refused:
        sprat.load(serialized(LAYER, w=LAYER_WEIGHT), **options)
    assert refused.value.code == "invalid_argument"


def test_model_proto_is_told_the_way_out():
    with pytest.raises(sprat.Error, match="SerializeToString"):
        sprat.load(parse(LAYER, w=LAYER_WEIGHT))


def test_missing_file(folder):
    with pytest.raises(sprat.Error, match=r"absent\.onnx") as refused:
        sprat.load("absent.onnx")
    assert refused.value.code == "io"


def test_model_is_not_constructed_directly():
    with pytest.raises(TypeError, match=r"sprat\.load"):
        sprat.Model("model.onnx")


THREE_OUTPUTS = """(float[2] x, int64[1] i) => (float[1] picked, float[2] "y.0", float[2] "y.1") {
    picked = Gather(x, i)  "y.0" = Neg(x)  "y.1" = Abs(x) }"""


def test_outputs_that_are_not_kept_are_not_computed(tmp_path):
    source = serialized(THREE_OUTPUTS)
    assert len(sprat.load(source, cache=tmp_path).outputs) == 3
    model = sprat.load(source, outputs=["y.*"], cache=tmp_path)
    outputs = model.run({"x": [1, -2], "i": [99]})
    assert {name: y.tolist() for name, y in dict(outputs).items()} == {
        "y.0": [-1, 2],
        "y.1": [1, 2],
    }


@pytest.mark.parametrize(
    ("names", "words"),
    [(["z"], 'they are "picked", "y.0", "y.1"'), (["picked", "z*"], r'no output "z\*" to keep')],
)
def test_an_output_to_keep_must_exist(names, words):
    with pytest.raises(sprat.Error, match=words):
        sprat.load(serialized(THREE_OUTPUTS), outputs=names)
