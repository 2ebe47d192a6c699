"""A loaded model: one or more methods over one set of weights."""

from collections.abc import Mapping
from types import MappingProxyType

from sprat import _core
from sprat._errors import refusal
from sprat._method import Method
from sprat._outputs import Outputs
from sprat._tensor_spec import TensorSpec

MAIN_METHOD = "main"


class Model:
    """A compiled model, made by `sprat.load`. Many threads may run one model at once.

    `inputs`, `outputs` and `run` are those of its only method, or else of the one called "main".
    """

    __slots__ = ("__weakref__", "_main", "_methods", "_native")

    def __init__(self, native: _core.Model) -> None:
        if not isinstance(native, _core.Model):
            raise TypeError("a sprat.Model is made by sprat.load")
        self._native = native
        names = native.method_names
        self._methods = {name: Method(native.method(name)) for name in names}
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

    def run(self, inputs: Mapping[str, object]) -> Outputs:
        """Runs the model on its inputs, given by name. See `Method.run`."""
        return (self._main or self._main_method()).run(inputs)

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
