"""Tensors that last from run to run."""

from typing import Any

from sprat import _core
from sprat._conversion import conforming_inputs
from sprat._element_types import Array, is_bfloat16
from sprat._errors import refusal
from sprat._tensor_spec import TensorSpec


class State:
    """The inputs that `load(state=...)` has tied to outputs, as the runs so far have left them.

    `Model.new_state` makes one. It serves one call at a time, and a call that fails leaves it as
    it was. `state[name]` gives a copy of a tensor, and `state[name] = array` replaces it.
    """

    __slots__ = ("_native", "_tensors")

    def __init__(self, native: _core.State, tensors: tuple[TensorSpec, ...]) -> None:
        self._native, self._tensors = native, tensors

    @property
    def tensors(self) -> tuple[TensorSpec, ...]:
        """What it holds, by the names of the inputs."""
        return self._tensors

    def reset(self) -> None:
        """Makes it as it was at first, and frees its memory."""
        self._native.reset()

    def __getitem__(self, name: str) -> Array:
        dtype = self._spec(name).dtype
        return self._native.read(name).view(dtype)

    def __setitem__(self, name: str, value: object) -> None:
        array = conforming_inputs({name: value}, [self._spec(name)])[name]
        self._native.write({name: array.view("uint16") if is_bfloat16(array.dtype) else array})

    def _spec(self, name: str) -> TensorSpec:
        for spec in self._tensors:
            if spec.name == name:
                return spec
        raise KeyError(f"the state has no tensor {name!r}; the first is {self._tensors[0].name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a sprat.State belongs to one loaded model; pickle its tensors instead")

    def __repr__(self) -> str:
        return f"<sprat.State of {len(self._tensors)} tensors>"


def native_state(state: object) -> _core.State | None:
    if state is None or isinstance(state, State):
        return None if state is None else state._native
    message = f"state is a {type(state).__name__}; give what the model's new_state() returns"
    raise refusal("invalid_argument", message)
