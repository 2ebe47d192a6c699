"""Our own small graphs give what ONNX Runtime gives with its optimisations off."""

import pytest

from onnx_cases import (
    control_flow,
    dynamic_sizes,
    formulas,
    old_opsets,
    quantization,
    searching,
    speech,
    vision,
)

CASES = control_flow.CASES | dynamic_sizes.CASES | formulas.CASES | old_opsets.CASES
CASES |= quantization.CASES | searching.CASES | speech.CASES | vision.CASES


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, backend):
    CASES[name].check(backend)


@pytest.mark.parametrize("name", speech.CASES)
def test_speech_layers_run_wholly_on_vulkan(name):
    speech.CASES[name].check("vulkan")


@pytest.mark.parametrize("name", control_flow.CASES)
def test_control_flow_runs_over_vulkan_parts(name):
    control_flow.CASES[name].check("vulkan", "cpu")


@pytest.mark.parametrize("name", vision.FORMULAS)
def test_sampling_runs_wholly_on_vulkan(name):
    vision.CASES[name].check("vulkan")


@pytest.mark.parametrize(
    "name", ["top_k_of_what_non_zero_found", "suppression_of_corners", "roi_align_adaptive"]
)
def test_functions_of_the_host_run_between_vulkan_parts(name):
    CASES[name].check("vulkan", "cpu")
