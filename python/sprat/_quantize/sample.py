"""Inputs to calibrate with."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from sprat._element_types import Array


@dataclass(frozen=True)
class Sample:
    path: Path
    inputs: dict[str, Array]


# Can be gone through several times, and holds one sample at a time.
Samples: TypeAlias = Iterable[Sample]
