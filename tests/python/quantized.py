"""Runs `sprat quantize` on a small model, and judges the file with ONNX's checker and Runtime."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from optimized import session
from small_models import parse, random


def write_samples(samples, folder="samples"):
    Path(folder).mkdir(exist_ok=True)
    for index, sample in enumerate(samples):
        np.savez(f"{folder}/{index:03}.npz", **sample)


def normal_samples(*shape, count=4, seed=100):
    return [{"x": random(*shape, seed=seed + index)} for index in range(count)]


def decibels(actual, expected):
    expected = np.asarray(expected, float)
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.square(expected).sum() / np.square(actual - expected).sum())


def floats(values):
    return np.array(values, np.float32)


def unsaturated(path):
    """The same model with unsigned weights, as ONNX Runtime's signed products saturate on AVX2."""
    model = onnx.load(path)
    weights = {each.name: each for each in model.graph.initializer}
    for node in model.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMulInteger" else None
        if weight is None or weight.data_type != onnx.TensorProto.INT8:
            continue
        node.input.extend([""] * (4 - len(node.input)))
        for index in (1, 3):
            name = node.input[index]
            values = onnx.numpy_helper.to_array(weights[name]) if name else np.array(0)
            node.input[index] = f"{node.output[0]} unsigned {index}"
            shifted = np.asarray(values.astype(int) + 128, np.uint8)
            model.graph.initializer.append(onnx.numpy_helper.from_array(shifted, node.input[index]))
    return model.SerializeToString()


class Quantized:
    """Works in the current folder. Without samples, there is no --calibration."""

    def __init__(self, command, text, weights, samples, *options, opset=20):
        model = parse(text, **weights)
        model.opset_import[0].version = opset
        onnx.save(model, "model.onnx")
        if samples:
            write_samples(samples)
            options = (*options, "--calibration", "samples")
        finished = command(
            "quantize", "model.onnx", "-o", "out.onnx", "--threads", 1, "--json", *options
        )
        onnx.checker.check_model("out.onnx", full_check=True)
        self.report = json.loads(finished.out)
        self.layers = {layer["name"]: layer for layer in self.report["layers"]}
        self.left_in_float = {node["name"]: node["reason"] for node in self.report["left_in_float"]}
        graph = onnx.load("out.onnx").graph
        self.nodes = {node.name: node for node in graph.node}
        self.operators = Counter(node.op_type for node in graph.node)
        self.constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output}
        self._before, self._after = session("model.onnx"), session(unsaturated("out.onnx"))

    def run(self, inputs):
        return self._after.run(None, inputs)[0]

    def expected(self, inputs):
        return self._before.run(None, inputs)[0]

    def clarity(self, inputs):
        return decibels(self.run(inputs), self.expected(inputs))

    def stored(self, tensor):
        """The integers (None for an activation), scale and zero point behind a tensor."""
        node = self._producers[tensor]
        assert node.op_type == "DequantizeLinear"
        return [self.constants.get(name) for name in node.input]

    def operand(self, node, index):
        return self.stored(self.nodes[node].input[index])

    def range_of(self, tensor):
        _, scale, zero_point = self.stored(tensor)
        return (np.array([0, np.iinfo(zero_point.dtype).max]) - int(zero_point)) * scale

    def float_operators(self):
        """Those that give floats, and are not between a dequantise and a quantise."""
        model = onnx.shape_inference.infer_shapes(onnx.load("out.onnx"))
        graph, real = model.graph, onnx.TensorProto.FLOAT
        values = (*graph.input, *graph.value_info, *graph.output)
        is_float = {each.name for each in values if each.type.tensor_type.elem_type == real}
        is_float |= {each.name for each in graph.initializer if each.data_type == real}
        rounded = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
        read = {name for n in graph.node if n.op_type != "QuantizeLinear" for name in n.input}
        read |= {each.name for each in graph.output}
        return sorted(
            node.op_type
            for node in graph.node
            if node.op_type != "DequantizeLinear"
            and is_float.intersection(node.output)
            and (is_float.intersection(node.input) - rounded or read.intersection(node.output))
        )
