"""Writes a run in Chrome's trace format, which Perfetto opens."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sprat._cli.profiling.summary import Summary
from sprat._files import replacing
from sprat._records import RunRecord

_HOST = "host"
_STEP_FACTS = ("kernel", "nodes", "operators", "part", "flops", "bytes", "refusals")


def write_trace(path: Path, title: str, record: RunRecord, summary: Summary) -> None:
    trace = {"displayTimeUnit": "ns", "traceEvents": list(_events(title, record, summary))}
    with replacing(path) as file:
        file.write(json.dumps(trace, separators=(",", ":")).encode())


def _events(title: str, record: RunRecord, summary: Summary) -> Iterator[dict[str, Any]]:
    tracks = {_HOST: 1}
    levels: dict[str, int] = {}
    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": title}}
    yield {"name": "run", "cat": "run", **_slice(1, 0, record["seconds"])}
    for event in record["events"]:
        start, seconds = event["start"], event["seconds"]
        if event["step"] is None:
            where = {} if event["part"] is None else {"part": event["part"]}
            named = {"name": event["activity"], "cat": "overhead", "args": where}
            yield named | _slice(1, start, seconds)
            continue
        step: Any = summary["steps"][event["step"]]
        track = tracks.setdefault(step["backend"] if event["on_device"] else _HOST, len(tracks) + 1)
        yield {
            "name": step["name"],
            "cat": step["overhead"] or step["backend"],
            "args": {fact: step[fact] for fact in _STEP_FACTS},
            **_slice(track, start, seconds),
        }
        for name, level in (("arena", event["arena_bytes"]), ("device", event["device_bytes"])):
            if levels.get(name, 0) != level:
                levels[name] = level
                time = _nanoseconds(start) / 1000
                yield {"ph": "C", "pid": 1, "name": name, "ts": time, "args": {"bytes": level}}
    for name, track in tracks.items():
        yield {"ph": "M", "pid": 1, "tid": track, "name": "thread_name", "args": {"name": name}}


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def _slice(track: int, start: float, seconds: float) -> dict[str, Any]:
    """It ends a nanosecond early, lest rounding make it overlap the next, which Perfetto drops."""
    begin = _nanoseconds(start)
    length = max(0, _nanoseconds(start + seconds) - begin - 1)
    return {"ph": "X", "pid": 1, "tid": track, "ts": begin / 1000, "dur": length / 1000}
