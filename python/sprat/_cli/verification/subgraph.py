"""Writes the model that shows a fault, and says how to see the fault in it."""

import fnmatch
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sprat._cli import terminal
from sprat._cli.tensor_files import write_npz
from sprat._element_types import Array
from sprat._files import replacing
from sprat._verdict import Fault

if TYPE_CHECKING:
    from sprat._core import Placement


def inputs_beside(path: Path) -> Path:
    return path.with_suffix(".inputs.npz")


def write(path: Path, model: bytes, inputs: dict[str, Array], options: list[str]) -> None:
    with replacing(path) as file:
        file.write(model)
        write_npz(inputs_beside(path), inputs)
    given = ["-i", str(inputs_beside(path))] if inputs else []
    command = shlex.join(["sprat", "verify", str(path), *given, *options])
    terminal.note(f"To see the fault again: {command}")


def placement_options(placement: "Placement", fault: Fault) -> Iterator[str]:
    """Those that concern its nodes, which are too few to be delegated for their work."""

    def concerns(pattern: str) -> bool:
        literal = pattern.replace("[", "[[]")
        return any(fnmatch.fnmatchcase(each["node"], literal) for each in fault["subgraph"])

    yield "--keep-small-parts"
    yield from (f"--keep-fp32={n}" for n, _ in placement["kept_in_fp32"] if concerns(n))
    for option, rules in (("--pin", placement["pins"]), ("--exclude", placement["exclusions"])):
        yield from (f"{option}={n}={backend}" for (n, _), backend in rules if concerns(n))
