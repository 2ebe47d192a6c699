"""Binaries that were compiled here, on emulated Arm processors. scripts/test-arm runs this."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import sprat
from narrow_models import EVERY_LAYOUT_INPUT, every_layout
from optimized import session
from small_models import parse, random

RUNNER = Path(__file__).parents[2] / "build/aarch64/bin/sprat-run"

NETWORK = parse(
    """(float[1,3,32,32] x) => (float[1,10] y) {
        a = Conv<pads=[1,1,1,1]>(x, stem)
        b = HardSwish(a)
        c = Conv<pads=[1,1,1,1]>(b, wide)
        d = Conv<pads=[1,1,1,1], strides=[2,2], group=32>(c, depthwise)
        e = Relu(d)
        f = GlobalAveragePool(e)
        g = Flatten(f)
        h = MatMul(g, head)
        y = Softmax(h)
    }""",
    stem=random(32, 3, 3, 3) / 5,
    wide=random(32, 32, 3, 3) / 17,
    depthwise=random(32, 1, 3, 3) / 3,
    head=random(32, 10),
)
CASES = {
    "floats": (NETWORK, {"x": random(1, 3, 32, 32)}, "fp32"),
    "narrow": (every_layout(), EVERY_LAYOUT_INPUT, "bf16"),
}


# Without the dot product, with it, and with i8mm too.
@pytest.mark.parametrize("processor", ["cortex-a53", "cortex-a76", "max"])
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_onnx_runtime(tmp_path, monkeypatch, case, processor):
    monkeypatch.chdir(tmp_path)
    model, inputs, precision = CASES[case]
    onnx.save(model, "model.onnx")
    sprat.load("model.onnx", precision=precision).save("model.sprat")
    np.save("x.npy", inputs["x"])
    emulator = ["qemu-aarch64", "-cpu", processor, "-L", "/usr/aarch64-linux-gnu"]
    subprocess.run([*emulator, RUNNER, "model.sprat", "-i", "x=x.npy", "-o", "out"], check=True)
    expected = session("model.onnx").run(None, inputs)
    for output, wanted in zip(model.graph.output, expected, strict=True):
        np.testing.assert_allclose(np.load(f"out/{output.name}.npy"), wanted, atol=1e-5)
