"""Loads the model that a subcommand was given."""

import time
from dataclasses import dataclass
from pathlib import Path

from sprat import _core
from sprat._cli import terminal
from sprat._model import Model, compile_native


@dataclass(frozen=True)
class LoadedModel:
    model: Model
    native: _core.Model
    seconds: float


def load_model(
    source: Path | bytes,
    *,
    threads: int | None = None,
    backends: str = "cpu",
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
            source, threads=threads, backends=names, dump_passes=str(dump_passes or "")
        )
        seconds = time.perf_counter() - start
    return LoadedModel(Model(native), native, seconds)
