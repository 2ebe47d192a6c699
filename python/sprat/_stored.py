"""What a model and its methods have in common, and how it goes into a pickle."""

import pickle
from typing import Any, SupportsIndex

from sprat import _core
from sprat._calls import begin
from sprat._compile import Recipe
from sprat._sources import checked_source

_OUT_OF_BAND_PROTOCOL = 5


class Stored:
    """`recipe` is kept only for a model that compiles late, which has no binary to pickle."""

    __slots__ = ("native", "recipe")

    def __init__(self, native: _core.Model, recipe: Recipe | None = None) -> None:
        self.native, self.recipe = native, recipe

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if self.recipe:
            return compiled, (self.recipe.from_anywhere(), None)
        data = _core.save_bytes(self.native, begin())
        out_of_band = int(protocol) >= _OUT_OF_BAND_PROTOCOL
        return _from_binary, (pickle.PickleBuffer(data) if out_of_band else data,)


def compiled(recipe: Recipe, call: _core.Call | None) -> Stored:
    native = _core.compile(recipe, call or begin())
    return Stored(native, recipe if native.compiles_late else None)


def _from_binary(data: object) -> Stored:
    return Stored(_core.load_binary(checked_source(data), None, [], {}, begin()))
