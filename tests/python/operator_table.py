"""Writes the docs' table of operators by back end, from where a case of each one is placed."""

import copy
import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

import sprat
from sprat import _core
from sprat._files import replacing
from test_contributed_operators import CASES as CONTRIBUTED

HEAD = """# Operators

These are the operators that sprat imports. `scripts/list-operators` writes this page: it compiles a
simple case of each for each back end, and notes where the work goes. Other types and attributes may
go elsewhere; `sprat inspect` shows that for a model, with the reasons. The NPU's column is from
Qualcomm's emulator.

| Entry | Meaning |
|---|---|
| tuned, plain | On the CPU: vectorised kernels alone, or also plain loops. |
| yes, part, no | How much of the work that back end takes. The CPU does the rest. |
| free | The case is worked out when the model loads, or moves no data. |
| ? | There is no case of this operator alone. It runs on the CPU at least. |

| Operator | CPU | Vulkan | QNN |
|---|---|---|---|
"""


def name_of(node):
    return f"{node.domain}.{node.op_type}" if node.domain not in ("", "ai.onnx") else node.op_type


def with_weights(case):
    """Its first input stays one, and the other tensors become weights, as in a real model."""
    model = copy.deepcopy(case.model)
    for port, value in list(zip(model.graph.input, case.data_sets[0][0], strict=False))[1:]:
        if isinstance(value, np.ndarray | np.generic):
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(np.asarray(value), port.name)
            )
    return model


def simplest_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in load_model_tests(kind="node") if len(case.model.graph.node) == 1]

    def oddness(case):
        types = [port.type.tensor_type.elem_type for port in case.model.graph.input[:1]]
        return types != [onnx.TensorProto.FLOAT], len(case.name), case.name

    models = [
        *map(with_weights, sorted(cases, key=oddness)),
        *(n.model() for n in CONTRIBUTED.values()),
    ]
    return {name_of(model.graph.node[0]): model for model in reversed(models)}


def entry(proto, backend):
    backends = list(dict.fromkeys([backend, "cpu"]))
    with sprat.load(proto.SerializeToString(), backends=backends, keep_small_parts=True) as model:
        if model._native.compiles_late:
            return "?"
        description = model._native.method().describe({})
    takes = {part["backend"].startswith(backend) for part in description["parts"]}
    if not takes:
        return "free"
    if backend == "cpu":
        return "plain" if any(step["reference"] for step in description["steps"]) else "tuned"
    return "part" if len(takes) == 2 else "yes" if True in takes else "no"


def page():
    cases, rows = simplest_cases(), []
    for name in _core.operator_names():
        entries = [
            entry(cases[name], b) if name in cases else "?" for b in ("cpu", "vulkan", "qnn")
        ]
        rows.append(f"| `{name}` | {' | '.join(entries)} |\n")
    return HEAD + "".join(rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with replacing(Path(sys.argv[1])) as file:
        file.write(page().encode())
