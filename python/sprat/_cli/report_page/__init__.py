"""The report page: one file of HTML that needs no network."""

import base64
import hashlib
import html
import json
import math
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from string import Template
from typing import TypedDict

from sprat._cli import terminal
from sprat._cli.loading import LoadedModel
from sprat._cli.profiling.findings import findings_of, limits_of, shares_of, timing_of
from sprat._cli.profiling.runs import profile_runs
from sprat._cli.profiling.steps import KINDS_OF_ACTIVITY, RUNTIME
from sprat._cli.profiling.summary import Summary, summarise
from sprat._element_types import Array
from sprat._files import replacing
from sprat._method import Method
from sprat._records import Event, RunRecord

# Each may use those before it.
_SCRIPTS = (
    "format",
    "selection",
    "surface",
    "layout",
    "graph",
    "timeline",
    "errors",
    "table",
    "tables",
    "details",
    "main",
)
# These two are drawn whole, with the steps that they contain.
_LANES = KINDS_OF_ACTIVITY | {"launch": "the host waits", "control": "branches, loops"}


class LayerError(TypedDict):
    """Errors are relative, and infinite where a NaN or an infinity appears."""

    node: str
    operator: str
    tensor: str
    #: When it is fed exact inputs.
    own: float | None
    #: With what it inherits.
    total: float | None
    is_suspect: bool


def write_report(
    path: Path,
    loaded: LoadedModel,
    feeds: dict[str, Array],
    *,
    title: str,
    layers: Sequence[LayerError] = (),
    verdict: Sequence[str] = (),
) -> None:
    """Profiles the model, and writes its page. `verdict` is lines of text for the top."""
    with terminal.working("Profiling"):
        run = profile_runs(loaded.model, feeds, None)
        summary = summarise(loaded, feeds, run)
    write_page(path, loaded.model, run.record, summary, title=title, layers=layers, verdict=verdict)


def write_page(
    path: Path,
    model: Method,
    record: RunRecord,
    summary: Summary,
    *,
    title: str,
    layers: Sequence[LayerError] = (),
    verdict: Sequence[str] = (),
) -> None:
    data = {
        "verdict": list(verdict),
        "findings": [timing_of(summary), *findings_of(summary)],
        "limits": [*shares_of(summary), *limits_of(summary)],
        "summary": summary,
        "inputs": [spec.name for spec in model.inputs],
        "outputs": [spec.name for spec in model.outputs],
        "flows": [[step["sources"], step["inputs"], step["outputs"]] for step in record["steps"]],
        "events": list(map(_event_entry, record["events"])),
        "hasAllEvents": record["has_all_events"],
        "arenaBytes": record["arena_bytes"],
        "layers": [
            {**layer, "own": _error_entry(layer["own"]), "total": _error_entry(layer["total"])}
            for layer in layers
        ],
    }
    style = _source("page.css")
    script = "\n".join(['"use strict";', *(_source(f"{name}.js") for name in _SCRIPTS)])
    page = Template(_source("page.html")).substitute(
        title=html.escape(terminal.printable(title)),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # With no "<", no name can end the element or open a comment.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _event_entry(event: Event) -> list[object]:
    """A step's number or a kind of overhead, two times in nanoseconds, and the memory in use."""
    activity = event["activity"]
    kind = _LANES.get(activity, RUNTIME)
    what = kind if event["step"] is None else event["step"]
    times = (round(event["start"] * 1e9), round(event["seconds"] * 1e9))
    return [what, *times, event["arena_bytes"], event["device_bytes"]]


def _error_entry(error: float | None) -> float | str | None:
    if error is None:
        return None
    return float(error) if math.isfinite(error) else "Infinity"


def _source(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
