"""What a model and its methods have in common, and how it goes into a pickle."""

import pickle
from pathlib import Path
from typing import Any, NoReturn, SupportsIndex

from sprat import _core
from sprat._calls import begin
from sprat._compile import Recipe
from sprat._errors import refusal
from sprat._sources import checked_source

_OUT_OF_BAND_PROTOCOL = 5


def _refuse_closed() -> NoReturn:
    raise refusal("invalid_handle", "the model was closed; load it again")


class _Closed:
    def __getattr__(self, name: str) -> NoReturn:
        _refuse_closed()


CLOSED: Any = _Closed()


def opened(native: _core.Model) -> _core.Model:
    if native is CLOSED:
        _refuse_closed()
    return native


class Stored:
    """`recipe` is kept only for a model that compiles late, which has no binary to pickle."""

    __slots__ = ("native", "recipe", "stamps")

    def __init__(self, native: _core.Model, recipe: Recipe | None = None) -> None:
        self.native, self.recipe = native, recipe and recipe.from_anywhere()
        self.stamps = _stamps(self.recipe) if self.recipe else {}

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if self.recipe:
            return _from_recipe, (self.recipe, self.stamps)
        data = _core.save_bytes(opened(self.native), begin())
        out_of_band = int(protocol) >= _OUT_OF_BAND_PROTOCOL
        return _from_binary, (pickle.PickleBuffer(data) if out_of_band else data,)


def compiled(recipe: Recipe, call: _core.Call) -> Stored:
    native = _core.compile(recipe, call)
    return Stored(native, recipe if native.compiles_late else None)


def _stamps(recipe: Recipe) -> dict[str, tuple[int, int]]:
    files = [file for _, file, *_ in recipe.methods if isinstance(file, str)]
    states = {each: Path(each).stat() for file in files for each in _core.files_of(file)}
    return {file: (state.st_size, state.st_mtime_ns) for file, state in states.items()}


def _from_recipe(recipe: Recipe, stamps: dict[str, tuple[int, int]]) -> Stored:
    stored = compiled(recipe, begin())
    for file, stamp in stamps.items():
        if stored.stamps.get(file) != stamp:
            message = f"{file}: it has changed since the pickled model was loaded; load that again"
            raise refusal("io", message)
    return stored


def _from_binary(data: object) -> Stored:
    return Stored(_core.load_binary(checked_source(data), None, [], {}, begin()))
