"""The user's choices."""

import enum
from dataclasses import dataclass

DEFAULT_PERCENTILE = 99.999
DEFAULT_BLOCK_SIZE = 32


class Ranges(enum.StrEnum):
    MSE = "mse"
    MINMAX = "minmax"
    PERCENTILE = "percentile"


@dataclass(frozen=True)
class Settings:
    dynamic: bool = False
    # With these, only the weights of linear layers are quantised.
    weight_bits: int | None = None
    block_size: int = DEFAULT_BLOCK_SIZE
    float_activations: bool = False
    activation_bits: int = 8
    ranges: Ranges = Ranges.MSE
    percentile: float = DEFAULT_PERCENTILE
    per_channel: bool = True
    per_row: bool = True
    keep_float: tuple[str, ...] = ()
    external_data: bool = False
    threads: int | None = None
