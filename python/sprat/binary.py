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
    """A run of weights. `method` is the only one that reads it, or None if several share it."""

    offset: int
    size: int
    alignment: int
    method: str | None


@dataclass(frozen=True)
class Summary:
    """`inputs` and `outputs` go by method. `needs` has each device's configuration, and whether
    the binary can do without it. `options` are those that it was compiled with."""

    version: int
    size: int
    structure_size: int
    inputs: Mapping[str, tuple[TensorSpec, ...]]
    outputs: Mapping[str, tuple[TensorSpec, ...]]
    needs: Mapping[str, bool]
    options: tuple[tuple[str, str], ...]
    sections: tuple[Section, ...]


def structure_size(header: bytes | bytearray | memoryview) -> int:
    """The length of all that comes before the weights, from the first `HEADER_SIZE` bytes."""
    return _core.structure_bytes(checked_source(header))


def describe(source: Source) -> Summary:
    """Reads and checks the structure of a binary. `source` may end there."""
    return _summary(source, check_weights=False)


def verify(source: Source) -> Summary:
    """The same for a whole binary, whose weights are checked too."""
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
            Section(offset, size, alignment, None if method is None else names[method])
            for offset, size, alignment, method in facts["sections"]
        ),
    )
