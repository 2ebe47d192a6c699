"""sprat profile: its tables, JSON and trace."""

import json
import platform
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import sprat
from small_models import BLOCK, BLOCK_WEIGHTS, LAYER, LAYER_WEIGHT, random, save
from sprat._cli.profiling import limits

SPLIT = ["--backends", "vulkan,cpu", "--keep-small-parts", "--exclude", "curved=vulkan"]
QUICK = ["--runs", "2", "--threads", "1"]


@pytest.fixture
def profile(command):
    return lambda *arguments: json.loads(command("profile", *arguments, *QUICK, "--json").out)


@pytest.fixture
def block(folder):
    return save(BLOCK, **BLOCK_WEIGHTS)


def total(*tables):
    return sum(row["seconds"] for table in tables for row in table)


@pytest.mark.parametrize("placement", [[], ["--backends", "reference"], SPLIT], ids=str)
def test_each_table_counts_each_moment_once(profile, block, placement):
    result = profile(block, "--size", "batch=4", *placement)
    rows = total(result["operators"], result["overhead"])
    assert result["rows_seconds"] == pytest.approx(rows)
    assert total(result["nodes"], result["overhead"]) == pytest.approx(rows)
    assert total(result["steps"]) < total(result["parts"]) < rows < result["run_seconds"]
    assert sum(row["flops"] for row in result["operators"]) == 2 * (2 * 4 * 16 * 16)


def test_a_fused_steps_time_goes_to_its_product(profile, folder):
    result = profile(save(LAYER, w=LAYER_WEIGHT))
    product, relu = result["nodes"]
    assert (product["node"], product["operator"]) == ("product", "MatMul")
    assert product["seconds"] == result["steps"][0]["seconds"]
    assert (relu["node"], relu["seconds"], relu["fused_into"]) == ("y", 0, "product")


def test_nodes_without_a_product_share_equally(profile, folder):
    result = profile(save("(float[64] x) => (float[64] y) { a = Tanh(x)  y = Sigmoid(a) }"))
    (step,) = result["steps"]
    assert [row["seconds"] for row in result["nodes"]] == [step["seconds"] / 2] * 2
    assert step["bytes"] == 2 * 64 * 4


def test_products_that_share_a_step_have_no_rate_of_their_own(profile, command, folder):
    graph = """(float[2,32,16] q, float[2,16,32] k, float[2,32,64] v) => (y) {
        s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) }"""
    result = profile(save(graph), "--html", "page.html")
    (step,) = (step for step in result["steps"] if step["flops"])
    assert step["name"] == "s and 2 more"
    shares = [row for row in result["nodes"] if row["is_equal_share"]]
    assert [(row["flops"], row["share_of_limit"]) for row in shares] == [(None, None)] * 2
    (operator,) = result["operators"]
    assert (operator["flops"], operator["is_equal_share"]) == (step["flops"], False)
    assert "A time with ~ is an equal share" in command("profile", "model.onnx", *QUICK).out
    assert "A time with ~ is an equal share" in Path("page.html").read_text()


@pytest.mark.parametrize(("rows", "bound"), [(1, "memory"), (256, "arithmetic")])
def test_the_share_is_of_the_limit_that_binds(profile, folder, monkeypatch, rows, bound):
    known = limits.Limits(100, defaultdict(lambda: 10))
    monkeypatch.setattr(limits, "_cpu_limits", lambda *_: known)
    graph = f"(float[{rows},256] x) => (float[{rows},256] y) {{ y = MatMul(x, w) }}"
    (step,) = profile(save(graph, w=random(256, 256)))["steps"]
    least = {"memory": 4 * 256 * (256 + 2 * rows) / 10e9, "arithmetic": 2 * rows * 256**2 / 100e9}
    assert step["bound"] == bound
    assert step["share_of_limit"] == pytest.approx(least[bound] / step["seconds"])


def test_copies_and_conversions_stand_apart(profile, folder):
    graph = """(float[8,16] x, float[8,16] z) => (uint8[8,16] codes, float[16,8] turned) {
        codes = QuantizeLinear(x, scale)
        turned = Transpose(z)
    }"""
    result = profile(save(graph, scale=np.array(0.1, np.float32)))
    assert result["operators"] == result["nodes"] == []
    slowest = {row["kind"]: row["slowest"] for row in result["overhead"]}
    assert slowest["Q/DQ conversions"] == "codes"
    assert slowest["layout copies"] == "turned"
    assert "runtime" in slowest


