"""What the report says of one quantised node."""

import math
from dataclasses import dataclass

import numpy as np

from sprat._element_types import Array
from sprat._quantize.encoding import Encoding

# Finer than float32 can tell. It keeps the figures finite.
_CLEAREST_DB = 150.0


@dataclass
class Layer:
    name: str
    operator: str
    output: str
    # In a static model: the output before it is rounded, and how it is rounded.
    unrounded: str = ""
    encoding: Encoding | None = None
    # Differences beyond these do not count, since they change no result.
    bounds: tuple[float, float] = (-math.inf, math.inf)
    # Nor do those of masked scores.
    is_masked: bool = False
    # Signal-to-noise ratios in decibels: of its weight; of its output, given the float model's
    # inputs to it; and of its output in the quantised model.
    weight_db: float | None = None
    alone_db: float | None = None
    total_db: float | None = None

    def clarity(self) -> float:
        """Of the ratios that were measured, the one that best shows this layer's own fault."""
        return next(r for r in (self.alone_db, self.total_db, self.weight_db) if r is not None)


def energy(values: Array) -> float:
    flat = np.ravel(values).astype(float)
    return float(flat @ flat)


def decibels(signal: float, noise: float) -> float:
    if noise == 0:
        return _CLEAREST_DB
    if not 0 < signal / noise < math.inf:
        return -_CLEAREST_DB
    return min(max(10 * math.log10(signal / noise), -_CLEAREST_DB), _CLEAREST_DB)
