"""sprat compile"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sprat import _core, binary
from sprat._calls import begin, finish
from sprat._cli import options, terminal, units
from sprat._cli.binary_report import binary_as_json, show_binary
from sprat._cli.dynamic_sizes import fixed_shapes
from sprat._cli.loading import backend_names, placement_from
from sprat._cli.tensor_files import read_tensor_file
from sprat._compile import MAIN_METHOD
from sprat._core import Error
from sprat._element_types import Array
from sprat._errors import refusal
from sprat._files import replacing
from sprat._load import LoadOptions, loading
from sprat._model import Model

EXAMPLE = (
    "Example: sprat compile short=model.onnx long=model.onnx "
    "--size short:length=16 --size long:length=512 -o model.sprat"
)


class Format(StrEnum):
    SPRAT = "sprat"
    QNN = "qnn"
    EP_CONTEXT = "epcontext"


def compile_models(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="[METHOD=]MODEL...", help="ONNX files, each a method.", show_default=False
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", readable=False, help="The binary to write."),
    ],
    sizes: Annotated[
        list[str] | None,
        typer.Option("--size", metavar="[METHOD:]NAME=N", help="Fix a dynamic size."),
    ] = None,
    shapes: Annotated[
        list[str] | None,
        typer.Option("--shape", metavar="[METHOD:][NAME=]N,...", help="Fix an input's shape."),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option(
            "--value", metavar="[METHOD:]NAME=FILE", help="Fix an input to a .npy file's value."
        ),
    ] = None,
    backends: options.Backends = None,
    precision: options.Precision = None,
    keep_fp32: options.KeepFp32 = None,
    groups: options.GroupsFile = None,
    pins: options.Pins = None,
    exclusions: options.Exclusions = None,
    keep_small_parts: options.KeepSmallParts = False,
    cpu_fallback: Annotated[
        bool,
        typer.Option("--cpu-fallback", help="Hold CPU code for the other back ends' parts too."),
    ] = False,
    threads: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Store a count of threads, for loads that give none."
        ),
    ] = None,
    file_format: Annotated[
        Format,
        typer.Option(
            "--format", help="Or QNN's own binary, or that in an ONNX file for ONNX Runtime."
        ),
    ] = Format.SPRAT,
    as_json: options.Json = False,
) -> None:
    """Compile models into one context binary, which loads in milliseconds."""
    sources = _sources(models)
    if file_format is Format.SPRAT:
        _check_destination(output)
    else:
        _check_apart_from(sources, output)
    settings: LoadOptions = {
        "backends": backend_names(backends),
        "precision": precision,
        "threads": threads,
        "cpu_fallback": cpu_fallback,
        "shapes": {
            method: fixed_shapes(path, _for(method, sizes, sources), _for(method, shapes, sources))
            for method, path in sources.items()
        },
        "values": {method: dict(map(_value, _for(method, values, sources))) for method in sources},
    }
    placement = placement_from(groups, pins, exclusions, keep_small_parts, keep_fp32)
    with terminal.working("Compiling"):
        model = finish(begin(), loading(sources, settings, placement))
    if file_format is not Format.SPRAT:
        _write_for_qnn(model, file_format, output, as_json)
        return
    model.save(output)
    summary = binary.describe(output)
    if as_json:
        terminal.print_json(binary_as_json(summary))
    else:
        show_binary(f"Wrote {output}", summary)


def _write_for_qnn(model: Model, file_format: Format, output: Path, as_json: bool) -> None:
    qnn = _core.qnn_binary(model._native)
    contents = qnn["bytes"]
    if file_format is Format.EP_CONTEXT:
        try:
            from sprat._cli.ep_context import ep_context_model
        except ModuleNotFoundError as error:
            raise refusal("unsupported", f"{error}; run `pip install sprat[qnn]`") from error
        contents = ep_context_model(model, qnn)
    elif {graph["method"] for graph in qnn["graphs"]} != set(model.methods):
        terminal.note("The model has work outside the NPU, which this file does not hold.")
    with replacing(output) as file:
        file.write(contents)
    if as_json:
        terminal.print_json({"size": len(contents), "graphs": qnn["graphs"]})
    else:
        names = ", ".join(graph["name"] for graph in qnn["graphs"])
        terminal.say(f"Wrote {output}: {units.byte_size(len(contents))}, with the graphs {names}")


def _check_apart_from(sources: dict[str, Path], output: Path) -> None:
    files = (Path(file) for path in sources.values() for file in _core.files_of(str(path)))
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise refusal(
            "io", f"{output}: that is a model, or its external data; write to another file"
        )


def _sources(arguments: list[str]) -> dict[str, Path]:
    sources: dict[str, Path] = {}
    for argument in arguments:
        method, equals, path = argument.partition("=")
        if not equals or "/" in method or Path(argument).exists():
            method, path = MAIN_METHOD if len(arguments) == 1 else Path(argument).stem, argument
        if method in sources:
            message = f'two methods are called "{method}"; name each, as in encoder=FILE'
            raise terminal.usage_error("MODEL", message)
        sources[method] = Path(path)
    return sources


def _check_destination(output: Path) -> None:
    """A slip such as `-o model.onnx` must not cost the user a model or its external data."""
    if output.is_file() and output.stat().st_size and output.suffix != ".sprat":
        try:
            binary.describe(output)
        except Error:
            message = f"{output}: exists, and is no context binary; name a .sprat file to write"
            raise refusal("io", message) from None


def _for(method: str, arguments: list[str] | None, sources: dict[str, Path]) -> list[str]:
    """Those with no method's name in front, and then this method's own, which so win."""
    general, own = [], []
    for argument in arguments or ():
        prefix, colon, rest = argument.partition(":")
        if not colon or prefix not in sources:
            general.append(argument)
        elif prefix == method:
            own.append(rest)
    return general + own


def _value(argument: str) -> tuple[str, Array]:
    name, _, path = argument.partition("=")
    array = read_tensor_file(Path(path)) if name and path else None
    if array is None or isinstance(array, dict):
        raise terminal.usage_error("--value", f'expected NAME=FILE.npy, got "{argument}"')
    return name, array
