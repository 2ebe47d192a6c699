"""What a context binary says of itself, read without loading it or opening a device."""

from collections.abc import Mapping
from dataclasses import dataclass

from sprat import _core
from sprat._calls import begin
from sprat._method import specs_of
from sprat._sources import Source, checked_source
from sprat._tensor_spec import TensorSpec

__all__ = ["HEADER_SIZE", "Section", "Summary", "describe", "structure_size", "verify"]

HEADER_SIZE = 64


@dataclass(frozen=True)
class Section:
    """A run of weights.

    Attributes:
        offset: where it begins, in bytes from the start of the binary.
        size: its length in bytes.
        alignment: what the address of its memory must be a multiple of.
        method: the only one that reads it, or None if several share it.
        is_self_test: it holds the self-test's samples, which no load or run reads.
    """

    offset: int
    size: int
    alignment: int
    method: str | None
    is_self_test: bool = False


@dataclass(frozen=True)
class Summary:
    """What a context binary holds and needs.

    Attributes:
        version: that of the format.
        size: the binary's length in bytes.
        structure_size: the length of all that comes before the weights.
        inputs: those of each method, by its name.
        outputs: the same for outputs.
        needs: each device's configuration, and whether a CPU fallback can stand in for it.
        options: the names and values of what it was compiled with, for people to read.
        sections: its runs of weights, in order.
        has_self_test: it carries samples for `Model.self_test`.
    """

    version: int
    size: int
    structure_size: int
    inputs: Mapping[str, tuple[TensorSpec, ...]]
    outputs: Mapping[str, tuple[TensorSpec, ...]]
    needs: Mapping[str, bool]
    options: tuple[tuple[str, str], ...]
    sections: tuple[Section, ...]
    has_self_test: bool


def structure_size(header: bytes | bytearray | memoryview) -> int:
    """The length of all that comes before the weights, from the first `HEADER_SIZE` bytes."""
    return _core.structure_bytes(checked_source(header))


def describe(source: Source) -> Summary:
    """Reads and checks the structure of a binary. `source` may end there.

    Raises:
        sprat.Error: with the code "damaged_binary", "other_version" or "io".
    """
    return _summary(source, check_weights=False)


def verify(source: Source) -> Summary:
    """As `describe`, for a whole binary, whose weights' checksums are checked too."""
    return _summary(source, check_weights=True)


def _summary(source: Source, *, check_weights: bool) -> Summary:
    facts = _core.summarize_binary(checked_source(source), check_weights, begin())
    names = [name for name, _, _ in facts["methods"]]
    settings = [(name, str(value).lower()) for name, value in facts["settings"].items()]
    return Summary(
        version=facts["version"],
        size=facts["total_bytes"],
        structure_size=facts["structure_bytes"],
        inputs={name: specs_of(inputs) for name, inputs, _ in facts["methods"]},
        outputs={name: specs_of(outputs) for name, _, outputs in facts["methods"]},
        needs=facts["needs"],
        options=(*facts["options"], *settings),
        sections=tuple(
            Section(
                offset, size, alignment, None if method is None else names[method], is_self_test
            )
            for offset, size, alignment, method, is_self_test in facts["sections"]
        ),
        has_self_test=facts["has_self_test"],
    )
