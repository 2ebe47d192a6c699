import http.server
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import sprat
from small_models import LAYER, LAYER_WEIGHT, save
from sprat._cli.demo_models import homemade, pretrained
from sprat._hub import UnreachableError

SPEED = re.compile(r"Load time [\d.]+ \w+, latency [\d.]+ \w+")
SPRATS = "Sprats are small silver fish"


@pytest.fixture
def encoder():
    try:
        return pretrained.fetch_encoder()
    except UnreachableError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"the Hugging Face hub is out of reach ({error})")


def demo_with_empty_cache(folder, **variables):
    """The hub's client reads its variables on import, so this takes a new process."""
    environment = os.environ | {"HF_HOME": str(folder), "HF_HUB_CACHE": str(folder), **variables}
    return subprocess.run(
        [sys.executable, "-m", "sprat", "demo"],
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )


def assert_ran_the_homemade_model(finished):
    assert "hub is out of reach" in finished.stderr
    assert SPRATS in finished.stdout.splitlines()[1]
    assert "random word vectors" in finished.stdout
    assert SPEED.search(finished.stdout)


def test_pretrained_ranking_is_the_readmes(command, encoder):
    out = command("demo").out
    assert "Ranked by Xenova/all-MiniLM-L6-v2" in out
    assert SPEED.search(out)
    assert out.partition("\n\n")[0] in (Path(__file__).parents[2] / "README.md").read_text()


def test_json_has_the_ranking(command, monkeypatch):
    monkeypatch.setattr(pretrained, "fetch_encoder", homemade.make_encoder)
    report = json.loads(command("demo", "--json").out)
    assert report["ranking"][0]["sentence"].startswith(SPRATS)
    assert 1 >= report["ranking"][0]["similarity"] > report["ranking"][-1]["similarity"]
    assert report["median_seconds"] > 0


def test_pretrained_model_knows_meanings(command, encoder):
    assert "apple tart" in command("demo", "--question", "Any good dessert?").out.splitlines()[1]


def assert_matches_onnx_runtime(encoder):
    inputs = encoder.tokenize(["Short.", "A longer text, which the other is padded to."])
    (expected,) = onnxruntime.InferenceSession(encoder.source).run(None, inputs)
    result = sprat.load(encoder.source).run(inputs)[0]
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_pretrained_model_matches_onnx_runtime(encoder):
    assert_matches_onnx_runtime(encoder)


def test_homemade_model_matches_onnx_runtime():
    assert_matches_onnx_runtime(homemade.make_encoder())


def test_offline(folder):
    assert_ran_the_homemade_model(demo_with_empty_cache(folder, HF_HUB_OFFLINE="1"))


def test_a_hub_that_is_down_is_asked_once(folder):
    requests = []

    class Unavailable(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(503)

    with http.server.HTTPServer(("127.0.0.1", 0), Unavailable) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            endpoint = f"http://127.0.0.1:{server.server_port}"
            finished = demo_with_empty_cache(
                folder, HF_ENDPOINT=endpoint, HF_HUB_OFFLINE="0", no_proxy="127.0.0.1"
            )
        finally:
            server.shutdown()
    assert_ran_the_homemade_model(finished)
    assert "503" in finished.stderr
    assert len(requests) == 1


def test_a_users_own_model(command):
    out = command("demo", save(LAYER, w=LAYER_WEIGHT), "--size", "batch=4").out
    assert out.startswith("y: float32[4,5]")
    assert SPEED.search(out)


def test_a_missing_extra_is_named(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "pip install tokenizers" in command("demo", status=1).err
