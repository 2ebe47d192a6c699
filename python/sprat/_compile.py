"""All that a compile takes, checked and in the form that the library takes."""

import contextlib
import dataclasses
import math
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sprat import _core
from sprat._conversion import is_plain
from sprat._element_types import Array, is_bfloat16
from sprat._errors import refusal
from sprat._sources import checked_source, onnx_source

if TYPE_CHECKING:
    from sprat._core import Placement, Settings, _MethodSource

Shapes: TypeAlias = Mapping[str, Sequence[int]]
Values: TypeAlias = Mapping[str, object]
Ties: TypeAlias = Mapping[str, str]

MAIN_METHOD = "main"

_LARGEST_C_INT = 2**31 - 1
_LARGEST_SIZE = 2**63 - 1
_SIZE_WITH_UNIT = re.compile(r"\s*([0-9]{1,19}(?:\.[0-9]{1,9})?)\s*(?:([kmg])(i?)b|b?)\s*", re.I)


@dataclasses.dataclass(frozen=True)
class Recipe:
    methods: list["_MethodSource"]
    backends: list[str]
    settings: "Settings"
    placement: "Placement"
    cpu_fallback: bool
    precision: str
    outputs: list[str]
    expose: list[str]
    override: list[str]
    cache: str
    cache_size: int | None
    max_memory: int = 0
    self_test: bool = False
    self_test_tolerance: float = 0
    #: The inputs that were given for the self-test, by method.
    samples: dict[str, dict[str, Array]] = dataclasses.field(default_factory=dict)
    dump_passes: str = ""
    keeps_text: bool = False
    folder: str = dataclasses.field(default_factory=lambda: _working_folder())

    def from_anywhere(self) -> "Recipe":
        """The same for a process with another working folder."""
        methods: list[_MethodSource] = [
            (
                name,
                str(Path(self.folder, file)) if isinstance(file, str) else file,
                shapes,
                values,
                ties,
            )
            for name, file, shapes, values, ties in self.methods
        ]
        return dataclasses.replace(self, methods=methods, cache="", dump_passes="")


def recipe_of(source: object, options: Mapping[str, Any], placement: "Placement") -> Recipe:
    cache = options.get("cache")
    if not (cache is None or isinstance(cache, str | os.PathLike)):
        raise refusal("invalid_argument", f"cache is {cache!r}; give the path of a folder")
    if (precision := options.get("precision") or "fp32") not in ("fp32", "fp16", "bf16"):
        message = f'precision is {precision!r}; give "fp32", "fp16" or "bf16"'
        raise refusal("invalid_argument", message)
    methods = _methods_of(
        source, options.get("shapes"), options.get("values"), options.get("state")
    )
    self_test = options.get("self_test")
    return Recipe(
        methods=methods,
        backends=checked_backends(options.get("backends")) or ["cpu"],
        settings=checked_settings(options),
        placement=placement,
        cpu_fallback=bool(options.get("cpu_fallback")),
        precision=precision,
        outputs=checked_names("outputs", options.get("outputs")),
        expose=checked_names("expose", options.get("expose")),
        override=checked_names("override", options.get("override")),
        cache=os.fsdecode(cache or ""),
        cache_size=_checked_bytes("cache_size", options.get("cache_size")) or None,
        max_memory=checked_size("max_memory", options.get("max_memory")),
        self_test=self_test is not None and self_test is not False,
        self_test_tolerance=_checked_tolerance(options.get("self_test_tolerance")),
        samples=_samples_of(self_test, [name for name, *_ in methods]),
    )


def checked_backends(backends: object) -> list[str]:
    if backends is None:
        return []
    if isinstance(backends, Sequence) and not isinstance(backends, str):
        names = list(backends)
        if names and all(isinstance(name, str) for name in names):
            return names
    raise refusal(
        "invalid_argument", f'backends is {backends!r}; give a list of names, such as ["cpu"]'
    )


def checked_settings(options: Mapping[str, Any]) -> "Settings":
    settings: Settings = {}
    if (threads := options.get("threads")) is not None:
        if not (isinstance(threads, numbers.Integral) and 0 <= int(threads) <= _LARGEST_C_INT):
            message = f"threads is {threads!r}; give a count, or 0 for all cores"
            raise refusal("invalid_argument", message)
        settings["threads"] = int(threads)
    if (limit := _checked_bytes("memory_limit", options.get("memory_limit"))) is not None:
        settings["memory_limit"] = limit
    if (seed := options.get("seed")) is not None:
        if not (isinstance(seed, numbers.Integral) and 0 <= int(seed) < 2**63):
            raise refusal("invalid_argument", f"seed is {seed!r}; give an integer of 0 or more")
        settings["seed"] = int(seed)
    if options.get("strict") is not None:
        settings["strict"] = bool(options["strict"])
    if options.get("verify_weights") is not None:
        settings["verify_weights"] = bool(options["verify_weights"])
    return settings


def checked_names(option: str, names: object, of: str = "values") -> list[str]:
    """A set is sorted, so that it always gives the same binary."""
    if isinstance(names, list | tuple | set | None) and all(
        isinstance(name, str) for name in names or ()
    ):
        return sorted(names) if isinstance(names, set) else list(names or ())
    raise refusal("invalid_argument", f"{option} is {names!r}, but must be a list of {of}' names")


