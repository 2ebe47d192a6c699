"""Several methods in one model, and the devices that all models share."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import sprat
from small_models import LAYER, LAYER_WEIGHT, layer, random, save, serialized

TABLE = random(300, 64)
ENCODER = """(int64[n] ids) => (float[n,64] state) {
    rows = Gather(table, ids)  state = MatMul(rows, w) }"""
DECODER = (
    """(float[n,64] state) => (float[n,64] y) { mixed = MatMul(state, same)  y = Erf(mixed) }"""
)
SQUARE = random(64, 64, seed=3)

CONVOLUTION = """(float[1,32,h,w] x) => (float[1,32,h,w] y) {
    raw = Conv<pads = [1, 1, 1, 1]>(x, filters)
    y = BatchNormalization(raw, positive, shift, shift, positive)
}"""


def weight_bytes(model):
    return model._native.method(next(iter(model.methods))).describe({})["weight_bytes"]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_two_files_store_what_they_share_once(folder, backend):
    encoder = save(ENCODER, "encoder.onnx", table=TABLE, w=SQUARE)
    sources = {"encode": encoder, "decode": serialized(DECODER, same=SQUARE)}
    model = sprat.load(sources, backends=[backend])
    assert weight_bytes(model) == TABLE.nbytes + SQUARE.nbytes

    (state,) = model.methods["encode"].run({"ids": [5, 7]})
    np.testing.assert_allclose(state, TABLE[[5, 7]] @ SQUARE, atol=1e-4)
    peer = onnxruntime.InferenceSession(sources["decode"]).run(None, {"state": state / 50})
    np.testing.assert_allclose(
        model.methods["decode"].run({"state": state / 50})[0], peer[0], atol=1e-4
    )


def test_weights_that_differ_in_one_bit_stay_apart():
    other = LAYER_WEIGHT.copy()
    other.view(np.uint32)[3, 2] ^= 1 << 31
    model = sprat.load({"a": serialized(LAYER, w=LAYER_WEIGHT), "b": serialized(LAYER, w=other)})
    x = np.eye(7, dtype=np.float32)
    np.testing.assert_array_equal(model.methods["a"].run({"x": x})[0], layer(x))
    np.testing.assert_array_equal(model.methods["b"].run({"x": x})[0], np.maximum(other, 0))


@pytest.mark.parametrize("sides", list(itertools.permutations([2, 9, 40])), ids=str)
def test_one_model_at_several_shapes_packs_its_folded_weights_once(sides):
    weights = {
        "filters": random(32, 32, 3, 3) / 17,
        "positive": abs(random(32)) + 1,
        "shift": random(32),
    }
    source = serialized(CONVOLUTION, **weights)
    shapes = {str(side): {"x": (1, 32, side, side)} for side in sides}
    model = sprat.load(source, shapes=shapes)
    assert weight_bytes(model) == weight_bytes(sprat.load(source, shapes=shapes[str(sides[0])]))
    for name, method in model.methods.items():
        assert method.inputs[0].shape == shapes[name]["x"]
        inputs = {"x": random(*shapes[name]["x"])}
        expected = onnxruntime.InferenceSession(source).run(None, inputs)[0]
        np.testing.assert_allclose(method.run(inputs)[0], expected, atol=1e-3)


def test_a_method_that_compiles_late_stands_beside_the_others():
    late = "(float[n] x, int64[1] axis) => (float[] y) { y = Unsqueeze(x, axis) }"
    model = sprat.load({"main": serialized(LAYER, w=LAYER_WEIGHT), "late": serialized(late)})
    assert model.methods["late"].run({"x": [1.0, 2.0], "axis": [1]})[0].shape == (2, 1)
    assert model.run({"x": random(2, 7)})[0].shape == (2, 5)


def test_run_needs_a_choice_among_methods():
    model = sprat.load(serialized(LAYER, w=LAYER_WEIGHT), shapes={"a": {}, "b": {"x": (2, 7)}})
    with pytest.raises(sprat.Error, match='methods "a", "b"; choose one'):
        model.run({"x": random(2, 7)})
    assert repr(model).endswith("; b(x: float32[2,7]) -> (y: float32[2,5])>")


@pytest.mark.parametrize(
    ("source", "shapes", "words"),
    [
        ({}, None, "no model to load"),
        ({"": ...}, None, "name is empty"),
        ({3: ...}, None, "give a string"),
        ({"a": ...}, {"b": {}}, "the method 'b'"),
        (..., {"z": (1, 7)}, 'no input "z" to fix; its inputs are "x"'),
        (..., {"x": (1, 8)}, r"cannot be fixed to \[1,8\]"),
        (..., {"x": (1,)}, r"cannot be fixed to \[1\]"),
        (..., {"x": (1.5, 7)}, "list of sizes"),
        (..., [(1, 7)], "list of sizes"),
    ],
)
def test_wrong_methods_and_shapes(source, shapes, words):
    data = serialized(LAYER, w=LAYER_WEIGHT)
    with pytest.raises(sprat.Error, match=words):
        sprat.load(data if source is ... else dict.fromkeys(source, data), shapes=shapes)


def alternating(pairs):
    """A graph that goes to and fro between a back end that refuses Erf and the CPU."""
    nodes = " ".join(f"a{i} = Erf(v{i})  v{i + 1} = Sin(a{i})" for i in range(pairs))
    return serialized(f"(float[n] v0) => (float[n] v{pairs}) {{ {nodes} }}")


@pytest.fixture
def device(request):
    """A configuration that no other test has used, since the counters last."""
    return f"reference:name={request.node.name}:refuse=erf"


def counts(device, *keys):
    return tuple(sprat.device_counters()[device][key] for key in keys)


def test_one_compile_opens_one_device(device):
    model = sprat.load({"a": alternating(5), "b": alternating(6)}, backends=[device, "cpu"])
    assert counts(device, "opened", "reused", "contexts_created", "closed") == (1, 0, 1, 0)
    method = model.methods["a"]
    del model
    assert method.run({"v0": [0.0]})[0] == 0
    del method
    assert counts(device, "closed", "contexts_freed") == (1, 1)


def test_three_models_of_two_methods_from_eight_threads_share_one_device(device):
    x = random(4)
    sources = [{"a": alternating(n), "b": alternating(n + 1)} for n in (8, 10, 12)]
    expected = [onnxruntime.InferenceSession(s["b"]).run(None, {"v0": x})[0] for s in sources]

    def use(turn):
        model = sprat.load(sources[turn % 3], backends=[device, "cpu"], threads=1)
        assert len(model._native.method("a").describe({})["parts"]) >= 16
        np.testing.assert_allclose(
            model.methods["b"].run({"v0": x})[0], expected[turn % 3], atol=1e-5
        )

    with sprat.keep_warm(), ThreadPoolExecutor(8) as threads:
        list(threads.map(use, range(24)))
    assert counts(device, "opened", "closed", "contexts_created", "contexts_freed") == (
        1,
        1,
        24,
        24,
    )


def test_a_hundred_loads_open_one_device_in_a_scope(device):
    source = alternating(1)
    with sprat.keep_warm():
        for _ in range(100):
            sprat.load(source, backends=[device, "cpu"])
        assert counts(device, "opened", "closed", "contexts_freed") == (1, 0, 100)
    assert sprat.load(source, backends=[device, "cpu"]).run({"v0": [0.0]})[0] == 0
    assert counts(device, "opened", "closed") == (2, 2)


def test_two_configurations_open_two_and_two_spellings_one(device):
    spellings = [device, f"{device}:max_rank=12", device.replace(":name", ":max_rank=4:name")]
    models = [sprat.load(alternating(1), backends=[name, "cpu"]) for name in spellings]
    stem = device.rpartition(":")[0]
    opened = [c["opened"] for name, c in sprat.device_counters().items() if name.startswith(stem)]
    assert (len(models), opened) == (3, [1, 1])


def test_a_failed_load_gives_its_device_back(device):
    with pytest.raises(sprat.Error, match="no back end runs"):
        sprat.load(alternating(1), backends=[device])
    assert counts(device, "opened", "closed", "contexts_created") == (1, 1, 0)


def test_a_process_ends_cleanly_inside_a_scope_with_a_model_loaded(folder):
    path = save(LAYER, w=LAYER_WEIGHT)
    code = f"import sprat; s = sprat.keep_warm(); s.__enter__(); m = sprat.load({path!r})"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (ended.returncode, ended.stderr) == (0, b"")
