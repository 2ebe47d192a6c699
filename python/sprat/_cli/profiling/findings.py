"""A profile in a few sentences, for the terminal and the page alike."""

from collections import defaultdict

from sprat._cli import units
from sprat._cli.profiling.summary import Summary

_NO_REASONS = "A binary does not keep the reasons for fallbacks; profile the ONNX file to see them."
_MOST_SLOWDOWN = 0.1  # Less is within the noise of a few runs.


def percent(share: float) -> str:
    return f"{share:.1%}"


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{float(f'{value:.3g}'):f}".rstrip("0").rstrip(".")


def timing_of(summary: Summary) -> str:
    run = summary["run_seconds"]
    return (
        f"The fastest of {units.counted(summary['runs'], 'profiled run')} took "
        f"{units.duration(run)}; without a profile, {units.duration(summary['unprofiled_seconds'])}"
        f". The rows add up to {percent(summary['rows_seconds'] / run)} of it."
    )


def findings_of(summary: Summary) -> list[str]:
    """What keeps a device from its full speed, if anything does."""

    def cost(seconds: float) -> str:
        return f"{units.duration(seconds)} ({percent(seconds / summary['run_seconds'])})"

    lines = [
        f"Here {name} is {emulator}, so its times say nothing of a real device's."
        for name, emulator in summary["emulators"].items()
    ]
    if (slowdown := summary["run_seconds"] / summary["unprofiled_seconds"] - 1) > _MOST_SLOWDOWN:
        lines.append(
            f"The profiled run was {slowdown:.0%} slower. Either the machine is busy, or the steps "
            "are so short that timing them counts."
        )
    parts, steps = summary["parts"], summary["steps"]
    backends: dict[str | None, float] = defaultdict(float)
    for step in steps:
        backends[step["backend"]] += step["seconds"]
    if len(backends) > 1:
        shares = ", ".join(f"{name} {cost(seconds)}" for name, seconds in backends.items())
        lines.append(f"The run is split into {len(parts)} parts. Their steps take: {shares}.")
    if refused := [step["seconds"] for step in steps if step["refusals"]]:
        lines.append(
            f"Fallbacks take {cost(sum(refused))}, in {units.counted(len(refused), 'step')}."
        )
    elif summary["fallbacks"] is None and len(backends) > 1:
        lines.append(_NO_REASONS)
    if crossing := [
        part for part in parts if part["crossing_seconds"] and part["backend"] != "cpu"
    ]:
        seconds = sum(part["crossing_seconds"] for part in parts)
        calls = units.counted(sum(part["calls"] for part in crossing), "round trip")
        lines.append(f"Transfers, launches and waits take {cost(seconds)}, in {calls}.")
    plain = [step for step in steps if step["reference"] and step["backend"] == "cpu"]
    if plain:
        slowest = max(plain, key=lambda step: step["seconds"])
        lines.append(
            f"Plain loops, where the CPU has no tuned kernel, take "
            f'{cost(sum(step["seconds"] for step in plain))}; the slowest is "{slowest["name"]}".'
        )
    return lines


def shares_of(summary: Summary) -> list[str]:
    if not any(row["is_equal_share"] for row in summary["nodes"]):
        return []
    return ["A time with ~ is an equal share of a step that was measured only as a whole."]


def limits_of(summary: Summary) -> list[str]:
    lines = []
    for backend, limits in summary["limits"].items():
        if limits is None:
            lines.append(f"The limits of {backend} are not known.")
            continue
        rates = sorted(limits["gigabytes_per_second"].values())
        memory = " to ".join(dict.fromkeys(map(three_digits, (rates[0], rates[-1]))))
        lines.append(
            f"The limits of {backend}, as measured: {three_digits(limits['gflops'])} GFLOP/s in "
            f"fp32, and {memory} GB/s by the size of the data."
        )
    return lines
