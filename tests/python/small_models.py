"""Small ONNX models for the tests of the package and the command."""

from pathlib import Path

import numpy as np
import onnx


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def parse(graph, **weights):
    """Makes a model of a graph in ONNX's text form, without its name."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> test {graph}')
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def serialized(graph, **weights):
    return parse(graph, **weights).SerializeToString()


def save(graph, path="model.onnx", **weights):
    Path(path).write_bytes(serialized(graph, **weights))
    return path


def echo(input_type):
    """A graph that shows what its input was turned into."""
    return f"({input_type} x) => ({input_type} y) {{ y = Identity(x) }}"


LAYER = "(float[batch,7] x) => (float[batch,5] y) { product = MatMul(x, w)  y = Relu(product) }"
LAYER_WEIGHT = random(7, 5, seed=1)


def layer(x):
    return np.maximum(x @ LAYER_WEIGHT, 0)


SUM_AND_DIFFERENCE = """(float[n] a, float[n] b) => (float[n] sum, float[n] difference) {
    sum = Add(a, b)
    difference = Sub(a, b)
}"""

# Scores the classes red, green and blue by the mean of each channel.
COLOUR_CLASSIFIER = """(float[batch,3,224,224] pixel_values) => (float[batch,3] logits) {
    means = GlobalAveragePool(pixel_values)
    logits = Flatten(means)
}"""

# Nodes without a name go by their output's.
BLOCK = """(float[batch,16] x) => (float[batch,16] y) {
    first = MatMul(x, w1)
    active = Relu(first)
    curved = Erf(active)
    second = MatMul(curved, w2)
    y = Add(second, first)
}"""
BLOCK_WEIGHTS = {"w1": random(16, 16, seed=1), "w2": random(16, 16, seed=2)}
