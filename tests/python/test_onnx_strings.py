"""Strings, against ONNX Runtime with its optimisations off."""

import numpy as np
import onnx
import pytest

import sprat
from onnx_cases.case import onnx_runtime, parse

WORDS = np.array([["été", "", "a b  c"], ["Straße", "日本語", "x"]], object)
OTHERS = np.array(["longer than all those", "", "x"], object)


def proto_of(text):
    proto = parse(text, 21)
    proto.opset_import.add(domain="ai.onnx.ml", version=4)
    return proto


def load(text, **options):
    return sprat.load(proto_of(text).SerializeToString(), threads=1, **options)


def check(text, *runs, **options):
    model, peer = load(text, **options), onnx_runtime(proto_of(text))
    for inputs in runs:
        for got, wanted in zip(model.run(inputs), peer.run(None, inputs), strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


ON_TWO_TENSORS = [
    "y = StringConcat(x, z)",
    "y = Equal(x, z)",
    "y = Where(c, x, z)",
    "r = Unsqueeze(z, zero)  y = Concat<axis=0>(x, r, x)",
    "y = Transpose(x)",
    "y = Reshape(x, last)",
    "y = Gather<axis=-1>(x, last)",
    "y = Slice(x, last, zero, last, last)",
    "y = Tile(z, two)",
    "s = Shape(x)  y = Expand(z, s)",
    "a, y = Split<axis=-1, num_outputs=2>(x)",
    "y = Size(x)",
    "y = Compress<axis=1>(x, c)",
    "i = Unsqueeze(last, zero)  r = Unsqueeze(z, zero)  y = ScatterND(x, i, r)",
    'k = Constant<value_strings=["p", "", "qr"]>()  y = StringConcat(k, z)',
    'k = Constant<value_string="!">()  y = StringConcat(x, k)',
    "y = StringConcat(stored, z)",
    "s = SplitToSequence<axis=-1, keepdims=0>(x)  y = SequenceAt(s, one)",
    "s = SequenceConstruct(z, stored)  y = ConcatFromSequence<axis=-1, new_axis=1>(s)",
    """first = Gather(c, one)
    y = If(first) <then_branch = t () => (string[?] a) { a = StringConcat(z, z) },
                   else_branch = e () => (string[?] b) { b = Identity(stored) }>""",
    """n = Size(z)  y = Loop(n, "", z)
    <body = b (int64 i, bool g, string[?] a) => (bool h, string[?] d) {
      h = Identity(g)  d = StringConcat(a, stored) }>""",
]


@pytest.mark.parametrize("backends", [["cpu"], ["vulkan", "cpu"]], ids=",".join)
@pytest.mark.parametrize("nodes", ON_TWO_TENSORS)
def test_operators_take_strings(nodes, backends):
    text = f"""(string[n,3] x, string[3] z, bool[3] c) => (y)
      <int64[1] zero = {{0}}, int64 one = {{1}}, int64[1] two = {{2}}, int64[1] last = {{-1}},
       string[3] stored = {{"u", "vw", ""}}> {{ {nodes} }}"""
    check(
        text,
        {"x": WORDS, "z": OTHERS, "c": np.array([True, False, True])},
        {"x": OTHERS[None], "z": WORDS[1], "c": np.array([False, True, False])},
        backends=backends,
        keep_small_parts=True,
    )


@pytest.mark.parametrize(
    "attributes", ["", "<maxsplit=1>", '<delimiter="é">', '<delimiter="--", maxsplit=2>']
)
def test_split(attributes):
    x = np.array(["  a b   c d ", "été", "--a----b--c", "word"], object)
    check(
        f"(string[n] x) => (y, z) {{ y, z = StringSplit{attributes}(x) }}", {"x": x}, {"x": x[3:]}
    )


def test_case_is_changed_and_ignored_beyond_ascii():
    model = load("""(string[n] x) => (y) {
      y = StringNormalizer<case_change_action="UPPER", stopwords=["Été", "the"]>(x) }""")
    kept = ["ñandú", "привет", "ȿȿȿ", "日本"]
    (y,) = model.run({"x": ["ÉTÉ", *kept, "The"]})
    assert y.tolist() == [word.upper() for word in kept]


PATTERNS = [
    *(r"(?i)K", r"(?i)[^k]", r"(?i)\W"),
    *(r"", r"a*", r"(a|ab)(c|bcd)?", r"[^a-c\d]+", r"\w+\s\w+", r"a{2,3}b{0}c{1,}", r".{3}"),
    *(r"(?i)ÉT[é]", r"(?i:a)b", r"(?s).*", r"(?m)^a$\n^b$", r"\bab\b.*", r"a\Bb", r"[[:upper:]]+."),
    *(r"\x61\142", r"\x{65E5}.*", r"\Qa.b\E", r"[]a-]+", r"a{,2}", r"(a*)*b", r"(?P<n>a)+?", r"|a"),
]
TEXTS = [
    *("", "a", "ab", "Ab", "AB", "abcd", "aac", "aaaac", "été", "日本語", "ab cd", "a\nb", "a.b"),
    *("]-a", "a{,2}", "xyz", "k", "\N{KELVIN SIGN}", "a" * 200),
]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_match_as_in_re2(pattern):
    escaped = pattern.replace("\\", "\\\\")
    text = f'(string[n] x) => (y) {{ y = RegexFullMatch<pattern="{escaped}">(x) }}'
    check(text, {"x": np.array(TEXTS, object)})


@pytest.mark.parametrize(
    "pattern",
    ["(a", "a)", "[a", "*", "a**", "[b-a]", r"\\1", "(?=a)", r"\\pL", "(a{1000}){1000}", "(" * 500],
    ids=lambda pattern: pattern[:20],
)
def test_bad_patterns_are_refused(pattern):
    with pytest.raises(sprat.Error, match=r'RegexFullMatch "y": .*its pattern'):
        load(f'(string[n] x) => (y) {{ y = RegexFullMatch<pattern="{pattern}">(x) }}')


def test_numbers_are_read():
    texts = np.array(["3.14", "-1e-5", "1E8", "+INF", "-inf", "NaN", "7"], object)
    check("(string[n] x) => (f, d) { f = Cast<to=1>(x)  d = Cast<to=11>(x) }", {"x": texts})
    integers = "(string[n] x) => (y) { y = Cast<to=7>(x) }"
    check(integers, {"x": np.array(["-9223372036854775808", "100.5", "+3"], object)})
    with pytest.raises(sprat.Error, match=r'Cast "y": the string "12 monkeys" is no int64'):
        load(integers).run({"x": ["12 monkeys"]})


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_written_floats_read_back_as_they_were(name, dtype):
    limits = np.finfo(dtype)
    x = np.array([0.1, limits.min, -limits.tiny, 1 / 3, np.inf, -np.inf, np.nan], dtype)
    (y,) = load(f"({name}[n] x) => (y) {{ y = Cast<to=8>(x) }}").run({"x": x})
    assert [y[0], *y[-3:]] == ["0.1", "INF", "-INF", "NaN"]
    np.testing.assert_array_equal(np.array([float(text) for text in y], dtype), x)


@pytest.mark.parametrize(
    ("kind", "x", "lists"),
    [
        ("string", WORDS[0], 'keys_strings=["été", "", "é"], values_floats=[1.0, 2.0, 3.0]'),
        ("int64", np.int64([256, 1, 0, -1]), 'keys_int64s=[1, 256], values_strings=["a", "bc"]'),
        ("float", np.float32([-0.0, 1.5, np.nan]), "keys_floats=[0.0, 1.5], values_int64s=[4, 5]"),
    ],
)
def test_labels(kind, x, lists):
    check(f"({kind}[n] x) => (y) {{ y = ai.onnx.ml.LabelEncoder<{lists}>(x) }}", {"x": x})


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_grams_of_words_are_counted(mode):
    text = f"""(string[n,m] x) => (y) {{
      y = TfIdfVectorizer<mode="{mode}", min_gram_length=1, max_gram_length=3, max_skip_count=2,
        pool_strings=["a", "bb", "a", "bb", "bb", "bb", "a", "c", "a"], ngram_counts=[0, 2, 6],
        ngram_indexes=[4, 0, 1, 3, 2], weights=[0.5, 2.0, 3.0, 4.0, 5.0]>(x) }}"""
    x = np.random.default_rng(0).choice(np.array(["a", "bb", "c", ""], object), (4, 15))
    check(text, {"x": x}, {"x": x[:, :2]})


DOUBLING = "(string[n] x) => (string[n] y) { y = StringConcat(x, x) }"


@pytest.mark.parametrize(
    "x", [["é", ""], np.array(["é", ""]), ["é".encode(), b""], np.array(["é", ""], "T")], ids=repr
)
def test_python_gives_strings_in_any_form_also_to_a_binary(x):
    model = sprat.load(load(DOUBLING).to_bytes())
    assert model.inputs == (sprat.TensorSpec("x", np.dtype(object), ("n",)),)
    assert model.run({"x": x})["y"].tolist() == ["éé", ""]
    assert model.run({"x": []})["y"].shape == (0,)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (["a", 1], "expected strings, got int"),
        (["a\0b"], "NUL"),
        (["\ud800"], "surrogates"),
        ([["a"]], r"expected the shape \['n'\], got \[1, 1\]"),
    ],
)
def test_what_is_no_such_string_is_refused(x, words):
    with pytest.raises(sprat.Error, match=f'input "x": .*{words}'):
        load(DOUBLING).run({"x": x})


def test_inspect_shows_strings(command):
    onnx.save(proto_of(DOUBLING), "model.onnx")
    assert "string[n]" in command("inspect", "model.onnx", "--size", "n=2").out
