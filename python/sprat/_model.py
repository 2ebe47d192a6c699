"""Loading a model and running it."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from sprat import _core
from sprat._conversion import conforming_inputs
from sprat._element_types import Array, dtype_named, is_bfloat16
from sprat._errors import refusal
from sprat._outputs import Outputs
from sprat._tensor_spec import TensorSpec

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

_DEFAULT_BACKENDS = ("cpu",)
_LARGEST_C_INT = 2**31 - 1


class Model:
    """A compiled model, made by `sprat.load`. Many threads may run one model at once."""

    __slots__ = ("__weakref__", "_inputs", "_native", "_outputs", "_positions", "_uses_bfloat16")

    def __init__(self, native: _core.Model) -> None:
        if not isinstance(native, _core.Model):
            raise TypeError("a sprat.Model is made by sprat.load")
        self._native = native
        self._inputs = _specs(native.inputs)
        self._outputs = _specs(native.outputs)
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
        """Runs the model on its inputs, given by name. Other Python threads go on meanwhile.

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

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self._inputs, self._outputs))
        return f"<sprat.Model ({inputs}) -> ({outputs})>"


def load(
    source: Source, *, threads: int | None = None, backends: Sequence[str] | None = None
) -> Model:
    """Compiles an ONNX model.

    Args:
        source: the path of an ONNX file, or the file's bytes.
        threads: how many threads work on a run. The default is one for each core that the
            process may use. Results do not depend on it.
        backends: back ends in order of preference. The default is `["cpu"]`; `["reference"]`
            runs plain, slow loops.

    Raises:
        sprat.Error: the file is unreadable or invalid, or uses operators that sprat lacks.
    """
    return Model(compile_native(source, threads=threads, backends=backends))


def compile_native(
    source: Source, *, threads: int | None, backends: Sequence[str] | None, dump_passes: str = ""
) -> _core.Model:
    return _core.Model(
        _checked_source(source), _checked_threads(threads), _checked_backends(backends), dump_passes
    )


def _specs(ports: Iterable["_core._Port"]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(name, dtype_named(dtype), None if shape is None else tuple(shape))
        for name, dtype, shape in ports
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
