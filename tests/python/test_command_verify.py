"""`sprat verify` on ONNX models. The planted passes and kernels are in tests/diagnose."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from differential.compare import random_graph
from onnx_cases.case import onnx_runtime
from onnx_cases.case import parse as parse_case
from small_models import BLOCK, BLOCK_WEIGHTS, LAYER, LAYER_WEIGHT, layer, parse, random, save
from sprat._cli.app import main
from sprat._cli.verification import expected
from test_onnx_graphs import CASES

# The hidden layer passes 65,504, and the output does not.
LOUD = """(float[8,16] x) => (float[8,16] y) {
    [embed] embedded = MatMul(x, w1)
    [curve] curved = Tanh(embedded)
    [widen] hidden = MatMul(curved, loud)
    [narrow] quiet = MatMul(hidden, soft)
    [head] y = Add(quiet, x)
}"""
LOUD_WEIGHTS = {
    "w1": random(16, 16, seed=1),
    "loud": random(16, 16, seed=2) * np.float32(15_000),
    "soft": random(16, 16, seed=3) * np.float32(1e-3),
}
IN_HALVES = {
    "vulkan": ("--backends", "vulkan,cpu", "--precision", "fp16", "--keep-small-parts"),
    "qnn": ("--backends", "qnn,cpu", "--keep-small-parts"),
}


def verdict_of(command, *arguments, status=0):
    return json.loads(command("verify", *arguments, "--json", status=status).out)


def test_a_sound_model_agrees(command):
    save(BLOCK, **BLOCK_WEIGHTS)
    assert command("verify", "model.onnx").out.startswith("The outputs agree with the reference.")
    verdict = verdict_of(command, "model.onnx", "--layers", "-o", "fault.onnx")
    assert (verdict["agrees"], verdict["cause"], verdict["fault"]) == (True, "none", None)
    assert [each["node"] for each in verdict["layers"]] == [
        "first",
        "active",
        "curved",
        "second",
        "y",
    ]
    assert max(each["total"] for each in verdict["layers"]) < 1e-5
    assert not Path("fault.onnx").exists()


@pytest.mark.parametrize("backend", IN_HALVES)
def test_an_overflow_is_named_shown_again_and_mended(command, backend):
    save(LOUD, **LOUD_WEIGHTS)
    np.save("x.npy", random(8, 16))
    line = ("model.onnx", "-i", "x.npy", *IN_HALVES[backend])
    verdict = verdict_of(command, *line, "-o", "fault.onnx", status=1)
    fault = verdict["fault"]
    assert (verdict["cause"], fault["node"], fault["backend"]) == ("overflow", "widen", backend)
    hidden = np.tanh(random(8, 16) @ LOUD_WEIGHTS["w1"]) @ LOUD_WEIGHTS["loud"]
    assert fault["magnitude"] == pytest.approx(np.abs(hidden).max(), rel=1e-4)
    if backend == "vulkan":  # The NPU's emulator saturates instead.
        assert verdict["first_non_finite"]["node"] == "narrow"

    subgraph = onnx.load("fault.onnx")
    onnx.checker.check_model(subgraph, full_check=True)
    assert {node.name for node in subgraph.graph.node} <= {"widen", "narrow"}
    results = onnx_runtime(subgraph).run(None, dict(np.load("fault.inputs.npz")))
    assert np.isfinite(results[0]).all()
    again = ("fault.onnx", "-i", "fault.inputs.npz")
    repeated = verdict_of(command, *again, *IN_HALVES[backend], status=1)
    assert (repeated["cause"], repeated["fault"]["node"]) == ("overflow", "widen")
    command("verify", *again)

    # A GPU reads the inputs of its part in float32.
    kept = ["widen"] if backend == "vulkan" else ["widen", "narrow"]
    assert verdict["remedy"] == {"keep_fp32": kept, "adds_cpu": False}
    text = command("verify", *line, status=1).out
    assert text.startswith(f'MatMul "widen" overflows on {backend}: values reach ')
    advice = text.partition("No fault is left with: ")[2].splitlines()[0]
    command("verify", *line, *shlex.split(advice))


@pytest.mark.parametrize("backend", IN_HALVES)
def test_an_overflow_in_front_of_a_decision_is_no_near_tie(command, backend):
    graph = """(float[8,16] x) => (int64[8,1] y) {
        grown = Exp(x)  [widen] hidden = MatMul(grown, loud)  y = ArgMax<axis=1>(hidden)
    }"""
    save(graph, loud=np.abs(LOUD_WEIGHTS["loud"]))
    verdict = verdict_of(command, "model.onnx", *IN_HALVES[backend], status=1)
    assert (verdict["cause"], verdict["fault"]["node"]) == ("overflow", "widen")
    advice = [f"--keep-fp32={name}" for name in verdict["remedy"]["keep_fp32"]]
    assert verdict_of(command, "model.onnx", *IN_HALVES[backend], *advice)["cause"] == "none"


@pytest.mark.parametrize("backend", IN_HALVES)
def test_near_ties_in_16_bits_are_no_fault(command, backend):
    graph = "(float[8192,16] x) => (bool[8192,16] y) { h = MatMul(x, w)  y = Greater(h, level) }"
    save(graph, w=random(16, 16), level=np.float32([2.001]))
    verdict = verdict_of(command, "model.onnx", *IN_HALVES[backend])
    assert (verdict["cause"], verdict["tipped"]["node"]) == ("rounding", "y")


def test_what_16_bits_must_lose_is_no_wrong_kernel(command):
    graph = """(float[8,64] x) => (float[8,64] y) {
        high = Add(x, level)  y = LayerNormalization(high, one)
    }"""
    save(graph, level=np.full((8, 64), 300, np.float32), one=np.ones(64, np.float32))
    assert verdict_of(command, "model.onnx", *IN_HALVES["qnn"], status=1)["cause"] == "precision"


def test_an_overflow_of_the_model_itself_blames_no_pass(command):
    graph = """(float16[4,8] x) => (float16[4,8] y) {
        large = Mul(x, big)  [square] squared = Mul(large, large)
        mean = ReduceMean(squared, last)  root = Sqrt(mean)  y = Div(large, root)
    }"""
    save(graph, big=np.full((4, 8), 900, np.float16), last=np.array([-1]))
    fault = (verdict := verdict_of(command, "model.onnx", status=1))["fault"]
    assert (verdict["cause"], fault["node"], fault["backend"]) == ("overflow", "square", None)


def test_keeping_a_branch_in_fp32_keeps_its_body(command):
    graph = """(float[8,16] x, bool c) => (float[8,16] y) {
        [branch] y = If(c) <
            then_branch = a () => (float[8,16] t) { h = MatMul(x, loud)  t = MatMul(h, soft) },
            else_branch = b () => (float[8,16] e) { e = Relu(x) }>
    }"""
    save(graph, loud=LOUD_WEIGHTS["loud"], soft=LOUD_WEIGHTS["soft"])
    np.save("c.npy", np.True_)
    verdict = verdict_of(command, "model.onnx", "-i", "c=c.npy", *IN_HALVES["vulkan"], status=1)
    assert (verdict["cause"], verdict["remedy"]["keep_fp32"]) == ("overflow", ["branch"])


def test_the_printed_command_shows_the_fault_again(command):
    save(LOUD, **LOUD_WEIGHTS)
    rules = ("--keep-fp32=emb*", "--pin=wid*=vulkan")
    said = command("verify", "model.onnx", *IN_HALVES["vulkan"], *rules, "-o", "f.onnx", status=1)
    again = shlex.split(said.err.partition("To see the fault again: sprat ")[2])
    assert "--pin=wid*=vulkan" in again
    assert 'MatMul "widen" overflows' in command(*again, status=1).out


def test_the_manual_shows_what_is_printed(command):
    save(LOUD, **LOUD_WEIGHTS)
    printed = command("verify", "model.onnx", *IN_HALVES["vulkan"], "--html", "page.html", status=1)
    manual = (Path(__file__).parents[2] / "docs/verify.md").read_text()
    assert printed.out.partition("\n\n")[0] in manual
    assert "overflows on vulkan" in Path("page.html").read_text()


def test_the_advice_adds_the_cpu_where_nothing_else_has_fp32(command):
    save(LOUD, **LOUD_WEIGHTS)
    text = command("verify", "model.onnx", "--backends", "vulkan", "--precision", "fp16", status=1)
    assert "--keep-fp32=widen, and cpu added to --backends" in text.out


def test_a_subgraph_holds_its_external_weights(command):
    Path("big").mkdir()
    onnx.save(
        parse(LOUD, **LOUD_WEIGHTS),
        "big/model.onnx",
        save_as_external_data=True,
        location="data",
        size_threshold=0,
    )
    command("verify", "big/model.onnx", *IN_HALVES["vulkan"], "-o", "fault.onnx", status=1)
    weights = {each.name: each for each in onnx.load("fault.onnx").graph.initializer}
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(weights["loud"]), LOUD_WEIGHTS["loud"])
    assert "w1" not in weights


def test_rounding_to_bfloat16_is_traced_to_the_product_that_needs_fp32(command):
    # The second product takes small differences of large numbers.
    graph = """(float[32,256] x) => (float[32,256] y) {
        [harmless] mixed = MatMul(x, w)
        [lift] lifted = Add(mixed, high)
        [tender] y = MatMul(lifted, differences)
    }"""
    differences = random(256, 256, seed=1)
    differences -= differences.mean(axis=0)
    save(
        graph,
        w=random(256, 256) / 16,
        high=np.full((32, 256), 300, np.float32),
        differences=differences,
    )
    verdict = verdict_of(command, "model.onnx", "--precision", "bf16", status=1)
    assert (verdict["cause"], verdict["fault"]["node"]) == ("precision", "tender")
    assert verdict["remedy"]["keep_fp32"] == ["tender"]


def test_a_nan_that_the_model_makes_is_shown_but_is_no_fault(command):
    save("(float[9] x) => (float[9] y) { [root] r = Sqrt(x)  y = Neg(r) }")
    text = command("verify", "model.onnx").out
    assert 'The first NaN is in "r", from Sqrt "root", for the reference too.' in text


@pytest.fixture
def with_answer(folder):
    save(LAYER, w=LAYER_WEIGHT)
    np.save("x.npy", random(4, 7))
    return ("model.onnx", "-i", "x.npy"), layer(random(4, 7))


def test_expected_outputs_may_be_in_any_usual_form(command, with_answer):
    line, answer = with_answer
    np.save("plain.npy", answer)
    np.save("wide.npy", np.asfortranarray(answer.astype(">f8")))
    np.savez("unnamed.npz", answer)
    np.savez("several.npz", y=answer, x=random(4, 7), other=answer + 1)
    onnx.save_tensor(onnx.numpy_helper.from_array(answer), "output_0.pb")
    for file in ("plain.npy", "y=wide.npy", "unnamed.npz", "several.npz", "output_0.pb"):
        assert verdict_of(command, *line, "--expect", file)["outputs"][0]["error"] < 1e-6


def test_other_expected_outputs_blame_no_node(command, with_answer):
    line, answer = with_answer
    answer[2, 3] += 1
    np.save("y.npy", answer)
    verdict = verdict_of(command, *line, "--expect", "y.npy", status=1)
    assert (verdict["cause"], verdict["fault"]) == ("meaning", None)
    assert verdict["outputs"][0]["position"] == 2 * 5 + 3
    np.save("y.npy", answer.T)
    assert (
        "the shape is [4, 5], not [5, 4]"
        in command("verify", *line, "--expect", "y.npy", status=1).out
    )


def test_a_difference_from_onnx_runtime_is_traced_to_its_node(command, monkeypatch):
    save(BLOCK, **BLOCK_WEIGHTS)
    line = ("model.onnx", "--against", "onnxruntime")
    assert "agree with ONNX Runtime" in command("verify", *line).out

    save(BLOCK.replace("Erf", "Tanh"), "misread.onnx", **BLOCK_WEIGHTS)
    peer = expected.from_onnxruntime
    monkeypatch.setattr(expected, "from_onnxruntime", lambda _, x: peer(Path("misread.onnx"), x))
    verdict = verdict_of(command, *line, status=1)
    assert verdict["cause"] == "meaning"
    assert verdict["fault"]["subgraph"] == [{"node": "curved", "operator": "Erf"}]


def test_random_numbers_are_no_fault(command):
    save("(float[50] x) => (float[50] y) { noise = RandomNormalLike(x)  y = Add(x, noise) }")
    assert verdict_of(command, "model.onnx")["cause"] == "none"
    verdict = verdict_of(command, "model.onnx", "--against", "onnxruntime")
    assert (verdict["cause"], verdict["tipped"]["node"]) == ("rounding", "noise")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--expect y.txt", 1, "y.txt: is no .npy, .npz or .pb file"),
        ("--expect others.npz", 1, 'others.npz: the outputs are "y"; name its arrays'),
        ("--expect words.npy", 1, 'words.npy: "y" holds <U1; save real numbers'),
        ("--expect others.npz --against onnxruntime", 2, "give either this or --expect"),
        ("--tolerance nan", 2, "expected 0 to under 1"),
        ("-i x=z.inputs.npz -o z.onnx", 2, "z.inputs.npz would replace a file that is read"),
        ("-o model.onnx", 1, "model.onnx: is the model itself"),
        ("--html absent/page.html", 1, "does not exist; create it first"),
    ],
)
def test_refusals(command, with_answer, arguments, status, message):
    Path("y.txt").write_text("1 2 3")
    np.savez("others.npz", a=[1], b=[2])
    np.save("words.npy", ["a"])
    assert message in command("verify", "model.onnx", *arguments.split(), status=status).err


def test_a_binary_runs_its_self_test(command, with_answer):
    command("compile", "model.onnx", "-o", "plain.sprat")
    command("compile", "model.onnx", "--self-test", "--backends", "reference", "-o", "tested.sprat")
    assert verdict_of(command, "plain.sprat")["self_test_error_share"] is None
    assert 0 <= verdict_of(command, "tested.sprat")["self_test_error_share"] < 0.01
    assert "Its self-test passes" in command("verify", "tested.sprat").out


def write_case(proto, inputs):
    Path("model.onnx").write_bytes(proto.SerializeToString())
    np.savez("inputs.npz", **inputs)
    return ("model.onnx", "--threads", "1", *(("-i", "inputs.npz") if inputs else ()))


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_graph_can_be_taken_apart(command, name):
    proto = parse_case(CASES[name].text, CASES[name].opset)
    verdict = verdict_of(command, *write_case(proto, CASES[name].inputs(proto)[0]), "--layers")
    assert [each for each in verdict["layers"] if None in (each["own"], each["total"])] == []


def test_random_graphs_have_no_faults_and_their_least_differences_can_be_shown(folder, capsys):
    def verify(*arguments):
        with pytest.raises(SystemExit):
            main(["verify", *arguments, "--json"])
        printed = capsys.readouterr().out
        return json.loads(printed) if printed else {"cause": "refused", "fault": None}

    causes, shown = {}, 0
    for seed in range(100):
        line = write_case(*random_graph(seed))
        causes[seed] = verify(*line)["cause"]
        # Without any tolerance, the last bits of a kernel or of a pass are a fault to find.
        if fault := verify(*line, "--tolerance", "0", "-o", "piece.onnx")["fault"]:
            inputs = ("-i", "piece.inputs.npz") if np.load("piece.inputs.npz").files else ()
            again = verify("piece.onnx", *inputs, "--tolerance", "0", "--threads", "1")
            assert again["fault"], (seed, fault, again)
            shown += 1
    assert {s: c for s, c in causes.items() if c not in ("none", "rounding", "sensitivity")} == {}
    assert shown > 30
