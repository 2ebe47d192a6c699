"""The distribution of a tensor's values, in memory that does not grow with the samples."""

import math

import numpy as np

from sprat._element_types import Array

# A bin is the upper half of a float32, so it is under 1% wide and no range is needed ahead.
_BINS = 1 << 16
# Bounds the temporary arrays, and keeps them in the cache.
_CHUNK = 1 << 18
# The shares of the extremes that the search tries.
_SHARES = np.geomspace(1 / 16, 1, 97)


class Histogram:
    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf
        self._bins = np.zeros(0, np.intp)
        self._counts = np.zeros(0, np.int64)

    def add(self, values: Array) -> None:
        """They must be finite float32."""
        if not values.size:
            return
        self.low, self.high = (
            min(self.low, float(values.min())),
            max(self.high, float(values.max())),
        )
        counts = np.zeros(_BINS, np.int64)
        counts[self._bins] = self._counts
        bits = np.ravel(values).view(np.uint32)
        for start in range(0, bits.size, _CHUNK):
            counts += np.bincount(bits[start : start + _CHUNK] >> 16, minlength=_BINS)
        self._bins = np.flatnonzero(counts)
        self._counts = counts[self._bins]

    def extremes(self) -> tuple[float, float]:
        return (self.low, self.high) if self._bins.size else (0.0, 0.0)

    def percentiles(self, percent: float) -> tuple[float, float]:
        """The range that leaves out at most `100 - percent` percent at each end."""
        if not self._bins.size:
            return 0.0, 0.0
        values, counts = self._sorted(0xFFFF)
        spare = counts.sum() * (1 - percent / 100)
        first = np.searchsorted(counts.cumsum(), spare, side="right")
        last = np.searchsorted(counts[::-1].cumsum(), spare, side="right")
        return float(values[first]), float(values[::-1][last])

    def least_error(self, bits: int) -> tuple[float, float]:
        """The range with the least sum of squared errors from rounding and from saturation."""
        low, high = self.extremes()
        values, counts = self._sorted(0x8000)
        lows, highs = min(low, 0) * _SHARES, max(high, 0) * _SHARES
        below = np.square(np.maximum(lows[:, None] - values, 0)) @ counts
        above = np.square(np.maximum(values - highs[:, None], 0)) @ counts
        steps = (highs - lows[:, None]) / (2**bits - 1)
        # Zeros are exact, and they are most of what follows a Relu.
        rounded = counts[abs(values) >= np.finfo(np.float32).tiny].sum()
        errors = below[:, None] + above + rounded * np.square(steps) / 12
        best_low, best_high = np.unravel_index(errors.argmin(), errors.shape)
        return float(lows[best_low]), float(highs[best_high])

    def _sorted(self, lower_half: int) -> tuple[Array, Array]:
        """A value within each bin, in rising order, and the bins' counts."""
        values = (self._bins << 16 | lower_half).astype(np.uint32).view(np.float32)
        order = values.argsort()
        return values[order].astype(float).clip(*self.extremes()), self._counts[order]
