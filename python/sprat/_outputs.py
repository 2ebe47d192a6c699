"""The results of one run."""

from collections.abc import Iterator, KeysView

from sprat._element_types import Array
from sprat._tensor_spec import type_text


class Outputs:
    """The arrays that `Model.run` returns, by position or by name.

    Iterating gives the arrays in the model's order, `name in outputs` looks for a name, and
    `dict(outputs)` maps names to arrays. The arrays are the caller's: no later run changes them.
    A sequence is a list of arrays, and an optional without an element is None.
    """

    __slots__ = ("_arrays", "_positions")

    def __init__(self, arrays: list[Array], positions: dict[str, int]) -> None:
        self._arrays = arrays
        self._positions = positions

    def __getitem__(self, key: int | str) -> Array:
        if isinstance(key, str):
            if key not in self._positions:
                raise KeyError(f"no output is named {key!r}; there are {list(self._positions)}")
            key = self._positions[key]
        return self._arrays[key]

    def __iter__(self) -> Iterator[Array]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def keys(self) -> KeysView[str]:
        """The outputs' names, in the model's order."""
        return self._positions.keys()

    def __repr__(self) -> str:
        types = (f"{name}: {_shown(value)}" for name, value in dict(self).items())
        return f"<sprat.Outputs {', '.join(types)}>"


def _shown(value: Array | list[Array] | None) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return "None" if value is None else type_text(value.dtype, value.shape)
