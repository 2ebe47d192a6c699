"""Turns inputs, in whatever form a caller has them, into the arrays that the library takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sprat._core import Error
from sprat._dlpack import shared
from sprat._element_types import Array, DType, is_bfloat16, is_float, is_integer, is_narrow
from sprat._errors import refusal
from sprat._tensor_spec import TensorSpec, type_text


def conforming_inputs(inputs: object, specs: Sequence[TensorSpec]) -> dict[str, Array]:
    """Gives each input its declared type and a plain layout. One that has them is not copied."""
    if not isinstance(inputs, Mapping):
        example = ", ".join(f'"{spec.name}": array' for spec in specs)
        raise refusal(
            "invalid_argument",
            f"expected the inputs by name, as in {{{example}}}, got {type(inputs).__name__}",
        )
    spec_of = {spec.name: spec for spec in specs}
    for name in inputs:
        if not isinstance(name, str):
            raise refusal(
                "invalid_argument", f"an input's name is one of {list(spec_of)}, not {name!r}"
            )
    return {name: _convert(value, spec_of.get(name)) for name, value in inputs.items()}


def checked_outputs(
    out: object, specs: Sequence[TensorSpec], inputs: Mapping[str, Array]
) -> dict[str, Array]:
    """The caller's arrays for outputs. Their types and shapes are for the run to check."""
    if out is None:
        return {}
    if not isinstance(out, Mapping):
        raise refusal("invalid_argument", 'out must give arrays by name, as in {"y": array}')
    spec_of = {spec.name: spec for spec in specs}
    others = list(inputs.values())
    arrays = {name: _writable(name, value) for name, value in out.items()}
    for name, array in arrays.items():
        if name not in spec_of:
            cause = f"there is no output of that name, only {list(spec_of)}"
        elif not (isinstance(array, np.ndarray) and array.flags.carray and is_plain(array.dtype)):
            cause = "it must be a writable, aligned, C-contiguous array of numbers"
        elif is_bfloat16(array.dtype) != is_bfloat16(spec_of[name].dtype):
            cause = f"it is {array.dtype}, but the output is {spec_of[name].dtype}"
        elif any(np.may_share_memory(array, other) for other in others):
            cause = "it overlaps an input or another output; give it memory of its own"
        else:
            if array.dtype.kind == "b":
                array.fill(False)  # One that holds other bytes than 0 and 1 would be copied.
            others.append(array)
            continue
        raise refusal("invalid_argument", f"out[{name!r}]: {cause}")
    return arrays


def _writable(name: str, value: object) -> Any:
    try:
        return shared(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        message = f"out[{name!r}]: cannot write into this {type(value).__name__}: {error}"
        raise refusal("invalid_argument", message) from error


def is_plain(dtype: DType) -> bool:
    """Whether the library has the type."""
    is_number = is_float(dtype) or is_integer(dtype) or dtype.kind == "b"
    is_number = is_number and not is_narrow(dtype)
    return is_number and dtype.isnative and dtype.itemsize <= np.dtype(np.float64).itemsize


def _convert(value: object, spec: TensorSpec | None) -> Array:
    if spec is None:
        # The library explains a wrong name before it looks at the value.
        return np.zeros(0)
    return conforming_input(value, spec)


def conforming_input(value: object, spec: TensorSpec) -> Array:
    array = as_array(spec.name, value)
    if array.dtype != spec.dtype:
        array = _cast(array, spec, untyped=isinstance(value, int | float | list | tuple))
    return np.require(array, requirements=["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def as_array(name: str, value: object, dtype: DType | None = None) -> Array:
    try:
        return np.asarray(shared(value), dtype)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        message = f'input "{name}": cannot read this {type(value).__name__} as an array: {error}'
        raise refusal("invalid_input", message) from error


def _cast(array: Array, spec: TensorSpec, *, untyped: bool) -> Array:
    """Changes an element's width, but never its kind or, beyond rounding, its value."""
    given, wanted = array.dtype, spec.dtype
    if is_integer(given) and is_integer(wanted):
        limits = np.iinfo(wanted)
        for extreme in (int(array.min(initial=0)), int(array.max(initial=0))):
            if not limits.min <= extreme <= limits.max:
                raise _does_not_fit(spec, extreme)
        return array.astype(wanted, order="C")
    # Python's 2 is as good a float as 2.0, whereas an integer array is often an unscaled picture.
    if is_float(wanted) and (is_float(given) or (untyped and is_integer(given))):
        with np.errstate(over="ignore"):
            result = array.astype(wanted, order="C")
        overflowed = np.isinf(result) & np.isfinite(array)
        if overflowed.any():
            raise _does_not_fit(spec, array[overflowed][0])
        return result
    if untyped and array.size == 0:
        return array.astype(wanted)
    raise _wrong_kind(spec, given, array.shape)


def _does_not_fit(spec: TensorSpec, value: object) -> Error:
    return refusal("invalid_input", f'input "{spec.name}": {value} does not fit in {spec.dtype}')


def _wrong_kind(spec: TensorSpec, given: DType, shape: tuple[int, ...]) -> Error:
    if is_float(given) or is_integer(given) or given.kind == "b":
        advice = f'if the values are right as they are, convert them with .astype("{spec.dtype}")'
    else:
        advice = "give an array of real numbers"
    return refusal(
        "invalid_input",
        f'input "{spec.name}": expected {type_text(spec.dtype, spec.shape)}, '
        f"got {type_text(given, shape)}; {advice}",
    )
