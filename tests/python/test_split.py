"""Models that are split over back ends, as a user of the package and the command meets them."""

import codecs
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import sprat
from small_models import BLOCK, BLOCK_WEIGHTS, parse, random

NPU = "reference:name=npu"

X = {"x": random(3, 16)}


def peer(path, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def parts_of(report):
    return [
        (part["backend"], list(dict.fromkeys(n for node in part["nodes"] for n in node["names"])))
        for part in report["parts"]
    ]


@pytest.fixture
def split(folder):
    """Loads a model, checks its outputs against ONNX Runtime's, and describes it."""

    def check(model=None, inputs=X, tolerance=1e-4, **options):
        onnx.save(model or parse(BLOCK, **BLOCK_WEIGHTS), "model.onnx")
        loaded = sprat.load("model.onnx", **options)
        for actual, expected in zip(loaded.run(inputs), peer("model.onnx", inputs), strict=True):
            np.testing.assert_allclose(actual, expected, atol=tolerance, strict=True)
        return loaded._native.method().describe({})

    return check


@pytest.fixture
def inspect(command):
    onnx.save(parse(BLOCK, **BLOCK_WEIGHTS), "model.onnx")

    def run(*options, backends=f"{NPU}:refuse=erf,cpu", status=0):
        return command("inspect", "model.onnx", "--backends", backends, *options, status=status)

    return run


def test_a_refused_node_falls_back_with_its_reason(split):
    report = split(backends=[f"{NPU}:refuse=erf", "cpu"])
    assert parts_of(report) == [
        ("npu", ["first", "active"]),
        ("cpu", ["curved"]),
        ("npu", ["second", "y"]),
    ]
    assert report["parts"][1]["nodes"][0]["refusals"] == [
        {"backend": "npu", "reason": "it is set to refuse erf"}
    ]


def test_back_ends_are_tried_in_the_order_given(split):
    assert [name for name, _ in parts_of(split(backends=["cpu", NPU]))] == ["cpu"]
    three = split(backends=[f"{NPU}:refuse=erf", "reference:name=gpu", "cpu"])
    assert [name for name, _ in parts_of(three)] == ["npu", "gpu", "npu"]


def test_without_the_cpu_nothing_falls_back(split):
    with pytest.raises(sprat.Error, match=r'Erf "curved".*set to refuse erf.*"cpu"') as refused:
        split(backends=[f"{NPU}:refuse=erf"])
    assert refused.value.code == "unsupported"


@pytest.mark.parametrize("rule", [{"pin": {"act*": "cpu"}}, {"exclude": {"activ?": ["npu"]}}])
def test_pins_and_exclusions_move_a_node(split, rule):
    assert parts_of(split(backends=[NPU, "cpu"], **rule))[1] == ("cpu", ["active"])


def test_a_pin_that_cannot_hold_is_an_error(split):
    with pytest.raises(sprat.Error, match=r"curved.*set to refuse erf"):
        split(backends=[f"{NPU}:refuse=erf", "cpu"], pin={"curved": "npu"})


def test_no_fusion_crosses_a_pin(split):
    gated = "(float[batch,16] x) => (float[batch,16] y) { gate = Sigmoid(x)  y = Mul(x, gate) }"
    assert len(split(parse(gated), backends=[NPU, "cpu"])["parts"][0]["nodes"]) == 1
    report = split(parse(gated), backends=[NPU, "cpu"], pin={"gate": "cpu"})
    assert parts_of(report) == [("cpu", ["gate"]), ("npu", ["y"])]


def test_a_pin_can_name_the_call_of_a_function(split):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20, "own": 1]>
        test (float[batch,16] x) => (float[batch,16] y) { a = own.Bend(x)  y = own.Bend(a) }
        <domain: "own", opset_import: ["": 20]> Bend (v) => (r) { e = Erf(v)  r = Sin(e) }""")
    report = split(model, backends=[NPU, "cpu"], pin={"a": "cpu"})
    assert parts_of(report) == [("cpu", ["e", "a", "r"]), ("npu", ["e", "y", "r"])]


def test_a_group_stays_out_whole(split):
    report = split(backends=[f"{NPU}:refuse=erf", "cpu"], groups=[["active", "curved"]])
    assert parts_of(report)[1] == ("cpu", ["active", "curved"])


def test_a_broken_group_is_reported_with_its_path(split):
    report = split(backends=[f"{NPU}:refuse=erf", "cpu"], groups={"pair": ["active", "second"]})
    (broken,) = report["broken_groups"]
    assert (broken["name"], broken["backend"]) == ("pair", "npu")
    assert broken["path"] == ['Relu "active"', 'Erf "curved"', 'MatMul "second"']
    assert parts_of(report)[1] == ("cpu", ["active", "curved", "second"])


def test_a_small_part_stays_on_the_cpu_unless_kept(split):
    backends = [f"{NPU}:call_cost=1000000000", "cpu"]
    (part,) = split(backends=backends)["parts"]
    assert part["backend"] == "cpu"
    assert "too small" in part["nodes"][0]["refusals"][0]["reason"]
    assert parts_of(split(backends=backends, keep_small_parts=True))[0][0] == "npu"


CONTROL_FLOW = {
    "If": """(float[3,16] x, bool flag) => (float[3,16] y) { y = If(flag) <
        then_branch = a () => (float[3,16] c) { a = Sin(x)  b = Erf(a)  c = Cos(b) },
        else_branch = b () => (float[3,16] d) { d = Neg(x) }> }""",
    "Loop": """(float[3,16] x, bool flag) => (float[3,16] y) <int64 n = {4}> {
    y = Loop(n, flag, x) <
        body = a (int64 i, bool on, float[3,16] v) => (bool more, float[3,16] c) {
            more = Identity(on)  a = Sin(v)  b = Erf(a)  c = Cos(b) }> }""",
    "Scan": """(float[3,16] x, bool flag) => (float[3,16] y) { y = Scan(x) <num_scan_inputs = 1,
        body = a (float[16] v) => (float[16] c) { a = Sin(v)  b = Erf(a)  c = Cos(b) }> }""",
}


@pytest.mark.parametrize("operator", CONTROL_FLOW)
def test_bodies_are_split_too(split, operator):
    inputs = {**X, "flag": np.array(True)}
    report = split(parse(CONTROL_FLOW[operator]), inputs, backends=[f"{NPU}:refuse=erf", "cpu"])
    inside = [part for part in report["parts"] if part["region"]]
    assert inside[0]["region"].startswith(f'{operator} "y"')
    assert [part["backend"] for part in inside[:3]] == ["npu", "cpu", "npu"]


def test_the_rank_is_lowered_to_a_back_ends_limit(split):
    shuffle = """(float[1,8,3,3] x) => (float[1,2,6,6] y) {
        y = DepthToSpace<blocksize = 2, mode = "CRD">(x) }"""
    inputs = {"x": random(1, 8, 3, 3)}
    report = split(parse(shuffle), inputs, tolerance=0, backends=[f"{NPU}:max_rank=4"])
    assert (report["highest_rank_before"], report["highest_rank_after"]) == (6, 4)


def test_the_cpus_share_of_a_float16_model_stays_on_its_kernels(split):
    model = parse(
        BLOCK.replace("float", "float16"),
        **{k: np.float16(v / 4) for k, v in BLOCK_WEIGHTS.items()},
    )
    backends = [f"{NPU}:refuse=matmul", "cpu"]
    report = split(model, {"x": np.float16(X["x"])}, tolerance=1e-2, backends=backends)
    products = [step for step in report["steps"] if "matmul" in step["kernel"]]
    assert [(step["backend"], step["reference"]) for step in products] == [("cpu", False)] * 2


FORK = """(float[batch,16] x)
    => (float[batch,16] keys, float[batch,16] values, float[batch,16] odd) {
    keys = MatMul(x, w1)
    values = MatMul(x, w2)
    odd = Softmax(x)
}"""


def quantised(graph, dynamic):
    if dynamic:
        # With all 8 bits, the peer saturates on processors without VNNI.
        quantization.quantize_dynamic(
            parse(graph, **BLOCK_WEIGHTS), "quantised.onnx", reduce_range=True
        )
    else:
        samples = iter([X])
        members = {"get_next": lambda _: next(samples, None)}
        reader = type("Reader", (quantization.CalibrationDataReader,), members)()
        quantization.quantize_static(parse(graph, **BLOCK_WEIGHTS), "quantised.onnx", reader)
    return onnx.load("quantised.onnx")


def operators_of(report):
    return [
        (part["backend"], [node["operator"] for node in part["nodes"]]) for part in report["parts"]
    ]


def test_a_refused_reader_of_a_dequantise_drags_no_other_out(split):
    backends = [f"{NPU}:quantized:refuse=softmax", "cpu"]
    parts = operators_of(split(quantised(FORK, dynamic=False), tolerance=0.15, backends=backends))
    assert [ops for name, ops in parts if name == "cpu"] == [["dequantize", "softmax", "quantize"]]


def test_linear_layers_that_share_a_dynamic_quantise_go_together(split):
    backends = [f"{NPU}:quantized", "cpu"]
    parts = dict(operators_of(split(quantised(FORK, dynamic=True), backends=backends)))
    assert parts["cpu"] == ["softmax"]
    assert (parts["npu"].count("quantize"), parts["npu"].count("integer_matmul")) == (1, 2)


def test_inspect_shows_parts_refusals_edges_and_ranks(inspect):
    shown = inspect("--size", "batch=4", "--nodes").out
    assert "highest rank  2 as imported, 2 after compiling" in shown
    assert shown[shown.index("Parts") :].splitlines() == [
        "Parts (3)",
        "  0  npu  2 nodes  first to active",
        "  1  cpu   1 node  curved",
        "  2  npu  2 nodes  second to y",
        "Refusals",
        "  npu  1 node  it is set to refuse erf (curved)",
        "Edges",
        "  inputs -> part 0   256 B  x float32[?,16]",
        "  part 0 -> part 1   256 B  active float32[?,16]",
        "  part 0 -> part 2   256 B  first float32[?,16]",
        "  part 1 -> part 2   256 B  curved float32[?,16]",
        "  part 2 -> outputs  256 B  y float32[?,16]",
        "Nodes",
        "  0  npu  matmul  first",
        "  0  npu  clamp   active",
        "  1  cpu  erf     curved; not on npu: it is set to refuse erf",
        "  2  npu  matmul  second",
        "  2  npu  add     y",
    ]


def test_bytes_wait_for_the_dynamic_sizes(inspect):
    assert {edge["bytes"] for edge in json.loads(inspect("--json").out)["crossings"]} == {None}


def test_the_command_takes_pins_and_exclusions(inspect):
    options = ["--pin", "first=cpu", "--exclude", "act*=npu", "--json"]
    assert parts_of(json.loads(inspect(*options).out))[0] == ("cpu", ["first", "active", "curved"])
    assert "NODES=BACKEND" in inspect("--pin", "first", status=2).err
    assert "--pin: " in inspect("--pin", "frist=cpu", status=1).err


GROUPS = '{\n  "bend": [\n    "active",\n    "curv*"\n  ]\n}\n'


@pytest.mark.parametrize(
    "data",
    [
        GROUPS.encode(),
        codecs.BOM_UTF8 + GROUPS.encode(),
        GROUPS.replace("\n", "\r\n").encode(),
        GROUPS.replace("\n", "\r\n").encode("utf-16"),
        b'[["active", "curved"], []]',
    ],
    ids=["plain", "bom", "crlf", "utf-16", "list"],
)
def test_groups_files_as_people_save_them(inspect, data):
    Path("groups.json").write_bytes(data)
    report = json.loads(inspect("--groups", "groups.json", "--json").out)
    assert parts_of(report)[1] == ("cpu", ["active", "curved"])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"curv*"', '"curbed"', ["line 4", '"curbed"', '"curved"']),
        ('"active"', '"a\\"[", "active"', ["line 3"]),
        ('"active",', '"active"', ["line 4", "not valid JSON"]),
        ('"curv*"', "7", ["line 4", "must be a string"]),
        ("  ]", '  ],\n\n "other": "first"', ["line 7", "must be a list"]),
        ("  ]", '  ],\n "bend": []', ["line 6", 'two groups are called "bend"']),
        (GROUPS, "", ["line 1", "not valid JSON"]),
        (GROUPS, "\n3", ["line 2", "holds no groups"]),
        (GROUPS, "[" * 100_000, ["line 1"]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_wrong_groups_file_is_told_its_line(inspect, ending, old, new, words):
    Path("groups.json").write_bytes(GROUPS.replace(old, new).replace("\n", ending).encode())
    error = inspect("--groups", "groups.json", status=1).err
    assert [word for word in ["groups.json, line", *words] if word not in error] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": ["first", "active"]}, "lists of node names"),
        ({"groups": 3}, "lists of node names"),
        ({"groups": "absent.json"}, "absent.json: cannot read it"),
        ({"groups": [["first"], ["nothing"]]}, r'groups\[1\]: .*"nothing"'),
        ({"pin": ["first"]}, "must map node names"),
        ({"pin": {"first": "gpu"}}, '"gpu"'),
        ({"backends": ["cpu:fast"]}, 'no option "fast"'),
        ({"backends": ["reference:refuse=Erf"]}, 'no operator "Erf"'),
        ({"backends": ["reference", "reference:max_rank=4"]}, "two back ends are called"),
    ],
)
def test_wrong_arguments(split, options, words):
    with pytest.raises(sprat.Error, match=words):
        split(**options)


@pytest.mark.parametrize("rule", [{"pin": {"t": "cpu"}}, {"exclude": {"t": "npu"}}])
def test_a_transpose_stays_where_it_is_put(split, rule):
    text = """(float[3,16] x) => (float[3,16] y) <int64[3] a = {3,2,8}, int64[2] b = {3,16}> {
        r = Reshape(x, a)  t = Transpose <perm = [0,2,1]> (r)  y = Reshape(t, b) }"""
    report = split(parse(text), backends=[NPU, "cpu"], **rule)
    assert [backend for backend, names in parts_of(report) if "t" in names] == ["cpu"]
