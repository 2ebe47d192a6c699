"""What a model's runs have asked of the GPU."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from sprat._calls import Profile
from sprat._cli import terminal, units
from sprat._element_types import Array
from sprat._method import Method

if TYPE_CHECKING:
    from sprat._core import Statistics


class GpuReport(TypedDict):
    first_run: "Statistics"
    warm_run: "Statistics"
    kernel_seconds: dict[str, float]


def measure_gpu(
    model: Method, inputs: Mapping[str, Array], first: "Statistics"
) -> GpuReport | None:
    """Just after a warm run. None if that used no GPU."""
    warm = model.statistics
    if not warm["submissions"]:
        return None
    profile = Profile()
    model.run(inputs, profile=profile)
    kernels: dict[str, float] = {}
    for step in profile.steps:
        name = f"{step['backend']} {step['kernel']}"
        kernels[name] = kernels.get(name, 0) + step["seconds"]
    slowest_first = dict(sorted(kernels.items(), key=lambda entry: -entry[1]))
    return {"first_run": first, "warm_run": warm, "kernel_seconds": slowest_first}


def show_gpu(report: GpuReport) -> None:
    runs: list[Mapping[str, Any]] = [report["first_run"], report["warm_run"]]
    terminal.heading("Statistics")
    rows = [
        [name.removesuffix("_seconds").replace("_", " "), *(_cell(name, run[name]) for run in runs)]
        for name in runs[0]
    ]
    terminal.table([["", "first run", "warm run"], *rows], right=[1, 2])
    terminal.heading("Time by kernel")
    times = report["kernel_seconds"].items()
    terminal.table([[name, units.duration(seconds)] for name, seconds in times], right=[1])


def _cell(name: str, value: Any) -> str:
    if name.endswith("_seconds"):
        return units.duration(value)
    return units.byte_size(value) if name.endswith("_bytes") else str(value)
