"""ONNX's own node tests. Each must pass, unless it needs what docs/onnx.md rules out."""

import re
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import sprat.backend
from onnx_cases.case import onnx_runtime
from onnx_cases.documented import NEWEST_OPSET, OPERATORS

TYPES = {
    getattr(onnx.TensorProto, name)
    for name in (
        *("BOOL", "FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16"),
        *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    )
}

# Cases of supported operators that use an unsupported form, with the words of their refusal.
REFUSED = {
    r"test_maxpool_with_argmax_\w+": "output number 2",
    r"test_resize_tf_crop_and_resize\w*": "tf_crop_and_resize",
    r"test_scan_sum": "opset 8",
}

# These ask for a small relative error in results near zero, or for the very roundings of NumPy's
# float16. They are held to two roundings of their largest result instead.
NEAR_ZERO = (
    r"test_(logsoftmax_small_log_probability|attention_4d_causal_fp16_expanded|dft_inverse).*"
)

# Its divisor counts what ceil_mode adds beyond the padding. sprat follows ONNX Runtime.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # Making the cases divides by zero, on purpose.
    CASES = load_model_tests(kind="node")


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def is_in_scope(model):
    ports = [*model.graph.input, *model.graph.output]
    return (
        all(7 <= each.version <= NEWEST_OPSET for each in model.opset_import if not each.domain)
        and all(port.type.tensor_type.elem_type in TYPES for port in ports)
        and all(node.op_type in OPERATORS and not node.domain for node in nodes_of(model.graph))
    )


def as_arrays(values):
    return [
        onnx.numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else np.asarray(each)
        for each in values
    ]


def run(case):
    model = sprat.backend.prepare(case.model, threads=1)
    for inputs, expected in case.data_sets:
        inputs, expected, atol = as_arrays(inputs), as_arrays(expected), case.atol
        if re.fullmatch(NEAR_ZERO, case.name):
            atol = 2 * float(ml_dtypes.finfo(expected[0].dtype).eps) * float(abs(expected[0]).max())
        if case.name == DISPUTED:
            expected = onnx_runtime(case.model).run(None, {"x": inputs[0]})
        Runner.assert_similar_outputs(expected, model.run(inputs), case.rtol, atol)


@pytest.mark.parametrize(
    "case", [case for case in CASES if is_in_scope(case.model)], ids=lambda case: case.name
)
def test_case(case):
    for pattern, words in REFUSED.items():
        if re.fullmatch(pattern, case.name):
            with pytest.raises(sprat.Error, match=words):
                run(case)
            return
    run(case)


def test_the_other_cases_are_refused_as_unsupported():
    others = [case for case in CASES if not is_in_scope(case.model)]
    assert others
    for case in others:
        with pytest.raises(sprat.Error) as refusal:
            sprat.backend.prepare(case.model, threads=1)
        assert refusal.value.code == "unsupported", case.name


def test_the_docs_list_exactly_the_supported_operators():
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} | OPERATORS
    nodes = [onnx.helper.make_node(name, [], [name]) for name in names]
    graph = onnx.helper.make_graph(nodes, "all", [], [])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)])
    with pytest.raises(sprat.Error) as refusal:
        sprat.backend.prepare(model)
    assert names - set(re.findall(r"(\w+) \(1 node\)", str(refusal.value))) == OPERATORS
