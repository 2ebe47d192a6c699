"""The memory that `inspect` predicts, and `max_memory`. benchmarks/memory.py measures real runs."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import sprat
from small_models import LAYER, LAYER_WEIGHT, random, save, serialized

MIB = 2**20
BRANCHES = range(6)

# Each branch widens x to 1 MiB and narrows it again, and all are widened first.
FAN = "(float[256,8] x) => (float[256,6] y) {{ {} {} y = Concat<axis=1>({}) }}".format(
    " ".join(f"wide{i} = MatMul(x, w{i})" for i in BRANCHES),
    " ".join(f"top{i} = ReduceMax(wide{i}, axes)" for i in BRANCHES),
    ", ".join(f"top{i}" for i in BRANCHES),
)
FAN_WEIGHTS = {f"w{i}": random(8, 1024, seed=i) for i in BRANCHES} | {"axes": np.array([1])}


@pytest.fixture
def memory(command):
    return lambda *words: json.loads(command("inspect", *words, "--json").out)["memory"]


def test_the_shares_add_up(memory, command):
    need = memory(save(FAN, **FAN_WEIGHTS), "--threads", "1")
    assert (need["input_bytes"], need["output_bytes"]) == (256 * 8 * 4, 256 * 6 * 4)
    assert need["weight_bytes"] == pytest.approx(6 * 8 * 1024 * 4, rel=0.01)
    assert need["arena_bytes"] == pytest.approx(6 * MIB, rel=0.01)
    assert need.pop("why_more") is None
    assert need.pop("total_bytes") == sum(need.values())
    assert re.search(
        r"\(1 thread\)\n(.*\n)*  total ", command("inspect", "model.onnx", "--threads=1").out
    )


def test_only_the_rows_of_a_table_that_are_read_count(memory):
    save("(int64[n] ids) => (y) { y = Gather(table, ids) }", table=random(16384, 64))
    few, many = (memory("model.onnx", "--size", f"n={n}") for n in (1, 5000))
    assert few["whole_table_bytes"] == 4 * MIB
    assert few["table_bytes"] < 0.02 * 4 * MIB
    assert many["table_bytes"] == pytest.approx(4 * MIB, rel=0.001)
    assert few["weight_bytes"] == 0


def test_it_says_what_is_open(memory, command):
    assert memory(save(LAYER, w=LAYER_WEIGHT))["why_more"] == 'the input "x" has dynamic sizes'
    assert memory("model.onnx", "--size", "batch=3")["why_more"] is None
    save("(float[4] x) => (y) { y = NonZero(x) }")
    assert re.search(r'at least.*\n.*NonZero "y".*the data', command("inspect", "model.onnx").out)
    assert memory(save("(float[4] x) => (y) { y = RandomNormalLike(x) }"))["why_more"] is None


def test_state(memory):
    graph = "(float[1,1000] x, float[{},1000] old) => (new) {{ new = {}(old, x) }}"
    for size, operator, copies in (("1", "Add", 2), ("n", "Concat<axis=0>", 1)):
        sprat.load(serialized(graph.format(size, operator)), state={"new": "old"}).save("a.sprat")
        need = memory("a.sprat", "--method", "main")
        assert need["state_bytes"] == copies * 4000
        assert ('state "old"' in (need["why_more"] or "")) == (size == "n")


def test_a_budget_orders_the_nodes(memory, command):
    save(FAN, **FAN_WEIGHTS)
    command("compile", "model.onnx", "--max-memory", "2MiB", "--threads", "1", "-o", "a.sprat")
    assert MIB < memory("a.sprat", "--method", "main")["total_bytes"] <= 2 * MIB
    x = random(256, 8)
    expected = np.stack([(x @ FAN_WEIGHTS[f"w{i}"]).max(1) for i in BRANCHES], 1)
    np.testing.assert_allclose(sprat.load("a.sprat").run({"x": x})["y"], expected, rtol=1e-5)


def test_what_cannot_fit_is_explained(command):
    save(FAN, **FAN_WEIGHTS)
    said = command("compile", "model.onnx", "--max-memory", "1MiB", "-o", "a.sprat", status=1).err
    assert re.search(r'model.onnx: a run of "main" needs 1\.\d+ MiB, but the budget is 1 MiB', said)
    assert re.search(r'float32\[256,1024\] from MatMul "wide\d"', said)
    assert "raise the budget" in said
    assert not Path("a.sprat").exists()
    need = re.search(r"needs (\S+ MiB)", said)[1]
    command("compile", "model.onnx", "--max-memory", need, "-o", "a.sprat")


def test_winograd_goes_only_if_it_must(memory, folder):
    graph = "(float[1,128,28,28] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w) }"
    need = memory(save(graph, w=random(128, 128, 3, 3)))["total_bytes"]
    for budget, device in ((need, "cpu"), (need - MIB // 4, "cpu:no_winograd")):
        model = sprat.load("model.onnx", max_memory=budget, cpu_fallback=True)
        assert sprat.binary.describe(model.to_bytes()).needs == {device: False}


def test_with_dynamic_sizes_the_run_is_held_to_it(caplog):
    source = serialized(FAN.replace("256", "n"), **FAN_WEIGHTS)
    model = sprat.load(sprat.load(source, max_memory="2MiB", threads=1).to_bytes())
    assert 'not proved for "main", since the input "x" has dynamic sizes' in caplog.text
    assert "any device's working memory come on top" in caplog.text
    assert model.run({"x": random(256, 8)})["y"].shape == (256, 6)
    with pytest.raises(sprat.Error, match="memory limit"):
        model.run({"x": random(1024, 8)})
    with pytest.raises(sprat.Error, match=r"needs at least .* quantise the weights"):
        sprat.load(source, max_memory="100kB")


@pytest.mark.parametrize(
    ("size", "count"), [("64MiB", 64 * MIB), ("1.5 GB", 1_500_000_000), ("99999", 99999)]
)
def test_sizes(size, count):
    model = sprat.load(serialized(LAYER.replace("batch", "1"), w=LAYER_WEIGHT), max_memory=size)
    assert ("max_memory", str(count)) in sprat.binary.describe(model.to_bytes()).options


@pytest.mark.parametrize("size", ["64M", "-1", "", 0, 1.5, True, "9" * 19 + "GiB"])
def test_bad_sizes(size):
    with pytest.raises(sprat.Error, match="such as 64MiB"):
        sprat.load(serialized(LAYER, w=LAYER_WEIGHT), max_memory=size)


def test_the_cpu_fallback_is_held_to_the_budget_too(folder):
    source = serialized(
        "(float[1,64,28,28] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w) }", w=random(64, 64, 3, 3)
    )
    options = {"backends": ["reference"], "threads": 2}
    sprat.load(source, max_memory="1MiB", **options)
    with pytest.raises(sprat.Error, match="on its CPU fallback needs") as raised:
        sprat.load(source, max_memory="1MiB", cpu_fallback=True, **options)
    need = re.search(r"needs (\S+ MiB)", str(raised.value))[1]
    model = sprat.load(source, max_memory=need, cpu_fallback=True, self_test=True, **options)
    assert sprat.load(model.to_bytes(), use_fallback=True).self_test() < 1


def test_the_candidates_of_a_top_k_lie_in_the_arena(memory):
    graph = "(float[1,100000] x) => (v, y) { v, y = TopK(x, k) }"
    assert memory(save(graph, k=np.array([50000])))["arena_bytes"] >= 100000 * 16
    x = random(1, 100000)
    found = sprat.load("model.onnx").run({"x": x})["y"]
    np.testing.assert_array_equal(found, np.argsort(-x, kind="stable")[:, :50000])
