"""Loads the model that a subcommand was given."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sprat import _core
from sprat._cli import terminal
from sprat._load import compile_native
from sprat._model import Model
from sprat._placement import placement_of

if TYPE_CHECKING:
    from sprat._core import Placement, _Rule


@dataclass(frozen=True)
class LoadedModel:
    model: Model
    native: _core.Method
    threads: int
    seconds: float


def load_model(
    source: Path | bytes,
    *,
    threads: int | None = None,
    backends: str = "cpu",
    placement: "Placement | None" = None,
    dump_passes: Path | None = None,
) -> LoadedModel:
    names = [name.strip() for name in backends.split(",")]
    if not all(names):
        raise terminal.usage_error("--backends", f'expected names such as "cpu", got "{backends}"')
    if dump_passes:
        dump_passes.mkdir(parents=True, exist_ok=True)
    with terminal.working("Compiling"):
        start = time.perf_counter()
        native = compile_native(
            source,
            threads=threads,
            backends=names,
            placement=placement,
            dump_passes=str(dump_passes or ""),
        )
        seconds = time.perf_counter() - start
    return LoadedModel(Model(native), native.method(), native.threads, seconds)


def placement_from(
    groups: Path | None,
    pins: list[str] | None,
    exclusions: list[str] | None,
    keep_small_parts: bool,
) -> "Placement":
    placement = placement_of(groups, keep_small_parts=keep_small_parts)
    placement["pins"] = [_rule("--pin", text) for text in pins or ()]
    placement["exclusions"] = [_rule("--exclude", text) for text in exclusions or ()]
    return placement


def _rule(option: str, text: str) -> "_Rule":
    nodes, _, backend = text.rpartition("=")
    if not nodes or not backend:
        raise terminal.usage_error(
            option, f'expected NODES=BACKEND, as in "head/*=cpu", got "{text}"'
        )
    return (nodes, option), backend
