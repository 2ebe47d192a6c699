"""What can be verified of a context binary: its checksums, and its self-test."""

from pathlib import Path

import sprat
from sprat import binary
from sprat._cli import terminal, units
from sprat._cli.binary_report import binary_as_json


def verify_binary(
    path: Path, backends: list[str] | None, threads: int | None, *, as_json: bool
) -> None:
    with terminal.working("Checking"):
        summary = binary.verify(path)
    whole = f"{path} is whole ({units.byte_size(summary.size)}, format {summary.version})."
    if not as_json:
        # First, since the self-test needs devices that this machine may lack.
        terminal.say(whole)
    share = None
    if summary.has_self_test:
        with (
            terminal.working("Testing"),
            sprat.load(path, backends=backends, threads=threads) as model,
        ):
            share = model.self_test()
    if as_json:
        terminal.print_json({**binary_as_json(summary), "self_test_error_share": share})
    elif share is not None:
        terminal.say(f"Its self-test passes, with {share:.1%} of the error that it allows.")
