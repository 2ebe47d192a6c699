"""Checks the files that a command is to write, before the work that would fill them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from sprat._cli import terminal
from sprat._cli.input_names import expanded_path
from sprat._files import check_destination


def check_destinations(
    destinations: Mapping[str, Path | None],
    models: Iterable[Path],
    read: Iterable[str | Path | None],
) -> None:
    """By option. None may be a model's, another's, or a file that is `read`.

    A text there is an argument of the form [METHOD:][NAME=]FILE.
    """
    written = {option: path for option, path in destinations.items() if path is not None}
    for model in models:
        for path in written.values():
            check_destination(path, model, "another file")
    taken = {os.path.realpath(file): "a file that is read" for file in _files(read)}
    for option, path in written.items():
        place = os.path.realpath(path)
        if place in taken:
            raise terminal.usage_error(option, f"{path} would replace {taken[place]}")
        taken[place] = f"the file of {option}"


def _files(read: Iterable[str | Path | None]) -> Iterator[Path]:
    for each in read:
        if isinstance(each, Path):
            yield each
        elif each:
            # Names may hold either mark, and only the model knows which one ends them.
            starts = (0, *(i + 1 for i, character in enumerate(each) if character in ":="))
            yield from (expanded_path(each[start:]) for start in starts)
