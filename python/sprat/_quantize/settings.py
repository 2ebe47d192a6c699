"""The user's choices."""

import enum
from dataclasses import dataclass

DEFAULT_PERCENTILE = 99.999


class Ranges(enum.StrEnum):
    MSE = "mse"
    MINMAX = "minmax"
    PERCENTILE = "percentile"


@dataclass(frozen=True)
class Settings:
    dynamic: bool = False
    activation_bits: int = 8
    ranges: Ranges = Ranges.MSE
    percentile: float = DEFAULT_PERCENTILE
    per_channel: bool = True
    per_row: bool = True
    keep_float: tuple[str, ...] = ()
    external_data: bool = False
    threads: int | None = None
