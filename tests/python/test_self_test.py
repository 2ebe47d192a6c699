"""The self-test in a binary. tests/compiler/samples_test.cpp plants faults in a back end itself."""

import json
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sprat
from native_build import BUILD, needs_libraries
from small_models import BLOCK, BLOCK_WEIGHTS, LAYER, LAYER_WEIGHT, random, save, serialized

ROOT = Path(__file__).parents[2]
NPU = "reference:name=npu"
SOURCE = serialized(BLOCK, **BLOCK_WEIGHTS)
# Deep enough for bf16 to round it.
DEEP = "(float[4,64] x) => (y) { y = MatMul(x, w) }"


def failure(work, code):
    with pytest.raises(sprat.Error) as raised:
        work()
    assert raised.value.code == code, raised.value
    return str(raised.value)


def spoiled(data, section=0):
    """The first section holds the weights that only the first back end reads."""
    at = sprat.binary.describe(data).sections[section]
    return data[: at.offset] + bytes(at.size) + data[at.offset + at.size :]


@pytest.fixture
def on_npu():
    return sprat.load(SOURCE, backends=[NPU], cpu_fallback=True, self_test=True).to_bytes()


def test_a_wrong_device_is_caught_and_the_fallback_is_right(on_npu, caplog):
    assert 0 <= sprat.load(on_npu).self_test() < 0.1
    message = failure(sprat.load(spoiled(on_npu)).self_test, "self_test_failed")
    assert 'method "main", output "y": ' in message
    spare = sprat.load(spoiled(on_npu), use_fallback=True, strict=True)
    spare.self_test()
    x = random(3, 16)
    np.testing.assert_array_equal(spare.run({"x": x})["y"], sprat.load(SOURCE).run({"x": x})["y"])
    assert not caplog.records


def test_damaged_samples_are_no_fault_of_the_device_and_stop_no_run(on_npu):
    model = sprat.load(spoiled(on_npu, -1))
    assert model.run({"x": random(1, 16)})["y"].shape == (1, 16)
    failure(model.self_test, "damaged_binary")
    failure(model.to_bytes, "damaged_binary")
    failure(lambda: sprat.binary.verify(spoiled(on_npu, -1)), "damaged_binary")


def test_it_is_saved_again_and_is_the_same_each_time(on_npu):
    assert sprat.load(on_npu).to_bytes() == on_npu
    assert (
        sprat.load(SOURCE, backends=[NPU], cpu_fallback=True, self_test=True).to_bytes() == on_npu
    )
    assert pickle.loads(pickle.dumps(sprat.load(on_npu))).self_test() < 0.1


def test_a_provider_is_asked_for_it_only_by_the_test(on_npu, folder):
    Path("model.sprat").write_bytes(on_npu)
    asked, released = [], []
    with Path("model.sprat").open("rb") as file:
        model = sprat.load(
            on_npu[: sprat.binary.structure_size(on_npu)],
            provide=lambda section: asked.append(section) or (file.fileno(), section.offset),
            release=released.append,
        )
        assert [section.is_self_test for section in asked] == [False]
        model.self_test()
    assert [section.is_self_test for section in asked] == [False, True]
    assert released == asked[1:]


def test_the_state_is_read_back_and_checked():
    graph = """(float[1,16] x, float[n,16] past) => (float[m,16] present) {
        row = MatMul(x, w1)  present = Concat<axis=0>(past, row) }"""
    source = serialized(graph, w1=BLOCK_WEIGHTS["w1"])
    data = sprat.load(source, state={"present": "past"}, self_test=True).to_bytes()
    assert sprat.load(data).self_test() == 0
    assert 'state "past": ' in failure(sprat.load(spoiled(data)).self_test, "self_test_failed")


def test_a_second_run_reads_what_the_first_has_written():
    graph = """(float[1,16] x, float[1,16] h) => (float[1,16] next) {
        kept = MatMul(h, w1)  next = Add(kept, x) }"""
    source = serialized(graph, w1=BLOCK_WEIGHTS["w1"])
    data = sprat.load(source, state={"next": "h"}, self_test=True).to_bytes()
    failure(sprat.load(spoiled(data)).self_test, "self_test_failed")


def test_random_operators_draw_the_same_numbers_only_in_the_test():
    graph = """(float[64] x) => (float[64] y) {
        a = RandomNormalLike(x)  e = Erf(a)  b = RandomUniformLike(e)  y = Sub(e, b) }"""
    options = {"backends": [f"{NPU}:refuse=erf", "cpu"], "keep_small_parts": True}
    data = sprat.load(serialized(graph), self_test=True, **options).to_bytes()
    first, second = sprat.load(data), sprat.load(data, seed=5)
    assert first.self_test() == second.self_test() < 0.1
    x = {"x": random(64)}
    assert (first.run(x)["y"] != sprat.load(data).run(x)["y"]).any()


