"""sprat quantize"""

import importlib.util
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sprat import _core
from sprat._cli import options, picture_options, terminal, units
from sprat._cli.calibration_folder import CalibrationFolder
from sprat._cli.destinations import check_destinations
from sprat._cli.dynamic_sizes import fixed_shapes
from sprat._cli.picture_inputs import DEFAULT_CROP, Fit
from sprat._errors import refusal
from sprat._method import specs_of
from sprat._quantize.settings import DEFAULT_BLOCK_SIZE, DEFAULT_PERCENTILE, Ranges, Settings

if TYPE_CHECKING:
    from sprat._quantize.pipeline import Report

EXAMPLE = "Example: sprat quantize model.onnx -o quantized.onnx --calibration pictures"

_DEFAULT_TOP = 20


def quantize(
    model: options.OnnxPath,
    output: options.OnnxOutput,
    calibration: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            readable=False,
            help="Sample inputs: pictures, or .npy, .npz or .pb files.",
        ),
    ] = None,
    activations: Annotated[
        int | None, typer.Option(metavar="8|16", help="The activations' bits.", show_default="8")
    ] = None,
    ranges: Annotated[
        Ranges | None,
        typer.Option(
            help="An activation's range: that of the least squared error, its extremes, or all "
            "but its rarest values.",
            show_default="mse",
        ),
    ] = None,
    percentile: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Where each end of a range lies. Implies --ranges percentile.",
            show_default=f"{DEFAULT_PERCENTILE}",
        ),
    ] = None,
    per_tensor: Annotated[
        bool, typer.Option("--per-tensor", help="One scale for a weight, not one a channel.")
    ] = False,
    keep_float: Annotated[
        list[str] | None,
        typer.Option(metavar="NODES", help="Leave these nodes in float. NODES may hold * and ?."),
    ] = None,
    dynamic: Annotated[
        bool,
        typer.Option(
            "--dynamic",
            help="Quantise only linear layers, with ranges found in each run. Needs no samples.",
        ),
    ] = False,
    per_row: Annotated[
        bool,
        typer.Option(
            "--per-row/--no-per-row", help="With --dynamic: a scale for each row of an input."
        ),
    ] = True,
    weight_bits: Annotated[
        int | None,
        typer.Option(
            metavar="4|8",
            help="Quantise only the weights of linear layers, in blocks. Needs no samples.",
        ),
    ] = None,
    block_size: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="With --weight-bits: how many weights share a scale.",
            show_default=f"{DEFAULT_BLOCK_SIZE}",
        ),
    ] = None,
    float_activations: Annotated[
        bool,
        typer.Option(
            "--float-activations",
            help="With --weight-bits: do not let engines round the layers' inputs to 8 bits.",
        ),
    ] = False,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    fit: picture_options.FitOption = Fit.CROP,
    crop: picture_options.Crop = DEFAULT_CROP,
    mean: picture_options.Mean = None,
    std: picture_options.Std = None,
    layout: picture_options.LayoutOption = None,
    bgr: picture_options.Bgr = False,
    external_data: options.ExternalData = False,
    threads: options.Threads = None,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="Show the N worst layers. --json has all.")
    ] = _DEFAULT_TOP,
    as_json: options.Json = False,
) -> None:
    """Quantise a model to integers, as an ONNX file."""
    pictures = picture_options.parsed(fit, crop, mean, std, layout, bgr)
    if weight_bits is not None:
        others = {
            "--dynamic": dynamic,
            "--activations": activations,
            "--ranges": ranges,
            "--percentile": percentile,
            "--per-tensor": per_tensor,
            "--no-per-row": not per_row,
        }
        _check_blocks(weight_bits, block_size, [name for name, given in others.items() if given])
    elif block_size is not None or float_activations:
        option = "--float-activations" if float_activations else "--block-size"
        raise terminal.usage_error(option, "it goes only with --weight-bits")
    elif dynamic:
        _check_dynamic(activations, ranges, percentile)
    else:
        _check_static(calibration, activations, ranges, percentile, per_row)
    settings = Settings(
        dynamic=dynamic,
        weight_bits=weight_bits,
        block_size=block_size or DEFAULT_BLOCK_SIZE,
        float_activations=float_activations,
        activation_bits=activations or 8,
        ranges=ranges or (Ranges.PERCENTILE if percentile else Ranges.MSE),
        percentile=percentile or DEFAULT_PERCENTILE,
        per_channel=not per_tensor,
        per_row=per_row,
        keep_float=tuple(keep_float or ()),
        external_data=external_data,
        threads=threads,
    )
    if importlib.util.find_spec("onnx") is None:
        message = 'sprat quantize needs the "onnx" extra; run: pip install onnx'
        raise refusal("unsupported", message)
    from sprat._quantize.pipeline import quantize_file

    if _core.is_binary(str(model)):
        message = f"{model}: is a context binary; quantise the ONNX model, and compile that"
        raise refusal("invalid_argument", message)
    with terminal.working("Quantising", cleans_up=True), terminal.each_note_once():
        fixed, samples = fixed_shapes(model, sizes, shapes), None
        if calibration:
            specs = specs_of(_core.declared_inputs(str(model)))
            samples = CalibrationFolder(calibration, specs, fixed, pictures)
            check_destinations({"-o": output}, [], samples.files())
        report = quantize_file(model, output, fixed, samples, settings)
    count = len(samples) if samples else 0
    if as_json:
        terminal.print_json(_as_json(report, count))
    else:
        _show_report(report, output, count, top)


