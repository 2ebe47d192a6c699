"""Runs a model with and without a profile, and keeps the least disturbed run."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from sprat._calls import Profile
from sprat._element_types import Array
from sprat._method import Method
from sprat._records import RunRecord

_FEWEST_RUNS = 3
_MOST_RUNS = 200
_SECONDS = 2
# A run shorter than this is slowed by what a profile has just pushed out of the caches.
_SHORT_RUN_SECONDS = 0.1


@dataclass(frozen=True)
class ProfiledRun:
    #: Of the fastest profiled run. In a slower one, some step is blamed for an interruption.
    record: RunRecord
    runs: int
    #: The fastest of as many runs without a profile, as their caller saw it.
    unprofiled_seconds: float


def profile_runs(model: Method, inputs: Mapping[str, Array], runs: int | None) -> ProfiledRun:
    """The two kinds take turns, so that whatever else the machine does disturbs both alike."""
    # The first run of each kind makes its plans.
    model.run(inputs)
    model.run(inputs, profile=Profile())
    deadline = time.perf_counter() + _SECONDS
    fastest, latest = Profile(), Profile()
    unprofiled: list[float] = []
    while len(unprofiled) < (runs or _MOST_RUNS):
        if runs is None and len(unprofiled) >= _FEWEST_RUNS and time.perf_counter() > deadline:
            break
        if unprofiled and unprofiled[-1] < _SHORT_RUN_SECONDS:
            model.run(inputs)
        start = time.perf_counter()
        model.run(inputs)
        unprofiled.append(time.perf_counter() - start)
        model.run(inputs, profile=latest)
        if len(unprofiled) == 1 or latest._native.run_seconds() < fastest._native.run_seconds():
            fastest, latest = latest, fastest
    record = fastest._native.run_record()
    record["events"].sort(key=lambda event: (event["start"], -event["seconds"]))
    return ProfiledRun(record, len(unprofiled), min(unprofiled))
