"""Shows each output in a few lines, however large it is."""

import numpy as np

from sprat._cli import terminal
from sprat._element_types import Array, is_float
from sprat._outputs import Outputs
from sprat._tensor_spec import type_text

_SHOWN_VALUES = 8  # As many as fit on a line of 100 columns.


def show_outputs(outputs: Outputs) -> None:
    for name, array in dict(outputs).items():
        terminal.heading(f"{name}: {type_text(array.dtype, array.shape)}")
        if array.size == 0:
            continue
        values = " ".join(_number(value, array) for value in array.flat[:_SHOWN_VALUES])
        if array.size <= _SHOWN_VALUES:
            terminal.say(f"  {values}")
        else:
            terminal.say(f"  {values} ...")
            terminal.say(f"  {_statistics(array)}")


def _number(value: np.generic, array: Array) -> str:
    return f"{float(value):.6g}" if is_float(array.dtype) else str(value)


def _statistics(array: Array) -> str:
    finite = array[np.isfinite(array)]
    parts = []
    if finite.size:
        with np.errstate(over="ignore"):
            mean = finite.mean(dtype=np.float64)
        low, high = _number(finite.min(), array), _number(finite.max(), array)
        parts.append(f"min {low}, mean {mean:.6g}, max {high}")
    if finite.size < array.size:
        parts.append(f"{array.size - finite.size} NaN or infinite")
    return "; ".join(parts)
