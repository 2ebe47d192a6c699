"""What a model depends on after its load: files, buffers, callbacks and the process itself."""

import contextlib
import io
import mmap
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import sprat
from small_models import parse, random, serialized

pytestmark = pytest.mark.usefixtures("folder")

WIDE = "(float[batch,64] x) => (float[batch,64] y) { y = MatMul(x, w) }"
ONES = {"x": np.ones((1, 64), np.float32)}
LATE = """(float[1,64] x, int64[1] axis) => (float[] y) {
    m = MatMul(x, w)  y = Unsqueeze(m, axis) }"""
ENDLESS = """(int64 turns, float[1] x) => (float[1] y) <bool go = {1}> {
    y = Loop(turns, go, x) <body = b (int64 i, bool c, float[1] u) => (bool d, float[1] v) {
        d = Identity(c)  v = Neg(u) }> }"""


def weights(value):
    return np.full((64, 64), value, np.float32)


def save_with_data(text, path, value):
    Path(path).parent.mkdir(exist_ok=True)
    with contextlib.chdir(Path(path).parent):
        Path("w.bin").unlink(missing_ok=True)
        model = parse(text, w=weights(value))
        onnx.save(model, Path(path).name, save_as_external_data=True, location="w.bin")


@pytest.fixture
def binary():
    return sprat.load(serialized(WIDE, w=weights(1))).to_bytes()


def test_a_late_compile_reads_the_weights_that_were_loaded():
    save_with_data(LATE, "model.onnx", 1)
    save_with_data(LATE, "other/model.onnx", 2)
    model = sprat.load("model.onnx")
    pickled = pickle.dumps(model)
    save_with_data(LATE, "new/model.onnx", 3)
    os.utime("new/w.bin", (1, 1))
    Path("new/w.bin").replace("w.bin")
    os.chdir("other")
    assert model.run({**ONES, "axis": [0]})[0].max() == 64
    with pytest.raises(sprat.Error, match=r"w\.bin: it has changed"):
        pickle.loads(pickled)


def test_saving_does_not_vouch_for_damaged_weights(binary):
    damaged = sprat.load(binary[:-4] + b"oops")
    with pytest.raises(sprat.Error, match="does not match its checksum") as refused:
        damaged.save("again.sprat")
    assert refused.value.code == "damaged_binary"
    assert not Path("again.sprat").exists()


def test_a_writable_buffer_may_be_reused(binary):
    with mmap.mmap(-1, len(binary)) as aligned:
        aligned[:] = binary
        model = sprat.load(aligned)
        aligned[:] = bytes(len(binary))
    assert model.run(ONES)[0].max() == 64


def test_any_seekable_file_will_do(binary):
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary)
        file.seek(0)
        assert sprat.load(file).run(ONES)[0].max() == 64
    with tarfile.open("all.tar", "w") as archive:
        member = tarfile.TarInfo("model.sprat")
        member.size = len(binary)
        archive.addfile(member, io.BytesIO(binary))
    with tarfile.open("all.tar") as archive:
        assert sprat.load(archive.extractfile("model.sprat")).run(ONES)[0].max() == 64


def test_closing_releases_what_a_cycle_holds(binary):
    class Owner:
        def __init__(self):
            self.lent = 0
            self.memory = mmap.mmap(-1, len(binary))
            self.memory[:] = binary
            structure = binary[: sprat.binary.structure_size(binary)]
            self.model = sprat.load(structure, provide=self.provide, release=self.release)

        def provide(self, section):
            self.lent += 1
            return memoryview(self.memory)[section.offset :]

        def release(self, section):
            self.lent -= 1

    owner = Owner()
    with owner.model as model:
        method = model.methods["main"]
        assert owner.lent == 1
    assert owner.lent == 0
    for use in (lambda: method.run(ONES), model.to_bytes, model.trim, lambda: pickle.dumps(model)):
        with pytest.raises(sprat.Error, match="was closed"):
            use()


def test_a_second_opinion_is_not_the_first_again(binary):
    with pytest.raises(sprat.Error, match='no part for the back end "reference"'):
        sprat.load(binary, backends=["reference"])


def test_a_binary_is_not_compiled_again(binary):
    with pytest.raises(sprat.Error, match="compiled already"):
        sprat.load({"a": binary})


def test_a_methods_own_size_wins(command):
    onnx.save(parse(WIDE, w=random(64, 64)), "a.onnx")
    sizes = ["--size", "long:batch=64", "--size", "batch=8"]
    command("compile", "short=a.onnx", "long=a.onnx", *sizes, "-o", "b.sprat")
    methods = sprat.load("b.sprat").methods
    assert [method.inputs[0].shape[0] for method in methods.values()] == [8, 64]


@pytest.mark.parametrize(
    ("declared", "given"), [("uint16", ml_dtypes.bfloat16), ("bfloat16", np.uint16)]
)
def test_out_tells_bfloat16_from_uint16(declared, given):
    number = getattr(onnx.TensorProto, declared.upper())
    model = sprat.load(
        serialized(f"(float[2] x) => ({declared}[2] y) {{ y = Cast <to = {number}> (x) }}")
    )
    with pytest.raises(sprat.Error, match=f"the output is {declared}"):
        model.run({"x": [1.0, 2.0]}, out={"y": np.zeros(2, given)})


@pytest.mark.parametrize(
    "start",
    [
        "model.run_async(endless)",
        "threading.Thread(target=lambda: [model.run(short) for _ in iter(int, 1)], daemon=True)"
        ".start()",
    ],
)
def test_a_process_ends_cleanly_while_a_thread_runs(start):
    Path("model.onnx").write_bytes(serialized(ENDLESS))
    program = f"""
import sprat, threading, time
model = sprat.load("model.onnx")
endless, short = ({{"turns": turns, "x": [1.0]}} for turns in (2**62, 1000))
{start}
time.sleep(0.1)"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b"")
