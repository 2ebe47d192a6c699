"""sprat-run, against NumPy."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from native_build import BUILD, compile_binary, needs_libraries
from small_models import (
    LAYER,
    LAYER_WEIGHT,
    SUM_AND_DIFFERENCE,
    echo,
    layer,
    parse,
    random,
    serialized,
)
from test_docs import shell_lines

pytestmark = [needs_libraries, pytest.mark.usefixtures("folder")]


def sprat_run(*words, status=0):
    done = subprocess.run([BUILD / "bin/sprat-run", *words], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def binary(graph, **weights):
    return compile_binary(main=serialized(graph, **weights))


@pytest.fixture
def model(folder):
    np.save("x.npy", random(3, 7))
    return binary(LAYER, w=LAYER_WEIGHT)


def test_runs_times_and_profiles(model):
    done = sprat_run(
        model, "-i", "x=x.npy", "-o", "a/b", "--threads=2", "--repeat", "3", "--profile"
    )
    np.testing.assert_allclose(np.load("a/b/y.npy"), layer(random(3, 7)), rtol=1e-5, atol=1e-6)
    assert [path.name for path in Path("a/b").iterdir()] == ["y.npy"]
    for words in ("y: float32[3,5] ", "warm runs: 3,", " structure\n", "on cpu: MatMul"):
        assert words in done.stdout


def test_describes_a_binary(model):
    out = sprat_run(model, "--info").stdout
    assert f"{Path(model).stat().st_size} bytes" in out
    assert "method main\n  input  x: float32[batch,7]\n  output y: float32[batch,5]\n" in out
    assert "needs cpu for 1 part\n" in out


@pytest.mark.parametrize("words", shell_lines("sprat-run"), ids=" ".join)
def test_example_in_the_docs(model, words):
    assert sprat_run(*words[1:]).stdout


TYPES = {
    "float": "f4",
    "double": "f8",
    "float16": "f2",
    "bool": "?",
    "bfloat16": ml_dtypes.bfloat16,
}
TYPES |= {name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}


@pytest.mark.parametrize("name", TYPES)
def test_reads_files_as_numpy_writes_them(name):
    x = (np.arange(24).reshape(2, 3, 4) % 11).astype(TYPES[name])
    swapped = x if name == "bfloat16" else x.astype(x.dtype.newbyteorder(">"))
    model = binary(echo(f"{name}[a,b,c]"))
    for version, array in enumerate([x, np.asfortranarray(swapped), swapped], start=1):
        with Path("x.npy").open("wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
        sprat_run(model, "-i", "x.npy", "-o", ".")
        y = np.load("y.npy")
        np.testing.assert_array_equal(y.view(x.dtype) if name == "bfloat16" else y, x, strict=True)


@pytest.mark.parametrize(("declared", "shape"), [("", ()), ("[n]", (1,)), ("[n,m]", (2, 0))])
def test_scalars_and_empty_arrays(declared, shape):
    np.save("x.npy", np.full(shape, 7, np.float32))
    sprat_run(binary(echo(f"float{declared}")), "-i", "x.npy", "-o", ".")
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy"), strict=True)


def test_random_inputs_follow_the_seed_and_the_given_sizes():
    model = binary(SUM_AND_DIFFERENCE)
    np.save("zeros.npy", np.zeros(4000, np.float32))

    def sum_with(*words):
        sprat_run(model, "--random", "-o", ".", *words)
        return np.load("sum.npy")

    b = sum_with("-i", "a=zeros.npy")
    a = sum_with("-i", "b=zeros.npy")
    assert abs(b.mean()) < 0.1
    assert abs(b.std() - 1) < 0.1
    np.testing.assert_array_equal(sum_with("--size", "n=4000"), a + b)
    assert (sum_with("-i", "a=zeros.npy", "--seed", "1") != b).any()
    assert sum_with().shape == (1,)


def test_any_output_name_stays_in_the_folder():
    model = parse(SUM_AND_DIFFERENCE)
    for node, output, name in zip(
        model.graph.node, model.graph.output, ["../y", "_.._y"], strict=True
    ):
        node.output[0] = output.name = name
    compile_binary(main=model.SerializeToString())
    sprat_run("model.sprat", "--random", "-o", "out")
    assert {path.name for path in Path("out").iterdir()} == {"_.._y.npy", "_.._y_2.npy"}


def test_chooses_a_method():
    methods = {
        name: serialized(f"(float[2] x) => (float[2] y) {{ y = {name}(x) }}")
        for name in ("Abs", "Neg")
    }
    compile_binary(**methods)
    np.save("x.npy", np.array([1, -2], np.float32))
    assert (
        "y: float32[2] -1 2\n" in sprat_run("model.sprat", "--method", "Neg", "-i", "x.npy").stdout
    )
    assert '--method with one of "Abs", "Neg"' in sprat_run("model.sprat", status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "name a .sprat file"),
        ("model.sprat x.npy", 2, "give inputs with -i"),
        ("model.sprat --fast", 2, 'no option "--fast"'),
        ("model.sprat -i", 2, "-i needs a value"),
        ("model.sprat --repeat 0", 2, "--repeat: expected a whole number from 1"),
        ("model.sprat --threads 2x", 2, 'got "2x"'),
        ("model.sprat -i x.npy -i x=x.npy", 2, "given twice"),
        ("absent.sprat", 1, "absent.sprat: cannot read it"),
        ("x.npy --info", 1, "x.npy: it is not a context binary"),
        ("model.sprat", 1, "give -i x=FILE.npy with float32[batch,7], or --random"),
        ("model.sprat -i z=x.npy", 1, 'no input "z"; the method takes "x"'),
        ("model.sprat --random --size n=2", 1, "choose from batch"),
        ("model.sprat -i x.npy -o x.npy", 1, "x.npy: cannot make the folder"),
        ("model.sprat -i doubles.npy", 1, "convert it to float32"),
        ("model.sprat -i text.npy", 1, 'text.npy: its element type is "<U2"'),
        ("model.sprat -i records.npy", 1, "it holds records"),
        ("model.sprat -i archive.npz", 1, "unzip it"),
        ("model.sprat -i cut.npy", 1, "takes 84 bytes, but it has 83"),
        ("model.sprat -i model.sprat", 1, "not an .npy file"),
    ],
)
def test_refusals(model, words, status, message):
    np.save("doubles.npy", np.zeros((1, 7)))
    np.save("text.npy", np.array(["no"]))
    np.save("records.npy", np.zeros(1, [("a", "f4")]))
    np.savez("archive.npz", x=random(1, 7))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert message in sprat_run(*words.split(), status=status).stderr
