"""Measures several engines on one model."""

import contextlib
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import accuracy
import catalogue
import sprat
from contestant import Contestant, EngineError

# ONNX Runtime's threads spin for tens of milliseconds after a run, at the next engine's cost.
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Settings:
    engines: Sequence[str]
    threads: int
    rounds: int
    round_seconds: float
    bf16: bool = False


@dataclass
class Figures:
    first_result_seconds: float
    peak_bytes: int
    error: float
    round_medians: list[float] = field(default_factory=list)
    tolerance: float = accuracy.TOLERANCE

    @property
    def latency_seconds(self) -> float:
        return statistics.median(self.round_medians)

    @property
    def is_right(self) -> bool:
        return self.error <= self.tolerance


@dataclass
class Result:
    """Each engine has either figures, or the reason why it has none."""

    model: str
    figures: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    flops: int | None = None


def measure(folder: Path, settings: Settings) -> Result:
    model = folder / catalogue.MODEL_FILE
    with np.load(folder / catalogue.INPUTS_FILE) as archive:
        inputs = dict(archive)
    # This also brings the file into the page cache, for every engine alike.
    expected = accuracy.expected_outputs(model, inputs)

    tolerance = accuracy.BF16_TOLERANCE if settings.bf16 else accuracy.TOLERANCE
    if folder.name in catalogue.QUANTIZED:
        tolerance = accuracy.quantized_tolerance(model, inputs, expected)

    result = Result(folder.name)
    with contextlib.ExitStack() as stack:
        contestants = {}
        for engine in settings.engines:
            contestant = Contestant(engine, folder, settings.threads, bf16=settings.bf16)
            stack.callback(contestant.close)
            try:
                start = contestant.await_start()
            except EngineError as failure:
                result.failures[engine] = str(failure)
                continue
            error = accuracy.relative_error(start.outputs, expected)
            result.figures[engine] = Figures(start.seconds, start.peak_bytes, error, [], tolerance)
            contestants[engine] = contestant
        _take_turns(contestants, settings, result)

    if "sprat" in result.figures:
        shapes = {name: list(array.shape) for name, array in inputs.items()}
        compiled = sprat.load(model, threads=settings.threads)._native.method()
        result.flops = compiled.describe(shapes)["flops"]
    return result


def _take_turns(contestants: dict[str, Contestant], settings: Settings, result: Result) -> None:
    """Short turns in a rotating order spread the machine's drift evenly over the engines."""
    order = list(contestants)
    for _ in range(settings.rounds):
        for engine in (engine for engine in order if engine in result.figures):
            time.sleep(_PAUSE_SECONDS)
            try:
                latency = contestants[engine].median_latency(settings.round_seconds)
                result.figures[engine].round_medians.append(latency)
            except EngineError as failure:
                del result.figures[engine]
                result.failures[engine] = str(failure)
        order = order[1:] + order[:1]
