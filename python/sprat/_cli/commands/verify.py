"""sprat verify"""

from pathlib import Path
from typing import Annotated

import typer

from sprat import binary
from sprat._cli import options, terminal, units
from sprat._cli.binary_report import binary_as_json

EXAMPLE = "Example: sprat verify model.sprat"


def verify(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="A context binary.", readable=False, show_default=False
        ),
    ],
    as_json: options.Json = False,
) -> None:
    """Check that a context binary is whole: its structure, and the checksums of its weights."""
    with terminal.working("Checking"):
        summary = binary.verify(model)
    if as_json:
        terminal.print_json(binary_as_json(summary))
    else:
        terminal.say(
            f"{model} is whole ({units.byte_size(summary.size)}, format {summary.version})."
        )
