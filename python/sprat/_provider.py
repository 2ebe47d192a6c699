"""Weights in the caller's own memory: stands between the library and the caller's callbacks."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from sprat._errors import refusal
from sprat.binary import Section

Provide: TypeAlias = Callable[[Section], Any]
Release: TypeAlias = Callable[[Section], object]


class Callbacks:
    def __init__(
        self, sections: Sequence[Section], provide: Provide | None, release: Release | None
    ) -> None:
        if not callable(provide) or not (release is None or callable(release)):
            message = "provide must be a function of a section, and so must release if it is given"
            raise refusal("invalid_argument", message)
        self._sections, self._provide, self._release = sections, provide, release

    def provide(self, index: int) -> memoryview | tuple[int, int]:
        """Whatever it returns, the library will release. What it refuses, it releases itself."""
        given = self._provide(self._sections[index])
        try:
            return _located(given)
        except (BufferError, TypeError, ValueError):
            self.release(index)
        message = (
            f"provide gave a {type(given).__name__} for the section at "
            f"{self._sections[index].offset}; give a contiguous buffer, "
            "or a file descriptor and an offset"
        )
        raise refusal("invalid_argument", message)

    def release(self, index: int) -> None:
        if self._release:
            self._release(self._sections[index])


def _located(given: Any) -> memoryview | tuple[int, int]:
    match given:
        case (numbers.Integral() as descriptor, numbers.Integral() as offset) if isinstance(
            given, tuple
        ):
            if 0 <= int(descriptor) < 2**31 and 0 <= int(offset) < 2**63:
                return int(descriptor), int(offset)
    return memoryview(given).cast("B")
