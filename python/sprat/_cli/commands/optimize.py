"""sprat optimize"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sprat import _core
from sprat._cli import options, terminal, units
from sprat._cli.dynamic_sizes import fixed_shapes
from sprat._errors import refusal

if TYPE_CHECKING:
    from sprat._core import FileFigures, OptimizeReport

EXAMPLE = "Example: sprat optimize model.onnx -o optimized.onnx --max-rank 4"

# A product needs two axes, and sprat reads no more than twelve.
_LOWEST_LIMIT, _HIGHEST_LIMIT = 2, 12


def optimize(
    model: options.OnnxPath,
    output: options.OnnxOutput,
    max_rank: Annotated[
        int | None,
        typer.Option(
            min=_LOWEST_LIMIT,
            max=_HIGHEST_LIMIT,
            metavar="N",
            help="Lower every tensor to this rank. If some cannot be, they are named, the file is "
            "still written, and the exit status is 1.",
        ),
    ] = None,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    external_data: options.ExternalData = False,
    as_json: options.Json = False,
) -> None:
    """Rewrite a model as standard ONNX, for any engine."""
    with terminal.working("Optimising"):
        fixed = fixed_shapes(model, sizes, shapes)
        largest_file = 0 if external_data else None
        report = _core.optimize_file(str(model), str(output), max_rank, fixed, largest_file)
    if as_json:
        terminal.print_json(report)
    else:
        _show_report(report, output, max_rank)
    if max_rank is not None and report["after"]["highest_rank"] > max_rank:
        message = f"{output} was written, but still holds tensors above rank {max_rank}"
        raise refusal("unsupported", message)


def _show_report(report: "OptimizeReport", output: Path, max_rank: int | None) -> None:
    before, after, data = report["before"], report["after"], report["external_data"]
    terminal.heading(f"Wrote {output}" + (f" and {data}" if data else ""))
    titles = ["", "nodes", "highest rank", "transposes", "bytes moved"]
    columns = (titles, ["before", *_cells(before)], ["after", *_cells(after)])
    terminal.table(list(zip(*columns, strict=True)), right=[1, 2])
    if after["opset"] != before["opset"]:
        terminal.note(f"The opset was raised from {before['opset']} to {after['opset']}.")
    if report["above_limit"]:
        terminal.heading(f"Still above rank {max_rank}")
        terminal.table(
            [
                [each["place"], f"rank {each['rank']}", each["reason"]]
                for each in report["above_limit"]
            ]
        )


def _cells(figures: "FileFigures") -> list[str]:
    counts = (figures["nodes"], figures["highest_rank"], figures["transposes"])
    return [*map(str, counts), units.byte_size(figures["bytes_moved"])]
