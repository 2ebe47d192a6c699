"""A graph with its inputs."""

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime

import sprat


def parse(text, opset=21):
    """`text` is a graph without its name, and any functions of the domain `local` after it."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(f"{header} graph {text}")


def random_inputs(model, sizes=None):
    """Floats are standard normal and integers from 0 to 9. A named axis is 3, or as in `sizes`."""
    generator = np.random.default_rng(5)
    arrays = {}
    for value in model.graph.input:
        declared = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        shape = [
            (sizes or {}).get(axis.dim_param, 3) if axis.dim_param else axis.dim_value
            for axis in declared.shape.dim
        ]
        if dtype.kind == "f":
            numbers = generator.standard_normal(shape)
        else:
            numbers = generator.integers(0, 2 if dtype.kind == "b" else 10, shape)
        arrays[value.name] = np.asarray(numbers, dtype)
    return arrays


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)


@dataclass
class Case:
    text: str
    opset: int = 21
    #: One a run of the same loaded model: the sizes of named axes, and the values of inputs.
    runs: list[dict] = field(default_factory=lambda: [{}])

    def inputs(self, proto):
        """Those of each run."""
        return [
            {
                name: np.asarray(run.get(name, array), array.dtype)
                for name, array in random_inputs(proto, run).items()
            }
            for run in self.runs
        ]

    def check(self, *backends):
        proto = parse(self.text, self.opset)
        model = sprat.load(
            proto.SerializeToString(), backends=backends, threads=1, keep_small_parts=True
        )
        peer = onnx_runtime(proto)
        for inputs in self.inputs(proto):
            assert_same(model.run(inputs), peer.run(None, inputs))


def each(**lists):
    """`each(n=[1, 2], m=[5, 6])` is two runs."""
    return [dict(zip(lists, run, strict=True)) for run in zip(*lists.values(), strict=True)]
