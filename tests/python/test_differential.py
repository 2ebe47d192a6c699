"""A seeded share of the random graphs that `scripts/fuzz-graphs` compares with ONNX Runtime."""

import re
from collections import Counter

import numpy as np
import pytest

from differential.compare import judge, random_graph
from sprat._calls import begin, finish
from sprat._load import loading


@pytest.mark.parametrize(("backends", "count"), [(["cpu"], 1500), (["vulkan", "cpu"], 40)])
def test_random_graphs_agree_with_onnx_runtime(backends, count):
    verdicts = {seed: judge(*random_graph(seed), backends) for seed in range(count)}
    assert {seed: v.detail for seed, v in verdicts.items() if v.kind == "different"} == {}
    assert Counter(verdict.kind for verdict in verdicts.values())["same"] >= 0.95 * count


def test_the_graphs_have_both_fusions_and_near_misses():
    graphs_with = Counter()
    for seed in range(300):
        data = random_graph(seed)[0].SerializeToString()
        text = (
            finish(begin(), loading(data, {"threads": 1}, keeps_text=True))._native.method().text()
        )
        graphs_with.update(set(re.findall(r" = (\w+)\(", text)))
    fused = "normalize", "gelu", "silu", "hard_swish", "attention"
    missed = "sqrt", "erf", "is_nan", "pad"
    assert [name for name in fused + missed if graphs_with[name] < 2] == []


def test_an_error_of_a_few_parts_in_a_thousand_is_not_explained_away():
    def off(outputs):
        with np.errstate(over="ignore"):
            return [array * array.dtype.type(1.003) for array in outputs]

    kinds = Counter(judge(*random_graph(seed), change=off).kind for seed in range(60))
    assert kinds["different"] >= 54
