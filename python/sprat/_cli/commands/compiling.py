"""sprat compile"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sprat import _core, binary
from sprat._calls import begin, finish
from sprat._cli import options, terminal, units
from sprat._cli.binary_report import binary_as_json, show_binary
from sprat._cli.destinations import check_destinations
from sprat._cli.dynamic_sizes import DynamicSizes
from sprat._cli.inputs import gather_inputs
from sprat._cli.loading import backend_names, placement_from, shapes_for
from sprat._cli.picture_inputs import PictureOptions
from sprat._cli.tensor_files import read_tensor_file
from sprat._compile import MAIN_METHOD, checked_size
from sprat._core import Error
from sprat._element_types import Array, is_bfloat16
from sprat._errors import refusal
from sprat._files import replacing
from sprat._forms import is_carried
from sprat._hub import local_path
from sprat._load import LoadOptions, loading
from sprat._method import specs_of
from sprat._model import Model

EXAMPLE = (
    "Example: sprat compile model.onnx --size batch=1 --self-test --max-memory 64MiB -o model.sprat"
)


class Format(StrEnum):
    SPRAT = "sprat"
    QNN = "qnn"
    EP_CONTEXT = "epcontext"


def compile_models(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="[METHOD=]MODEL...",
            help="ONNX files, each a method: paths, or hf://OWNER/REPO/FILE.",
            show_default=False,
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
    max_memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="Fit a run, with its weights, into this much, such as 64MiB; or else fail.",
        ),
    ] = None,
    self_test: Annotated[
        bool,
        typer.Option("--self-test", help="Store a sample run, for a device to check itself with."),
    ] = False,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            "-i",
            metavar="[METHOD:][NAME=]FILE",
            help="An input of the self-test, as for run. The others are seeded.",
        ),
    ] = None,
    self_test_tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="The relative error that the self-test lets pass.",
            show_default="by precision",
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
    if not self_test and (inputs or self_test_tolerance is not None):
        option = "-i" if inputs else "--self-test-tolerance"
        raise terminal.usage_error(option, "it is for the self-test; add --self-test")
    if self_test and file_format is not Format.SPRAT:
        raise terminal.usage_error("--self-test", "only a .sprat file holds one; drop --format")
    budget = checked_size("--max-memory", max_memory)
    sources = _sources(models)
    if file_format is Format.SPRAT:
        _check_holds_nothing_else(output)
    read = [*(inputs or ()), *(values or ()), groups]
    check_destinations({"-o": output}, sources.values(), read)
    fixed = {
        method: shapes_for(
            backends, path, _for(method, sizes, sources), _for(method, shapes, sources)
        )
        for method, path in sources.items()
    }
    known = {method: dict(map(_value, _for(method, values, sources))) for method in sources}
    samples = {
        method: _sample(
            path,
            _for(method, inputs, sources),
            _for(method, sizes, sources),
            _for(method, shapes, sources),
            known[method],
        )
        for method, path in sources.items()
    }
    settings: LoadOptions = {
        "backends": backend_names(backends),
        "precision": precision,
        "threads": threads,
        "cpu_fallback": cpu_fallback,
        "shapes": fixed,
        "values": known,
        "max_memory": budget or None,
        "self_test": samples if self_test else False,
        "self_test_tolerance": self_test_tolerance,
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
        terminal.print_json({"bytes": len(contents), "graphs": qnn["graphs"]})
    else:
        names = ", ".join(graph["name"] for graph in qnn["graphs"])
        terminal.say(f"Wrote {output}: {units.byte_size(len(contents))}, with the graphs {names}")


def _sources(arguments: list[str]) -> dict[str, Path]:
    sources: dict[str, Path] = {}
    for argument in arguments:
        method, equals, path = argument.partition("=")
        if not equals or "/" in method or Path(argument).exists():
            method, path = MAIN_METHOD if len(arguments) == 1 else Path(argument).stem, argument
        if method in sources:
            message = f'two methods are called "{method}"; name each, as in encoder=FILE'
            raise terminal.usage_error("MODEL", message)
        sources[method] = local_path(path)
    return sources


def _check_holds_nothing_else(output: Path) -> None:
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


def _sample(
    model: Path,
    arguments: list[str],
    sizes: list[str],
    shapes: list[str],
    fixed: dict[str, Array],
) -> dict[str, Array]:
    if not arguments:
        return {}
    declared = specs_of(_core.declared_inputs(str(model)))
    specs = [spec for spec in declared if spec.name not in fixed and not is_carried(spec)]
    settled = DynamicSizes(declared, sizes, shapes)
    arrays = gather_inputs(specs, arguments, settled, pictures=PictureOptions(), seed=0)
    return {name: a.astype("float32") if is_bfloat16(a.dtype) else a for name, a in arrays.items()}


def _value(argument: str) -> tuple[str, Array]:
    name, _, path = argument.partition("=")
    array = read_tensor_file(Path(path)) if name and path else None
    if array is None or isinstance(array, dict):
        raise terminal.usage_error("--value", f'expected NAME=FILE.npy, got "{argument}"')
    return name, array
