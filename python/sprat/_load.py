"""Loading a model: an ONNX file is compiled, and a context binary is mapped."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from sprat import _core, binary
from sprat._calls import Profile, Signal, begin, finish, finish_later
from sprat._compile import Shapes, Ties, Values, checked_backends, checked_settings, recipe_of
from sprat._errors import refusal
from sprat._model import Model
from sprat._placement import Groups, Rules, placement_of
from sprat._provider import Callbacks, Provide, Release
from sprat._sources import Source, checked_source
from sprat._stored import Stored, compiled

if TYPE_CHECKING:
    from sprat._core import Placement


class LoadOptions(TypedDict, total=False):
    """The keywords of `sprat.load`, which describes them."""

    threads: int | None
    backends: Sequence[str] | None
    memory_limit: int | None
    seed: int | None
    strict: bool | None
    verify_weights: bool | None
    signal: Signal | None
    profile: Profile | None

    shapes: Shapes | Mapping[str, Shapes] | None
    values: Values | Mapping[str, Values] | None
    state: Ties | Mapping[str, Ties] | None
    precision: str | None
    keep_fp32: Sequence[str] | None
    outputs: Sequence[str] | None
    expose: Sequence[str] | None
    override: Sequence[str] | None
    groups: Groups | None
    pin: Rules | None
    exclude: Rules | None
    keep_small_parts: bool
    cpu_fallback: bool
    max_memory: int | str | None
    self_test: bool | Values | Mapping[str, Values] | None
    self_test_tolerance: float | None
    cache: str | os.PathLike[str] | None
    cache_size: int | None

    use_fallback: bool
    provide: Provide | None
    release: Release | None


_FOR_ONNX = (
    "shapes",
    "values",
    "state",
    "precision",
    "keep_fp32",
    "outputs",
    "expose",
    "override",
    "groups",
    "pin",
    "exclude",
    "keep_small_parts",
    "cpu_fallback",
    "max_memory",
    "self_test",
    "self_test_tolerance",
)


def load(source: Source | Mapping[str, Source], **options: Unpack[LoadOptions]) -> Model:
    """Compiles an ONNX model, or several as the methods of one; or loads a context binary.

    Args:
        source: a path or a file's bytes, or one for each method's name. A binary may also be an
            open file, and then begins at its position.
        threads: how many threads work on a run. The default is one for each core that the
            process may use. Results do not depend on it.
        backends: back ends in order of preference. The default is `["cpu"]`. Without "cpu",
            nothing falls back to the CPU. For a binary, devices to stand in for its own.
        memory_limit: the most working memory of one run, in bytes.
        seed: makes the model's random operators give the same numbers after every load.
        strict: refuse a binary that would run suboptimally here, in place of a warning.
        verify_weights: check the checksums of a binary's weights, which reads them all.
        signal: aborts the load, or times it out.
        profile: gets the phases of the load.
        shapes: fixes the shapes of inputs, by name; or such a mapping for each method's name,
            which makes several methods of a single source.
        values: the same for the values of inputs, which then are inputs no longer.
        state: the same for outputs that become the next values of inputs, as in
            `{"present.*": "past_key_values.*"}`. Both are then kept in a `sprat.State`.
        precision: "fp16" lets a GPU hold float32 tensors in 16 bits. "bf16" lets the CPU round
            the operands of products and convolutions to bfloat16.
        keep_fp32: nodes that are computed in float32, on the next back end if need be. Their
            names may hold `*` and `?`.
        outputs: the only outputs to keep, where `*` stands for any text.
        expose: names of nodes' results, which become further outputs.
        override: names of nodes' results, which become further inputs that later nodes read.
        groups: lists of nodes that each run in one part, or the path of a JSON file of them.
            Here and below, a node's name may hold the wildcards `*` and `?`.
        pin: the back end that each of these nodes must run on.
        exclude: the back end, or a list of them, that each of these nodes must not run on.
        keep_small_parts: delegate even parts that are too small to repay their transfers.
        cpu_fallback: a binary that is saved also holds CPU code for the other back ends' parts.
        max_memory: the most that a run may need, weights included, in bytes or as in "64MiB".
            Nodes are ordered to lower the peak, and a model that cannot fit is refused.
        self_test: True stores a sample run of each method, for `Model.self_test`. Arrays by
            input's name, or such a mapping for each method's, stand in for the seeded inputs.
        self_test_tolerance: the relative error that passes. The default suits the precision.
        cache: a folder in which to keep compiled models, for the next load.
        cache_size: the most bytes to keep there.
        use_fallback: run a binary on its CPU fallback, and open no other device.
        provide: gives the memory of each `sprat.binary.Section`. The source is then only the
            binary's structure. The self-test's section is asked for only by `Model.self_test`.
        release: called once for each section that was provided, when it is no longer used.

    Raises:
        sprat.Error: a file is unreadable or invalid, or the back ends cannot run it as asked.
    """
    work = loading(source, options)
    return finish(begin(options.get("signal"), options.get("profile")), work)


def load_async(
    source: Source | Mapping[str, Source], **options: Unpack[LoadOptions]
) -> Future[Model]:
    """As `load`, on a thread of its own. An open file must stay open until it is done."""
    work = loading(source, options)
    return finish_later(begin(options.get("signal"), options.get("profile")), work)


def loading(
    source: Any, options: LoadOptions, placement: "Placement | None" = None, **for_inspection: Any
) -> Callable[[_core.Call], Model]:
    """Checks the arguments, and gives the work that is left. Keywords go to the Recipe."""
    for name in options.keys() - LoadOptions.__optional_keys__:
        raise TypeError(f"load() got an unexpected keyword argument {name!r}")
    if options.get("provide") is not None or options.get("release") is not None:
        sections = binary.describe(source).sections
        callbacks = Callbacks(sections, options.get("provide"), options.get("release"))
        return _loading_binary(_structure(source), callbacks, options)
    if not isinstance(source, Mapping) and _core.is_binary(checked := checked_source(source)):
        if placement and any(placement.values()):
            message = f"{source}: pins and groups cannot change a context binary; compile it again"
            raise refusal("invalid_argument", message)
        return _loading_binary(checked, None, options)

    if options.get("use_fallback"):
        message = 'use_fallback is for a context binary; give an ONNX model backends=["cpu"]'
        raise refusal("invalid_argument", message)
    placement = placement or placement_of(
        options.get("groups"),
        options.get("pin"),
        options.get("exclude"),
        options.get("keep_small_parts", False),
        options.get("keep_fp32"),
    )
    recipe = dataclasses.replace(recipe_of(source, options, placement), **for_inspection)
    return lambda call: Model(compiled(recipe, call))


def _structure(source: Any) -> Any:
    checked = checked_source(source)
    if isinstance(checked, str | tuple):
        raise refusal("invalid_argument", "with provide, give the bytes of the binary's structure")
    return checked


def _loading_binary(
    source: Any, callbacks: Callbacks | None, options: LoadOptions
) -> Callable[[_core.Call], Model]:
    for name in _FOR_ONNX:
        if options.get(name):
            message = f"{name} cannot change a context binary; compile the ONNX model again with it"
            raise refusal("invalid_argument", message)
    backends, settings = checked_backends(options.get("backends")), checked_settings(options)
    use_fallback = bool(options.get("use_fallback"))
    return lambda call: Model(
        Stored(_core.load_binary(source, callbacks, backends, settings, call, use_fallback))
    )
