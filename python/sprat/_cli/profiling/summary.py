"""Adds a run's record up: by operator, by node, by part and by kind of overhead."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict, TypeVar

from sprat import _core
from sprat._cli.loading import LoadedModel
from sprat._cli.profiling import steps as kinds
from sprat._cli.profiling.limits import Limits, emulator_of, measure_limits
from sprat._cli.profiling.runs import ProfiledRun
from sprat._element_types import Array
from sprat._records import DetailedStep, RunRecord

if TYPE_CHECKING:
    from sprat._core import Description

_CROSSING_ACTIVITIES = ("upload", "download", "launch")


class Cost(TypedDict):
    backend: str | None
    seconds: float
    #: None for a share of a step that has several products.
    flops: int | None
    bytes: int | None
    #: "arithmetic" or "memory": the limit that holds it back most. None if they are not known.
    bound: str | None
    share_of_limit: float | None


class StepRow(Cost):
    kernel: str
    name: str
    nodes: list[str]
    operators: list[str]
    part: int
    runs: int
    overhead: str | None
    #: Whether it runs on the plain loops of the reference back end.
    reference: bool
    #: Why each back end that is preferred did not run it.
    refusals: list[str]


class OperatorRow(Cost):
    operator: str
    nodes: int
    #: Whether it has a share of a step's time, of which other operators have the rest.
    is_equal_share: bool


class NodeRow(Cost):
    node: str
    operator: str
    kernels: list[str]
    steps: list[int]
    #: For a node that has no time of its own, one that has it.
    fused_into: str | None
    is_equal_share: bool


class OverheadRow(Cost):
    kind: str
    #: For a kind of step, the node of the slowest.
    slowest: str | None


class PartRow(Cost):
    number: int
    calls: int
    steps: int
    #: Of its seconds, those of its uploads, downloads and launches.
    crossing_seconds: float
    #: In one call. None where sizes come from the data.
    bytes_in: int | None
    bytes_out: int | None


class FallbackRow(TypedDict):
    backend: str
    refused_by: str
    reason: str
    nodes: list[str]
    steps: list[int]
    seconds: float


class DeviceLimits(TypedDict):
    gflops: float
    gigabytes_per_second: dict[int, float]


class Summary(TypedDict):
    isa: str
    threads: int
    shapes: dict[str, list[int]]
    runs: int
    run_seconds: float
    unprofiled_seconds: float
    #: The sum of `overhead` and either of `operators` and `nodes`.
    rows_seconds: float
    limits: dict[str, DeviceLimits | None]
    #: By back end, what stands in for its device.
    emulators: dict[str, str]
    operators: list[OperatorRow]
    overhead: list[OverheadRow]
    nodes: list[NodeRow]
    parts: list[PartRow]
    #: None for a binary, which does not keep the reasons.
    fallbacks: list[FallbackRow] | None
    steps: list[StepRow]


@dataclass
class _Tally:
    seconds: float = 0
    flops: float = 0
    moved: float = 0
    #: The least time that it could take, by what binds each of its steps.
    least: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    steps: list[int] = field(default_factory=list)
    is_equal_share: bool = False
    is_work_known: bool = True

    def add(self, other: "_Tally", share: float = 1) -> None:
        self.seconds += share * other.seconds
        self.flops += share * other.flops
        self.moved += share * other.moved
        for bound, seconds in other.least.items():
            self.least[bound] += share * seconds
        self.steps += other.steps

    def add_share(self, step: DetailedStep, tally: "_Tally", share: float) -> None:
        self.add(tally, share)
        if 0 < share < 1:
            self.is_equal_share = True
            self.is_work_known = self.is_work_known and not kinds.has_several_products(step)

    def cost(self, backend: str | None) -> Cost:
        least = sum(self.least.values())
        is_known = self.is_work_known and least > 0 and self.seconds > 0
        return {
            "backend": backend,
            "seconds": self.seconds,
            "flops": round(self.flops) if self.is_work_known else None,
            "bytes": round(self.moved) if self.is_work_known else None,
            "bound": max(self.least, key=self.least.__getitem__) if is_known else None,
            "share_of_limit": least / self.seconds if is_known else None,
        }


def summarise(loaded: LoadedModel, inputs: Mapping[str, Array], run: ProfiledRun) -> Summary:
    """Measures the devices' limits too."""
    record = run.record
    steps = record["steps"]
    shapes = {name: list(array.shape) for name, array in inputs.items()}
    description = loaded.native.describe(shapes)
    configurations = {part["backend"]: part["configuration"] for part in record["parts"]}
    limits = _limits_of(steps, configurations, loaded.threads)
    emulators = {name: emulator_of(text) for name, text in configurations.items()}
    tallies = [_tally(index, step, limits[step["backend"]]) for index, step in enumerate(steps)]
    refusals = _refusals_of(steps, description)
    nodes = _node_tallies(steps, tallies)
    operators, overhead = _operator_rows(steps, tallies, nodes), _overhead_rows(record, tallies)
    return {
        "isa": _core.cpu_isa(),
        "threads": loaded.threads,
        "shapes": shapes,
        "runs": run.runs,
        "run_seconds": record["seconds"],
        "unprofiled_seconds": run.unprofiled_seconds,
        "rows_seconds": sum(row["seconds"] for row in [*operators, *overhead]),
        "limits": {
            name: {"gflops": each.gflops, "gigabytes_per_second": each.bandwidths} if each else None
            for name, each in limits.items()
        },
        "emulators": {name: emulator for name, emulator in emulators.items() if emulator},
        "operators": operators,
        "overhead": overhead,
        "nodes": _slowest_first(_node_row(key, tally, steps) for key, tally in nodes.items()),
        "parts": _part_rows(record, tallies, description),
        "fallbacks": _fallback_rows(steps, refusals) if description["parts"] else None,
        "steps": list(map(_step_row, steps, tallies, refusals)),
    }


