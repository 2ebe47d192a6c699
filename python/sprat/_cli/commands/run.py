"""sprat run"""

from pathlib import Path
from typing import Annotated

import typer

from sprat._cli import options, picture_options, terminal
from sprat._cli.destinations import check_destinations
from sprat._cli.inputs import gather_inputs
from sprat._cli.labels import read_labels
from sprat._cli.loading import check_ports_are_plain, load_model, placement_from
from sprat._cli.output_summary import outputs_as_json, show_outputs
from sprat._cli.picture_inputs import DEFAULT_CROP, Fit
from sprat._cli.tensor_files import write_npz
from sprat._cli.top_classes import rank_classes, show_classes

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
    fit: picture_options.FitOption = Fit.CROP,
    crop: picture_options.Crop = DEFAULT_CROP,
    mean: picture_options.Mean = None,
    std: picture_options.Std = None,
    layout: picture_options.LayoutOption = None,
    bgr: picture_options.Bgr = False,
    threads: options.Threads = None,
    method: options.MethodName = None,
    cache: options.Cache = None,
    backends: options.Backends = None,
    precision: options.Precision = None,
    keep_fp32: options.KeepFp32 = None,
    groups: options.GroupsFile = None,
    pins: options.Pins = None,
    exclusions: options.Exclusions = None,
    keep_small_parts: options.KeepSmallParts = False,
    dump_passes: options.DumpPasses = None,
    as_json: options.Json = False,
) -> None:
    """Run a model once, and show or save its outputs."""
    pictures = picture_options.parsed(fit, crop, mean, std, layout, bgr)
    check_destinations({"-o": output}, [model], [*(input_files or ()), labels, groups])
    names = read_labels(labels) if labels else None

    placement = placement_from(groups, pins, exclusions, keep_small_parts, keep_fp32)
    loaded = load_model(
        model,
        threads=threads,
        method=method,
        cache=cache,
        backends=backends,
        precision=precision,
        placement=placement,
        sizes=sizes,
        shapes=shapes,
        dump_passes=dump_passes,
    )
    check_ports_are_plain(loaded.model)
    inputs = gather_inputs(
        loaded.model.inputs,
        input_files,
        loaded.sizes,
        pictures=pictures,
        seed=seed if random else None,
    )
    with terminal.working("Running"):
        outputs = loaded.model.run(inputs)

    if output:
        write_npz(output, dict(outputs))
    classes = rank_classes(outputs, top or _DEFAULT_TOP, names, labels) if labels or top else None
    if as_json:
        terminal.print_json({"outputs": outputs_as_json(outputs), "classes": classes})
    elif classes:
        show_classes(classes)
    else:
        show_outputs(outputs)
