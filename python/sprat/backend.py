"""ONNX's standard back-end interface (`onnx.backend.base`), for its test suite and other tools.

Needs the `onnx` package. Keyword arguments `threads`, `backends` and `seed` are
those of `sprat.load`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from sprat._errors import refusal
from sprat._load import load
from sprat._model import Model

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

# ONNX's test runner passes options of its own, such as tolerances, along with ours.
_LOAD_OPTIONS = ("threads", "backends", "seed")


class _PreparedModel(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._result = base.namedtupledict("Outputs", [spec.name for spec in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        names = [spec.name for spec in self._model.inputs]
        return self._result(*self._model.run(_by_name(inputs, names)))


def supports_device(device: str) -> bool:
    """Whether `device` is "CPU", the only one of ONNX's devices that sprat runs on."""
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
    """Compiles a model. The result's `run` takes inputs in order or by name."""
    if not supports_device(device):
        raise refusal("unsupported", f'sprat does not run on the device "{device}"; use "CPU"')
    options = {name: kwargs[name] for name in _LOAD_OPTIONS if name in kwargs}
    return _PreparedModel(load(model.SerializeToString(), **options))


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
    """Whether sprat offers `device`. What a model needs and sprat lacks is `prepare`'s error.

    ONNX's runner skips a model that is called incompatible, which would hide the failure.
    """
    return supports_device(device)


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    """Compiles a model and runs it once."""
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Any,
    device: str = "CPU",
    outputs_info: object = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Runs one operator, at `opset_version` or the newest. Output types are inferred."""
    given = _by_name(inputs, [name for name in node.input if name])
    arrays = {name: np.asarray(value) for name, value in given.items()}
    graph = onnx.helper.make_graph(
        [node],
        node.op_type,
        inputs=[
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ],
        outputs=[onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
    opsets = [onnx.helper.make_opsetid("", version)]
    if node.domain:
        opsets.append(onnx.helper.make_opsetid(node.domain, 1))
    model = onnx.shape_inference.infer_shapes(onnx.helper.make_model(graph, opset_imports=opsets))
    return run_model(model, arrays, device, **kwargs)


def _by_name(inputs: Any, names: Sequence[str]) -> Mapping[str, object]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise refusal(
            "invalid_input", f"expected {len(names)} inputs ({', '.join(names)}), got {len(values)}"
        )
    return dict(zip(names, values, strict=True))
