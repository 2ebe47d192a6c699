"""Checks the files that a command is to write, before the work that would fill them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sprat._cli import terminal
from sprat._files import check_destination


def check_destinations(
    destinations: Mapping[str, Path | None], model: Path, arguments: Sequence[str]
) -> None:
    """By option. None may be the model's, another's, or the FILE of an argument [NAME=]FILE."""
    taken = {
        Path(argument[start:]).expanduser().resolve(): "a file that is read"
        for argument in arguments
        for start in (0, *(i + 1 for i, character in enumerate(argument) if character == "="))
        if not argument[start:].startswith("~") or argument[start:].startswith("~/")
    }
    for option, path in destinations.items():
        if path is None:
            continue
        check_destination(path, model, "another file")
        if path.resolve() in taken:
            raise terminal.usage_error(option, f"{path} would replace {taken[path.resolve()]}")
        taken[path.resolve()] = f"the file of {option}"
