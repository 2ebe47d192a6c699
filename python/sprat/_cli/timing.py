"""Measures a model's latency."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sprat._element_types import Array
from sprat._method import Method

if TYPE_CHECKING:
    from sprat._core import Statistics

_FEWEST_RUNS = 3  # The fewest of which the median ignores one disturbed run.


@dataclass(frozen=True)
class Latency:
    """In seconds. `first` is the run that plans memory; the rest are of the warm runs after it."""

    first: float
    fastest: float
    median: float
    p90: float
    runs: int
    first_statistics: "Statistics"


def measure_latency(model: Method, inputs: Mapping[str, Array], seconds: float) -> Latency:
    def timed_run() -> float:
        start = time.perf_counter()
        model.run(inputs)
        return time.perf_counter() - start

    first = timed_run()
    first_statistics = model.statistics
    deadline = time.perf_counter() + seconds
    warm: list[float] = []
    while len(warm) < _FEWEST_RUNS or time.perf_counter() < deadline:
        warm.append(timed_run())
    p90 = statistics.quantiles(warm, n=10, method="inclusive")[-1]
    return Latency(first, min(warm), statistics.median(warm), p90, len(warm), first_statistics)
