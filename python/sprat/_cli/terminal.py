"""All that the command prints. Results go to standard output, and the rest to standard error.

Names come from files that anyone may have written, so no text is ever read as markup, and
control characters are spelled out.
"""

import contextlib
import json
import math
import os
import signal
import sys
from collections.abc import Collection, Iterator, Sequence
from contextvars import ContextVar

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from sprat._cli.status_line import StatusLine

_INDENT = "  "
_JOINERS = "\u200c\u200d"  # Invisible, but part of the spelling of Persian and of emoji.
_NOTED: ContextVar[set[str] | None] = ContextVar("noted", default=None)
_STATUS: ContextVar[StatusLine | None] = ContextVar("status", default=None)


def printable(text: str) -> str:
    return "".join(
        c if c.isprintable() or c in _JOINERS else c.encode("unicode_escape").decode() for c in text
    )


def say(line: str = "") -> None:
    _clear_status()
    print(printable(line), flush=True)


def heading(line: str) -> None:
    _print_styled(Text(printable(line), style="bold"))


def table(rows: Sequence[Sequence[str]], *, right: Collection[int] = ()) -> None:
    """Prints indented columns, with those in `right` aligned right. Nothing is cut or wrapped."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            padded.append(padding + cell if column in right else cell + padding)
        say((_INDENT + "  ".join(padded)).rstrip())


def print_json(value: object) -> None:
    """JSON has no NaN or infinity, so they become the strings that `float` reads."""
    _clear_status()
    print(json.dumps(_with_finite_numbers(value), indent=2), flush=True)


def _with_finite_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_finite_numbers(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_finite_numbers(each) for each in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


@contextlib.contextmanager
def each_note_once() -> Iterator[None]:
    token = _NOTED.set(set())
    try:
        yield
    finally:
        _NOTED.reset(token)


def note(line: str) -> None:
    if (noted := _NOTED.get()) is not None:
        if line in noted:
            return
        noted.add(line)
    _print_styled(Text(printable(line), style="dim"), stderr=True)


def report_error(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    _print_styled(Text.assemble(("error: ", "bold red"), lines), stderr=True)


def usage_error(option: str, message: str) -> typer.BadParameter:
    return typer.BadParameter(printable(message), param_hint=option)


@contextlib.contextmanager
def working(activity: str, *, cleans_up: bool = False) -> Iterator[None]:
    """Shows the activity, on a terminal alone, and lets Ctrl-C end the process at once.

    Work that `cleans_up` gets KeyboardInterrupt instead, to remove its temporary files.
    """
    with contextlib.ExitStack() as stack:
        # Python's own handler would wait for the library to return.
        if not cleans_up and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
        if sys.stderr.isatty() and _STATUS.get() is None:
            status = stack.enter_context(StatusLine(printable(activity)))
            stack.callback(_STATUS.reset, _STATUS.set(status))
        yield


def progress(detail: str) -> None:
    """Says how far the activity of `working` has come."""
    if status := _STATUS.get():
        status.show(printable(detail))


def _clear_status() -> None:
    if status := _STATUS.get():
        status.clear()


def _print_styled(text: Text, *, stderr: bool = False) -> None:
    _clear_status()
    # Under NO_COLOR, rich would still write bold and dim text.
    styled = False if os.environ.get("NO_COLOR") else None
    Console(stderr=stderr, soft_wrap=True, force_terminal=styled).print(text)
