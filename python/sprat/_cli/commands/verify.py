"""sprat verify"""

import enum
import math
from pathlib import Path
from typing import Annotated

import typer

from sprat import _core, binary
from sprat._calls import begin, finish
from sprat._cli import options, terminal, units
from sprat._cli.binary_report import binary_as_json
from sprat._cli.inputs import gather_inputs
from sprat._cli.loading import backend_names, check_ports_are_plain, load_model, placement_from
from sprat._cli.picture_inputs import PictureOptions
from sprat._cli.tensor_files import check_writable, write_npz
from sprat._cli.verification import expected, wording
from sprat._compile import recipe_of
from sprat._conversion import conforming_inputs
from sprat._element_types import is_bfloat16
from sprat._files import replacing
from sprat._verdict import agrees

EXAMPLE = "Example: sprat verify model.onnx --backends vulkan,cpu --precision fp16 -o fault.onnx"


class Peer(enum.StrEnum):
    onnxruntime = "onnxruntime"


def verify(
    model: options.ModelPath,
    input_files: options.InputFiles = None,
    seed: options.Seed = 0,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="Compare with the outputs in this file."),
    ] = None,
    against: Annotated[Peer | None, typer.Option(help="Compare with this engine.")] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="ERROR", help="The largest error.", show_default="by precision"),
    ] = None,
    layers: Annotated[bool, typer.Option("--layers", help="List every layer's error.")] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.onnx",
            readable=False,
            help="Write the smallest model that shows a fault, and its inputs as FILE.npz.",
        ),
    ] = None,
    threads: options.Threads = None,
    backends: options.Backends = None,
    precision: options.Precision = None,
    keep_fp32: options.KeepFp32 = None,
    groups: options.GroupsFile = None,
    pins: options.Pins = None,
    exclusions: options.Exclusions = None,
    keep_small_parts: options.KeepSmallParts = False,
    as_json: options.Json = False,
) -> None:
    """Check a model's outputs against the unoptimised graph, and find what makes them differ."""
    placement = placement_from(groups, pins, exclusions, keep_small_parts, keep_fp32)
    loaded = load_model(model, threads=threads, backends=backends, precision=precision, placement=placement, sizes=sizes, shapes=shapes)
    check_ports_are_plain(loaded.model)
    specs = loaded.model.inputs
    given = gather_inputs(specs, input_files, loaded.sizes, pictures=PictureOptions(), seed=seed)
    inputs = conforming_inputs(given, specs)
    truth = "the expected outputs" if expect else "ONNX Runtime" if against else "the reference"
    values = expected.from_onnxruntime(model, inputs) if against else expected.from_files(expect, loaded.model.outputs) if expect else {}
    fixed = {n: a.shape for n, a in inputs.items()} if "qnn" in (backends or "") else None
    recipe = recipe_of(model, {"threads": threads, "backends": backend_names(backends), "precision": precision, "shapes": fixed}, placement)
    verdict, piece, piece_inputs = finish(begin(), lambda call: _core.verify(recipe, loaded.native, inputs, values, tolerance, layers, bool(output), call))
    if output and piece:
        output.write_bytes(piece); write_npz(output.with_suffix(".npz"), piece_inputs)
    for line in wording.findings(verdict, truth):
        terminal.say(line[:600])
    wording.show_outputs(verdict)
    if verdict["layers"]:
        wording.show_layers(verdict["layers"], every=layers)
