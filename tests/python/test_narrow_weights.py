"""Weights of 16 bits or fewer, and bfloat16 products, against ONNX Runtime and NumPy."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import sprat
from narrow_models import EVERY_LAYOUT_INPUT, contributed, every_layout, in_blocks, pattern
from optimized import session
from quantized import decibels
from small_models import random, save, serialized

GOLDEN = Path(__file__).parents[1] / "format/golden/version1-narrow.sprat"

TWO_LAYERS = """(float[n,200] x) => (float[n,48] y) {
    [first] hidden = MatMul(x, a)
    [second] y = Gemm<transB=1>(hidden, b, bias)
}"""
TWO_WEIGHTS = {"a": random(200, 96, seed=1), "b": random(48, 96, seed=2), "bias": random(48)}

pytestmark = pytest.mark.usefixtures("folder")


def peer_outputs(model, inputs):
    onnx.save(model, "peer.onnx")
    return session("peer.onnx").run(None, inputs)


def kernels(model, inputs):
    profile = sprat.Profile()
    model.run(inputs, profile=profile)
    return [step["kernel"] for step in profile.steps]


def weight_bytes(model):
    return model._native.method().describe({})["weight_bytes"]


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize(
    ("options", "expected_kernels"),
    [
        ({}, ["matmul_nibbles"]),
        ({"block": 128, "zero_points": True}, ["matmul_nibbles"]),
        ({"block": 16, "accuracy": 4}, ["matmul_nibbles"]),
        ({"accuracy": 4, "zero_points": True}, ["round", "matmul_nibbles"]),
        ({"bits": 8, "zero_points": True}, ["matmul_bytes"]),
    ],
    ids=str,
)
def test_weights_in_blocks(rows, options, expected_kernels):
    inputs = {"x": random(rows, 256)}
    (expected,) = peer_outputs(in_blocks(256, 200, **options | {"accuracy": 0}), inputs)
    model = sprat.load(in_blocks(256, 200, **options).SerializeToString())
    assert decibels(model.run(inputs)[0], expected) > (40 if "round" in expected_kernels else 110)
    assert kernels(model, inputs) == expected_kernels
    assert weight_bytes(model) < 256 * 208 * (options.get("bits", 4) + 2.5) / 8


@pytest.mark.parametrize(("depth", "columns"), [(250, 200), (20, 2000), (33, 3)])
def test_a_last_block_may_be_partial(depth, columns):
    inputs, source = {"x": random(2, depth)}, in_blocks(depth, columns, zero_points=True)
    (actual,) = sprat.load(source.SerializeToString()).run(inputs)
    assert decibels(actual, peer_outputs(source, inputs)[0]) > 110


def test_a_blocked_dequantize_of_int4_stays_in_four_bits():
    integers, scales = pattern(512, 256, low=-8, high=8), random(16, 256)
    source = contributed(
        """(float[n,512] x) => (float[n,256] y) {
            matrix = DequantizeLinear<axis=0, block_size=32>(w, s)
            y = MatMul(x, matrix)
        }""",
        w=integers.astype(ml_dtypes.int4),
        s=scales,
    )
    model, x = sprat.load(source.SerializeToString()), random(3, 512)
    assert decibels(model.run({"x": x})[0], x @ (integers * scales.repeat(32, 0))) > 110
    assert weight_bytes(model) < integers.size / 2 + scales.nbytes + 1000


def test_a_float16_model_keeps_its_weights_in_16_bits():
    weight, x = random(300, 400).astype(np.float16), random(5, 300).astype(np.float16)
    graph = "(float16[n,300] x) => (float16[n,400] y) { y = MatMul(x, w) }"
    model = sprat.load(serialized(graph, w=weight))
    assert decibels(model.run({"x": x})[0], x.astype(float) @ weight) > 65
    assert weight_bytes(model) == weight.nbytes


def test_bf16_rounds_all_but_the_nodes_that_are_kept():
    source, inputs = serialized(TWO_LAYERS, **TWO_WEIGHTS), {"x": random(7, 200)}
    expected = inputs["x"] @ TWO_WEIGHTS["a"] @ TWO_WEIGHTS["b"].T + TWO_WEIGHTS["bias"]
    rounded = sprat.load(source, precision="bf16")
    assert kernels(rounded, inputs) == ["matmul_bfloats"] * 2
    assert 40 < decibels(rounded.run(inputs)[0], expected) < 70
    mixed = sprat.load(source, precision="bf16", keep_fp32=["sec*"])
    assert kernels(sprat.load(mixed.to_bytes()), inputs) == ["matmul_bfloats", "matmul"]
    exact = sprat.load(source, precision="bf16", keep_fp32=["*"])
    assert decibels(exact.run(inputs)[0], expected) > 110


def test_a_kept_node_keeps_a_weight_that_it_shares_after_a_load():
    graph = """(float[1,256] x, float[1,256] z) => (float[1,256] y, float[1,256] other) {
        [kept] y = MatMul(x, w)
        other = MatMul(z, w)
    }"""
    weight, x = random(256, 256), random(1, 256)
    saved = sprat.load(serialized(graph, w=weight), precision="bf16", keep_fp32=["kept"]).to_bytes()
    assert decibels(sprat.load(saved).run({"x": x, "z": x})["y"], x @ weight) > 110


@pytest.mark.parametrize(
    ("names", "words"), [(["third"], 'keep_fp32: .*"third"'), ("first", "must be a list")]
)
def test_wrong_nodes_to_keep(names, words):
    with pytest.raises(sprat.Error, match=words):
        sprat.load(serialized(TWO_LAYERS, **TWO_WEIGHTS), precision="bf16", keep_fp32=names)


def test_the_command_keeps_nodes_in_fp32(command):
    save(TWO_LAYERS, **TWO_WEIGHTS)
    command("compile", "model.onnx", "-o", "m.sprat", "--precision=bf16", "--keep-fp32=first")
    assert kernels(sprat.load("m.sprat"), {"x": random(1, 200)}) == ["matmul", "matmul_bfloats"]


def test_winograd_can_be_turned_off():
    graph = "(float[1,32,28,28] x) => (float[1,32,28,28] y) { y = Conv<pads=[1,1,1,1]>(x, w) }"
    weight, inputs = random(32, 32, 3, 3), {"x": random(1, 32, 28, 28)}
    usual = sprat.load(serialized(graph, w=weight))
    lean = sprat.load(
        sprat.load(serialized(graph, w=weight), backends=["cpu:no_winograd"]).to_bytes()
    )
    assert "winograd4" in kernels(usual, inputs)
    assert "conv" in kernels(lean, inputs)
    assert weight_bytes(lean) == weight.nbytes == weight_bytes(usual) / 4


@pytest.mark.parametrize(
    ("options", "least_db"),
    [
        (["--weight-bits", 4], 17),
        (["--weight-bits", 4, "--block-size", 64, "--float-activations"], 16),
        (["--weight-bits", 8], 38),
    ],
    ids=str,
)
def test_quantize_writes_weights_in_blocks(command, options, least_db):
    save(TWO_LAYERS, **TWO_WEIGHTS)
    report = json.loads(command("quantize", "model.onnx", "-o", "q.onnx", "--json", *options).out)
    assert sorted(layer["name"] for layer in report["layers"]) == ["first", "second"]
    onnx.checker.check_model("q.onnx")
    inputs = {"x": random(7, 200)}
    (expected,) = session("model.onnx").run(None, inputs)
    (by_peer,) = session("q.onnx").run(None, inputs)
    (actual,) = sprat.load("q.onnx").run(inputs)
    assert decibels(by_peer, expected) > least_db
    assert decibels(actual, expected) > least_db
    assert decibels(actual, by_peer) > (110 if "--float-activations" in options else 37)


@pytest.mark.parametrize("size", [0, 1e-12, 1e12])
def test_quantize_takes_weights_of_any_size(command, size):
    weight, x = random(64, 8) * np.float32(size), random(2, 64)
    save("(float[n,64] x) => (float[n,8] y) { y = MatMul(x, w) }", w=weight)
    command("quantize", "model.onnx", "-o", "q.onnx", "--weight-bits", 8)
    np.testing.assert_allclose(sprat.load("q.onnx").run({"x": x})[0], x @ weight, atol=0.2 * size)


def test_the_golden_binary_still_runs():
    model = sprat.load(GOLDEN, strict=True, verify_weights=True)
    expected = peer_outputs(every_layout(), EVERY_LAYOUT_INPUT)
    for actual, wanted in zip(model.run(EVERY_LAYOUT_INPUT), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5)
    layouts = (
        "winograd_line",
        "halves",
        "single_bytes",
        "bfloats",
        "rounded_bfloats",
        "bytes",
        "nibbles",
        "packed_nibbles",
    )
    assert all(bytes([len(name)]) + name.encode() in GOLDEN.read_bytes() for name in layouts)
