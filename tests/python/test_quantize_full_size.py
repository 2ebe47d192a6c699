"""Pretrained models against ONNX Runtime's quantiser. Slow: scripts/test-models runs these."""

import pytest

from test_full_size_models import MODELS

pytestmark = pytest.mark.models

# So that two ruined models do not pass. Eight bits for all activations do ruin MiniLM.
LEAST_DECIBELS = {"resnet50": {"8": 20, "16": 27}, "minilm": {"8": 3, "16": 27, "dynamic": 20}}


@pytest.mark.parametrize("name", LEAST_DECIBELS)
def test_at_least_as_close_as_with_onnx_runtime(name):
    import quantizers  # Only scripts/test-models installs what it needs.

    results = list(quantizers.compare(quantizers.subject_named(name, MODELS), all_ranges=False))
    assert [each.mode for each in results] == list(LEAST_DECIBELS[name])
    for each in results:
        default = next(iter(each.sprat.values()))
        assert default >= max(*each.peer.values(), LEAST_DECIBELS[name][each.mode]), each
