"""A graph under construction, which now and then slips from what it is asked to write."""

import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

MOST_ELEMENTS = 20_000
MOST_AXES = 6

SIBLINGS = {
    "Add": ["Sub", "Mul", "Max"],
    "Sub": ["Add"],
    "Mul": ["Add", "Div"],
    "Div": ["Mul"],
    "Tanh": ["Sigmoid", "Erf"],
    "Erf": ["Tanh"],
    "Sigmoid": ["Tanh", "HardSigmoid"],
    "Sqrt": ["Identity", "Abs"],
    "Reciprocal": ["Neg"],
    "Softmax": ["LogSoftmax"],
    "Relu": ["Abs", "LeakyRelu"],
    "IsNaN": ["IsInf"],
}


class MisfitError(Exception):
    """The operands do not suit the operator."""


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    dtype: np.dtype

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return int(np.prod(self.shape))

    def type_proto(self):
        return helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(self.dtype), self.shape
        )


class Draft(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)
        self.opset = self.choice([11, 13, 17, 18, 21])
        # A graph with few slips has near misses, and one with none has the patterns themselves.
        self.slip_rate = self.choice([0, 0.02, 0.05, 0.12])
        self.nodes, self.values, self.outputs = [], [], []
        self.weights, self.feeds = {}, {}

    def chance(self, probability):
        return self.random() < probability

    def slips(self):
        return self.chance(self.slip_rate)

    def usually(self, usual, *others):
        return self.choice(others) if self.slips() else usual

    def floats(self, shape):
        return np.asarray(self.arrays.standard_normal(shape), np.float32)

    def constant(self, array, dtype=None):
        array = np.asarray(array, dtype)
        name = f"c{len(self.weights)}"
        self.weights[name] = numpy_helper.from_array(array, name)
        return Value(name, array.shape, array.dtype)

    def ints(self, values):
        return self.constant(values, np.int64)

    def input(self, array):
        value = Value(f"x{len(self.feeds)}", array.shape, array.dtype)
        self.feeds[value.name] = array
        return value

    def parameter(self, array):
        """A weight, unless it slips and is fed."""
        array = np.asarray(array)
        return self.input(array) if self.slips() else self.constant(array)

    def broadcasting(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.randint(0, len(shape)) :]
        return tuple(self.choice([1, size]) for size in kept)

    def number(self, value, beside):
        """It may slip to another value, to a higher rank, or to many values."""
        array = np.float32(self.usually(value, value * 1.01, -value, value + 1, 0))
        if self.slips():
            array = array.reshape([1] * self.randint(1, beside.rank + 1))
        elif self.slips():
            array = array * (1 + (self.floats(self.broadcasting(beside.shape)) > 0.5))
        return self.parameter(np.asarray(array, beside.dtype))

    def like(self, value):
        """Another value of the same type."""
        twins = [v for v in self.values if (v.shape, v.dtype) == (value.shape, value.dtype)]
        return self.choice(twins or [value])

    def op(self, op_type, *inputs, **attributes):
        """A Python number is a constant beside the other operands."""
        first = next(value for value in inputs if isinstance(value, Value) and value.dtype != bool)
        inputs = [self.number(v, first) if isinstance(v, int | float) else v for v in inputs]
        if op_type in ("Add", "Mul") and self.chance(0.5):
            inputs.reverse()
        if op_type in SIBLINGS and self.slips():
            if self.chance(0.3):
                op_type = self.choice(SIBLINGS[op_type])
            elif self.chance(0.5):
                inputs.reverse()
            else:
                inputs[0] = self.like(inputs[0])
        result = self.exactly(op_type, *inputs, **attributes)
        if self.slips():
            self.outputs.append(result)
        return result

    def exactly(self, op_type, *inputs, results=1, **attributes):
        names = [value.name if value else "" for value in inputs]
        outputs = [f"v{len(self.nodes)}_{i}" for i in range(results)]
        node = helper.make_node(op_type, names, outputs, f"n{len(self.nodes)}", **attributes)
        try:
            types = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(op_type, self.opset),
                node,
                {value.name: value.type_proto() for value in inputs if value},
                {name: self.weights[name] for name in names if name in self.weights},
                opset_imports=[helper.make_opsetid("", self.opset)],
            )
        except (
            onnx.shape_inference.InferenceError,
            onnx.checker.ValidationError,
            onnx.defs.SchemaError,
        ) as error:
            raise MisfitError from error
        values = [_value_of(name, types.get(name)) for name in outputs]
        self.nodes.append(node)
        self.values += values
        return values[0] if results == 1 else values

    def along(self, op_type, x, axes, **attributes):
        """For an operator whose axes were an attribute once."""
        is_input = self.opset >= (13 if op_type in ("ReduceSum", "Squeeze", "Unsqueeze") else 18)
        axes = [
            axis - x.rank if self.chance(0.3) and op_type != "Unsqueeze" else axis for axis in axes
        ]
        if is_input:
            return self.op(op_type, x, self.ints(axes), **attributes)
        return self.op(op_type, x, axes=axes, **attributes)

    def reshape(self, x, shape):
        """In one of the ways in which exporters state a shape."""
        shape = list(shape)
        entries = list(shape)
        if shape and x.size and self.chance(0.4):
            entries[self.randrange(len(shape))] = -1
        kept = [i for i, size in enumerate(entries) if i < x.rank and size == x.shape[i]]
        if not kept or self.chance(0.4):
            return self.op("Reshape", x, self.ints(entries))
        if self.chance(0.5):
            return self.op(
                "Reshape", x, self.ints([0 if i in kept else n for i, n in enumerate(entries)])
            )
        sizes = self.exactly("Shape", x)
        parts = [
            self.exactly("Gather", sizes, self.ints([i])) if i in kept else self.ints([size])
            for i, size in enumerate(entries)
        ]
        # ONNX's inference does not follow the sizes.
        result = Value(f"v{len(self.nodes) + 1}_0", tuple(shape), x.dtype)
        target = self.exactly("Concat", *parts, axis=0)
        self.nodes.append(helper.make_node("Reshape", [x.name, target.name], [result.name]))
        self.values.append(result)
        return result

    def attempt(self, write, x):
        """What `write` makes of `x`, or None with nothing added."""
        marks = [(items, len(items)) for items in (self.nodes, self.values, self.outputs)]
        try:
            return write(self, x)
        except MisfitError:
            for items, length in marks:
                del items[length:]
            return None

    def model(self, dynamic_share):
        read = {name for node in self.nodes for name in node.input}
        self.feeds = {name: array for name, array in self.feeds.items() if name in read}
        inputs = [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(array.dtype),
                [f"size{n}" if self.chance(dynamic_share) else n for n in array.shape],
            )
            for name, array in self.feeds.items()
        ]
        names = dict.fromkeys(value.name for value in self.outputs)
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        weights = [weight for name, weight in self.weights.items() if name in read]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def _value_of(name, type_proto):
    if type_proto is None or not type_proto.tensor_type.HasField("shape"):
        raise MisfitError
    tensor = type_proto.tensor_type
    shape = tuple(axis.dim_value for axis in tensor.shape.dim)
    value = Value(name, shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    if min(shape, default=1) < 1 or value.size > MOST_ELEMENTS or value.rank > MOST_AXES:
        raise MisfitError
    return value
