"""Reads the ONNX files that `sprat optimize` writes, and writes graphs as ONNX files."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

import numpy as np
import onnx

from sprat import _core
from sprat._element_types import Array
from sprat._errors import refusal
from sprat._files import commit, is_part_of, staged
from sprat._quantize.graph import Graph, Node, nodes_within

# A protobuf holds 2 GiB, and the nodes need some of that.
_MOST_INTERNAL_BYTES = 2_000_000_000
# Shape inference reads shapes and axes only from the model's own file.
_SMALLEST_EXTERNAL_TENSOR = 1024
# So that engines can map each tensor.
_EXTERNAL_ALIGNMENT = 4096
_DIGEST_DIGITS = 16


def read_graph(path: Path) -> Graph:
    """External data is mapped, so the files may be removed afterwards."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    body = model.graph
    graph = Graph(model, [_node_of(node) for node in body.node], {}, {}, set())
    for value in (*body.input, *body.value_info, *body.output):
        graph.names.add(value.name)
        tensor = value.type.tensor_type
        if tensor.elem_type == onnx.TensorProto.FLOAT:
            sizes = (n.dim_value if n.HasField("dim_value") else None for n in tensor.shape.dim)
            graph.shapes[value.name] = tuple(sizes)
    for node in nodes_within(body):
        graph.names.update([node.name, *node.input, *node.output])
    mapped: dict[str, Array] = {}
    for weight in body.initializer:
        graph.names.add(weight.name)
        graph.set_constant(weight.name, _values_of(weight, path.parent, mapped))
    del body.node[:], body.initializer[:], body.value_info[:]
    return graph


def _node_of(node: onnx.NodeProto) -> Node:
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    return Node(node.op_type, node.name, list(node.input), list(node.output), attributes)


def _values_of(weight: onnx.TensorProto, folder: Path, mapped: dict[str, Array]) -> Array:
    if weight.data_location != onnx.TensorProto.EXTERNAL:
        return onnx.numpy_helper.to_array(weight)
    place = {entry.key: entry.value for entry in weight.external_data}
    if place["location"] not in mapped:
        mapped[place["location"]] = np.asarray(np.memmap(folder / place["location"], mode="r"))
    dtype = onnx.helper.tensor_dtype_to_np_dtype(weight.data_type)
    return np.ndarray(tuple(weight.dims), dtype, mapped[place["location"]], int(place["offset"]))


def replace_model(graph: Graph, path: Path, source: Path, *, external_data: bool) -> Path | None:
    """As `write_graph`, and then removes the external data of the model that it replaced."""
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    earlier = _own_data(target)
    try:
        data = write_graph(graph, target, external_data=external_data)
    except OSError as error:
        raise refusal("io", f"{path}: cannot write: {error.strerror}") from error
    for stale in earlier:
        with contextlib.suppress(OSError):  # It only takes space.
            if stale != data and not is_part_of(stale, source):
                stale.unlink()
    return data


def write_graph(graph: Graph, path: Path, *, external_data: bool) -> Path | None:
    """Writes it whole or not at all. Returns the file of its external data, if it has one."""
    model = onnx.ModelProto()
    model.CopyFrom(graph.shell)
    for node in graph.nodes:
        made = onnx.helper.make_node(node.op, node.inputs, node.outputs, node.name)
        if node.domain:
            made.domain = node.domain
        for name, value in node.attributes.items():
            # An empty list does not show its type.
            kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
            made.attribute.append(onnx.helper.make_attribute(name, value, attr_type=kind))
        model.graph.node.append(made)
    domains = {node.domain for node in graph.nodes} - {"", *(o.domain for o in model.opset_import)}
    model.opset_import.extend(onnx.helper.make_opsetid(domain, 1) for domain in sorted(domains))

    external_data |= sum(each.nbytes for each in graph.constants.values()) > _MOST_INTERNAL_BYTES
    outside = {}
    for name, values in graph.constants.items():
        if external_data and values.nbytes >= _SMALLEST_EXTERNAL_TENSOR:
            outside[name] = values
        else:
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    with staged(path.parent) as file:
        data = _write_data(outside, path, model.graph) if outside else None
        file.write(model.SerializeToString())
        commit(file, path)
    return data


def _write_data(weights: dict[str, Array], path: Path, body: onnx.GraphProto) -> Path:
    """It is named by its contents, so that an older model at `path` keeps its own until the end."""
    digest, offsets = hashlib.sha256(), []
    with staged(path.parent) as file:
        for values in weights.values():
            file.write(bytes(-file.tell() % _EXTERNAL_ALIGNMENT))
            offsets.append(file.tell())
            contents = np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
            file.write(contents)
            digest.update(contents)
        data = path.with_name(f"{path.name}.{digest.hexdigest()[:_DIGEST_DIGITS]}.data")
        commit(file, data)
    for (name, values), offset in zip(weights.items(), offsets, strict=True):
        weight = body.initializer.add(
            name=name,
            dims=values.shape,
            data_type=onnx.helper.np_dtype_to_tensor_dtype(values.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for key, value in (("location", data.name), ("offset", offset), ("length", values.nbytes)):
            weight.external_data.add(key=key, value=str(value))
    return data


def _own_data(path: Path) -> list[Path]:
    try:
        names = [Path(file).name for file in _core.files_of(str(path))]
    except _core.Error:
        return []  # There is no file, or it is no model.
    ours = re.compile(rf"{re.escape(path.name)}\.[0-9a-f]{{{_DIGEST_DIGITS}}}\.data")
    return [path.with_name(name) for name in names if ours.fullmatch(name)]
