"""Seeded random convolutions and pools on the emulator, which validates more than it gets right.

SPRAT_RANDOM_GRAPHS sets how many there are.
"""

import os
import platform
from random import Random

import numpy as np
import pytest

import sprat
from small_models import parse, random

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the emulator runs only on x86-64"
)


def random_window(draw, channels):
    """The text of a node from x to y, and its weight."""
    window = [draw.choice([1, 2, 3, 3, 5, 7]) for _ in range(2)]
    strides = [draw.choice([1, 1, 2, 2, 3, 4]) for _ in range(2)]
    for sizes in (window, strides):
        sizes[1] = draw.choice([sizes[0], sizes[0], sizes[1]])
    kind = draw.choice(
        ["Conv<", "Conv<", "MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1,"]
    )
    dilation = draw.choice([1, 1, 1, 2, 3]) if kind == "Conv<" else 1
    pads = [draw.choice([0, size // 2 * dilation, draw.randrange(size)]) for size in window * 2]
    head = f"y = {kind} kernel_shape={window}, strides={strides}, pads={pads}"
    if kind != "Conv<":
        return f"{head}, ceil_mode={draw.choice([0, 0, 1])}>(x)", None
    groups = draw.choice([1, channels, 2 - channels % 2])
    filters = channels * draw.choice([1, 1, 2]) if groups > 1 else draw.choice([1, 17, 32])
    weight = random(filters, channels // groups, *window)
    text = f"{head}, group={groups}, dilations=[{dilation},{dilation}]>(x, w)"
    return text, weight / np.float32(2 * np.sqrt(weight[0].size))


def random_model(seed):
    draw = Random(seed)
    shape = [
        draw.choice(n) for n in ([1, 1, 2], [1, 3, 8, 33, 64], [1, 2, 7, 13, 20], [1, 3, 8, 20])
    ]
    body, weight = random_window(draw, shape[1])
    constants = {} if weight is None else {"w": weight}
    if bits := draw.choice([0, 0, 8, 16]):
        constants = {
            "s": np.float32(12 / 2**bits),
            "z": np.array(2 ** (bits - 1) - 3, f"uint{bits}"),
        }
        if weight is not None:
            constants["steps"] = np.round(weight * 127).clip(-127, 127).astype(np.int8)
            constants["step"] = np.float32(1 / 127)
            body = f"w = DequantizeLinear(steps, step) {body}"
        body = f"""p = QuantizeLinear(first, s, z)  x = DequantizeLinear(p, s, z)  {body}
                   q = QuantizeLinear(y, s, z)  last = DequantizeLinear(q, s, z)"""
    else:
        body = f"x = Identity(first)  {body}  last = Identity(y)"
    model = parse(f"(float{shape} first) => (last) {{ {body} }}", **constants)
    model.opset_import[0].version = 21
    return model.SerializeToString(), {"first": random(*shape)}, 0.1 if bits == 8 else 2e-3, body


def test_what_it_takes_is_right():
    count, taken = int(os.environ.get("SPRAT_RANDOM_GRAPHS", "300")), 0
    with sprat.keep_warm():
        for seed in range(count):
            model, inputs, least, text = random_model(seed)
            try:
                (expected,) = sprat.load(model, backends=["reference"]).run(inputs)
                on_npu = sprat.load(model, backends=["qnn"])
            except sprat.Error as error:
                if error.code not in ("invalid_model", "unsupported"):
                    raise
                continue
            allowed = max(least, 0.02 * abs(expected).max())
            message = f"seed {seed}: {inputs['first'].shape} {text}"
            np.testing.assert_allclose(on_npu.run(inputs)[0], expected, 0, allowed, err_msg=message)
            taken += 1
    assert taken > count / 3