def _check_blocks(bits: int, block_size: int | None, others: list[str]) -> None:
    if bits not in (4, 8):
        raise terminal.usage_error("--weight-bits", f"expected 4 or 8, got {bits}")
    if block_size not in (None, 16, 32, 64, 128, 256):
        message = f"expected 16, 32, 64, 128 or 256, got {block_size}"
        raise terminal.usage_error("--block-size", message)
    if others:
        raise terminal.usage_error(others[0], "it does not go with --weight-bits; leave one out")


def _check_dynamic(
    activations: int | None, ranges: Ranges | None, percentile: float | None
) -> None:
    if activations not in (None, 8):
        raise terminal.usage_error("--activations", "--dynamic always has 8 bits; leave it out")
    for option, value in (("--ranges", ranges), ("--percentile", percentile)):
        if value is not None:
            raise terminal.usage_error(option, "--dynamic finds ranges in each run; leave it out")


def _check_static(
    calibration: Path | None,
    activations: int | None,
    ranges: Ranges | None,
    percentile: float | None,
    per_row: bool,
) -> None:
    if calibration is None:
        raise terminal.usage_error("--calibration", "give a folder of samples, or pass --dynamic")
    if activations not in (None, 8, 16):
        raise terminal.usage_error("--activations", f"expected 8 or 16, got {activations}")
    if percentile is not None and not 50 < percentile <= 100:
        message = f"expected a number above 50 and up to 100, as in 99.99, got {percentile:g}"
        raise terminal.usage_error("--percentile", message)
    if percentile is not None and ranges not in (None, Ranges.PERCENTILE):
        raise terminal.usage_error("--percentile", f"--ranges {ranges} has none; leave one out")
    if not per_row:
        raise terminal.usage_error("--no-per-row", "it goes only with --dynamic")


def _as_json(report: "Report", samples: int) -> dict[str, Any]:
    layer_keys = ("name", "operator", "output", "alone_db", "total_db", "weight_db")
    return {
        "samples": samples,
        "outputs": [{"name": name, "total_db": ratio} for name, ratio in report.outputs.items()],
        "layers": [{key: getattr(layer, key) for key in layer_keys} for layer in report.layers],
        "left_in_float": [
            {"name": node.name, "operator": node.op, "reason": reason}
            for node, reason in report.left_in_float.items()
        ],
        "external_data": report.external_data and str(report.external_data),
    }


def _show_report(report: "Report", output: Path, samples: int, top: int) -> None:
    data = f" and {report.external_data}" if report.external_data else ""
    source = f", calibrated on {units.counted(samples, 'sample')}" if samples else ""
    terminal.heading(f"Wrote {output}{data}{source}")
    terminal.heading(
        f"Signal to noise in dB, worst first ({units.counted(len(report.layers), 'layer')})"
    )
    rows = [["alone", "total", "weight", "operator", "node"]]
    for layer in report.layers[:top]:
        ratios = (layer.alone_db, layer.total_db, layer.weight_db)
        rows.append(
            [*("-" if r is None else f"{r:.1f}" for r in ratios), layer.operator, layer.name]
        )
    terminal.table(rows, right=[0, 1, 2])
    if report.outputs:
        terminal.heading("Outputs")
        terminal.table(
            [[name, f"{ratio:.1f} dB"] for name, ratio in report.outputs.items()], right=[1]
        )
    else:
        terminal.note(
            "Only the weights were measured. --calibration FOLDER measures the layers too."
        )
    if report.left_in_float:
        terminal.heading("Left in float")
        counts = Counter((node.op, reason) for node, reason in report.left_in_float.items())
        first = {(node.op, why): node.name for node, why in reversed(report.left_in_float.items())}
        terminal.table(
            [
                [op, first[op, why] + (f" and {count - 1} more" if count > 1 else ""), why]
                for (op, why), count in counts.items()
            ]
        )
