"""All that the command prints. Results go to standard output, and the rest to standard error.

Names come from files that anyone may have written, so no text is ever read as markup, and
control characters are spelled out.
"""

import contextlib
import json
import signal
from collections.abc import Collection, Iterator, Sequence
from contextvars import ContextVar

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

_INDENT = "  "
_JOINERS = "\u200c\u200d"  # Invisible, but part of the spelling of Persian and of emoji.
_NOTED: ContextVar[set[str] | None] = ContextVar("noted", default=None)


def printable(text: str) -> str:
    return "".join(
        c if c.isprintable() or c in _JOINERS else c.encode("unicode_escape").decode() for c in text
    )


def say(line: str = "") -> None:
    print(printable(line), flush=True)


def heading(line: str) -> None:
    Console(soft_wrap=True).print(Text(printable(line), style="bold"))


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
    print(json.dumps(value, indent=2), flush=True)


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
    Console(stderr=True, soft_wrap=True).print(Text(printable(line), style="dim"))


def report_error(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    Console(stderr=True, soft_wrap=True).print(Text.assemble(("error: ", "bold red"), lines))


def usage_error(option: str, message: str) -> typer.BadParameter:
    return typer.BadParameter(printable(message), param_hint=option)


@contextlib.contextmanager
def working(activity: str, *, cleans_up: bool = False) -> Iterator[None]:
    """Shows a spinner, on a terminal alone, and lets Ctrl-C end the process at once.

    Work that `cleans_up` gets KeyboardInterrupt instead, to remove its temporary files.
    """
    console = Console(stderr=True)
    with contextlib.ExitStack() as stack:
        # Python's own handler would wait for the library to return.
        if not cleans_up and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
        if console.is_terminal:
            # Redrawing seldom leaves the cores to the work, which is often being timed.
            stack.enter_context(console.status(Text(printable(activity)), refresh_per_second=2))
            console.show_cursor()  # After Ctrl-C, nothing would bring it back.
        yield