def test_each_method_has_its_sample():
    other = serialized(LAYER, w=LAYER_WEIGHT)
    given = {"layer": {"x": np.ones((300, 7))}}
    data = sprat.load({"block": SOURCE, "layer": other}, self_test=given).to_bytes()
    sections = sprat.binary.describe(data).sections
    assert sections[-1].size > 300 * (7 + 5) * 4
    for index, section in enumerate(sections[:-1]):
        message = failure(sprat.load(spoiled(data, index)).self_test, "self_test_failed")
        assert f'method "{section.method}"' in message


QUANTIZED = """(float[4,16] x) => (uint8[4,16] y) {
    q = QuantizeLinear(x, step, middle)  d = DequantizeLinear(q, step, middle)
    w = DequantizeLinear(w8, small)  sums = MatMul(d, w)
    y = QuantizeLinear(sums, step, middle) }"""
QUANTIZED_WEIGHTS = {
    "step": np.float32(1 / 32),
    "middle": np.uint8(128),
    "small": np.float32(1 / 128),
    "w8": (random(16, 16) * 30).astype(np.int8),
}


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (serialized(DEEP, w=random(64, 16)), {"precision": "bf16"}),
        (serialized(QUANTIZED, **QUANTIZED_WEIGHTS), {}),
        (serialized(QUANTIZED, **QUANTIZED_WEIGHTS), {"backends": [NPU]}),
        (
            serialized(
                "(float[9,16] x) => (int64[9,1] y) { s = MatMul(x, w)  y = ArgMax<axis=1>(s) }",
                w=random(16, 16),
            ),
            {"backends": [NPU]},
        ),
    ],
    ids=["bf16", "integers", "quantized", "indices"],
)
def test_the_tolerance_suits_the_precision_and_still_catches_a_fault(source, options):
    data = sprat.load(source, self_test=True, **options).to_bytes()
    assert sprat.load(data).self_test() < 0.5
    failure(sprat.load(spoiled(data)).self_test, "self_test_failed")


def test_a_model_that_amplifies_rounding_gets_room_for_that():
    graph = "(float[64,64] x) => (y) { s = MatMul(x, w)  y = Sin(s) }"
    source = serialized(graph, w=random(64, 64, seed=1) * 4)
    strict = {"precision": "bf16", "self_test": True, "self_test_tolerance": 0.1}
    failure(lambda: sprat.load(source, **strict), "self_test_failed")
    data = sprat.load(source, precision="bf16", self_test=True).to_bytes()
    failure(sprat.load(spoiled(data)).self_test, "self_test_failed")


def without_small_weights(data):
    at = sprat.binary.describe(data).sections[0]
    weights = np.frombuffer(data, np.float32, at.size // 4, at.offset)
    kept = np.where(np.abs(weights) < 100, np.float32(0), weights)
    return data[: at.offset] + kept.tobytes() + data[at.offset + kept.nbytes :]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    ("large", "count"), [(-1e9, 1), (-1e4, 1), (-1e9, 60), (-1e4, 60), (640, 4)]
)
def test_masks_and_outliers_hide_no_fault_in_the_rest(large, count, precision):
    graph = "(float[32,64] x) => (y) { s = MatMul(x, w)  p = Sigmoid(s)  y = Add(p, offsets) }"
    offsets = np.where(np.arange(64) < count, large, 0).astype(np.float32)
    source = serialized(graph, w=random(64, 64) / 2, offsets=offsets)
    data = sprat.load(source, self_test=True, precision=precision).to_bytes()
    assert sprat.load(data).self_test() < 0.5
    failure(sprat.load(without_small_weights(data)).self_test, "self_test_failed")


@pytest.mark.parametrize(
    ("last", "words"), [("Identity", "has the same value throughout"), ("NonZero", "is empty")]
)
def test_an_output_that_proves_little_is_warned_of(caplog, last, words):
    graph = f"(float[64] x) => (y) {{ a = Sub(x, c)  b = Relu(a)  y = {last}(b) }}"
    sprat.load(serialized(graph, c=np.float32(10)), self_test=True)
    assert f'"y", which {words}' in caplog.text


def test_seeded_inputs_avoid_nans(caplog):
    graph = "(float[4,64] x) => (y) { a = Log(x)  y = MatMul(a, w) }"
    data = sprat.load(serialized(graph, w=random(64, 16)), self_test=True).to_bytes()
    assert not caplog.records
    failure(sprat.load(spoiled(data)).self_test, "self_test_failed")


def test_a_size_that_rounding_changes_gets_advice_that_helps():
    graph = "(float[512,64] x) => (y) { a = MatMul(x, w)  b = Greater(a, c)  y = NonZero(b) }"
    # Rounded to bf16, each weight is 1, and no sum passes the bar.
    source = serialized(graph, w=np.full((64, 16), 1.001, np.float32), c=np.float32(64.03))
    options = {"precision": "bf16", "self_test": {"x": np.ones((512, 64))}}
    message = failure(lambda: sprat.load(source, **options), "self_test_failed")
    assert "no close call" in message
    assert "widen" not in message
    assert sprat.load(source, keep_fp32=["*"], **options).self_test() == 0


