"""Assembles the subcommands, and turns errors into messages and exit statuses."""

import io
import os
import sys
from typing import Annotated

import typer

import sprat
from sprat import _core
from sprat._cli import terminal
from sprat._cli.commands import (
    bench,
    compiling,
    demo,
    devices,
    inspect,
    optimize,
    profile,
    quantize,
    run,
    verify,
)

_REFUSED = 1

app = typer.Typer(
    name="sprat",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(epilog=run.EXAMPLE)(run.run)
app.command(epilog=inspect.EXAMPLE)(inspect.inspect)
app.command(epilog=optimize.EXAMPLE)(optimize.optimize)
app.command(epilog=quantize.EXAMPLE)(quantize.quantize)
app.command(epilog=bench.EXAMPLE)(bench.bench)
app.command(epilog=profile.EXAMPLE)(profile.profile)
app.command("compile", epilog=compiling.EXAMPLE)(compiling.compile_models)
app.command(epilog=verify.EXAMPLE)(verify.verify)
app.command(epilog=devices.EXAMPLE)(devices.devices)
app.command(epilog=demo.EXAMPLE)(demo.demo)


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"sprat {sprat.__version__} ({_core.cpu_isa()})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_show_version,
            is_eager=True,
            help="Show the version and the instruction set in use.",
        ),
    ] = False,
) -> None:
    """Compile ONNX models and run them on this machine."""


def _keep_standard_output_for_results() -> None:
    """What drivers print there, as QNN does, goes to standard error, or it would spoil JSON."""
    output, errors = sys.__stdout__, sys.__stderr__
    if output is None or errors is None or sys.stdout is not output:
        return
    output.flush()
    results = os.dup(output.fileno())
    os.dup2(errors.fileno(), output.fileno())
    sys.stdout = os.fdopen(results, "w", encoding=output.encoding, closefd=False)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 when a model or an input is refused, and 2 on wrong usage."""
    _keep_standard_output_for_results()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels come in any script.
    try:
        app(arguments, prog_name="sprat")
    except sprat.Error as error:
        terminal.report_error(str(error))
    except _core.InternalError as error:
        terminal.report_error(f"this is a bug in sprat, please report it: {error}")
    except MemoryError:
        terminal.report_error("out of memory; try smaller inputs")
    except OSError as error:
        cause = error.strerror or str(error)
        terminal.report_error(f"{error.filename}: {cause}" if error.filename else cause)
    sys.exit(_REFUSED)
