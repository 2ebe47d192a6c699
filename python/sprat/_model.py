"""A loaded model: one or more methods over one set of weights."""

import os
from collections.abc import Mapping
from concurrent.futures import Future
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from sprat import _core
from sprat._calls import Profile, Signal, begin, finish
from sprat._compile import MAIN_METHOD
from sprat._element_types import Array
from sprat._errors import refusal
from sprat._method import Method, specs_of
from sprat._outputs import Outputs
from sprat._state import State
from sprat._stored import CLOSED, Stored, opened
from sprat._tensor_spec import TensorSpec

if TYPE_CHECKING:
    from sprat._core import Statistics


class Model:
    """A compiled model, made by `sprat.load`. Many threads may run one model at once.

    `inputs`, `outputs` and `run` are those of its only method, or else of the one called "main".
    """

    __slots__ = ("__weakref__", "_main", "_methods", "_native", "_stored")

    def __init__(self, stored: Stored) -> None:
        if not isinstance(stored, Stored):
            raise TypeError("a sprat.Model is made by sprat.load")
        self._stored, self._native = stored, stored.native
        names = stored.native.method_names
        self._methods = {name: Method(stored, name) for name in names}
        self._main = self._methods.get(names[0] if len(names) == 1 else MAIN_METHOD)

    @property
    def methods(self) -> Mapping[str, Method]:
        """Each method by its name."""
        return MappingProxyType(self._methods)

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        """What `run` must be given."""
        return self._main_method().inputs

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """What `run` returns, in order."""
        return self._main_method().outputs

    @property
    def statistics(self) -> "Statistics":
        """What the run that ended last has asked of the GPU."""
        return self._main_method().statistics

    def run(
        self,
        inputs: Mapping[str, object],
        *,
        state: State | None = None,
        out: Mapping[str, Array] | None = None,
        on_device: bool = False,
        signal: Signal | None = None,
        profile: Profile | None = None,
    ) -> Outputs:
        """Runs the model on its inputs, given by name. See `Method.run`."""
        method = self._main or self._main_method()
        return method.run(
            inputs, state=state, out=out, on_device=on_device, signal=signal, profile=profile
        )

    def run_async(
        self,
        inputs: Mapping[str, object],
        *,
        state: State | None = None,
        out: Mapping[str, Array] | None = None,
        on_device: bool = False,
        signal: Signal | None = None,
        profile: Profile | None = None,
    ) -> Future[Outputs]:
        """As `run`, on a thread of its own. The arrays must not change until it is done."""
        return self._main_method().run_async(
            inputs, state=state, out=out, on_device=on_device, signal=signal, profile=profile
        )

    def new_state(self) -> State:
        """The tied inputs of all its methods, as they are before any run: see `load`'s `state`.

        Each is zeros. A dynamic size is 0, unless the model names it as one of another input.
        """
        native = _core.State(opened(self._native))
        return State(native, specs_of(native.tensors))

    def save(self, path: str | os.PathLike[str], *, signal: Signal | None = None) -> None:
        """Writes a context binary. An older file is replaced only once the new one is whole."""
        name, native = os.fsdecode(path), opened(self._native)
        finish(begin(signal), lambda call: _core.save_file(native, name, call))

    def to_bytes(self) -> bytes:
        """The context binary that `save` would write."""
        return _core.save_bytes(opened(self._native), begin())

    def self_test(self, *, signal: Signal | None = None) -> float:
        """Runs the samples that it was compiled with, on the devices that it has here.

        Returns:
            The largest error, as a share of what is allowed: from 0 to 1.

        Raises:
            sprat.Error: with the code "self_test_failed" for wrong results, or "device_failed"
                if a driver refuses the work. Load the binary again with `use_fallback=True`.
                The code is "invalid_argument" if it was compiled without `self_test`.
        """
        native = opened(self._native)
        return finish(begin(signal), lambda call: _core.self_test(native, call))

    def trim(self) -> None:
        """Frees the working memory that is kept between runs."""
        self._native.trim()

    def close(self) -> None:
        """Frees the model now, or as soon as the runs in progress end. A `with` block does too."""
        self._stored.native = self._native = CLOSED
        for method in self._methods.values():
            method._native = CLOSED

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._stored,)

    def _main_method(self) -> Method:
        if self._main is None:
            names = ", ".join(f'"{name}"' for name in self._methods)
            message = f"the model has the methods {names}; choose one with model.methods[NAME]"
            raise refusal("invalid_argument", message)
        return self._main

    def __repr__(self) -> str:
        if len(self._methods) == 1:
            return f"<sprat.Model {self._main_method()}>"
        methods = "; ".join(f"{name}{method}" for name, method in self._methods.items())
        return f"<sprat.Model {methods}>"
