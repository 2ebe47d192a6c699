"""What the library records of a call that is profiled."""

from typing import TypedDict


class TimedStep(TypedDict):
    kernel: str
    nodes: list[str]
    backend: str
    seconds: float
    flops: int


class Records(TypedDict):
    phases: dict[str, float]
    steps: list[TimedStep]
