import json

import numpy as np
import pytest

from small_models import LAYER, LAYER_WEIGHT, save
from sprat._cli import units


def test_json_figures_agree_with_each_other(command):
    model = save(LAYER, w=LAYER_WEIGHT)
    options = ["--json", "--seconds", "0", "--threads", "1", "--size", "batch=9"]
    report = json.loads(command("bench", model, *options).out)
    assert (report["threads"], report["runs"], report["shapes"]) == (1, 3, {"x": [9, 7]})
    assert 0 < report["min_seconds"] <= report["median_seconds"] <= report["p90_seconds"]
    assert report["gflops"] == pytest.approx(report["flops"] / report["median_seconds"] / 1e9)
    assert report["limit_gflops"] > 0


def test_table_on_a_given_input(command):
    np.save("x.npy", np.zeros((2, 7)))
    finished = command("bench", save(LAYER, w=LAYER_WEIGHT), "-i", "x.npy", "--seconds", "0")
    titles = [line.split()[0] for line in finished.out.splitlines()]
    assert titles == ["model.onnx", "load", "first", "latency", "arithmetic"]
    assert "random" not in finished.err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (units.duration(52.34e-6), "52.3 us"),
        (units.duration(0.25), "250 ms"),
        (units.duration(1234), "1234 s"),
        (units.byte_size(1023), "1023 B"),
        (units.byte_size(3 << 19), "1.5 MiB"),
        (units.operation_count(8_180_000_000), "8.18 GFLOP"),
    ],
)
def test_units(text, expected):
    assert text == expected
