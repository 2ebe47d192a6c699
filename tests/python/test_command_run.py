import errno
import json
import os
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import sprat
from small_models import (
    LAYER,
    LAYER_WEIGHT,
    SUM_AND_DIFFERENCE,
    echo,
    layer,
    parse,
    random,
    save,
)

X = random(3, 7)


def saved_outputs(path="out.npz"):
    with np.load(path) as archive:
        return dict(archive)


def write_npy(path, array):
    with Path(path).open("wb") as file:
        np.save(file, array)


WRITERS = {
    "x.npy": lambda path: np.save(path, X),
    "float64.npy": lambda path: np.save(path, X.astype(np.float64)),
    "fortran_big_endian.npy": lambda path: np.save(path, np.asfortranarray(X.astype(">f4"))),
    "wrong_suffix.bin": lambda path: write_npy(path, X),
    "rate=0.1.npy": lambda path: np.save(path, X),
    "named.npz": lambda path: np.savez(path, x=X, expected=X),
    "unnamed.npz": lambda path: np.savez_compressed(path, X),
    "input_0.pb": lambda path: onnx.save_tensor(onnx.numpy_helper.from_array(X), path),
}


@pytest.mark.parametrize("prefix", ["", "x="])
@pytest.mark.parametrize("file", WRITERS)
def test_every_kind_of_file_gives_the_same_result(command, file, prefix):
    WRITERS[file](file)
    command("run", save(LAYER, w=LAYER_WEIGHT), "-i", prefix + file, "-o", "out.npz")
    np.testing.assert_allclose(saved_outputs()["y"], layer(X), atol=1e-5)


def test_awkward_names(command):
    model = parse(SUM_AND_DIFFERENCE)
    names = {"a": "input:0", "b": "input:0=b", "sum": "file", "difference": "/head/out:0"}
    for value in [*model.graph.input, *model.graph.output]:
        value.name = names[value.name]
    for node in model.graph.node:
        node.input[:], node.output[:] = map(names.get, list(node.input)), [names[node.output[0]]]
    onnx.save(model, "model.onnx")
    np.save("a.npy", [5.0])
    np.save("b.npy", [2.0])
    command("run", "model.onnx", "-i", "input:0=a.npy", "-i", "input:0=b=b.npy", "-o", "out.npz")
    assert saved_outputs() == {"file": [7], "/head/out:0": [3]}


def test_an_archive_gives_several_inputs(command):
    np.savez("in.npz", a=[5.0], b=[2.0], expected=[7.0])
    finished = command("run", save(SUM_AND_DIFFERENCE), "-i", "in.npz")
    assert finished.out == "sum: float32[1]\n  7\ndifference: float32[1]\n  3\n"
    assert "ignoring expected" in finished.err


def test_large_outputs_are_summarised(command):
    np.save("x.npy", [*range(10), np.nan])
    assert command("run", save(echo("float[n]")), "-i", "x.npy").out.splitlines() == [
        "y: float32[11]",
        "  0 1 2 3 4 5 6 7 ...",
        "  min 0, mean 4.5, max 9; 1 NaN or infinite",
    ]


@pytest.mark.parametrize("input_type", ["float", "float[0,3]", "bool[9]", "bfloat16[9]", "int8[9]"])
def test_any_output_can_be_shown(command, input_type):
    assert command("run", save(echo(input_type)), "--random").out.startswith("y: ")


def test_bfloat16_files(command):
    np.save("x.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
    command("run", save(echo("bfloat16[2]")), "-i", "x.npy", "-o", "out.npz")
    np.testing.assert_array_equal(saved_outputs()["y"], np.float32([1.5, -2]), strict=True)


def test_random_inputs_follow_the_seed(command):
    def drawn(*options):
        command("run", save(echo("float[n,m]")), "--random", "-o", "out.npz", *options)
        return saved_outputs()["y"]

    first = drawn("--size", "n=2", "--size", "m=3")
    assert first.shape == (2, 3)
    np.testing.assert_array_equal(drawn("--shape", "x=2,3"), first)
    np.testing.assert_array_equal(drawn("--shape", "x=2\x1f,\N{NO-BREAK SPACE}3"), first)
    assert not np.array_equal(drawn("--shape", "2x3", "--seed", "1"), first)


def test_an_assumed_size_is_stated(command):
    finished = command("run", save(LAYER, w=LAYER_WEIGHT), "--random")
    assert finished.err == "x: random float32[1,7], seed 0 (change with --size batch=N)\n"


def test_random_inputs_take_their_sizes_from_given_ones(command):
    np.save("a.npy", np.zeros(6))
    finished = command("run", save(SUM_AND_DIFFERENCE), "-i", "a=a.npy", "--random")
    assert finished.err == "b: random float32[6], seed 0\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "missing input a: float32[n], b: float32[n]; give it with -i a=FILE"),
        ("-i c=a.npy", 'no input is named "c"; the model takes "a", "b"'),
        ("-i a.npy", "say which input it is with -i NAME=a.npy"),
        ("-i a=absent.npy", "absent.npy: No such file"),
        ("-i a=.", "is not a regular file"),
        ("-i a=empty.npy", "empty.npy: the file is empty"),
        ("-i a=cut.npy", "cut.npy: the file is cut off or damaged"),
        ("-i cut.npz", "cut.npz: the file is cut off or damaged"),
        ("-i a=objects.npy", "objects.npy: it holds Python objects"),
        ("-i a=notes.txt", "notes.txt: is not a .npy, .npz or .pb file, or a picture"),
        ("-i a=notes.pb", "notes.pb"),
        ("-i checkpoint.pt", "checkpoint.pt: this archive holds no arrays"),
        ("-i other.npz", 'its arrays are "p", "q", but the model takes "a", "b"'),
        ("-i a=matrix.npy --random", 'input "a": expected float32[n], got float32[2,2]'),
        ("--random --size batch=2", 'no dynamic size is named "batch"; the model has "n"'),
        ("--random --shape c=2", '"c=2" names no input'),
        ("--random --shape a=2,2", "2,2 does not fit the input a: float32[n]"),
        ("--random --size n=999999999999999999", "do not fit in memory"),
        ("--random --backends abacus", "abacus"),
        ("--random -o absent/out.npz", "does not exist; create it first"),
        ("--random -o .", "is not a regular file"),
        ("--random --dump-passes a.npy", "a.npy"),
    ],
)
def test_refusals_name_the_cause(command, options, words):
    np.save("a.npy", np.zeros(100))
    np.save("matrix.npy", np.zeros((2, 2)))
    np.save("objects.npy", np.array([{}]))
    np.savez("other.npz", p=[1.0], q=[2.0])
    Path("empty.npy").touch()
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:200])
    Path("cut.npz").write_bytes(Path("other.npz").read_bytes()[:200])
    for name in ("notes.txt", "notes.pb"):
        Path(name).write_text("one, two, three")
    with zipfile.ZipFile("checkpoint.pt", "w") as archive:
        archive.writestr("data.pkl", b"")
    assert words in command("run", save(SUM_AND_DIFFERENCE), *options.split(), status=1).err