def _limits_of(
    steps: Sequence[DetailedStep], configurations: Mapping[str, str], threads: int
) -> dict[str, Limits | None]:
    sizes = defaultdict(list)
    for step in steps:
        sizes[step["backend"]].append(kinds.moved_bytes(step) // step["runs"])
    return {name: measure_limits(configurations[name], threads, sizes[name]) for name in sizes}


def _tally(index: int, step: DetailedStep, limits: Limits | None) -> _Tally:
    moved = kinds.moved_bytes(step)
    tally = _Tally(step["seconds"], step["flops"], moved, steps=[index])
    if limits:
        arithmetic, memory = limits.least_seconds(step["flops"], moved, step["runs"])
        tally.least["arithmetic" if arithmetic > memory else "memory"] = max(arithmetic, memory)
    return tally


_Row = TypeVar("_Row", bound=Cost | FallbackRow)
# A name, its operator, and a back end.
_Node = tuple[str, str, str]
# For one step: the nodes that a back end refused for one reason.
_Refusals = dict[tuple[str, str], list[str]]


def _slowest_first(rows: Iterable[_Row]) -> list[_Row]:
    return sorted(rows, key=lambda row: -row["seconds"])


def _step_row(step: DetailedStep, tally: _Tally, refusals: _Refusals) -> StepRow:
    return {
        "kernel": step["kernel"],
        "name": kinds.label_of(step),
        "nodes": step["nodes"],
        "operators": step["operators"],
        "part": step["part"],
        "runs": step["runs"],
        "overhead": kinds.overhead_kind(step),
        "reference": step["reference"],
        "refusals": [f"not on {backend}: {reason}" for backend, reason in refusals],
        **tally.cost(step["backend"]),
    }


def _shares_of(step: DetailedStep) -> list[tuple[_Node, bool]]:
    """Its nodes, and whether each has a share of its time. Overhead has none."""
    if kinds.overhead_kind(step):
        return []
    named = list(zip(step["nodes"], step["operators"], strict=True))
    paying = set(kinds.paying_nodes(step)) or {0}
    return [
        ((name, operator, step["backend"]), position in paying)
        for position, (name, operator) in enumerate(named or [(step["kernel"], step["kernel"])])
    ]


def _node_tallies(steps: Sequence[DetailedStep], tallies: Sequence[_Tally]) -> dict[_Node, _Tally]:
    nodes: dict[_Node, _Tally] = defaultdict(_Tally)
    for step, tally in zip(steps, tallies, strict=True):
        shares = _shares_of(step)
        payers = sum(pays for _, pays in shares)
        for node, pays in shares:
            nodes[node].add_share(step, tally, pays / payers)
    return nodes


def _node_row(node: _Node, tally: _Tally, steps: Sequence[DetailedStep]) -> NodeRow:
    name, operator, backend = node
    payer = name if tally.seconds else kinds.name_of(steps[tally.steps[0]])
    return {
        "node": name,
        "operator": operator,
        "kernels": list(dict.fromkeys(steps[index]["kernel"] for index in tally.steps)),
        "steps": tally.steps,
        "fused_into": None if payer == name else payer,
        "is_equal_share": tally.is_equal_share,
        **tally.cost(backend),
    }


def _operator_rows(
    steps: Sequence[DetailedStep], tallies: Sequence[_Tally], nodes: Mapping[_Node, _Tally]
) -> list[OperatorRow]:
    groups: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
    for step, tally in zip(steps, tallies, strict=True):
        payers = Counter(node[1:] for node, pays in _shares_of(step) if pays)
        for key, count in payers.items():
            groups[key].add_share(step, tally, count / payers.total())
    counts = Counter(node[1:] for node, tally in nodes.items() if tally.seconds)
    rows: list[OperatorRow] = [
        {
            "operator": operator,
            "nodes": count,
            "is_equal_share": groups[operator, backend].is_equal_share,
            **groups[operator, backend].cost(backend),
        }
        for (operator, backend), count in counts.items()
    ]
    return _slowest_first(rows)


def _overhead_rows(record: RunRecord, tallies: Sequence[_Tally]) -> list[OverheadRow]:
    steps = record["steps"]
    groups: dict[tuple[str, str | None], _Tally] = defaultdict(_Tally)
    for step, tally in zip(steps, tallies, strict=True):
        if kind := kinds.overhead_kind(step):
            groups[kind, step["backend"]].add(tally)
    for overhead in record["overheads"]:
        kind = kinds.KINDS_OF_ACTIVITY.get(overhead["activity"], kinds.RUNTIME)
        groups[kind, None].seconds += overhead["seconds"]
    rows: list[OverheadRow] = []
    for (kind, backend), tally in groups.items():
        own = (steps[index] for index in tally.steps)
        slowest = max(own, key=lambda step: step["seconds"], default=None)
        rows.append(
            {"kind": kind, "slowest": slowest and kinds.name_of(slowest), **tally.cost(backend)}
        )
    return _slowest_first(rows)


def _part_rows(
    record: RunRecord, tallies: Sequence[_Tally], description: "Description"
) -> list[PartRow]:
    totals: dict[int | None, _Tally] = defaultdict(_Tally)
    crossing_seconds: dict[int | None, float] = defaultdict(float)
    for step, tally in zip(record["steps"], tallies, strict=True):
        totals[step["part"]].add(tally)
    for overhead in record["overheads"]:
        totals[overhead["part"]].seconds += overhead["seconds"]
        if overhead["activity"] in _CROSSING_ACTIVITIES:
            crossing_seconds[overhead["part"]] += overhead["seconds"]
    # A tensor that several parts read leaves its own only once.
    taken: dict[int | str, list[int | None]] = defaultdict(list)
    given: dict[int | str, dict[str, int | None]] = defaultdict(dict)
    for crossing in description["crossings"]:
        taken[crossing["target"]].append(crossing["bytes"])
        given[crossing["source"]][crossing["name"]] = crossing["bytes"]
    return [
        {
            "number": number,
            "calls": part["calls"],
            "steps": len(totals[number].steps),
            "crossing_seconds": crossing_seconds[number],
            "bytes_in": _total_bytes(taken[number]),
            "bytes_out": _total_bytes(list(given[number].values())),
            **totals[number].cost(part["backend"]),
        }
        for number, part in ((part["number"], part) for part in record["parts"])
    ]


def _total_bytes(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else sum(filter(None, sizes))


def _refusals_of(steps: Sequence[DetailedStep], description: "Description") -> list[_Refusals]:
    reasons: dict[tuple[int, str], dict[tuple[str, str], None]] = defaultdict(dict)
    for part in description["parts"]:
        for node in part["nodes"]:
            for refusal in node["refusals"]:
                for name in node["names"]:
                    reasons[part["number"], name][refusal["backend"], refusal["reason"]] = None
    result: list[_Refusals] = []
    for step in steps:
        result.append(defaultdict(list))
        for name in step["nodes"]:
            for reason in reasons.get((step["part"], name), ()):
                result[-1][reason].append(name)
    return result


def _fallback_rows(
    steps: Sequence[DetailedStep], refusals: Sequence[_Refusals]
) -> list[FallbackRow]:
    groups: dict[tuple[str, str, str], dict[int, list[str]]] = defaultdict(dict)
    for index, step in enumerate(steps):
        for (refused_by, reason), names in refusals[index].items():
            groups[step["backend"], refused_by, reason][index] = names
    rows: list[FallbackRow] = [
        {
            "backend": backend,
            "refused_by": refused_by,
            "reason": reason,
            "nodes": list(dict.fromkeys(name for names in group.values() for name in names)),
            "steps": list(group),
            "seconds": sum(steps[index]["seconds"] for index in group),
        }
        for (backend, refused_by, reason), group in groups.items()
    ]
    return _slowest_first(rows)
