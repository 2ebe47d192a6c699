"""Shows a profile on the terminal."""

from collections.abc import Sequence
from typing import TypeVar

from sprat._cli import terminal, units
from sprat._cli.profiling.findings import (
    findings_of,
    limits_of,
    percent,
    shares_of,
    three_digits,
    timing_of,
)
from sprat._cli.profiling.summary import Cost, FallbackRow, NodeRow, OperatorRow, Summary

_Row = TypeVar("_Row", bound=Cost | FallbackRow)
_COST_HEADER = ["time", "share", "rate", "of limit"]
_NAMES_SHOWN = 3


def show_profile(title: str, summary: Summary, top: int) -> None:
    """Each long table has its `top` slowest rows, and one for all the others."""
    tables = _Tables(summary, top)
    terminal.heading(title)
    for line in [timing_of(summary), *findings_of(summary)]:
        terminal.table([[line]])
    tables.operators()
    tables.overhead()
    tables.nodes()
    tables.parts()
    tables.fallbacks()
    terminal.say()
    for line in [*shares_of(summary), *limits_of(summary)]:
        terminal.say(line)


class _Tables:
    def __init__(self, summary: Summary, top: int) -> None:
        self._summary, self._top = summary, top

    def operators(self) -> None:
        shown, rest = self._split(self._summary["operators"], "operator")
        rows = [
            [*self._shared_cost(row), row["backend"] or "", f"{row['operator']} x{row['nodes']}"]
            for row in shown
        ]
        _show("By operator", [*_COST_HEADER, "on", "operator"], rows, rest)

    def overhead(self) -> None:
        rows = [
            [
                *self._cost(row),
                row["backend"] or "",
                row["kind"] + (f" (the slowest is for {row['slowest']})" if row["slowest"] else ""),
            ]
            for row in self._summary["overhead"]
        ]
        _show("Overhead", [*_COST_HEADER, "on", "kind"], rows, [])

    def nodes(self) -> None:
        timed = [row for row in self._summary["nodes"] if not row["fused_into"]]
        shown, rest = self._split(timed, "node")
        rows = [
            [
                *self._shared_cost(row),
                row["backend"] or "",
                row["operator"],
                _some(row["kernels"]),
                row["node"],
            ]
            for row in shown
        ]
        title = "By node (a fused step's time goes to its products, or else equally to its nodes)"
        _show(title, [*_COST_HEADER, "on", "operator", "kernel", "node"], rows, rest)

    def parts(self) -> None:
        shown, rest = self._split(self._summary["parts"], "part")
        rows = [
            [
                *self._cost(row),
                units.duration(row["crossing_seconds"]) if row["crossing_seconds"] else "",
                *(
                    "?" if n is None else units.byte_size(n)
                    for n in (row["bytes_in"], row["bytes_out"])
                ),
                row["backend"] or "",
                f"{row['number']}: {units.counted(row['steps'], 'step')}"
                + (f", {row['calls']} calls" if row["calls"] > 1 else ""),
            ]
            for row in sorted(shown, key=lambda row: row["number"])
        ]
        header = [*_COST_HEADER, "crossing", "in", "out", "on", "part"]
        _show("By part", header, rows, rest, figures=7)

    def fallbacks(self) -> None:
        shown, rest = self._split(self._summary["fallbacks"] or [], "reason")
        rows = [
            [
                *self._time(row["seconds"]),
                row["backend"],
                f"not on {row['refused_by']}: {row['reason']} ({_some(row['nodes'])})",
            ]
            for row in shown
        ]
        _show("Fallbacks", ["time", "share", "on", "reason"], rows, rest, figures=2)

    def _split(self, rows: Sequence[_Row], noun: str) -> tuple[list[_Row], list[str]]:
        ordered = sorted(rows, key=lambda row: -row["seconds"])
        if not self._top or len(rows) <= self._top + 1:
            return ordered, []
        rest = ordered[self._top :]
        time = self._time(sum(row["seconds"] for row in rest))
        return ordered[: self._top], [*time, f"{len(rest)} more {noun}s"]

    def _time(self, seconds: float) -> list[str]:
        return [units.duration(seconds), percent(seconds / self._summary["run_seconds"])]

    def _cost(self, row: Cost) -> list[str]:
        share = row["share_of_limit"]
        return [*self._time(row["seconds"]), _rate(row), "" if share is None else f"{share:.0%}"]

    def _shared_cost(self, row: NodeRow | OperatorRow) -> list[str]:
        time, *others = self._cost(row)
        return [f"~{time}" if row["is_equal_share"] else time, *others]


def _rate(row: Cost) -> str:
    is_arithmetic = row["bound"] == "arithmetic" if row["bound"] else bool(row["flops"])
    amount, unit = (row["flops"], "GFLOP/s") if is_arithmetic else (row["bytes"], "GB/s")
    if not (amount and row["seconds"]):
        return ""
    return f"{three_digits(amount / row['seconds'] / 1e9)} {unit}"


def _show(
    title: str, header: list[str], rows: list[list[str]], rest: list[str], figures: int = 4
) -> None:
    if not rows:
        return
    if rest:
        rows = [*rows, [*rest[:-1], *[""] * (len(header) - len(rest)), rest[-1]]]
    terminal.say()
    terminal.heading(title)
    terminal.table([header, *rows], right=range(figures))


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
