"""Outputs that are tied to inputs. ONNX Runtime, fed its own outputs, gives the answers."""

import pickle
import time

import numpy as np
import onnx
import onnxruntime
import pytest

import sprat
from small_models import random, serialized

HEADS, KEY_HEADS, DEPTH, VOCABULARY = 4, 2, 16, 50
WIDTH = HEADS * DEPTH
TOKEN_BYTES = 2 * KEY_HEADS * DEPTH * 4
TIES = {"present_*": "past_*"}

WEIGHTS = {
    "table": random(VOCABULARY, WIDTH, seed=1),
    "wq": random(WIDTH, WIDTH, seed=2) / 8,
    "wk": random(WIDTH, KEY_HEADS * DEPTH, seed=3) / 8,
    "wv": random(WIDTH, KEY_HEADS * DEPTH, seed=4) / 8,
    "head": random(WIDTH, VOCABULARY, seed=5) / 8,
    "split": np.array([0, 0, -1, DEPTH]),
    "merge": np.array([0, 0, WIDTH]),
    "third": np.array([2]),
    "repeats": np.array([1, 1, HEADS // KEY_HEADS, 1, 1]),
    "heads": np.array([HEADS]),
    "zero": np.array(0),
    "one": np.array(1),
    "two": np.array(2),
    "first": np.array([0]),
    "second": np.array([1]),
    "nothing": np.float32(0),
    "lowest": np.finfo(np.float32).min,
    "scale": np.float32(DEPTH**-0.5),
}


def layer(has_past, suffix=""):
    """Grouped-query attention with a causal mask, as exporters spell it."""

    def keys(x):
        joined = f"Concat<axis=2>(past_{x}, {x}3)" if has_past else f"Identity({x}3)"
        return f"""
        {x}1 = MatMul(x, w{x})  {x}2 = Reshape({x}1, split)  {x}3 = Transpose<perm=[0,2,1,3]>({x}2)
        present_{x}{suffix} = {joined}
        {x}_batch = Shape<end=1>(present_{x}{suffix})
        {x}_rest = Shape<start=2>(present_{x}{suffix})
        {x}_shape = Concat<axis=0>({x}_batch, heads, {x}_rest)
        {x}4 = Unsqueeze(present_{x}{suffix}, third)  {x}5 = Expand({x}4, repeats)
        {x}6 = Reshape<allowzero=1>({x}5, {x}_shape)"""

    return f"""
        x = Gather(table, ids)
        q1 = MatMul(x, wq)  q2 = Reshape(q1, split)  q = Transpose<perm=[0,2,1,3]>(q2)
        {keys("k")} {keys("v")}
        total = Gather(k_shape, two)  ids_shape = Shape(ids)  length = Gather(ids_shape, one)
        start = Sub(total, length)  rows = Range(start, total, one)
        columns = Range(zero, total, one)
        upright = Unsqueeze(rows, second)  hidden = Greater(columns, upright)
        mask = Where(hidden, lowest, nothing)
        kt = Transpose<perm=[0,1,3,2]>(k6)  s1 = MatMul(q, kt)
        s2 = Mul(s1, scale)  s3 = Add(s2, mask)
        weights = Softmax(s3)  y1 = MatMul(weights, v6)  y2 = Transpose<perm=[0,2,1,3]>(y1)
        y = Reshape(y2, merge)  logits{suffix} = MatMul(y, head)"""


def cache(name, length):
    return ", ".join(f"float[batch,{KEY_HEADS},{length},{DEPTH}] {name}_{x}" for x in "kv")


IDS, PAST = "int64[batch,length] ids", cache("past", "past")
RESULTS = f"{cache('present', 'total')}, float[batch,length,{VOCABULARY}] logits"
DECODER = serialized(f"({PAST}, {IDS}) => ({RESULTS}) {{ {layer(True)} }}", **WEIGHTS)
WITHOUT_PAST = serialized(f"({IDS}) => ({RESULTS}) {{ {layer(False)} }}", **WEIGHTS)
MERGED = serialized(
    f"""({IDS}, {PAST}, bool[1] cached) => ({RESULTS}) {{
        present_k, present_v, logits = If(cached) <
            then_branch = a () => (present_ka, present_va, logitsa) {{ {layer(True, "a")} }},
            else_branch = b () => (present_kb, present_vb, logitsb) {{ {layer(False, "b")} }}>
    }}""",
    **WEIGHTS,
)


class Peer:
    def __init__(self, model, ties, **state):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        self.session, self.ties, self.state = (
            onnxruntime.InferenceSession(model, options),
            ties,
            state,
        )

    def run(self, inputs):
        names = [port.name for port in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(None, inputs | self.state), strict=True))
        self.state = {name: outputs.pop(output) for output, name in self.ties.items()}
        return outputs


def peer_decoder(batch=1):
    empty = np.zeros((batch, KEY_HEADS, 0, DEPTH), np.float32)
    return Peer(DECODER, {"present_k": "past_k", "present_v": "past_v"}, past_k=empty, past_v=empty)


def tokens(length, batch=1, seed=0):
    return {"ids": np.random.default_rng(seed).integers(VOCABULARY, size=(batch, length))}


def check_step(method, state, peer, inputs, **extra):
    ours, theirs = dict(method.run(inputs | extra, state=state)), peer.run(inputs)
    assert ours.keys() == theirs.keys()
    ours |= {name: state[name] for name in peer.state}
    for name, expected in (theirs | peer.state).items():
        np.testing.assert_allclose(ours[name], expected, rtol=1e-4, atol=1e-4, strict=True)


def contents(state):
    return [(state[spec.name].shape, state[spec.name].tobytes()) for spec in state.tensors]


@pytest.mark.parametrize("backends", [["cpu"], ["reference"]], ids=str)
@pytest.mark.parametrize("batch", [1, 3])
def test_decoder_starts_empty_and_follows_the_peer(backends, batch):
    model = sprat.load(DECODER, state=TIES, backends=backends)
    assert [spec.name for spec in (*model.inputs, *model.outputs)] == ["ids", "logits"]
    state, peer = model.new_state(), peer_decoder(batch)
    for seed, length in enumerate([5, 1, 1, 3, 70, 1, 2]):
        check_step(model, state, peer, tokens(length, batch, seed))


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("merged", [False, True])
def test_a_step_copies_only_its_own_token(merged, batch, saved):
    model = sprat.load(MERGED if merged else DECODER, state=TIES)
    model = sprat.load(model.to_bytes()) if saved else model
    state, peer, copied = model.new_state(), peer_decoder(batch), set()
    # The first pages of each tensor fill up on the way.
    for seed, length in enumerate([500, *[1] * 30]):
        extra = {"cached": np.array([seed > 0])} if merged else {}
        check_step(model, state, peer, tokens(length, batch, seed), **extra)
        copied |= {model.statistics["copied_bytes"]} if seed else set()
    assert copied == {batch * TOKEN_BYTES + merged}  # The condition of the If takes a byte.


FUSED = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
    fused (float[batch,length,{WIDTH}] q, float[batch,length,{KEY_HEADS * DEPTH}] kv, {PAST},
           int32[batch] last, int32 total)
    => (float[batch,length,{WIDTH}] y, {cache("present", "all")}) {{
        y, present_k, present_v = com.microsoft.GroupQueryAttention
            <num_heads={HEADS}, kv_num_heads={KEY_HEADS}>(q, kv, kv, past_k, past_v, last, total)
    }}""").SerializeToString()


def fused_inputs(length, ends):
    return {
        "q": random(len(ends), length, WIDTH, seed=max(ends)),
        "kv": random(len(ends), length, KEY_HEADS * DEPTH, seed=max(ends) + 1),
        "last": np.array(ends, np.int32) - 1,
        "total": np.array(max(ends), np.int32),
    }


def test_group_query_attention_grows_its_cache_in_place():
    model, empty = sprat.load(FUSED, state=TIES), np.zeros((2, KEY_HEADS, 0, DEPTH), np.float32)
    peer = Peer(FUSED, {"present_k": "past_k", "present_v": "past_v"}, past_k=empty, past_v=empty)
    state, copied = model.new_state(), set()
    check_step(model, state, peer, fused_inputs(40, [40, 40]))
    for end in range(41, 50):
        check_step(model, state, peer, fused_inputs(1, [end, end]))
        copied.add(model.statistics["copied_bytes"])
    assert len(copied) == 1
    with pytest.raises(sprat.Error, match="a past of 44, but the state has 49; as state"):
        model.run(fused_inputs(1, [50, 45]), state=state)


def test_without_ties_the_same_count_grows_with_the_past():
    model, past = sprat.load(DECODER), random(1, KEY_HEADS, 100, DEPTH)
    model.run(tokens(1) | {"past_k": past, "past_v": past})
    assert model.statistics["copied_bytes"] == 101 * TOKEN_BYTES


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (DECODER, {"shapes": {"prefill": {}, "decode": {"ids": (1, 1)}}}),
        (MERGED, {"values": {"prefill": {"cached": [False]}, "decode": {"cached": [True]}}}),
        ({"prefill": WITHOUT_PAST, "decode": DECODER}, {}),
    ],
    ids=["one graph", "merged", "two files"],
)
def test_methods_share_the_state_and_the_weights(source, options):
    model = pickle.loads(pickle.dumps(sprat.load(source, state=TIES, **options)))
    state, peer = model.new_state(), peer_decoder()
    check_step(model.methods["prefill"], state, peer, tokens(6))
    for seed in range(3):
        check_step(model.methods["decode"], state, peer, tokens(1, seed=seed))
        assert model.methods["decode"].statistics["copied_bytes"] == TOKEN_BYTES
    weights = sum(np.asarray(weight).nbytes for weight in WEIGHTS.values())
    assert (
        weights - 200 < model._native.method("decode").describe({})["weight_bytes"] < 1.1 * weights
    )


def test_a_method_reads_what_only_another_writes():
    model = sprat.load({"a": DECODER, "b": DECODER}, state={"a": TIES})
    state, peer = model.new_state(), peer_decoder()
    check_step(model.methods["a"], state, peer, tokens(3))
    before = contents(state)
    outputs = model.methods["b"].run(tokens(2, seed=1), state=state)
    np.testing.assert_allclose(outputs["logits"], peer.run(tokens(2, seed=1))["logits"], atol=1e-4)
    np.testing.assert_allclose(outputs["present_k"], peer.state["past_k"], atol=1e-4)
    assert contents(state) == before


PAIRS = {
    "replaced": "t = Add(x, x)  a2 = Tanh(t)  b2 = Concat<axis=1>(b, a)  y = Neg(a)",
    "swapped": "a2 = Concat<axis=1>(b, x)  b2 = Identity(a)  y = Neg(b)",
    "kept and fed": "a2 = Identity(a)  b2 = Identity(x)  y = Neg(b)",
    "prepended": "a2 = Concat<axis=1>(x, a)  b2 = Concat<axis=1>(b, x, b)  y = Neg(a2)",
    "twins": "a2 = Concat<axis=1>(a, x)  b2 = Identity(a2)  y = Identity(a2)",
    "forked": "t = Neg(x)  b2 = Concat<axis=1>(a, t)  a2 = Concat<axis=1>(a, x)  y = Neg(b)",
    "nested": "t = Concat<axis=1>(a, x)  a2 = Concat<axis=1>(t, x)  b2 = Neg(t)  y = Neg(b)",
    "windowed": """t = Concat<axis=1>(a, x)  a2 = Slice(t, last, end, axis)
        b2 = Concat<axis=1>(b, a2)  y = Neg(t)""",
    "looped": """a2 = Loop(three, , a) <body = g (int64 i, bool c, float[2,k] p) => (bool d, q) {
        d = Identity(c)  q = Concat<axis=1>(p, x) }>  b2 = Concat<axis=1>(b, a)  y = Neg(b)""",
}


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", PAIRS)
def test_any_pair_may_be_tied(name, axis):
    graph = f"""(float[2,n] x, float[2,i] a, float[2,j] b)
        => (float[2,u] a2, float[2,v] y, float[2,w] b2) {{ {PAIRS[name]} }}"""
    if axis == 0:
        graph = graph.replace("axis=1", "axis=0")
        for size in "nijkuvw":
            graph = graph.replace(f"[2,{size}]", f"[{size},2]")
    settings = {"last": [-3], "end": [99], "axis": [axis], "three": 3}
    source = serialized(graph, **{name: np.array(value) for name, value in settings.items()})
    ties, empty = {"a2": "a", "b2": "b"}, np.zeros((2, 0) if axis else (0, 2), np.float32)
    model, peer = sprat.load(source, state=ties), Peer(source, ties, a=empty, b=empty)
    state = model.new_state()
    for seed, size in enumerate([2, 1, 0, 3, 1]):
        check_step(
            model, state, peer, {"x": random(*((2, size) if axis else (size, 2)), seed=seed)}
        )


def test_fixed_sizes_and_named_ones_start_as_zeros():
    source = serialized("""(float[batch,3] x, float[batch,3] sum, int64 count)
        => (float[batch,3] new_sum, int64 new_count, float[batch,3] y) {
        new_sum = Add(sum, x)  step = Size(x)  new_count = Add(count, step)  y = Neg(sum) }""")
    model = sprat.load(source, state={"new_*": "*"})
    ties = {"new_sum": "sum", "new_count": "count"}
    state, peer = (
        model.new_state(),
        Peer(source, ties, sum=np.zeros((2, 3), "f"), count=np.array(0)),
    )
    assert (state["sum"].shape, state["count"]) == ((0, 3), 0)
    for seed in range(3):
        check_step(model, state, peer, {"x": random(2, 3, seed=seed)})


def test_state_is_reset_read_and_written():
    model = sprat.load(DECODER, state=TIES)
    state, other, peer = model.new_state(), model.new_state(), peer_decoder(2)
    model.run(tokens(4), state=state)
    state.reset()
    check_step(model, state, peer, tokens(5, 2))
    for name in peer.state:
        peer.state[name] = peer.state[name][::-1, :, :3].copy()
        other[name] = state[name][::-1, :, :3]
    check_step(model, other, peer, tokens(1, 2))
    assert state["past_k"].shape == (2, KEY_HEADS, 5, DEPTH)
    with pytest.raises(sprat.Error, match='"past_k": expected float32'):
        state["past_k"] = random(2, 9, 5, DEPTH)
    with pytest.raises(KeyError, match="past_k"):
        state["logits"]


# The first part has grown and replaced the state by the time that the loop and the lookup run.
RISKY = serialized(
    """(float[2,1] x, int64 trips, int64 index, float[2,n] grown, float[2,1] last)
    => (float[2,m] new_grown, float[2,1] new_last, float[2] y) {
    new_grown = Concat<axis=1>(grown, x)  new_last = Add(last, x)
    spun = Loop(trips, , new_grown) <body = g (int64 i, bool c, float[2,m] p) => (bool d, q) {
        d = Identity(c)  q = Sin(p) }>
    y = Gather<axis=1>(spun, index) }"""
)


def test_a_run_that_fails_or_is_cancelled_changes_nothing():
    model = sprat.load(RISKY, state={"new_*": "*"})
    ties = {"new_grown": "grown", "new_last": "last"}
    peer = Peer(RISKY, ties, grown=np.zeros((2, 0), "f"), last=np.zeros((2, 1), "f"))
    state = model.new_state()
    good = {"x": random(2, 1), "trips": np.array(1), "index": np.array(0)}
    for seed in range(1, 4):
        before, bad = contents(state), good | {"x": random(2, 1, seed=seed)}
        with pytest.raises(sprat.Error, match="out of range"):
            model.run(bad | {"index": 99}, state=state)
        with pytest.raises(sprat.Error) as raised:
            model.run(bad | {"trips": 2**60}, state=state, signal=sprat.Signal(timeout=0.01))
        assert raised.value.code == "timed_out"
        with pytest.raises(sprat.Error, match="y"):
            model.run(bad, state=state, out={"y": np.zeros(7, "f")})
        assert contents(state) == before
        check_step(model, state, peer, good)


def test_state_serves_one_call_at_a_time():
    model = sprat.load(RISKY, state={"new_*": "*"})
    state, signal = model.new_state(), sprat.Signal()
    endless = {"x": random(2, 1), "trips": 2**60, "index": 0}

    def reset_until_refused():
        while not running.done():
            state.reset()
            time.sleep(0.001)

    running = model.run_async(endless, state=state, signal=signal)
    try:
        reset_until_refused()
        refusal = running.exception()  # The run itself came second.
    except sprat.Error as error:
        refusal = error
    signal.abort()
    running.exception()
    assert "in use by another call" in str(refusal)


def test_a_run_needs_its_own_models_state():
    model, other = (sprat.load(DECODER, state=TIES) for _ in range(2))
    for state, words in [
        (None, "make a state"),
        (other.new_state(), "another model"),
        ({}, "new_state"),
    ]:
        with pytest.raises(sprat.Error, match=words):
            model.run(tokens(1), state=state)
    with pytest.raises(sprat.Error, match="has no state"):
        sprat.load(DECODER).new_state()
    state = model.new_state()
    model.run(tokens(3), state=state)
    with pytest.raises(sprat.Error, match=r'"past_k" float32\[1,2,3,16\]'):
        model.run(tokens(1, batch=2), state=state)


@pytest.mark.parametrize(
    ("ties", "words"),
    [
        ({"past_*": "present_*"}, 'has no output "past_'),
        ({"present_*": "old_*"}, 'tied to "old_k", but no method'),
        ({"present_*": "past_k"}, "differ in how many"),
        ({"logits": "past_k"}, "cannot take"),
        ({"present_*": "past_*", "present_k": "past_v"}, "tied twice"),
        (["present_k"], "map the names"),
        ({"present_k": 1}, "map the names"),
    ],
)
def test_bad_ties_are_refused(ties, words):
    with pytest.raises(sprat.Error, match=words):
        sprat.load(DECODER, state=ties)


def test_two_outputs_for_one_input_are_refused():
    source = serialized("(float[2] a) => (float[2] b, float[2] c) { b = Neg(a)  c = Abs(a) }")
    with pytest.raises(sprat.Error, match='"a" is tied twice'):
        sprat.load(source, state={"b": "a", "c": "a"})


def test_a_past_that_is_named_as_an_inputs_length_is_refused():
    source = serialized("(float[n] x, float[n] a) => (float[m] b) { b = Concat<axis=0>(a, x) }")
    with pytest.raises(sprat.Error, match='"a" grows along axis 0'):
        sprat.load(source, state={"b": "a"})


def test_the_cache_tells_ties_apart(tmp_path):
    for ties, inputs in [
        (None, 3),
        (TIES, 1),
        ({"present_k": "past_v", "present_v": "past_k"}, 1),
        (TIES, 1),
    ]:
        assert len(sprat.load(DECODER, state=ties, cache=tmp_path).inputs) == inputs
    assert len(list(tmp_path.glob("*.sprat"))) == 3
