"""Signals, profiles, the caller's own outputs, and calls on other threads."""

import asyncio
import os
import signal
import threading

import numpy as np
import pytest

import sprat
from small_models import (
    BLOCK,
    BLOCK_WEIGHTS,
    LAYER,
    LAYER_WEIGHT,
    SUM_AND_DIFFERENCE,
    layer,
    random,
    serialized,
)

COUNTER = """(int64 turns, float[1] x) => (float[1] y) <bool go = {1}> {
    y = Loop(turns, go, x) <body = b (int64 i, bool c, float[1] u) => (bool d, float[1] v) {
        d = Identity(c)  v = Neg(u) }> }"""
FOR_EVER = {"turns": 2**62, "x": [1.0]}
X = {"x": random(3, 7)}


@pytest.fixture
def counter():
    model = sprat.load(serialized(COUNTER))
    yield model
    assert model.run({"turns": 3, "x": [1.0]})[0] == -1


@pytest.fixture
def model():
    return sprat.load(serialized(LAYER, w=LAYER_WEIGHT))


def code_of(work):
    with pytest.raises(sprat.Error) as refused:
        work()
    return refused.value.code


def test_a_timeout_ends_each_run(counter):
    limit = sprat.Signal(timeout=0.01)
    assert [code_of(lambda: counter.run(FOR_EVER, signal=limit)) for _ in range(2)] == [
        "timed_out"
    ] * 2


def test_a_signal_and_a_profile_serve_one_call_at_a_time(counter, model):
    stop, profile = sprat.Signal(), sprat.Profile()
    running = counter.run_async(FOR_EVER, signal=stop, profile=profile)
    try:
        assert code_of(lambda: model.run(X, signal=stop)) == "invalid_argument"
        assert code_of(lambda: model.run(X, profile=profile)) == "profile_unavailable"
        assert code_of(lambda: profile.steps) == "profile_unavailable"
    finally:
        stop.abort()
    assert code_of(running.result) == "aborted"
    assert code_of(lambda: model.run(X, signal=stop)) == "aborted"
    stop.reset()
    np.testing.assert_allclose(model.run(X, signal=stop)[0], layer(X["x"]), atol=1e-5)


def test_a_signal_ends_a_compile_a_save_and_a_load(folder, model):
    stop = sprat.Signal()
    stop.abort()
    assert code_of(lambda: sprat.load(serialized(LAYER, w=LAYER_WEIGHT), signal=stop)) == "aborted"
    assert code_of(lambda: model.save("model.sprat", signal=stop)) == "aborted"
    assert code_of(sprat.load_async(model.to_bytes(), signal=stop).result) == "aborted"
    assert list(folder.iterdir()) == []


def test_ctrl_c_cancels_a_run(counter):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            counter.run(FOR_EVER)
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_asyncio_can_await_and_cancel(counter):
    running = counter.run_async(FOR_EVER)

    async def main():
        loaded = await asyncio.wrap_future(sprat.load_async(serialized(LAYER, w=LAYER_WEIGHT)))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(running), 0.01)
        return await asyncio.wrap_future(loaded.run_async(X))

    np.testing.assert_allclose(asyncio.run(main())[0], layer(X["x"]), atol=1e-5)
    assert code_of(running.result) == "aborted"


def test_a_profile_holds_only_its_last_call():
    profile = sprat.Profile()
    model = sprat.load(serialized(LAYER, w=LAYER_WEIGHT), profile=profile)
    assert list(profile.phases) == ["devices", "import", "passes", "partition", "back ends"]
    for _ in range(2):
        model.run(X, profile=profile)
        assert [(step["nodes"], step["flops"]) for step in profile.steps] == [
            (["product", "y"], 210)
        ]
    assert profile.phases == {}


def test_outputs_go_into_the_callers_arrays():
    model = sprat.load(serialized(SUM_AND_DIFFERENCE))
    mine = np.zeros(2, np.float32)
    outputs = model.run({"a": [5.0, 7.0], "b": [1.0, 2.0]}, out={"difference": mine})
    assert outputs["difference"] is mine
    assert (mine.tolist(), outputs["sum"].tolist()) == ([4, 5], [6, 9])


A, B = np.ones(4, np.float32), np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ({"sum": np.zeros(3, np.float32)}, r"float32\[4\].*float32\[3\]"),
        ({"sum": np.zeros(4, np.int32)}, r"float32\[4\].*int32\[4\]"),
        ({"sum": np.zeros(8, np.float32)[::2]}, "contiguous"),
        ({"sum": np.frombuffer(bytes(16), np.float32)}, "writable"),
        ({"sum": [0.0] * 4}, "array of numbers"),
        ({"sum": A}, "overlaps"),
        ({"sum": B, "difference": B}, "overlaps"),
        ({"total": B}, "no output"),
        (B, "by name"),
    ],
)
def test_wrong_arrays_for_outputs(out, words):
    with pytest.raises(sprat.Error, match=words):
        sprat.load(serialized(SUM_AND_DIFFERENCE)).run({"a": A, "b": A}, out=out)


def test_a_run_above_the_memory_limit_is_refused():
    model = sprat.load(serialized(BLOCK, **BLOCK_WEIGHTS), memory_limit=1 << 20)
    small = {"x": random(2, 16)}
    before = model.run(small)[0]
    assert code_of(lambda: model.run({"x": random(100_000, 16)})) == "out_of_memory"
    model.trim()
    np.testing.assert_array_equal(model.run(small)[0], before)


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "1"])
def test_wrong_timeouts(timeout):
    assert code_of(lambda: sprat.Signal(timeout)) == "invalid_argument"
