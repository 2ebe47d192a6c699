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


class DetailedStep(TimedStep):
    """Its seconds, flops and bytes are those of all its `runs`."""

    #: The type of each of its nodes.
    operators: list[str]
    reference: bool
    part: int
    runs: int
    read_bytes: int
    written_bytes: int
    #: The steps and the method's inputs that it read, and the method's outputs that it wrote.
    sources: list[int]
    inputs: list[int]
    outputs: list[int]


class CalledPart(TypedDict):
    number: int
    backend: str
    configuration: str
    calls: int


class Overhead(TypedDict):
    #: See src/backend/timeline.h.
    activity: str
    part: int | None
    seconds: float


class Event(Overhead):
    """Its seconds include those of the events within it."""

    step: int | None
    on_device: bool
    start: float
    arena_bytes: int
    device_bytes: int


class RunRecord(TypedDict):
    seconds: float
    arena_bytes: int
    parts: list[CalledPart]
    steps: list[DetailedStep]
    overheads: list[Overhead]
    events: list[Event]
    has_all_events: bool
