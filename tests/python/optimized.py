"""Runs `sprat optimize` on a model, and judges the file with ONNX's own tools and ONNX Runtime."""

import math
from pathlib import Path

import onnx
import onnxruntime

from sprat import _core


def optimized(model, max_rank=None):
    """The rewritten model, which has passed the checker. Works in the current folder."""
    onnx.save(model, "in.onnx")
    _core.optimize_file("in.onnx", "out.onnx", max_rank, {}, None)
    onnx.checker.check_model("out.onnx", full_check=True)
    return onnx.load("out.onnx")


def operators(model):
    return [node.op_type for node in model.graph.node]


def session(path, optimize=False):
    options = onnxruntime.SessionOptions()
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options)


class Trace:
    """Every tensor of one run in ONNX Runtime, so that nothing rests on what the file declares."""

    def __init__(self, path, inputs):
        model = onnx.load(path)
        graph = model.graph
        names = [name for node in graph.node for name in node.output if name]
        del graph.value_info[:], graph.output[:]
        for name in names:
            graph.node.append(onnx.helper.make_node("Shape", [name], [f"shape of {name}"]))
            graph.output.add(name=f"shape of {name}")
        shapes = session(model.SerializeToString()).run(None, inputs)
        self.shapes = {name: shape.tolist() for name, shape in zip(names, shapes, strict=True)}
        self.shapes |= {each.name: list(each.dims) for each in graph.initializer}
        self.highest_rank = max(map(len, self.shapes.values()))

        from_data = set(inputs)
        self.nodes = []
        for node in graph.node:
            if node.op_type != "Shape" and from_data.intersection(node.input):
                from_data.update(node.output)
                self.nodes.append(node)

    def count(self, op_type):
        return sum(node.op_type == op_type for node in self.nodes)

    def elements_moved(self):
        copies = ("Transpose", "Slice", "Split", "Concat", "Pad", "Expand", "Gather")
        results = [name for node in self.nodes if node.op_type in copies for name in node.output]
        return sum(math.prod(self.shapes[name]) for name in results)

    def has_index_tables(self):
        gathers = [node for node in self.nodes if node.op_type.startswith("Gather")]
        return any(math.prod(self.shapes[node.input[1]]) > 1 for node in gathers)


def files_here():
    return sorted(path.name for path in Path().iterdir())
