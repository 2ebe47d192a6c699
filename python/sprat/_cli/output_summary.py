"""Shows each output in a few lines, however large it is."""

from typing import TypedDict

import numpy as np

from sprat._cli import terminal
from sprat._element_types import Array, is_float
from sprat._outputs import Outputs
from sprat._tensor_spec import type_text

_SHOWN_VALUES = 8  # As many as fit on a line of 100 columns.


class OutputSummary(TypedDict):
    name: str
    dtype: str
    shape: list[int]
    first_values: list[float]
    # Of the finite values, if there are any.
    min: float | None
    mean: float | None
    max: float | None
    not_finite: int


def outputs_as_json(outputs: Outputs) -> list[OutputSummary]:
    return [_summary(name, array) for name, array in dict(outputs).items()]


def show_outputs(outputs: Outputs) -> None:
    for summary, array in zip(outputs_as_json(outputs), outputs, strict=True):
        terminal.heading(f"{summary['name']}: {type_text(array.dtype, array.shape)}")
        values = " ".join(map(_text, summary["first_values"]))
        if array.size > _SHOWN_VALUES:
            terminal.say(f"  {values} ...")
            terminal.say(f"  {_statistics(summary)}")
        elif values:
            terminal.say(f"  {values}")


def _summary(name: str, array: Array) -> OutputSummary:
    def number(value: np.generic) -> float:
        plain: float = value.item()
        return float(plain) if is_float(array.dtype) else plain

    finite = array[np.isfinite(array)]
    with np.errstate(over="ignore"):
        return {
            "name": name,
            "dtype": array.dtype.name,
            "shape": list(array.shape),
            "first_values": [number(value) for value in array.flat[:_SHOWN_VALUES]],
            "min": number(finite.min()) if finite.size else None,
            "mean": float(finite.mean(dtype=np.float64)) if finite.size else None,
            "max": number(finite.max()) if finite.size else None,
            "not_finite": array.size - finite.size,
        }


def _text(number: float | None) -> str:
    return f"{number:.6g}" if isinstance(number, float) else str(number)


def _statistics(summary: OutputSummary) -> str:
    parts = []
    if summary["mean"] is not None:
        low, mean, high = map(_text, (summary["min"], summary["mean"], summary["max"]))
        parts.append(f"min {low}, mean {mean}, max {high}")
    if summary["not_finite"]:
        parts.append(f"{summary['not_finite']} NaN or infinite")
    return "; ".join(parts)