def checked_size(option: str, size: object) -> int:
    """Bytes, from a number of them or a text such as "64MiB". None gives 0."""
    count = 0
    if size is None:
        return count
    if isinstance(size, str) and (match := _SIZE_WITH_UNIT.fullmatch(size)):
        number, prefix, binary = match.groups()
        power = "kmg".index(prefix.lower()) + 1 if prefix else 0
        count = int(Fraction(number) * (1024 if binary else 1000) ** power)
    elif isinstance(size, numbers.Integral) and not isinstance(size, bool):
        count = int(size)
    if 0 < count <= _LARGEST_SIZE:
        return count
    message = f"{option} is {size!r}; give a number of bytes, or a size such as 64MiB or 1.5GB"
    raise refusal("invalid_argument", message)


def _checked_tolerance(tolerance: object) -> float:
    if tolerance is None:
        return 0
    if isinstance(tolerance, numbers.Real) and 0 < float(tolerance) < math.inf:
        return float(tolerance)
    message = f"the self-test's tolerance is {tolerance!r}; give a number above 0, such as 0.01"
    raise refusal("invalid_argument", message)


def _samples_of(self_test: object, methods: list[str]) -> dict[str, dict[str, Array]]:
    if isinstance(self_test, bool | None):
        return {}
    if not isinstance(self_test, Mapping):
        message = "self_test must be True, or map the names of inputs to arrays"
        raise refusal("invalid_argument", message)
    samples = self_test if _goes_by_method(self_test) else dict.fromkeys(methods, self_test)
    for name in samples.keys() - methods:
        message = f"self_test has inputs for the method {name!r}, but there are only {methods}"
        raise refusal("invalid_argument", message)
    return {name: _checked_values(inputs, "self_test") for name, inputs in samples.items()}


def _working_folder() -> str:
    try:
        return str(Path.cwd())
    except OSError:
        return ""


def _checked_bytes(name: str, count: object) -> int | None:
    if count is None:
        return None
    if isinstance(count, numbers.Integral) and 0 <= int(count) <= _LARGEST_SIZE:
        return int(count)
    raise refusal("invalid_argument", f"{name} is {count!r}; give a number of bytes")


def _methods_of(
    source: object, shapes: object, values: object, state: object
) -> list["_MethodSource"]:
    if not (shapes is None or isinstance(shapes, Mapping)):
        raise _wrong_shapes(shapes)
    if not (values is None or isinstance(values, Mapping)):
        raise refusal("invalid_argument", "values must map the names of inputs to arrays")
    if not (state is None or isinstance(state, Mapping)):
        raise _wrong_ties(state)
    fixed = (shapes or {}, values or {}, state or {})
    named = [name for each in fixed if _goes_by_method(each) for name in each]

    if isinstance(source, Mapping):
        sources = {name: onnx_source(checked_source(file)) for name, file in source.items()}
    else:
        sources = dict.fromkeys(named or [MAIN_METHOD], onnx_source(checked_source(source)))
    for name in [*sources, *named]:
        if not isinstance(name, str):
            raise refusal("invalid_argument", f"a method's name is {name!r}; give a string")
        if name not in sources:
            message = f"inputs are fixed or tied for the method {name!r}"
            raise refusal("invalid_argument", f"{message}, but there are only {list(sources)}")
    shapes_of, values_of, ties_of = (
        each if _goes_by_method(each) else dict.fromkeys(sources, each) for each in fixed
    )
    return [
        (
            name,
            file,
            _checked_shapes(shapes_of.get(name, {})),
            _checked_values(values_of.get(name, {})),
            _checked_ties(ties_of.get(name, {})),
        )
        for name, file in sources.items()
    ]


def _goes_by_method(fixed: Mapping[Any, object]) -> bool:
    return any(isinstance(entry, Mapping) for entry in fixed.values())


def _checked_values(values: object, option: str = "values") -> dict[str, Array]:
    with contextlib.suppress(TypeError, ValueError):
        if isinstance(values, Mapping) and all(isinstance(name, str) for name in values):
            arrays = {name: np.array(value, order="C") for name, value in values.items()}
            if all(is_plain(a.dtype) and not is_bfloat16(a.dtype) for a in arrays.values()):
                return arrays
    raise refusal("invalid_argument", f"{option} must map the names of inputs to arrays")


def _checked_ties(ties: object) -> dict[str, str]:
    if isinstance(ties, Mapping) and all(isinstance(name, str) for name in (*ties, *ties.values())):
        return dict(ties)
    raise _wrong_ties(ties)


def _wrong_ties(ties: object) -> _core.Error:
    example = '{"present.*": "past_key_values.*"}'
    message = f"state holds {ties!r}; map the names of outputs to those of inputs, as in {example}"
    return refusal("invalid_argument", message)


def _checked_shapes(shapes: object) -> dict[str, list[int]]:
    if not isinstance(shapes, Mapping):
        raise _wrong_shapes(shapes)
    for name, shape in shapes.items():
        if not (isinstance(name, str) and isinstance(shape, list | tuple)):
            raise _wrong_shapes({name: shape})
        if not all(
            isinstance(n, numbers.Integral) and -1 <= int(n) <= _LARGEST_SIZE for n in shape
        ):
            raise _wrong_shapes({name: shape})
    return {name: [int(size) for size in shape] for name, shape in shapes.items()}


def _wrong_shapes(shapes: object) -> _core.Error:
    return refusal(
        "invalid_argument",
        f'shapes holds {shapes!r}; give each input a list of sizes, as in {{"x": (1, 128)}}, '
        "with -1 for one that stays dynamic",
    )