def test_an_input_of_unknown_rank_needs_a_shape(command):
    model = parse(echo("float[2]"))
    model.graph.input[0].type.tensor_type.ClearField("shape")
    model.graph.output[0].ClearField("type")
    onnx.save(model, "model.onnx")
    assert "--shape x=N,N" in command("run", "model.onnx", "--random", status=1).err
    assert command("run", "model.onnx", "--random", "--shape", "2,3").out.startswith(
        "y: float32[2,3]"
    )
    inspected = command("inspect", "model.onnx")
    assert "y  void[...]" in inspected.out
    assert "until it runs" in inspected.err


def test_an_input_given_twice(command):
    np.save("x.npy", X)
    finished = command("run", save(echo("float[3,7]")), "-i", "x.npy", "-i", "x=x.npy", status=2)
    assert 'input "x" is given twice' in finished.err


def test_the_model_is_never_overwritten(command):
    model = save(echo("float[2]"))
    before = Path(model).read_bytes()
    assert "the model itself" in command("run", model, "--random", "-o", model, status=1).err
    assert Path(model).read_bytes() == before


def test_a_full_disk_leaves_the_old_outputs(command, folder, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("out.npz").write_text("old")
    monkeypatch.setattr(os, "fsync", no_space)
    finished = command("run", save(echo("float[2]")), "--random", "-o", "out.npz", status=1)
    assert "out.npz: cannot write: No space left" in finished.err
    assert Path("out.npz").read_text() == "old"
    assert sorted(path.name for path in folder.iterdir()) == ["model.onnx", "out.npz"]


def test_dump_passes(command):
    command("run", save(LAYER, w=LAYER_WEIGHT), "--random", "--dump-passes", "new/passes")
    dumps = list(Path("new/passes").iterdir())
    assert len(dumps) > 1
    assert all("matmul" in dump.read_text() for dump in dumps)


def test_json_sums_up_each_output(command):
    np.save("x.npy", np.float32([[np.nan, -np.inf, 1, 2, 6]]))
    report = json.loads(command("run", save(echo("float[1,5]")), "-i", "x.npy", "--json").out)
    summary = {"name": "y", "dtype": "float32", "shape": [1, 5], "min": 1, "mean": 3, "max": 6}
    summary |= {"first_values": ["NaN", "-Infinity", 1, 2, 6], "not_finite": 2}
    assert report == {"outputs": [summary], "classes": None}


def test_json_has_the_likeliest_classes(command):
    np.save("x.npy", np.float32([[0.25, 0.75], [1, 0]]))
    Path("labels.txt").write_text("cat\ndog\n")
    options = ["-i", "x.npy", "--labels", "labels.txt", "--top", 1, "--json"]
    assert json.loads(command("run", save(echo("float[2,2]")), *options).out)["classes"] == {
        "output": "y",
        "rows": [
            [{"index": 1, "label": "dog", "probability": 0.75}],
            [{"index": 0, "label": "cat", "probability": 1}],
        ],
    }


@pytest.mark.parametrize("words", [["run", "--random"], ["bench"], ["profile"]], ids=str)
def test_a_binary_with_state_is_sent_to_python_or_c(command, folder, words):
    path = save("(float[4] x, float[4] old) => (new) { new = Add(old, x) }")
    sprat.load(path, state={"new": "old"}).save("a.sprat")
    assert "from Python or C" in command(*words, "a.sprat", status=1).err
