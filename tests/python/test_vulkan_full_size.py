"""The benchmark models, wholly on Vulkan. Slow: scripts/test-models runs these."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import accuracy
import catalogue
import sprat

pytestmark = pytest.mark.models

MODELS = Path(os.environ.get("SPRAT_MODELS", Path(__file__).parents[2] / "build/models")).resolve()


def model_and_inputs(name):
    catalogue.export_missing(MODELS, [name])
    with np.load(MODELS / name / catalogue.INPUTS_FILE) as archive:
        return MODELS / name / catalogue.MODEL_FILE, dict(archive)


def run_as_one_part(command, path, inputs):
    model = sprat.load(path, backends=["vulkan"])
    outputs = list(model.run(inputs))
    model.save("model.sprat")
    assert "Parts (1)" in command("inspect", path, "--backends", "vulkan").out
    model.close()

    loaded = sprat.load("model.sprat")
    for _ in range(2):
        np.testing.assert_equal(list(loaded.run(inputs)), outputs)
    second = loaded.statistics
    assert second["weight_uploads"] == second["compilations"] == second["allocations"] == 0
    assert second["downloads"] == len(outputs)
    return outputs


@pytest.mark.parametrize("name", catalogue.ARCHITECTURES)
def test_float_model_matches_onnx_runtime(command, name):
    path, inputs = model_and_inputs(name)
    outputs = run_as_one_part(command, path, inputs)
    error = accuracy.relative_error(outputs, accuracy.expected_outputs(path, inputs))
    print(f"{name}: error {error:.1e}")
    assert error <= 1e-3


def quantized(name, is_dynamic):
    from onnxruntime import quantization

    path, inputs = model_and_inputs(name)
    model = onnx.load(path)
    del model.graph.value_info[:]
    options = {"weight_type": quantization.QuantType.QInt8}
    if is_dynamic:
        quantization.quantize_dynamic(model, "int8.onnx", **options)
    else:
        samples = iter([inputs])
        reader = SimpleNamespace(get_next=lambda: next(samples, None))
        options["activation_type"] = quantization.QuantType.QUInt8
        quantization.quantize_static(model, "int8.onnx", reader, per_channel=True, **options)
    return "int8.onnx", inputs


@pytest.mark.parametrize(
    ("name", "is_dynamic"), [("resnet50", False), ("mobilenet_v2", False), ("minilm_128", True)]
)
def test_each_int8_layer_is_within_a_step_of_the_reference(command, name, is_dynamic):
    path, inputs = quantized(name, is_dynamic)
    run_as_one_part(command, path, inputs)

    nodes = onnx.load(path).graph.node
    quantizers = [node for node in nodes if node.op_type.endswith("QuantizeLinear")]
    fed = [output for node in quantizers for output in node.output]
    sums = [node.output[0] for node in nodes if node.op_type == "MatMulInteger"]
    expected = sprat.load(path, backends=["reference"], expose=fed + sums).run(inputs)
    model = sprat.load(path, backends=["vulkan"], expose=fed + sums, override=fed)
    outputs = model.run(inputs | {value: expected[value] for value in fed})

    assert quantizers
    for value in (node.output[0] for node in quantizers):
        assert abs(outputs[value].astype(int) - expected[value]).max() <= 1, value
    for value in sums:
        np.testing.assert_array_equal(outputs[value], expected[value], value)
