"""Running one method of a model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sprat import _core
from sprat._calls import Profile, Signal, begin, finish, finish_later
from sprat._conversion import checked_outputs, conforming_inputs
from sprat._device_array import DeviceArray
from sprat._element_types import STRING, Array, dtype_named, is_bfloat16
from sprat._errors import refusal
from sprat._forms import carried_output, input_carriers, is_carried
from sprat._outputs import Outputs
from sprat._state import State, native_state
from sprat._tensor_spec import TensorSpec

if TYPE_CHECKING:
    from sprat._core import Statistics, _Resident
    from sprat._stored import Stored


class Method:
    """One of `Model.methods`. It keeps its model loaded. Many threads may run it at once."""

    __slots__ = (
        "_carried_inputs",
        "_carried_outputs",
        "_inputs",
        "_name",
        "_native",
        "_needs_conversion",
        "_outputs",
        "_positions",
        "_stored",
    )

    def __init__(self, stored: "Stored", name: str) -> None:
        self._stored, self._name = stored, name
        self._native = native = stored.native.method(name)
        self._inputs = specs_of(native.inputs)
        self._outputs = specs_of(native.outputs)
        self._positions = {spec.name: index for index, spec in enumerate(self._outputs)}
        self._carried_inputs = {spec.name: spec for spec in self._inputs if is_carried(spec)}
        self._carried_outputs = {spec.name: spec for spec in self._outputs if is_carried(spec)}
        self._needs_conversion = any(
            is_bfloat16(spec.dtype) or is_carried(spec) for spec in self._inputs + self._outputs
        )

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
        state: State | None = None,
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
            state: for a model with tied inputs. It changes only if the run succeeds.
            out: arrays to write any of the outputs into, of exactly their type and shape.
            on_device: leave the other outputs on the GPU, as `sprat.vulkan.DeviceArray`s. Inputs
                may be those too.
            signal: aborts the run, or times it out.
            profile: gets the time of each step.

        Raises:
            sprat.Error: an input is missing, unknown, or of the wrong type or shape.
        """
        if (
            self._needs_conversion
            or on_device
            or out is not None
            or signal is not None
            or profile is not None
        ):
            work = self._running(inputs, state, out, on_device)
            return finish(begin(signal, profile), work)
        kept = None if state is None else native_state(state)
        # Checking the inputs here first would cost more than a small model's whole run.
        try:
            return Outputs(self._native.run(inputs, kept), self._positions)
        except TypeError:
            refused = None
        except _core.Error as error:
            refused = error.with_traceback(None)  # A traceback would keep the inputs alive.
        if _on_device(inputs):
            return finish(begin(), self._running(inputs, state, None, False))
        converted = conforming_inputs(inputs, self._inputs)
        if refused and all(converted[name] is inputs[name] for name in converted):
            raise refused
        return Outputs(self._native.run(converted, kept), self._positions)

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
        work = self._running(inputs, state, out, on_device)
        return finish_later(begin(signal, profile), work)

    def _running(
        self, inputs: Any, state: object, out: object, on_device: bool
    ) -> Callable[[_core.Call], Outputs]:
        """Checks the arguments, and gives the work that is left."""
        if resident := _on_device(inputs):
            inputs = {name: value for name, value in inputs.items() if name not in resident}
        feeds = self._feeds(inputs)
        kept = native_state(state)
        lent = checked_outputs(out, self._outputs, feeds)
        for name, spec in self._carried_outputs.items():
            if on_device or name in lent:
                raise refusal(
                    "invalid_argument",
                    f"the output {spec} is no plain tensor, so it cannot be left on the device "
                    "or written into `out`",
                )

        def work(call: _core.Call) -> Outputs:
            made = self._native.run_call(
                as_bits(feeds), resident, as_bits(lent), bool(on_device), call, kept
            )
            items: Any = iter(made[len(self._outputs) :])
            arrays = [
                lent[spec.name] if array is None else self._result(array, spec, items)
                for array, spec in zip(made, self._outputs, strict=False)
            ]
            return Outputs(arrays, self._positions)

        return work

    def _feeds(self, inputs: Any) -> dict[str, Array]:
        carried = self._carried_inputs
        if not (carried and isinstance(inputs, Mapping)):
            return conforming_inputs(inputs, self._inputs)
        plain = {name: value for name, value in inputs.items() if name not in carried}
        feeds = conforming_inputs(plain, self._inputs)
        carriers = input_carriers(inputs, list(carried.values()))
        if clash := feeds.keys() & carriers.keys():
            message = f'input "{min(clash)}" has the name of an item of another input'
            raise refusal("invalid_input", message)
        return feeds | carriers

    def _result(self, array: Any, spec: TensorSpec, items: Iterator[Array]) -> Any:
        if spec.name in self._carried_outputs:
            return carried_output(array, spec, items)
        return _from_native(array, spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return Method, (self._stored, self._name)

    def __str__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self._inputs, self._outputs))
        return f"({inputs}) -> ({outputs})"

    def __repr__(self) -> str:
        return f"<sprat.Method {self}>"


def as_bits(arrays: Mapping[str, Array]) -> dict[str, Array]:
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
    """As the model declares them: the items of sequences and optionals are left out."""
    return tuple(_spec_of(*port) for port in ports if port[3] != "item")


def _spec_of(name: str, dtype: str | None, shape: list[int | str] | None, form: str) -> TensorSpec:
    *holders, element = form.split() or [dtype or "void"]
    spec = TensorSpec(
        name,
        dtype_named(element),
        None if shape is None or holders else tuple(shape),
        is_sequence="sequence" in holders,
        is_optional="optional" in holders,
    )
    # The last axis is that of each string's bytes.
    return replace(spec, shape=spec.shape[:-1]) if spec.dtype == STRING and spec.shape else spec
