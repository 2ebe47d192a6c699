"""Running one method of a model."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from sprat import _core
from sprat._calls import Profile, Signal, begin, finish, finish_later
from sprat._conversion import checked_outputs, conforming_inputs
from sprat._device_array import DeviceArray
from sprat._element_types import Array, dtype_named, is_bfloat16
from sprat._outputs import Outputs
from sprat._tensor_spec import TensorSpec

if TYPE_CHECKING:
    from sprat._core import Statistics, _Resident
    from sprat._stored import Stored


class Method:
    """One of `Model.methods`. It keeps its model loaded. Many threads may run it at once."""

    __slots__ = (
        "_inputs",
        "_name",
        "_native",
        "_outputs",
        "_positions",
        "_stored",
        "_uses_bfloat16",
    )

    def __init__(self, stored: "Stored", name: str) -> None:
        self._stored, self._name = stored, name
        self._native = native = stored.native.method(name)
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

    @property
    def statistics(self) -> "Statistics":
        """What the run that ended last has asked of the GPU."""
        return self._native.statistics()

    def run(
        self,
        inputs: Mapping[str, object],
        *,
        out: Mapping[str, Array] | None = None,
        on_device: bool = False,
        signal: Signal | None = None,
        profile: Profile | None = None,
    ) -> Outputs:
        """Runs it on its inputs, given by name. Other Python threads go on meanwhile.

        A C-contiguous NumPy array of the right type is used as it is. Other layouts, lists,
        scalars and DLPack tensors are converted, as are floats and integers of another width.
        On the main thread, Ctrl-C cancels it.

        Args:
            inputs: each input by its name.
            out: arrays to write any of the outputs into, of exactly their type and shape.
            on_device: leave the other outputs on the GPU, as `sprat.vulkan.DeviceArray`s. Inputs
                may be those too.
            signal: aborts the run, or times it out.
            profile: gets the time of each step.

        Raises:
            sprat.Error: an input is missing, unknown, or of the wrong type or shape.
        """
        if (
            self._uses_bfloat16
            or on_device
            or out is not None
            or signal is not None
            or profile is not None
        ):
            work = self._running(inputs, out, on_device)
            return finish(begin(signal, profile), work)
        # Checking the inputs here first would cost more than a small model's whole run.
        try:
            return Outputs(self._native.run(inputs), self._positions)
        except TypeError:
            refused = None
        except _core.Error as error:
            refused = error.with_traceback(None)  # A traceback would keep the inputs alive.
        if _on_device(inputs):
            return finish(begin(), self._running(inputs, None, False))
        converted = conforming_inputs(inputs, self._inputs)
        if refused and all(converted[name] is inputs[name] for name in converted):
            raise refused
        return Outputs(self._native.run(converted), self._positions)

    def run_async(
        self,
        inputs: Mapping[str, object],
        *,
        out: Mapping[str, Array] | None = None,
        on_device: bool = False,
        signal: Signal | None = None,
        profile: Profile | None = None,
    ) -> Future[Outputs]:
        """As `run`, on a thread of its own. The arrays must not change until it is done."""
        work = self._running(inputs, out, on_device)
        return finish_later(begin(signal, profile), work)

    def _running(
        self, inputs: Any, out: object, on_device: bool
    ) -> Callable[[_core.Call], Outputs]:
        """Checks the arguments, and gives the work that is left."""
        if resident := _on_device(inputs):
            inputs = {name: value for name, value in inputs.items() if name not in resident}
        feeds = conforming_inputs(inputs, self._inputs)
        lent = checked_outputs(out, self._outputs, feeds)

        def work(call: _core.Call) -> Outputs:
            made = self._native.run_call(
                _as_bits(feeds), resident, _as_bits(lent), bool(on_device), call
            )
            arrays = [
                lent[spec.name] if array is None else _from_native(array, spec)
                for array, spec in zip(made, self._outputs, strict=True)
            ]
            return Outputs(arrays, self._positions)

        return work

    def __reduce__(self) -> tuple[Any, ...]:
        return Method, (self._stored, self._name)

    def __str__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self._inputs, self._outputs))
        return f"({inputs}) -> ({outputs})"

    def __repr__(self) -> str:
        return f"<sprat.Method {self}>"


def _as_bits(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {
        name: array.view("uint16") if is_bfloat16(array.dtype) else array
        for name, array in arrays.items()
    }


def _on_device(inputs: object) -> dict[str, "_Resident"]:
    values = inputs.items() if isinstance(inputs, Mapping) else ()
    return {name: value._resident() for name, value in values if isinstance(value, DeviceArray)}


def _from_native(array: "Array | _Resident", spec: TensorSpec) -> Any:
    if isinstance(array, tuple):
        return DeviceArray(array)
    return array.view(spec.dtype) if is_bfloat16(spec.dtype) else array


def specs_of(ports: Iterable["_core._Port"]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(name, dtype_named(dtype), None if shape is None else tuple(shape))
        for name, dtype, shape in ports
    )