def test_a_save_says_that_it_leaves_a_providers_test_out(on_npu, folder, caplog):
    Path("model.sprat").write_bytes(on_npu)
    with Path("model.sprat").open("rb") as file:
        model = sprat.load(
            on_npu[: sprat.binary.structure_size(on_npu)],
            provide=lambda section: (file.fileno(), section.offset),
        )
    assert not sprat.binary.describe(model.to_bytes()).has_self_test
    assert "without its self-test" in caplog.text


def test_the_compile_fails_if_the_test_does(command):
    save(DEEP, w=random(64, 16))
    words = ["compile", "model.onnx", "-o", "a.sprat", "--precision", "bf16", "--self-test"]
    said = command(*words, "--self-test-tolerance", "1e-5", status=1).err
    assert 'output "y"' in said
    assert "sprat verify" in said
    assert not Path("a.sprat").exists()


def test_the_command_takes_inputs_and_shows_the_test(command):
    save(LAYER, w=LAYER_WEIGHT)
    np.save("x.npy", random(500, 7))
    words = ["compile", "model.onnx", "-o", "a.sprat", "-i", "x.npy"]
    assert "--self-test" in command(*words, status=2).err
    assert "self-test" in command(*words, "--self-test").out
    report = json.loads(command("inspect", "a.sprat", "--json").out)
    assert report["has_self_test"]
    assert report["sections"][-1]["bytes"] > 500 * (7 + 5) * 4
    assert report["methods"]["main"]["inputs"][0]["shape"] == ["batch", 7]
    assert 'input "x"' in command(*words, "--self-test", "--size", "batch=2", status=1).err


def test_seeded_inputs_find_sizes_that_fit_or_ask_for_real_ones(caplog):
    wide = "(float[1,1,n] x) => (y) { y = Conv(x, w) }"
    assert sprat.load(serialized(wide, w=random(1, 1, 20)), self_test=True).self_test() == 0
    picky = serialized("(int64[64] x) => (y) { y = Div(x, x) }")
    assert "give it inputs" in failure(lambda: sprat.load(picky, self_test=True), "invalid_input")
    sprat.load(picky, self_test={"x": range(1, 65)}).self_test()
    sprat.load(serialized("(float[2] x) => (y) { y = Log(x) }"), self_test={"x": [-1.0, -2.0]})
    assert "no finite element" in caplog.text


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"self_test": 1.5}, "invalid_argument", "must be True"),
        ({"self_test": {"z": [1.0]}}, "invalid_input", '"z"'),
        ({"self_test": {"other": {"x": [1.0]}}}, "invalid_argument", "'other'"),
        ({"self_test": {"x": np.ones((1, 16), int)}}, "invalid_input", "int64"),
        ({"self_test": True, "self_test_tolerance": float("nan")}, "invalid_argument", "nan"),
        ({"self_test_tolerance": 0.1}, "invalid_argument", "not asked for"),
        ({"use_fallback": True}, "invalid_argument", "for a context binary"),
    ],
)
def test_bad_options(options, code, words):
    assert words in failure(lambda: sprat.load(SOURCE, **options), code)


def test_a_model_without_one_says_so():
    assert "--self-test" in failure(sprat.load(SOURCE).self_test, "invalid_argument")


def test_the_golden_binary_still_passes():
    path = ROOT / "tests/format/golden/version1-self-test.sprat"
    assert sprat.binary.verify(path).has_self_test
    assert sprat.load(path).self_test() < 0.1
    assert sprat.load(path, use_fallback=True).self_test() < 0.1
    failure(sprat.load(spoiled(path.read_bytes())).self_test, "self_test_failed")


@needs_libraries
def test_the_runner_and_the_c_example(on_npu, folder):
    def outcome(*words):
        done = subprocess.run(words, capture_output=True, text=True)
        return done.returncode, done.stdout.strip(), 'output "y"' in done.stderr

    Path("good.sprat").write_bytes(on_npu)
    Path("bad.sprat").write_bytes(spoiled(on_npu))
    runner, passed = BUILD / "bin/sprat-run", (0, "the self-test passed", False)
    assert outcome(runner, "good.sprat", "--self-test") == passed
    assert outcome(runner, "bad.sprat", "--self-test") == (3, "", True)
    assert outcome(runner, "bad.sprat", "--self-test", "--use-fallback") == passed

    flags = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lsprat_runtime"]
    subprocess.run(["cc", ROOT / "examples/self_test.c", *flags], check=True)
    assert outcome("./a.out", "good.sprat") == (0, "ready", False)
    assert outcome("./a.out", "bad.sprat") == (0, "ready, on the CPU fallback", True)
