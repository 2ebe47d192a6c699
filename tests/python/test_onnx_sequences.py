"""Sequences and optionals at a model's edge, and a model's own functions."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import sprat
from onnx_cases.case import Case, assert_same, each, onnx_runtime, parse
from small_models import random


def load(text, **options):
    return sprat.load(parse(text).SerializeToString(), threads=1, **options)


def check(text, *runs):
    model, peer = load(text), onnx_runtime(parse(text))
    for inputs in runs:
        for got, wanted in zip(model.run(inputs), peer.run(None, inputs), strict=True):
            assert isinstance(got, type(wanted))
            if wanted is not None:
                assert_same(*((got, wanted) if isinstance(wanted, list) else ([got], [wanted])))


def test_lengths_ranks_and_sizes_change_from_run_to_run():
    text = """(seq(float[]) s, float w) => (seq(float[]) t, int64 n, seq(int64[]) u) {
      t, u = SequenceMap(s, w) <body = b (float[] x, float k) => (float[] y, int64[] z) {
        y = Mul(x, k)  z = Shape(x) }>
      n = SequenceLength(s) }"""
    lists = [[random(2), random(3, 4)], [random(5), random(1, 1)], [random(2, 2), random(7)]]
    lists += [[random(n) for n in range(1, 13)]]
    check(text, *({"s": items, "w": np.array(2, np.float32)} for items in lists))
    assert load(text).run({"s": [], "w": 1})["t"] == []


def test_a_loop_grows_a_sequence():
    check(
        """(seq(float[n]) s, int64 count) => (seq(float[n]) t) <int64 last = {-1}> {
          t = Loop(count, "", s) <body = b (int64 i, bool g, seq(float[n]) a)
            => (bool h, seq(float[n]) d) {
            h = Identity(g)  x = SequenceAt(a, last)  y = Add(x, x)
            d = SequenceInsert(a, y) }> }""",
        *({"s": [random(3)], "count": np.array(count)} for count in (0, 3, 1)),
    )


def test_a_length_that_follows_from_sizes_is_compiled_for_the_shape_alone():
    text = """(float[n,2] x, float[m] w) => (float[2,n] y, float[m] z) {
      s = SplitToSequence<keepdims=0>(x)  y = ConcatFromSequence<axis=1, new_axis=1>(s)
      z = Neg(w) }"""
    check(text, *({"x": random(n, 2, seed=m), "w": random(m)} for m, n in enumerate([3, 3, 5, 3])))
    with pytest.raises(sprat.Error, match='depends on the shape of the input "x"'):
        load(text).to_bytes()

    def compiles():
        return sum(device["contexts_created"] for device in sprat.device_counters().values())

    model, before = load(text), compiles()
    for m in range(1, 4):
        model.run({"x": random(3, 2, seed=m), "w": random(m)})
    assert compiles() == before + 1


def test_optionals():
    text = """(optional(float[n]) o, bool c) => (float[m] y, optional(float[n]) p)
      <float[1] none = {9}> {
      has = OptionalHasElement(o)
      y = If(has) <then_branch = t () => (float[m] a) { a = OptionalGetElement(o) },
                   else_branch = e () => (float[m] b) { b = Identity(none) }>
      p = If(c) <then_branch = t () => (optional(float[n]) d) { d = Optional(y) },
                 else_branch = e () => (optional(float[n]) f) {
                   f = Optional<type: type_proto = float[n]>() }>
    }"""
    check(text, *({"o": o, "c": np.array(c)} for o in (random(2), None) for c in (True, False)))
    assert load(text).run({"c": True})["p"].tolist() == [9]


CHOOSING = """(float[n,2] x) => (seq(float[?,?]) s, float y) <float zero = {0}> {
  y = ReduceSum<keepdims=0>(x)  c = Less(y, zero)
  s = If(c) <then_branch = t () => (seq(float[?,?]) a) { a = SplitToSequence<axis=1>(x) },
             else_branch = e () => (seq(float[?,?]) b) { b = SequenceConstruct(x, x) }> }"""


def test_branches_that_give_equally_many_items_are_compiled_ahead():
    x = abs(random(3, 2))
    check(CHOOSING, {"x": x}, {"x": -x})
    model = sprat.load(load(CHOOSING).to_bytes())
    assert [str(spec) for spec in model.outputs] == ["s: sequence of float32[...]", "y: float32[]"]
    outputs = model.run({"x": -x}, out={"y": np.zeros((), np.float32)})
    assert_same(outputs["s"], [-x[:, :1], -x[:, 1:]])
    assert repr(outputs) == "<sprat.Outputs s: [float32[3,1], float32[3,1]], y: float32[]>"


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("string", np.array(["a", "bcd"], object)),
        ("bfloat16", np.array([1.5, -2], ml_dtypes.bfloat16)),
        ("uint16", np.uint16([1, 65535])),
        ("int4", np.array([-8, 7], ml_dtypes.int4)),
    ],
)
def test_items_may_be_of_any_type(name, item):
    text = f"(seq({name}[n]) s) => (seq({name}[n]) t) {{ t = SequenceErase(s) }}"
    model = pickle.loads(pickle.dumps(load(text)))
    assert model.inputs == (sprat.TensorSpec("s", item.dtype, None, is_sequence=True),)
    assert_same(model.run({"s": (item, item[:1], item)})["t"], [item, item[:1]])


JOINING = "(seq(float[n]) s) => (float[m] y) { y = ConcatFromSequence<axis=0>(s) }"


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({}, 'input "s" is missing'),
        ({"s": random(2, 2)}, "expected a list of arrays, got ndarray"),
        ({"s": [random(2), random(2, 2)]}, r'input "s\[1\]": expected float32\[\w+\]'),
        ({"s": [np.uint8([1])]}, r'input "s\[0\]": expected float32'),
        ({"s": []}, "the sequence is empty"),
        ({"s": [random(2)], "s[0]": random(2)}, "name of an item"),
        ({"s": [random(2)], "s[1]": random(2)}, r'no input "s\[1\]"'),
    ],
)
def test_a_wrong_sequence_is_refused(inputs, words):
    with pytest.raises(sprat.Error, match=words):
        load(JOINING).run(inputs)


def test_a_model_that_takes_a_sequence_has_no_binary():
    with pytest.raises(sprat.Error, match='"s" is of the type sequence float32, so it cannot'):
        load(JOINING).to_bytes()


def test_a_late_output_must_be_what_the_file_declares():
    model = load("(seq(string[n]) s) => (y) { y = ConcatFromSequence<axis=0>(s) }")
    with pytest.raises(sprat.Error, match='"y" comes to the type string, which the file does not'):
        model.run({"s": [["a"]]})


def test_the_element_of_an_empty_optional_is_an_error():
    model = load("(optional(float) o) => (float y) { y = OptionalGetElement(o) }")
    with pytest.raises(sprat.Error, match='OptionalGetElement "y": the optional has no element'):
        model.run({"o": None})


LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'

FUNCTIONS = {
    "defaults and references through two calls": f"""(float[n] x) => (a, b) {{
      a = local.Outer(x)  b = local.Outer<slope=0.7>(x) }}
      {LOCAL} Outer <slope: float = 0.2> (x) => (y) {{ y = local.Inner<k: float = @slope>(x) }}
      {LOCAL} Inner <k> (x) => (y) {{ y = LeakyRelu<alpha: float = @k>(x) }}""",
    "a reference and an absent input inside a branch": f"""(float[n] x, bool c) => (y) {{
      y = local.Bound<low=0.1>(x, c) }}
      {LOCAL} Bound <low> (x, c, high) => (y) {{
        y = If(c) <then_branch = t () => (float[n] a) {{
                     k = Constant<value_float: float = @low>()  a = Clip(x, k, high) }},
                   else_branch = e () => (float[n] b) {{ b = Neg(x) }}> }}""",
    "a sequence passes in and out, and an output is left out": f"""(float[n] x) => (y) {{
      s = SequenceConstruct(x)  t, "" = local.Grow(s, x)  y = ConcatFromSequence<axis=0>(t) }}
      {LOCAL} Grow (s, x) => (t, minus) {{ minus = Neg(x)  t = SequenceInsert(s, minus) }}""",
    "overloads": f"""(float[n] x) => (a, b) {{ a = local.F:one(x)  b = local.F:two(x) }}
      {LOCAL[:-1]}, overload: "one"> F (x) => (y) {{ y = Abs(x) }}
      {LOCAL[:-1]}, overload: "two"> F (x) => (y) {{ y = Neg(x) }}""",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    Case(FUNCTIONS[name], runs=each(n=[3, 5], c=[True, False])).check("cpu")
