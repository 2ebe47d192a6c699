"""The Vulkan back end from Python and the command."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import sprat
from small_models import BLOCK, BLOCK_WEIGHTS, LAYER, LAYER_WEIGHT, layer, random, save, serialized

SCALING = """#version 450
layout(binding = 0) readonly buffer In { float xs[]; };
layout(binding = 1) writeonly buffer Out { float ys[]; };
layout(push_constant) uniform Pushed { float factor; };
void main() { ys[gl_WorkGroupID.x] = xs[gl_WorkGroupID.x] * factor; }"""
TWICE = np.float32(2).tobytes()


@pytest.fixture(scope="module")
def gpu():
    return sprat.vulkan.Device()


@pytest.fixture
def model(gpu):
    return sprat.load(serialized(LAYER, w=LAYER_WEIGHT), backends=["vulkan"])


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_statistics_are_those_of_the_last_run(model):
    for batch in (3, 3, 1):
        x = random(batch, 7)
        np.testing.assert_allclose(model.run({"x": x})[0], layer(x), atol=1e-5)
        counts = [model.statistics[name] for name in ("uploads", "download_bytes", "submissions")]
        assert counts == [1, batch * 5 * 4, 1]


def test_values_stay_on_the_device_between_shaders_and_models(gpu, model):
    x = random(3, 7)
    with gpu.run() as run:
        doubled = run.enqueue(
            SCALING, [gpu.upload(x)], shape=(3, 7), groups=21, push_constants=TWICE
        )
        y = model.run({"x": doubled}, on_device=True)["y"]
    assert (model.statistics["uploads"], model.statistics["downloads"]) == (0, 0)
    assert y.shape == (3, 5)
    np.testing.assert_allclose(y, layer(2 * x), atol=1e-5)
    with pytest.raises(sprat.Error, match="expired") as refused:
        model.run({"x": doubled})
    assert refused.value.code == "invalid_handle"


def test_a_value_of_another_device_is_foreign(gpu, model):
    with pytest.raises(sprat.Error, match='input "x": it is foreign'):
        model.run({"x": sprat.vulkan.Device("vulkan:workers=1").upload(random(1, 7))})
    with pytest.raises(sprat.Error, match="foreign"):
        sprat.load(serialized(LAYER, w=LAYER_WEIGHT)).run({"x": gpu.upload(random(1, 7))})


def test_compute_takes_bytes_and_reports_the_compilers_log(gpu):
    x = np.float32([1, 2, 3])
    assert (
        gpu.compute(SCALING, [x.tobytes()], size=12, groups=3, push_constants=TWICE)
        == (2 * x).tobytes()
    )
    with pytest.raises(sprat.Error, match="'facter' : undeclared identifier"):
        gpu.compute(SCALING.replace("* factor", "* facter"), [b"1234"], size=4, groups=1)


def test_a_binary_keeps_its_precision(gpu):
    source, inputs = serialized(BLOCK, **BLOCK_WEIGHTS), {"x": random(2, 16)}
    half = sprat.load(source, backends=["vulkan"], precision="fp16")
    y, full = half.run(inputs)[0], sprat.load(source).run(inputs)[0]
    assert 1e-6 < abs(y - full).max() / abs(full).max() < 1e-2
    np.testing.assert_array_equal(sprat.load(half.to_bytes()).run(inputs)[0], y)


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_intermediate_values_are_exposed_and_overridden(gpu, backend):
    source = serialized(LAYER, w=LAYER_WEIGHT)
    model = sprat.load(source, backends=[backend], expose=["product"], override=["product"])
    x, fed = random(2, 7), random(2, 5, seed=3)
    outputs = model.run({"x": x, "product": fed})
    np.testing.assert_allclose(outputs["product"], x @ LAYER_WEIGHT, atol=1e-5)
    np.testing.assert_array_equal(outputs["y"], np.maximum(fed, 0))
    with pytest.raises(sprat.Error, match="nowhere"):
        sprat.load(source, expose=["nowhere"])


def test_without_a_loader_the_cpu_and_a_fallback_still_run(folder):
    path = save(LAYER, w=LAYER_WEIGHT)
    sprat.load(path, backends=["vulkan"], cpu_fallback=True).save("model.sprat")
    finished = python(
        """import numpy as np, sprat
for path in ("model.onnx", "model.sprat"):
    print(sprat.load(path).run({"x": np.ones((1, 7), np.float32)})[0].sum())
sprat.load("model.onnx", backends=["vulkan"])""",
        SPRAT_VULKAN_LOADER="libabsent.so",
    )
    sums = [float(line) for line in finished.stdout.split()]
    assert sums == pytest.approx([layer(np.ones(7)).sum()] * 2)
    assert "there is no Vulkan loader (libabsent.so); install it" in finished.stderr


def test_the_extension_does_not_link_the_loader():
    assert "vulkan" not in subprocess.check_output(["ldd", sprat._core.__file__], text=True)


def test_the_environment_asks_for_a_profile(folder):
    save(LAYER, w=LAYER_WEIGHT)
    finished = python(
        """import numpy as np, sprat
sprat.load("model.onnx", backends=["vulkan"]).run({"x": np.ones((1, 7), np.float32)})""",
        SPRAT_PROFILE="1",
    )
    assert "submissions" in finished.stderr
    assert 'MatMul "product"' in finished.stderr


def test_devices_names_a_software_driver_as_one(command):
    assert "software" in next(
        line for line in command("devices").out.splitlines() if "llvmpipe" in line
    )


def test_bench_gives_the_statistics(command, gpu):
    arguments = ["bench", save(LAYER, w=LAYER_WEIGHT), "--backends", "vulkan", "--seconds", "0.1"]
    report = json.loads(command(*arguments, "--json").out)["gpu"]
    assert report["warm_run"]["submissions"] == 1
    assert report["warm_run"]["allocations"] == 0
    assert "Time by kernel" in command(*arguments).out
