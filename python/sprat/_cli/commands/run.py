"""sprat run"""

import math
from pathlib import Path
from typing import Annotated

import typer

from sprat._cli import options, terminal
from sprat._cli.dynamic_sizes import DynamicSizes
from sprat._cli.inputs import gather_inputs
from sprat._cli.labels import read_labels
from sprat._cli.loading import load_model, placement_from
from sprat._cli.output_summary import show_outputs
from sprat._cli.picture_inputs import DEFAULT_CROP, Fit, Layout, PictureOptions
from sprat._cli.tensor_files import check_writable, write_npz
from sprat._cli.top_classes import show_top_classes

EXAMPLE = "Example: sprat run classifier.onnx -i photo.jpg --labels labels.txt"

_DEFAULT_TOP = 5


def run(
    model: options.ModelPath,
    input_files: options.InputFiles = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT.npz", readable=False, help="Save all the outputs."
        ),
    ] = None,
    random: Annotated[
        bool, typer.Option("--random", help="Make up the inputs that are not given.")
    ] = False,
    seed: options.Seed = 0,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", readable=False, help="Names of the classes: one a line, or JSON."
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Show the N likeliest classes.",
            show_default=f"{_DEFAULT_TOP} with --labels",
        ),
    ] = None,
    fit: Annotated[
        Fit, typer.Option(help="Pictures: take the middle, or stretch the whole to the input.")
    ] = Fit.CROP,
    crop: Annotated[
        float, typer.Option(metavar="SHARE", help="Pictures: the share that --fit crop keeps.")
    ] = DEFAULT_CROP,
    mean: Annotated[
        str | None,
        typer.Option(
            metavar="R,G,B",
            help="Pictures: subtracted from values that run from 0 to 1.",
            show_default="0.485,0.456,0.406; 0 for grey",
        ),
    ] = None,
    std: Annotated[
        str | None,
        typer.Option(
            metavar="R,G,B",
            help="Pictures: divides the values after --mean.",
            show_default="0.229,0.224,0.225; 1 for grey",
        ),
    ] = None,
    layout: Annotated[
        Layout | None,
        typer.Option(
            case_sensitive=False,
            help="Pictures: the order of the input's axes.",
            show_default="from the input's shape",
        ),
    ] = None,
    bgr: Annotated[
        bool, typer.Option("--bgr", help="Pictures: blue first, also in --mean and --std.")
    ] = False,
    threads: options.Threads = None,
    method: options.MethodName = None,
    cache: options.Cache = None,
    backends: options.Backends = None,
    precision: options.Precision = None,
    groups: options.GroupsFile = None,
    pins: options.Pins = None,
    exclusions: options.Exclusions = None,
    keep_small_parts: options.KeepSmallParts = False,
    dump_passes: options.DumpPasses = None,
) -> None:
    """Run a model once, and show or save its outputs."""
    pictures = PictureOptions(
        fit, _checked_crop(crop), _parse_numbers("--mean", mean), _parse_std(std), layout, bgr
    )
    if output:
        check_writable(output, model)
    names = read_labels(labels) if labels else None

    placement = placement_from(groups, pins, exclusions, keep_small_parts)
    loaded = load_model(
        model,
        threads=threads,
        method=method,
        cache=cache,
        backends=backends,
        precision=precision,
        placement=placement,
        dump_passes=dump_passes,
    ).model
    inputs = gather_inputs(
        loaded.inputs,
        input_files,
        DynamicSizes(loaded.inputs, sizes, shapes),
        pictures=pictures,
        seed=seed if random else None,
    )
    with terminal.working("Running"):
        outputs = loaded.run(inputs)

    if output:
        write_npz(output, dict(outputs))
    if labels or top:
        show_top_classes(outputs, top or _DEFAULT_TOP, names, labels)
    else:
        show_outputs(outputs)


def _checked_crop(crop: float) -> float:
    if not 0 < crop <= 1:
        raise terminal.usage_error("--crop", f"expected a share above 0 and up to 1, got {crop:g}")
    return crop


def _parse_std(text: str | None) -> tuple[float, ...] | None:
    values = _parse_numbers("--std", text)
    if values and min(values) <= 0:
        raise terminal.usage_error("--std", f'expected numbers above 0, got "{text}"')
    return values


def _parse_numbers(option: str, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        values = tuple(float(part) for part in text.strip("[]() ").split(","))
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise terminal.usage_error(
            option, f'expected one number or three, as in 0.5,0.5,0.5, got "{text}"'
        )
    return values