def test_a_split_gives_its_fallbacks_and_crossings(profile, command, block):
    result = profile(block, "--size", "batch=4", *SPLIT)
    (fallback,) = result["fallbacks"]
    assert (fallback["nodes"], fallback["backend"]) == (["curved"], "cpu")
    assert (fallback["refused_by"], fallback["reason"]) == ("vulkan", "excluded by --exclude")
    parts = [(p["backend"], p["crossing_seconds"] > 0, p["bytes_out"]) for p in result["parts"]]
    assert parts == [("vulkan", True, 512), ("cpu", False, 256), ("vulkan", True, 256)]
    assert {"uploads", "downloads"} < {row["kind"] for row in result["overhead"]}
    assert result["limits"]["vulkan"]["gflops"] not in (0, result["limits"]["cpu"]["gflops"])

    text = command("profile", block, *SPLIT, *QUICK).out
    assert "not on vulkan: excluded by --exclude (curved)" in text
    assert "in 2 round trips" in text
    assert ("software driver" in text) == (sprat.vulkan.adapters()[0]["kind"] == "software")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulator runs only on x86-64")
def test_an_npu_is_held_to_no_other_devices_limit(profile, block):
    result = profile(block, "--size", "batch=4", "--backends", "qnn,cpu", "--keep-small-parts")
    on_npu = [step for step in result["steps"] if step["backend"] == "qnn"]
    assert on_npu
    assert all(step["seconds"] > 0 and step["share_of_limit"] is None for step in on_npu)
    assert result["emulators"] == {"qnn": "Qualcomm's emulator"}


def test_a_binary_has_the_same_steps_but_no_reasons(profile, block):
    sprat.load(block).save("model.sprat")
    compiled, loaded = profile(block), profile("model.sprat")
    assert [s["nodes"] for s in loaded["steps"]] == [s["nodes"] for s in compiled["steps"]]
    assert (compiled["fallbacks"], loaded["fallbacks"]) == ([], None)


def test_a_long_table_ends_with_the_sum_of_the_rest(command, folder):
    chain = " ".join(f"t{i + 1} = Softmax(t{i})" for i in range(9))
    model = save(f"(float[4] t0) => (float[4] t9) {{ {chain} }}")
    assert "7 more nodes" in command("profile", model, *QUICK, "--top", "2").out
    assert "more nodes" not in command("profile", model, *QUICK, "--top", "0").out


def test_a_trace_nests_on_each_track_and_follows_the_data(profile, block):
    result = profile(block, *SPLIT, "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    tracks = {e["args"]["name"]: e["tid"] for e in events if e["name"] == "thread_name"}
    assert list(tracks) == ["host", "vulkan"]
    slices = sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"]))
    open_ends = defaultdict(list)
    for event in slices:
        ends = open_ends[event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or event["ts"] + event["dur"] <= ends[-1]
        ends.append(event["ts"] + event["dur"])

    steps = [e for e in slices if "kernel" in e.get("args", {})]
    assert [e["name"] for e in steps] == [step["name"] for step in result["steps"]]
    for event, step in zip(steps, result["steps"], strict=True):
        assert event["tid"] == tracks["host" if step["backend"] == "cpu" else "vulkan"]
        assert event["dur"] == pytest.approx(step["seconds"] * 1e6, abs=0.003)
    assert any(e["ph"] == "C" and e["name"] == "arena" for e in events)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--html", "model.onnx"], 1, "is the model itself, or its external data"),
        (["--html", "out", "--trace", "out"], 2, "would replace the file of --trace"),
        (["-i", "x=x.npy", "--trace", "x.npy"], 2, "would replace a file that is read"),
        (["--trace", "missing/trace.json"], 1, "does not exist"),
    ],
)
def test_a_bad_target_is_refused(command, block, arguments, status, message):
    before = Path(block).read_bytes()
    assert message in command("profile", block, *arguments, status=status).err
    assert Path(block).read_bytes() == before
