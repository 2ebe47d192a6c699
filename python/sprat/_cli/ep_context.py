"""A QNN binary as an ONNX file, for ONNX Runtime's QNN provider."""

from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import helper

from sprat._errors import refusal
from sprat._model import Model
from sprat._tensor_spec import TensorSpec

if TYPE_CHECKING:
    from sprat._core import QnnBinary

# A protobuf holds 2 GiB.
_MOST_BYTES = 2_000_000_000


class _Glue:
    """The nodes between the model's inputs and outputs and QNN's ports."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.types: list[onnx.ValueInfoProto] = []

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"sprat_glue{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        return self.add("Constant", value=onnx.numpy_helper.from_array(np.array(values, dtype)))

    def into(self, port: str, spec: TensorSpec, axis_size: int) -> None:
        value = spec.name
        if axis_size:
            wrapped = self.add("Add", value, self.constant(axis_size, spec.dtype))
            is_negative = self.add("Less", value, self.constant(0, spec.dtype))
            value = self.add("Where", is_negative, wrapped, value)
        if spec.dtype == np.int64:
            value = self.add("Cast", value, to=onnx.TensorProto.INT32)
        shape = [int(np.prod(_shape(spec)))] if axis_size else _shape(spec) or [1]
        self.add("Reshape", value, self.constant(shape), output=port)
        self.types.append(_port_type(port, spec, shape))

    def out_of(self, port: str, spec: TensorSpec) -> None:
        self.types.append(_port_type(port, spec, _shape(spec) or [1]))
        value = self.add("Cast", port, to=helper.np_dtype_to_tensor_dtype(spec.dtype))
        self.add("Reshape", value, self.constant(_shape(spec)), output=spec.name)


def _shape(spec: TensorSpec) -> list[int]:
    return [int(size) for size in spec.shape or ()]


def _type(name: str, dtype: Any, shape: Any) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def _port_type(port: str, spec: TensorSpec, shape: list[int]) -> onnx.ValueInfoProto:
    return _type(port, np.dtype(np.int32) if spec.dtype == np.int64 else spec.dtype, shape)


def ep_context_model(model: Model, binary: "QnnBinary") -> bytes:
    graph = binary["graphs"][0]
    if (
        len(model.methods) != 1
        or graph["method"] is None
        or len(graph["outputs"]) != len(model.outputs)
    ):
        message = (
            "an EPContext file holds one method that runs wholly on the NPU, where each output is "
            "a result of its own; `sprat inspect --backends qnn,cpu` shows where the nodes go"
        )
        raise refusal("unsupported", message)
    if len(binary["bytes"]) > _MOST_BYTES:
        raise refusal(
            "unsupported", "the QNN binary is too large for an ONNX file; use --format qnn"
        )

    # A port has the name of the model's input or output only if it has its type and shape too.
    glue = _Glue()
    for name, position, axis_size in graph["inputs"]:
        if name != (spec := model.inputs[position or 0]).name:
            glue.into(name, spec, axis_size)
    glue.nodes.append(
        helper.make_node(
            "EPContext",
            [name for name, _, _ in graph["inputs"]],
            [name for name, _, _ in graph["outputs"]],
            name=graph["name"],
            domain="com.microsoft",
            ep_cache_context=binary["bytes"],
            embed_mode=1,
            main_context=1,
            partition_name=graph["name"],
            source="QNN",
        )
    )
    for name, position, _ in graph["outputs"]:
        if name != (spec := model.outputs[position or 0]).name:
            glue.out_of(name, spec)
    inputs, outputs = (
        [_type(spec.name, spec.dtype, spec.shape) for spec in specs]
        for specs in (model.inputs, model.outputs)
    )
    body = helper.make_graph(glue.nodes, "qnn", inputs, outputs, value_info=glue.types)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    made = helper.make_model(body, opset_imports=opsets, ir_version=8, producer_name="sprat")
    return bytes(made.SerializeToString())
