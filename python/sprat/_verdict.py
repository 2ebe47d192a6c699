"""What the library's verification takes and finds. docs/verify.md says what each field means."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypedDict

from sprat._element_types import Array

Cause: TypeAlias = Literal[
    "none",
    "rounding",
    "pass",
    "kernel",
    "overflow",
    "precision",
    "sensitivity",
    "meaning",
    "unknown",
]


@dataclass(frozen=True)
class Request:
    expected: dict[str, Array]
    is_from_peer: bool
    tolerance: float | None
    wants_layers: bool
    wants_model: bool
    on_stage: Callable[[str], None]


class SourceNode(TypedDict):
    node: str
    operator: str


class Difference(TypedDict):
    tensor: str
    error: float
    noise: float
    unequal: int
    position: int | None
    shapes: tuple[list[int], list[int]] | None
    actual: float
    expected: float


class Fault(SourceNode):
    subgraph: list[SourceNode]
    difference: Difference
    pass_name: str | None
    backend: str | None
    kernels: list[str]
    magnitude: float | None


class Remedy(TypedDict):
    keep_fp32: list[str]
    adds_cpu: bool


class NonFinite(SourceNode):
    tensor: str
    is_nan: bool
    is_expected: bool


class Layer(SourceNode):
    tensor: str
    own: float | None
    total: float | None


class Verdict(TypedDict):
    cause: Cause
    tolerance: float
    outputs: list[Difference]
    tipped: SourceNode | None
    fault: Fault | None
    remedy: Remedy | None
    first_non_finite: NonFinite | None
    layers: list[Layer]


def agrees(verdict: Verdict) -> bool:
    return verdict["cause"] in ("none", "rounding")
