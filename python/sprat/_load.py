"""Loading a model: checks the caller's arguments, and hands them to the library."""

import numbers
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from sprat import _core
from sprat._errors import refusal
from sprat._model import MAIN_METHOD, Model
from sprat._placement import Groups, Rules, placement_of

if TYPE_CHECKING:
    from sprat._core import Placement

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Shapes: TypeAlias = Mapping[str, Sequence[int]]

_DEFAULT_BACKENDS = ("cpu",)
_LARGEST_C_INT = 2**31 - 1
_LARGEST_SIZE = 2**63 - 1


def load(
    source: Source | Mapping[str, Source],
    *,
    threads: int | None = None,
    backends: Sequence[str] | None = None,
    shapes: Shapes | Mapping[str, Shapes] | None = None,
    groups: Groups | None = None,
    pin: Rules | None = None,
    exclude: Rules | None = None,
    keep_small_parts: bool = False,
) -> Model:
    """Compiles an ONNX model, or several as the methods of one.

    Args:
        source: the path of an ONNX file, or the file's bytes; or one for each method's name.
        threads: how many threads work on a run. The default is one for each core that the
            process may use. Results do not depend on it.
        backends: back ends in order of preference. The default is `["cpu"]`. Without "cpu",
            nothing falls back to the CPU.
        shapes: fixes the shapes of inputs, by name; or such a mapping for each method's name,
            which makes several methods of a single source.
        groups: lists of nodes that each run in one part, or the path of a JSON file of them.
            Here and below, a node's name may hold the wildcards `*` and `?`.
        pin: the back end that each of these nodes must run on.
        exclude: the back end, or a list of them, that each of these nodes must not run on.
        keep_small_parts: delegate even parts that are too small to repay their transfers.

    Raises:
        sprat.Error: a file is unreadable or invalid, or the back ends cannot run it as asked.
    """
    placement = placement_of(groups, pin, exclude, keep_small_parts)
    return Model(
        compile_native(
            source, threads=threads, backends=backends, shapes=shapes, placement=placement
        )
    )


def compile_native(
    source: object,
    *,
    threads: int | None = None,
    backends: Sequence[str] | None = None,
    shapes: object = None,
    placement: "Placement | None" = None,
    dump_passes: str = "",
) -> _core.Model:
    return _core.Model(
        _methods_of(source, shapes),
        _checked_threads(threads),
        _checked_backends(backends),
        placement or placement_of(),
        dump_passes,
    )


def _methods_of(source: object, shapes: object) -> list["_core._MethodSource"]:
    shapes = {} if shapes is None else shapes
    if not isinstance(shapes, Mapping):
        raise _wrong_shapes(shapes)
    by_method = any(isinstance(entry, Mapping) for entry in shapes.values())

    if isinstance(source, Mapping):
        sources = {name: _checked_source(entry) for name, entry in source.items()}
    else:
        sources = dict.fromkeys(shapes if by_method else [MAIN_METHOD], _checked_source(source))
    for name in sources:
        if not isinstance(name, str):
            raise refusal("invalid_argument", f"a method's name is {name!r}; give a string")
    if not by_method:
        shapes = dict.fromkeys(sources, shapes)
    for name in shapes.keys() - sources.keys():
        message = f"shapes are given for the method {name!r}, but there are only {list(sources)}"
        raise refusal("invalid_argument", message)
    return [(name, file, _checked_shapes(shapes.get(name, {}))) for name, file in sources.items()]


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


def _checked_source(source: object) -> str | bytes:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    message = f"expected the path or the bytes of an ONNX file, got {type(source).__name__}"
    if hasattr(source, "SerializeToString"):
        message += "; pass model.SerializeToString()"
    raise refusal("invalid_argument", message)


def _checked_threads(threads: object) -> int:
    if threads is None:
        return 0
    if isinstance(threads, numbers.Integral) and 1 <= int(threads) <= _LARGEST_C_INT:
        return int(threads)
    raise refusal(
        "invalid_argument", f"threads is {threads!r}; give a count from 1, or None for all cores"
    )


def _checked_backends(backends: object) -> list[str]:
    if backends is None:
        return list(_DEFAULT_BACKENDS)
    if isinstance(backends, Sequence) and not isinstance(backends, str):
        names = list(backends)
        if names and all(isinstance(name, str) for name in names):
            return names
    raise refusal(
        "invalid_argument", f'backends is {backends!r}; give a list of names, such as ["cpu"]'
    )
