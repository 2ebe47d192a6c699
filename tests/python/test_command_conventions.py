"""What every registered subcommand must offer. A new one is tested without being listed."""

import contextlib
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import sprat
from public_interface import COMMANDS, flags_of
from small_models import LAYER, LAYER_WEIGHT, random, save
from sprat._cli import terminal
from sprat._cli.app import main
from sprat._cli.commands import demo

DOCS = Path(__file__).parents[2] / "docs"

# Any other command is tried as `NAME model.onnx`.
SPECIAL_LINES = [
    "compile model.onnx -o out.sprat --size batch=2",
    "devices",
    "optimize model.onnx -o out.onnx",
    "quantize model.onnx -o out.onnx --calibration samples",
    "run model.onnx --random",
    "run model.onnx --random --top 2",
    "verify model.onnx",
    "verify model.sprat",
]
LINES = SPECIAL_LINES + [
    f"{name} model.onnx" + " --seconds 0" * ("--seconds" in flags_of(command))
    for name, command in COMMANDS.items()
    if name not in {line.split()[0] for line in SPECIAL_LINES}
]
LINES_WITH_A_MODEL = [line for line in LINES if " model." in line]


@pytest.fixture(autouse=True)
def files(folder, monkeypatch):
    sprat.load(save(LAYER, w=LAYER_WEIGHT)).save("model.sprat")
    Path("samples").mkdir()
    for seed in range(2):
        np.save(f"samples/{seed}.npy", random(4, 7, seed=seed))
    monkeypatch.setattr(demo, "_MEASURING_SECONDS", 0)
    # Measuring it takes seconds, and other tests do.
    monkeypatch.setattr(sprat._core, "measure_peak_gflops", lambda threads: 100.0)


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def lines(self):
        """What is left on the screen, where a carriage return lets text be overwritten."""
        for line in self.getvalue().split("\n"):
            shown = ""
            for text in line.split("\r"):
                shown = text + shown[len(text) :]
            yield shown.rstrip()


@contextlib.contextmanager
def terminal_screen(monkeypatch, *, no_color):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    with contextlib.redirect_stdout(Terminal()) as screen, contextlib.redirect_stderr(screen):
        yield screen


def on_a_terminal(line, monkeypatch, *, no_color):
    with (
        terminal_screen(monkeypatch, no_color=no_color) as screen,
        pytest.raises(SystemExit) as exited,
    ):
        main(line.split())
    assert exited.value.code == 0, screen.getvalue()
    return screen


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option_and_has_an_example(command, name):
    text = " ".join(command(name, "--help").out.split())
    assert COMMANDS[name].help.split()[0] in text
    assert [each.name for each in COMMANDS[name].params if not each.help] == []
    assert f"Example: sprat {name}" in text
    used = {word for word in shlex.split(COMMANDS[name].epilog) if word.startswith("-")}
    assert used <= flags_of(COMMANDS[name])


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_option(name):
    assert f"`sprat {name}`" in (DOCS / "command-line.md").read_text()
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    named = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", manual))
    options = [each for each in COMMANDS[name].params if each.opts[0].startswith("-")]
    assert [o.opts for o in options if not named & {*o.opts, *o.secondary_opts}] == []


@pytest.mark.parametrize("line", LINES)
def test_json_is_all_that_is_printed(command, line):
    assert json.loads(command(*line.split(), "--json").out, parse_constant=pytest.fail)


@pytest.mark.parametrize("line", LINES)
def test_a_pipe_gets_plain_text(command, line):
    finished = command(*line.split())
    assert finished.out
    assert (finished.out + finished.err).replace("\n", "").isprintable()


@pytest.mark.parametrize("line", LINES)
def test_under_no_color_a_terminal_gets_plain_text_and_progress(line, monkeypatch):
    screen = on_a_terminal(line, monkeypatch, no_color="1")
    assert "\x1b" not in screen.getvalue()
    progress = re.findall(r"([^\r\n]+\.\.\.) *\r", screen.getvalue())
    assert progress
    assert not any(text in shown for shown in screen.lines() for text in progress)


def test_otherwise_a_terminal_gets_styles(monkeypatch):
    assert (
        "\x1b[1mInputs" in on_a_terminal("inspect model.onnx", monkeypatch, no_color="").getvalue()
    )


def test_calibration_counts_its_samples(monkeypatch):
    line = "quantize model.onnx -o out.onnx --calibration samples"
    shown = on_a_terminal(line, monkeypatch, no_color="1").getvalue()
    assert "Quantising: pass 2, sample 2 of 2..." in shown


def test_a_note_leaves_nothing_of_the_progress_line(monkeypatch):
    with terminal_screen(monkeypatch, no_color="1") as screen, terminal.working("Long activity"):
        terminal.note("Short")
    assert list(screen.lines()) == ["Short", ""]


@pytest.mark.parametrize(
    "line",
    [
        "run model.onnx -i x=x.npy -o x.npy",
        "run model.onnx -i samples/../x.npy -o link.npz",
        "run model.onnx --random --labels labels.txt -o labels.txt",
        "run model.onnx --random --groups groups.json -o groups.json",
        "profile model.onnx --groups groups.json --trace groups.json",
        "verify model.onnx --groups groups.json --html groups.json",
        "compile model.onnx --self-test -i main:x.sprat -o x.sprat",
        "compile model.onnx --value x=x.npy --format qnn -o x.npy",
        "quantize model.onnx --calibration samples -o samples/1.npy",
    ],
)
def test_no_file_that_is_read_is_replaced(command, line):
    np.save("x.npy", random(4, 7))
    Path("x.sprat").write_bytes(Path("x.npy").read_bytes())
    Path("link.npz").symlink_to("x.npy")
    Path("labels.txt").write_text("a\nb\nc\nd\ne\n")
    Path("groups.json").write_text("[]")
    target = Path(line.split()[-1])
    before = target.read_bytes()
    message = command(*line.split(), status=2).err
    assert f"{target} would replace a file that is read" in message
    assert target.read_bytes() == before


@pytest.mark.parametrize("line", LINES_WITH_A_MODEL)
def test_a_model_may_be_on_the_hub(command, hub, line):
    name, model, *rest = line.split()
    hub.publish({model: Path(model).read_bytes()})
    Path(model).unlink()
    finished = command(name, f"hf://owner/repo/{model}", *rest)
    assert hub.downloads() == [model]
    assert "\r" not in finished.err
    refused = command(name, "hf://owner/repo/absent.onnx", *rest, status=1)
    assert refused.err.startswith("error: hf://owner/repo/absent.onnx: owner/repo has no file")


@pytest.mark.parametrize("line", LINES_WITH_A_MODEL)
def test_a_refused_model_exits_with_1(command, line):
    name, _, *rest = line.split()
    Path("page.onnx").write_text("<!DOCTYPE html>\n<html><body>Sign in</body></html>")
    for file in ("absent.onnx", "page.onnx"):
        finished = command(name, file, *rest, status=1)
        assert finished.err.startswith("error: ")
        assert file in finished.err
        assert finished.out == ""
