"""Exit statuses, signals, and output that is safe to show."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import sprat
from small_models import LAYER, LAYER_WEIGHT, echo, parse, save

HOSTILE_NAME = "[red]x[/blue]\x1b[2J\u202e"
SPELLED_OUT = r"[red]x[/blue]\x1b[2J\u202e"


def save_with_hostile_names():
    model = parse(echo("float[2]"))
    model.graph.input[0].name = model.graph.node[0].input[0] = HOSTILE_NAME
    model.graph.output[0].name = model.graph.node[0].output[0] = HOSTILE_NAME + "y"
    Path("model.onnx").write_bytes(model.SerializeToString())


def test_version(command):
    assert command("--version").out.startswith(f"sprat {sprat.__version__} (")


@pytest.mark.parametrize(
    "line",
    [
        "frobnicate",
        "run",
        "run model.onnx --frobnicate",
        "run model.onnx --threads 0",
        "run model.onnx --top 0",
        "run model.onnx --backends cpu,",
        "run model.onnx --size batch",
        "run model.onnx --size batch=-1",
        "run model.onnx --shape x=two,7",
        "run model.onnx -i x=",
        "run model.onnx --mean grey",
        "run model.onnx --mean 1,2",
        "run model.onnx --std 0",
        "run model.onnx --crop nan",
        "inspect model.onnx --graph --json",
        "bench model.onnx --seconds inf",
        "demo --size batch=2",
    ],
)
def test_wrong_usage_exits_with_2(command, line):
    save(LAYER, w=LAYER_WEIGHT)
    assert "Usage: sprat" in command(*line.split(), status=2).err


@pytest.mark.parametrize(
    ("line", "status"),
    [("run model.onnx --random", 0), ("run model.onnx", 1), ("inspect model.onnx --steps", 0)],
)
def test_names_stay_text(command, line, status):
    save_with_hostile_names()
    finished = command(*line.split(), status=status)
    shown = finished.out + finished.err
    assert SPELLED_OUT in shown
    assert shown.replace("\n", "").isprintable()


def test_a_terminal_gets_our_styles_but_not_a_models(folder):
    save_with_hostile_names()
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run(
        [sys.executable, "-m", "sprat", "run", "model.onnx", "--random"],
        stdout=theirs,
        env=environment,
        check=True,
    )
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert f"\x1b[1m{SPELLED_OUT}y: float32[2]\x1b[0m" in shown


def test_a_closed_pipe_is_quiet(folder):
    save(LAYER, w=LAYER_WEIGHT)
    reader, writer = os.pipe()
    os.close(reader)
    finished = subprocess.run(
        [sys.executable, "-m", "sprat", "inspect", "model.onnx", "--json"],
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (1, b"")


def test_ctrl_c_ends_an_endless_run(folder):
    endless = """(float[1] x) => (y) <bool go = {1}> {
      y = Loop("", go, x) <body = b (int64 i, bool c, float[1] u) => (bool d, float[1] v) {
        d = Identity(c)  v = Neg(u) }> }"""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "sprat", "run", save(endless), "--random"],
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)
        try:
            shown = b""
            while b"Running" not in shown:
                shown += os.read(ours, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
            os.close(ours)


def test_output_that_cannot_encode_a_label(folder):
    Path("labels.txt").write_text("crème\n", encoding="utf-8")
    arguments = ["run", save(echo("float[1]")), "--random", "--labels", "labels.txt"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = subprocess.check_output([sys.executable, "-m", "sprat", *arguments], env=environment)
    assert rb"cr\xe8me" in shown
