"""Our own small graphs give what ONNX Runtime gives with its optimisations off."""

import pytest

from onnx_cases import control_flow, dynamic_sizes, formulas, old_opsets, quantization

CASES = control_flow.CASES | dynamic_sizes.CASES | formulas.CASES | old_opsets.CASES
CASES |= quantization.CASES


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, backend):
    CASES[name].check(backend)
