"""The QNN back end on Qualcomm's emulator, from Python and the command."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import npu_race
import qnn_peer
import sprat
from onnx_cases.case import onnx_runtime
from small_models import BLOCK, BLOCK_WEIGHTS, LAYER, LAYER_WEIGHT, layer, random, save
from sprat import _core

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulator runs only on x86-64"),
    pytest.mark.usefixtures("folder"),
]

MOBILE = """(float[1,3,24,24] x) => (float[1,10] y) <float six = {6}, float zero = {0}> {
    stem = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w1, b1)
    active = Relu(stem)
    pooled = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(active)
    deep = Conv<group=16, pads=[1,1,1,1]>(pooled, w2)
    clipped = Clip(deep, zero, six)
    mixed = Conv(clipped, w3)
    swished = HardSwish(mixed)
    sum = Add(swished, pooled)
    smooth = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(sum)
    gate = Sigmoid(sum)
    gated = Mul(smooth, gate)
    both = Concat<axis=1>(gated, active)
    mean = GlobalAveragePool(both)
    flat = Flatten(mean)
    y = Gemm<transB=1>(flat, w4, b4) }"""
MOBILE_WEIGHTS = {
    "w1": random(16, 3, 3, 3, seed=1) / 5,
    "b1": random(16, seed=2),
    "w2": random(16, 1, 3, 3, seed=3) / 3,
    "w3": random(16, 16, 1, 1, seed=4) / 4,
    "w4": random(10, 32, seed=5) / 6,
    "b4": random(10, seed=6),
}

# Its queries, keys and values are split as torchvision's ViT splits them, at rank 5.
ENCODER = """(int64[1,12] ids) => (float[1,12,32] y)
<int64[5] packed = {1,12,3,4,8}, int64[3] merged = {1,12,32}, float scale = {0.35},
 int64 q_at = {0}, int64 k_at = {1}, int64 v_at = {2}> {
    tokens = Gather(table, ids)
    normal = LayerNormalization(tokens, gain, shift)
    projected = MatMul(normal, wqkv)
    split = Reshape(projected, packed)
    heads = Transpose<perm=[2,0,3,1,4]>(split)
    q = Gather(heads, q_at)
    k = Gather(heads, k_at)
    v = Gather(heads, v_at)
    kt = Transpose<perm=[0,1,3,2]>(k)
    scores = MatMul(q, kt)
    scaled = Mul(scores, scale)
    weights = Softmax(scaled)
    mixed = MatMul(weights, v)
    back = Transpose<perm=[0,2,1,3]>(mixed)
    rows = Reshape(back, merged)
    dense = MatMul(rows, wo)
    biased = Add(dense, shift)
    curved = Gelu(biased)
    y = Add(curved, tokens) }"""
ENCODER_WEIGHTS = {
    "table": random(50, 32, seed=1),
    "gain": 1 + random(32, seed=2) / 9,
    "shift": random(32, seed=3) / 9,
    "wqkv": random(32, 96, seed=4) / 6,
    "wo": random(32, 32, seed=5) / 6,
}
NETWORKS = {
    "mobile": (MOBILE, MOBILE_WEIGHTS, {"x": random(1, 3, 24, 24)}),
    "encoder": (ENCODER, ENCODER_WEIGHTS, {"ids": np.arange(-3, 45, 4)[None]}),
}


def network(name):
    text, weights, inputs = NETWORKS[name]
    np.savez("inputs.npz", **inputs)
    return save(text, **weights), inputs


def error_of(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("form", "allowed"), [("fp16", 3e-3), ("a16", 5e-3), ("a8", 4e-2)])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_is_one_graph_and_runs_in_a_new_process(command, folder, name, form, allowed):
    _, inputs = network(name)
    source = npu_race.in_form(folder, form, folder)
    model = sprat.load(source, backends=["qnn"])
    (graph,) = _core.qnn_binary(model._native)["graphs"]
    assert graph["highest_rank"] == 4
    # Only the edges convert, so every operator has run on integers.
    assert graph["operators"].get("Dequantize", 0) == (form != "fp16")

    model.save("model.sprat")
    run = [sys.executable, "-m", "sprat", "run", "model.sprat", "-i", "inputs.npz", "-o", "y.npz"]
    subprocess.run(run, check=True, capture_output=True)
    (expected,) = onnx_runtime(onnx.load(source)).run(None, inputs)
    with np.load("y.npz") as outputs:
        assert error_of(outputs["y"], expected) < allowed


@pytest.mark.parametrize("name", NETWORKS)
def test_onnx_runtime_runs_an_ep_context_file(command, name):
    path, inputs = network(name)
    command("compile", path, "--backends", "qnn", "--format", "epcontext", "-o", "context.onnx")
    onnx.checker.check_model("context.onnx")
    (y,) = qnn_peer.session(Path("context.onnx")).run(None, inputs)
    assert error_of(y, onnx_runtime(onnx.load(path)).run(None, inputs)[0]) < 3e-3


def test_the_raw_binary_is_the_one_in_an_ep_context_file(command):
    path = save(LAYER, w=LAYER_WEIGHT)
    compiling = ["compile", path, "--backends", "qnn", "--size", "batch=2", "--format"]
    command(*compiling, "epcontext", "-o", "context.onnx")
    report = json.loads(command(*compiling, "qnn", "-o", "raw.bin", "--json").out)
    assert report["graphs"][0]["operators"] == {"FullyConnected": 1, "Relu": 1}

    model = onnx.load("context.onnx")
    (node,) = model.graph.node
    next(a for a in node.attribute if a.name == "ep_cache_context").s = Path("raw.bin").read_bytes()
    onnx.save(model, "swapped.onnx")
    (y,) = qnn_peer.session(Path("swapped.onnx")).run(None, {"x": random(2, 7)})
    assert error_of(y, layer(random(2, 7))) < 3e-3

    assert "is the model itself" in command(*compiling, "qnn", "-o", path, status=1).err


def test_an_ep_context_file_needs_the_whole_model_on_the_npu(command):
    arguments = ["compile", save(BLOCK, **BLOCK_WEIGHTS), "--size", "batch=1", "--keep-small-parts"]
    arguments += ["--format", "epcontext", "-o", "context.onnx", "--backends"]
    assert "wholly on the NPU" in command(*arguments, "qnn,cpu", status=1).err
    assert "parts on 0 QNN back ends" in command(*arguments, "cpu", status=1).err
    assert not Path("context.onnx").exists()


def test_inspect_gives_the_validators_reason(command):
    path = save(LAYER, w=LAYER_WEIGHT)
    inspecting = ["inspect", path, "--size", "batch=2", "--backends", "qnn:soc=SXR1230P,cpu"]
    assert "doesn't support FP16" in command(*inspecting).out


def test_without_the_libraries_it_says_how_to_get_them():
    finished = subprocess.run(
        [sys.executable, "-m", "sprat", "run", save(LAYER, w=LAYER_WEIGHT), "--backends", "qnn"],
        env=os.environ | {"SPRAT_QNN_LIBRARY": "nowhere"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 1
    assert "pip install sprat[qnn]" in finished.stderr


@pytest.mark.models
@pytest.mark.parametrize("name", npu_race.MODELS)
def test_benchmark_model_is_no_worse_than_on_onnx_runtimes_provider(folder, name):
    from test_vulkan_full_size import model_and_inputs

    path, inputs = model_and_inputs(name)
    source = npu_race.in_form(path.parent, "a16", folder)
    (ours, our_error), (theirs, their_error) = npu_race.compare(source, inputs, folder)
    assert (ours.parts, ours.highest_rank) == (1, 4)
    assert ours.transposes <= theirs.transposes
    assert our_error <= 2 * their_error


def test_a_size_that_is_left_dynamic_is_named(command):
    line = ["inspect", save(LAYER, w=LAYER_WEIGHT), "--backends", "qnn,cpu"]
    assert "pass --size batch=N" in command(*line).err
    assert "--size" not in command(*line, "--size", "batch=1").err


def test_devices_names_the_emulator_as_one(command):
    assert "Qualcomm's emulator, not an NPU" in command("devices").out


def test_what_the_library_prints_does_not_spoil_json():
    line = [sys.executable, "-m", "sprat", "devices", "--json"]
    finished = subprocess.run(line, capture_output=True, text=True, check=True)
    assert json.loads(finished.stdout)["qnn_obstacle"] is None
    assert "LIBNATIVE" in finished.stderr
