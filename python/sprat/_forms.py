"""Narrow numbers, strings, sequences and optionals, to and from the plain tensors that carry them.

docs/types.md says which those are.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sprat._conversion import as_array, conforming_input
from sprat._element_types import STRING, Array, DType, is_bfloat16, is_float, is_integer, is_narrow
from sprat._errors import refusal
from sprat._tensor_spec import TensorSpec

_ABSENT = -1


def is_carried(spec: TensorSpec) -> bool:
    """Whether the library knows it as something else."""
    return spec.is_sequence or spec.is_optional or spec.dtype == STRING or is_narrow(spec.dtype)


def input_carriers(inputs: Mapping[str, object], specs: Sequence[TensorSpec]) -> dict[str, Array]:
    """Those of the inputs among `specs`. An optional that is left out has no element."""
    carriers: dict[str, Array] = {}
    for spec in specs:
        if not (spec.is_sequence or spec.is_optional):
            if spec.name in inputs:
                carriers[spec.name] = _encoded(inputs[spec.name], spec)
        elif spec.is_optional and inputs.get(spec.name) is None:
            carriers[spec.name] = np.array(_ABSENT, np.int64)
        elif spec.name in inputs:
            items = _items(inputs[spec.name], spec)
            carriers[spec.name] = np.array(len(items), np.int64)
            for index, item in enumerate(items):
                name = f"{spec.name}[{index}]"
                carriers[name] = _encoded(item, replace(spec, name=name))
    return carriers


def carried_output(carrier: Array, spec: TensorSpec, items: Iterator[Array]) -> Any:
    """Takes what it holds, if anything, from the front of `items`."""
    if not (spec.is_sequence or spec.is_optional):
        return _decoded(carrier, spec)
    if carrier == _ABSENT:
        return None
    held = [_decoded(next(items), spec) for _ in range(int(carrier))]
    return held if spec.is_sequence else held[0]


def _items(value: object, spec: TensorSpec) -> Sequence[object]:
    if not spec.is_sequence:
        return [value]
    if isinstance(value, list | tuple):
        return value
    message = f'input "{spec.name}": expected a list of arrays, got {type(value).__name__}'
    raise refusal("invalid_input", message)


def _encoded(value: object, spec: TensorSpec) -> Array:
    if spec.dtype == STRING:
        return _string_bytes(value, spec)
    if not is_narrow(spec.dtype):
        return conforming_input(value, spec)
    array = as_array(spec.name, value)
    if array.dtype != spec.dtype:
        array = _exactly_as(array, spec)
    codes = array.astype(np.int8) if _is_signed_integer(spec.dtype) else array.view(np.uint8)
    return np.require(codes, requirements=["C_CONTIGUOUS", "ENSUREARRAY"])


def _decoded(carrier: Array, spec: TensorSpec) -> Array:
    if spec.dtype == STRING:
        return _strings(carrier)
    if _is_signed_integer(spec.dtype):
        return carrier.astype(spec.dtype)
    return carrier.view(spec.dtype) if is_narrow(spec.dtype) or is_bfloat16(spec.dtype) else carrier


def _is_signed_integer(dtype: DType) -> bool:
    """The library holds a narrow one as an int8 of its value, where ml_dtypes has only its bits."""
    return is_narrow(dtype) and dtype.name.startswith("int")


def _exactly_as(array: Array, spec: TensorSpec) -> Array:
    """Rounding to so few bits is a choice for the caller to make."""
    if is_float(array.dtype) or is_integer(array.dtype):
        with np.errstate(all="ignore"):
            narrowed = array.astype(spec.dtype)
        if np.array_equal(narrowed.astype(np.float64), array.astype(np.float64), equal_nan=True):
            return narrowed
    raise refusal(
        "invalid_input",
        f'input "{spec.name}": expected {spec.dtype.name}, which cannot hold these '
        f"{array.dtype.name} values; convert them with .astype(ml_dtypes.{spec.dtype.name})",
    )


def _string_bytes(value: object, spec: TensorSpec) -> Array:
    # As objects, since NumPy would turn the numbers in a list of strings into strings.
    array = as_array(spec.name, value, STRING)
    if spec.shape is not None and not _fits(array.shape, spec.shape):
        message = f"expected the shape {list(spec.shape)}, got {list(array.shape)}"
        raise refusal("invalid_input", f'input "{spec.name}": {message}')
    texts = np.array([_utf8(text, spec.name) for text in array.flat], np.bytes_)
    return texts.view(np.uint8).reshape(*array.shape, texts.itemsize)


def _fits(shape: tuple[int, ...], declared: tuple[int | str, ...]) -> bool:
    return len(shape) == len(declared) and all(
        isinstance(wanted, str) or wanted == size
        for size, wanted in zip(shape, declared, strict=True)
    )


def _utf8(text: object, name: str) -> bytes:
    try:
        encoded = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    except UnicodeEncodeError as error:
        raise refusal("invalid_input", f'input "{name}": {error}') from None
    if not isinstance(encoded, bytes):
        cause = f"expected strings, got {type(text).__name__}"
    elif b"\0" in encoded:
        cause = "a string holds the character NUL, which is not supported"
    else:
        return encoded
    raise refusal("invalid_input", f'input "{name}": {cause}')


def _strings(carrier: Array) -> Array:
    strings = np.empty(carrier.shape[:-1], STRING)
    rows = carrier.reshape(strings.size, carrier.shape[-1])
    strings.reshape(-1)[:] = [
        row.tobytes().rstrip(b"\0").decode(errors="surrogateescape") for row in rows
    ]
    return strings
