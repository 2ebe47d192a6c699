"""Errors that Python finds are the same `sprat.Error` as those that the library finds."""

from typing import Literal

from sprat._core import Error

Code = Literal[
    "invalid_argument", "invalid_handle", "invalid_input", "io", "out_of_memory", "unsupported"
]


def refusal(code: Code, message: str) -> Error:
    error = Error(message)
    error.code = code
    return error


def located(place: object, error: Error) -> Error:
    """The same error, with the file that it is about in front."""
    prefixed = Error(f"{place}: {error}")
    prefixed.code = error.code
    return prefixed
