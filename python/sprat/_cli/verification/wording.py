"""A verdict as a person reads it."""

import math
import shlex
from collections.abc import Sequence

from sprat._cli import terminal, units
from sprat._cli.report_page import LayerError
from sprat._verdict import Difference, Fault, Layer, NonFinite, Remedy, SourceNode, Verdict, agrees

_MOST_NAMED = 6
_MOST_LAYERS = 10
_MOST_FLAGS = 30
_PRODUCTS_OF_BYTES = ("MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv", "QGemm")
_SATURATION = " On x86 without VNNI, ONNX Runtime's products of bytes saturate, and sprat's do not."


def findings(verdict: Verdict, truth: str) -> list[str]:
    """The first line is the verdict. `truth` names what was compared with."""
    lines = [_headline(verdict, truth)]
    if fault := verdict["fault"]:
        count = units.counted(len(fault["subgraph"]), "node")
        lines.append(f"With true inputs, it takes {count} to show: {_listed(fault['subgraph'])}.")
        lines.append(_describe(fault["difference"]))
        if all((layer["total"] or 0) <= verdict["tolerance"] for layer in verdict["layers"]):
            lines.append("It does not show in the layers' errors, which are measured unfused.")
    if found := verdict["first_non_finite"]:
        lines.append(_non_finite(found, truth))
    if remedy := verdict["remedy"]:
        lines.append(f"No fault is left with: {_flags(remedy)}")
    return lines


def _headline(verdict: Verdict, truth: str) -> str:
    cause, fault, tipped = verdict["cause"], verdict["fault"], verdict["tipped"]
    if cause == "none":
        return f"The outputs agree with {truth}."
    if fault:
        return _blame(verdict, fault, truth)
    if cause == "meaning" and tipped:
        return (
            f"The outputs differ from {truth}, but by no more than a quantised model's do between "
            "any two engines. --against onnxruntime checks each layer."
        )
    if cause == "meaning":
        return (
            f"The outputs differ from {truth}, and so do those of the unoptimised graph. Check the "
            "inputs and the export; --against onnxruntime tells whether sprat misreads the model."
        )
    if cause == "rounding" and tipped:
        return (
            f"Every layer agrees with {truth}. The outputs differ only because some values round "
            f"or fall the other way, first at {_named(tipped)}."
        )
    if tipped:
        return (
            f"Every layer agrees with {truth}, but the outputs differ by more than rounding "
            f"usually makes them. Values first round the other way at {_named(tipped)}."
        )
    return f"The outputs differ from {truth}, but no piece of the model shows it alone."


def _blame(verdict: Verdict, fault: Fault, truth: str) -> str:
    node, backend = _named(fault), fault["backend"]
    match verdict["cause"]:
        case "pass":
            return f"The pass {fault['pass_name']} breaks {node}. That is a bug in sprat."
        case "overflow" if not backend:
            return (
                f"{node} overflows in the model's own 16-bit floats. Here sprat computes it more "
                "widely, but other engines and back ends may not."
            )
        case "overflow" if size := fault["magnitude"]:
            reach = f"values reach {size:.3g}, and 16-bit floats end at 65504"
            return f"{node} overflows on {backend}: {reach}."
        case "overflow":
            return f"A value within {node} is too large or too small for 16 bits on {backend}."
        case "precision":
            return f"Rounding to 16 bits on {backend} passes the tolerance at {node}."
        case "sensitivity":
            return (
                f"The model magnifies rounding at {node}: the last bits of float32 move it about "
                "as far in the reference, so engines will differ here."
            )
        case "meaning":
            hint = _SATURATION if fault["operator"] in _PRODUCTS_OF_BYTES else ""
            return f"sprat and {truth} differ at {node}, before any pass.{hint}"
        case _:
            kernels = f" (kernels: {', '.join(fault['kernels'])})" if fault["kernels"] else ""
            return f"{node} is wrong on {backend}{kernels}."


def _describe(difference: Difference) -> str:
    tensor = f'"{difference["tensor"]}"'
    if shapes := difference["shapes"]:
        return f"{tensor} has the shape {shapes[0]}, and should have {shapes[1]}."
    return (
        f"Element {difference['position']} of {tensor} is {difference['actual']:.6g}, and should "
        f"be {difference['expected']:.6g} (error {_figure(difference['error'])})."
    )


def _non_finite(found: NonFinite, truth: str) -> str:
    what = "NaN" if found["is_nan"] else "infinity"
    also = f", for {truth} too" if found["is_expected"] else ""
    return f'The first {what} is in "{found["tensor"]}", from {_named(found)}{also}.'


def _flags(remedy: Remedy) -> str:
    names = remedy["keep_fp32"]
    flags = " ".join(f"--keep-fp32={shlex.quote(name)}" for name in names)
    if len(names) > _MOST_FLAGS:
        flags = f"--keep-fp32 for {len(names)} nodes, which --json lists"
    return flags + (", and cpu added to --backends" if remedy["adds_cpu"] else "")


def _named(node: SourceNode) -> str:
    return f'{node["operator"]} "{node["node"]}"'


def _listed(nodes: Sequence[SourceNode]) -> str:
    if len(nodes) > _MOST_NAMED:
        return f"from {_named(nodes[0])} to {_named(nodes[-1])}"
    return ", ".join(map(_named, nodes))


def _figure(error: float | None) -> str:
    if error is None:
        return "-"
    return f"{error:.1e}" if 0 < error < math.inf else f"{error:g}"


def show(verdict: Verdict, lines: Sequence[str], *, every_layer: bool) -> None:
    terminal.heading(lines[0])
    for line in lines[1:]:
        terminal.say(line)
    terminal.say()
    _show_outputs(verdict)
    if verdict["layers"] and (every_layer or not agrees(verdict)):
        terminal.say()
        _show_layers(verdict["layers"], every=every_layer)


def layers_for_page(verdict: Verdict) -> list[LayerError]:
    blamed = verdict["fault"]["node"] if verdict["fault"] else None
    return [{**layer, "is_suspect": layer["node"] == blamed} for layer in verdict["layers"]]


def _show_outputs(verdict: Verdict) -> None:
    tolerance = verdict["tolerance"]
    rows = [
        [each["tensor"], _figure(each["error"]), _figure(each["noise"]), _mark(each, tolerance)]
        for each in verdict["outputs"]
    ]
    terminal.table([["output", "error", "noise", f"tolerance {tolerance:g}"], *rows], right={1, 2})


def _mark(difference: Difference, tolerance: float) -> str:
    if shapes := difference["shapes"]:
        return f"the shape is {shapes[0]}, not {shapes[1]}"
    return "within" if difference["error"] <= tolerance else "beyond"


def _show_layers(layers: Sequence[Layer], *, every: bool) -> None:
    """All of them, or those with the largest errors of their own; in the model's order."""
    order = sorted(range(len(layers)), key=lambda i: -(layers[i]["own"] or 0))
    chosen = [layers[i] for i in sorted(order if every else order[:_MOST_LAYERS])]
    terminal.heading("Layers" if len(chosen) == len(layers) else "Layers with the most own error")
    rows = [[_figure(each["own"]), _figure(each["total"]), _named(each)] for each in chosen]
    terminal.table([["own", "with inherited", "node"], *rows], right={0, 1})
