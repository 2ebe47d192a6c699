"""Writes the race's results as a Markdown table, a few rows at a time."""

import statistics
from collections.abc import Callable, Sequence

import catalogue
from measurement import Figures, Result

# A title and a width for each column. The first two align left.
_COLUMNS = (
    ("model", 20),
    ("engine", 11),
    ("latency, ms", 11),
    ("lead", 5),
    ("of limit", 8),
    ("first result, ms", 16),
    ("peak, MiB", 9),
    ("error", 11),
)
_TEXT_COLUMNS = 2
_LONGEST_REASON = 200

_MEASURES: dict[str, Callable[[Figures], float]] = {
    "latency": lambda figures: figures.latency_seconds,
    "time to first result": lambda figures: figures.first_result_seconds,
    # The kernel counts whole pages, so a tiny model can come out at none.
    "peak memory": lambda figures: max(figures.peak_bytes, 4096),
}


def header() -> list[str]:
    rules = [
        "-" * width if index < _TEXT_COLUMNS else "-" * (width - 1) + ":"
        for index, (_, width) in enumerate(_COLUMNS)
    ]
    return [_row([title for title, _ in _COLUMNS]), _row(rules)]


def rows(result: Result, limit_gflops: float) -> list[str]:
    lines = []
    for engine, figures in result.figures.items():
        ahead = lead(result, _MEASURES["latency"]) if engine == "sprat" else None
        gflops = (result.flops or 0) / figures.latency_seconds / 1e9
        cells = [
            f"{figures.latency_seconds * 1e3:.3f}",
            "" if ahead is None else f"{ahead:.2f}x",
            f"{gflops / limit_gflops:.0%}" if gflops else "",
            f"{figures.first_result_seconds * 1e3:.0f}",
            f"{figures.peak_bytes / 2**20:.0f}",
            f"{figures.error:.0e}" + ("" if figures.is_right else " WRONG"),
        ]
        lines.append(_row([result.model, engine, *cells]))
    return lines + [_row([result.model, engine, "failed"]) for engine in result.failures]


def lead(result: Result, measure: Callable[[Figures], float]) -> float | None:
    """The best peer's figure over sprat's. Only engines with right outputs count.

    On a quantised model every peer counts, though without VNNI their sums saturate.
    """
    right = {
        engine: measure(figures)
        for engine, figures in result.figures.items()
        if figures.is_right or (engine != "sprat" and result.model in catalogue.QUANTIZED)
    }
    ours = right.pop("sprat", None)
    return min(right.values()) / ours if ours and right else None


def leads_in(
    results: Sequence[Result], measure: Callable[[Figures], float] = _MEASURES["latency"]
) -> dict[str, float]:
    return {r.model: ahead for r in results if (ahead := lead(r, measure)) is not None}


def summary(results: Sequence[Result]) -> list[str]:
    lines = []
    for title, measure in _MEASURES.items():
        if leads := leads_in(results, measure):
            worst = min(leads, key=leads.__getitem__)
            lines.append(
                f"Lead over the better peer in {title}: "
                f"{statistics.geometric_mean(leads.values()):.2f}x "
                f"(geometric mean of {len(leads)}; least {leads[worst]:.2f}x, on {worst})"
            )
    for result in results:
        for engine, reason in result.failures.items():
            lines.append(f"{engine} failed on {result.model}: {reason[:_LONGEST_REASON]}")
    return lines


def _row(cells: Sequence[str]) -> str:
    padded = []
    for index, (_, width) in enumerate(_COLUMNS):
        cell = cells[index] if index < len(cells) else ""
        padded.append(cell.ljust(width) if index < _TEXT_COLUMNS else cell.rjust(width))
    return f"| {' | '.join(padded)} |"
