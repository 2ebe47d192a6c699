"""Loads the model that a subcommand was given."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sprat import _core
from sprat._calls import begin, finish
from sprat._cli import terminal
from sprat._cli.dynamic_sizes import DynamicSizes, fixed_shapes
from sprat._cli.inputs import gather_inputs
from sprat._cli.picture_inputs import PictureOptions
from sprat._compile import MAIN_METHOD
from sprat._conversion import conforming_inputs
from sprat._element_types import Array
from sprat._errors import refusal
from sprat._forms import is_carried
from sprat._load import LoadOptions, loading
from sprat._method import Method
from sprat._placement import placement_of

if TYPE_CHECKING:
    from sprat._core import Placement, _Rule


@dataclass(frozen=True)
class LoadedModel:
    model: Method
    native: _core.Method
    threads: int
    seconds: float
    #: Those of --size and --shape that are still to be applied to the inputs.
    sizes: DynamicSizes
    options: LoadOptions


def load_model(
    source: Path | bytes,
    *,
    method: str | None = None,
    threads: int | None = None,
    backends: str | None = None,
    precision: str | None = None,
    placement: "Placement | None" = None,
    cache: Path | None = None,
    sizes: list[str] | None = None,
    shapes: list[str] | None = None,
    dump_passes: Path | None = None,
    keeps_text: bool = False,
) -> LoadedModel:
    options: LoadOptions = {
        "threads": threads,
        "backends": backend_names(backends),
        "precision": precision,
        "cache": cache,
    }
    if (
        _needs_fixed_shapes(backends)
        and isinstance(source, Path)
        and not _core.is_binary(str(source))
    ):
        options["shapes"], sizes, shapes = shapes_for(backends, source, sizes, shapes), None, None
    if dump_passes:
        dump_passes.mkdir(parents=True, exist_ok=True)
    with terminal.working("Loading"):
        start = time.perf_counter()
        work = loading(
            source, options, placement, dump_passes=str(dump_passes or ""), keeps_text=keeps_text
        )
        model = finish(begin(), work)
        seconds = time.perf_counter() - start
    names = list(model.methods)
    chosen = method or (names[0] if len(names) == 1 else MAIN_METHOD)
    if chosen not in names:
        listed = ", ".join(f'"{name}"' for name in names)
        raise refusal(
            "invalid_argument", f"the model has the methods {listed}; choose one with --method"
        )
    native, found = model._native, model.methods[chosen]
    settled = DynamicSizes(found.inputs, sizes, shapes)
    return LoadedModel(found, native.method(chosen), native.threads, seconds, settled, options)


def shapes_for(
    backends: str | None, model: Path, sizes: list[str] | None, shapes: list[str] | None
) -> dict[str, list[int]]:
    return fixed_shapes(model, sizes, shapes, for_npu=_needs_fixed_shapes(backends))


def _needs_fixed_shapes(backends: str | None) -> bool:
    return any(name.split(":")[0] == "qnn" for name in backend_names(backends) or ())


def check_ports_are_plain(model: Method) -> None:
    """The command's files and summaries hold only tensors of NumPy's own numbers, and bfloat16."""
    if model._stored.native.has_state(model._name):
        message = (
            f'the method "{model._name}" has state, which the command cannot keep; '
            "run it from Python or C"
        )
        raise refusal("unsupported", message)
    for spec in filter(is_carried, model.inputs + model.outputs):
        message = f"the command cannot read or write {spec}; run this model from Python"
        raise refusal("unsupported", message)


def ready_inputs(loaded: LoadedModel, files: list[str] | None, seed: int) -> dict[str, Array]:
    """From -i or else the seed, and converted already, so that no run is timed with that."""
    check_ports_are_plain(loaded.model)
    specs = loaded.model.inputs
    given = gather_inputs(specs, files, loaded.sizes, pictures=PictureOptions(), seed=seed)
    return conforming_inputs(given, specs)


def backend_names(backends: str | None) -> list[str] | None:
    if backends is None:
        return None
    names = [name.strip() for name in backends.split(",")]
    if not all(names):
        raise terminal.usage_error("--backends", f'expected names such as "cpu", got "{backends}"')
    return names


def placement_from(
    groups: Path | None,
    pins: list[str] | None,
    exclusions: list[str] | None,
    keep_small_parts: bool,
    keep_fp32: list[str] | None = None,
) -> "Placement":
    placement = placement_of(groups, keep_small_parts=keep_small_parts)
    placement["kept_in_fp32"] = [(nodes, "--keep-fp32") for nodes in keep_fp32 or ()]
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
