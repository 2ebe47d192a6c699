"""sprat verify"""

import enum
from pathlib import Path
from typing import Annotated

import typer

from sprat import _core
from sprat._calls import begin, finish
from sprat._cli import options, terminal
from sprat._cli.destinations import check_destinations
from sprat._cli.loading import (
    backend_names,
    load_model,
    placement_from,
    ready_inputs,
)
from sprat._cli.report_page import write_report
from sprat._cli.verification import expected, subgraph, wording
from sprat._cli.verification.binaries import verify_binary
from sprat._compile import recipe_of
from sprat._errors import refusal
from sprat._method import as_bits
from sprat._verdict import Request, agrees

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
            help="Write the smallest model that shows a fault, and FILE.inputs.npz.",
        ),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Write a page with each layer's error."),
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
    """Check a model's outputs against its unoptimised graph, and name what makes them differ.

    For a context binary: check that it is whole, and run its self-test if it has one.
    """
    placement = placement_from(groups, pins, exclusions, keep_small_parts, keep_fp32)
    if _core.is_binary(str(model)):
        given = (input_files, sizes, shapes, expect, against, layers, output, html, precision)
        if any(given) or tolerance is not None or any(placement.values()):
            cause = "a context binary takes only --backends, --threads and --json"
            raise refusal("invalid_argument", f"{model}: {cause}; verify its ONNX model")
        verify_binary(model, backend_names(backends), threads, as_json=as_json)
        return
    if expect and against:
        raise terminal.usage_error("--against", "give either this or --expect")
    if tolerance is not None and not 0 <= tolerance < 1:
        raise terminal.usage_error("--tolerance", f"expected 0 to under 1, got {tolerance:g}")
    beside = output and subgraph.inputs_beside(output)
    written = {"-o": output, "--output": beside, "--html": html}
    check_destinations(written, [model], [*(input_files or ()), *(expect or ()), groups])

    loaded = load_model(
        model,
        threads=threads,
        backends=backends,
        precision=precision,
        placement=placement,
        sizes=sizes,
        shapes=shapes,
    )
    inputs = ready_inputs(loaded, input_files, seed)
    with terminal.working("Verifying"):
        truth, values = "the reference", {}
        if expect:
            truth, values = "the expected values", expected.from_files(expect, loaded.model.outputs)
        elif against:
            truth, values = "ONNX Runtime", expected.from_onnxruntime(model, inputs)
        request = Request(
            values, bool(against), tolerance, bool(layers or html), bool(output), terminal.progress
        )
        recipe = recipe_of(model, loaded.options, placement)
        verdict, piece, piece_inputs = finish(
            begin(),
            lambda call: _core.verify(recipe, loaded.native, as_bits(inputs), request, call),
        )

    findings = wording.findings(verdict, truth)
    if as_json:
        terminal.print_json({"agrees": agrees(verdict), **verdict})
    else:
        wording.show(verdict, findings, every_layer=layers)
    if output and (fault := verdict["fault"]):
        same = {
            "backends": backends,
            "precision": precision,
            "tolerance": tolerance,
            "against": against,
        }
        again = [f"--{name}={value}" for name, value in same.items() if value is not None]
        again += subgraph.placement_options(placement, fault)
        subgraph.write(output, piece, piece_inputs, again)
    elif output:
        terminal.note(f"{output} is not written, since no piece of the model shows a fault")
    if html:
        rows = wording.layers_for_page(verdict)
        write_report(html, loaded, inputs, title=str(model), layers=rows, verdict=findings)
    if not agrees(verdict):
        raise typer.Exit(1)
