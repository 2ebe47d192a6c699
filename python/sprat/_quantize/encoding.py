"""How real numbers map to integers."""

from dataclasses import dataclass

import numpy as np

from sprat._element_types import Array

# The product of two scales, as a bias has it, must still be a normal float32.
SMALLEST_SCALE = 1e-18


@dataclass(frozen=True)
class Encoding:
    """Unsigned integers with one scale and one zero point."""

    bits: int
    scale: float
    zero_point: int

    @staticmethod
    def covering(low: float, high: float, bits: int) -> "Encoding":
        """The range is widened to take in 0, which padding needs exactly."""
        low, high = min(low, 0.0), max(high, 0.0)
        top = 2**bits - 1
        scale = _as_scale((high - low or 1.0) / top)
        return Encoding(bits, scale, min(round(-low / scale), top))

    @staticmethod
    def fixed(low: float, high: float, bits: int) -> "Encoding":
        """With the power of two for a scale that NPUs ask of softmax, sigmoid and tanh."""
        scale = (high - low) / 2**bits
        return Encoding(bits, scale, round(-low / scale))

    @property
    def top(self) -> int:
        return (1 << self.bits) - 1

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"uint{self.bits}")

    def times(self, factor: float) -> "Encoding":
        return Encoding(self.bits, _as_scale(self.scale * factor), self.zero_point)

    def quantize(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            steps = np.rint(values / np.float32(self.scale)) + self.zero_point
        return np.asarray(np.clip(steps, 0, self.top), self.dtype)

    def rounded(self, values: Array) -> Array:
        steps = self.quantize(np.nan_to_num(values, nan=-np.inf)).astype(np.float32)
        return np.asarray((steps - self.zero_point) * np.float32(self.scale))

    def clips_to(self, low: float, high: float) -> bool:
        """Whether saturation already does all that a Clip to these bounds would."""
        return bool((self.quantize(np.array([low, high], np.float32)) == [0, self.top]).all())


def _as_scale(value: float) -> float:
    return float(np.float32(max(value, SMALLEST_SCALE)))
