"""Running one method of a model."""

from collections.abc import Iterable, Mapping

from sprat import _core
from sprat._conversion import conforming_inputs
from sprat._element_types import Array, dtype_named, is_bfloat16
from sprat._outputs import Outputs
from sprat._tensor_spec import TensorSpec


class Method:
    """One of `Model.methods`. It keeps its model loaded. Many threads may run it at once."""

    __slots__ = ("_inputs", "_native", "_outputs", "_positions", "_uses_bfloat16")

    def __init__(self, native: _core.Method) -> None:
        self._native = native
        self._inputs = specs_of(native.inputs)
        self._outputs = specs_of(native.outputs)
        self._positions = {spec.name: index for index, spec in enumerate(self._outputs)}
        self._uses_bfloat16 = any(is_bfloat16(spec.dtype) for spec in self._inputs + self._outputs)

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        """What `run` must be given."""
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """What `run` returns, in order."""
        return self._outputs

    def run(self, inputs: Mapping[str, object]) -> Outputs:
        """Runs it on its inputs, given by name. Other Python threads go on meanwhile.

        A C-contiguous NumPy array of the right type is used as it is. Other layouts, lists,
        scalars and DLPack tensors are converted, as are floats and integers of another width.

        Raises:
            sprat.Error: an input is missing, unknown, or of the wrong type or shape.
        """
        if self._uses_bfloat16:
            return Outputs(self._run_on_bits(inputs), self._positions)
        # Checking the inputs here first would cost more than a small model's whole run.
        try:
            return Outputs(self._native.run(inputs), self._positions)
        except TypeError:
            refused = None
        except _core.Error as error:
            refused = error.with_traceback(None)  # A traceback would keep the inputs alive.
        converted = conforming_inputs(inputs, self._inputs)
        if refused and all(converted[name] is inputs[name] for name in converted):
            raise refused
        return Outputs(self._native.run(converted), self._positions)

    def _run_on_bits(self, inputs: Mapping[str, object]) -> list[Array]:
        bits = {
            name: array.view("uint16") if is_bfloat16(array.dtype) else array
            for name, array in conforming_inputs(inputs, self._inputs).items()
        }
        arrays = self._native.run(bits)
        return [
            array.view(spec.dtype) if is_bfloat16(spec.dtype) else array
            for array, spec in zip(arrays, self._outputs, strict=True)
        ]

    def __str__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self._inputs, self._outputs))
        return f"({inputs}) -> ({outputs})"

    def __repr__(self) -> str:
        return f"<sprat.Method {self}>"


def specs_of(ports: Iterable["_core._Port"]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(name, dtype_named(dtype), None if shape is None else tuple(shape))
        for name, dtype, shape in ports
    )
