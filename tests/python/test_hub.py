"""Models that are named as hf://OWNER/REPO/FILE."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import constants

import sprat
from small_models import LAYER, LAYER_WEIGHT, layer, parse, random, serialized
from sprat import _hub

NAME = "hf://owner/repo/onnx/model.onnx"
MODEL = serialized(LAYER, w=LAYER_WEIGHT)
DOUBLED = serialized(LAYER, w=2 * LAYER_WEIGHT)
X = random(3, 7)


def assert_runs(name, factor=1):
    np.testing.assert_allclose(sprat.load(name).run({"x": X})["y"], factor * layer(X), atol=1e-5)


def refusal_of(name, code):
    with pytest.raises(sprat.Error) as caught:
        sprat.load(name)
    assert caught.value.code == code
    return str(caught.value)


def as_a_new_process():
    _hub._fetched.clear()


def with_external_data(location):
    model = parse(LAYER, w=LAYER_WEIGHT)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


@pytest.mark.parametrize("name", [NAME, Path(NAME), "hf://models/owner/repo/onnx/model.onnx"])
def test_only_the_model_is_downloaded_and_only_once(hub, name):
    hub.publish({"onnx/model.onnx": MODEL, "onnx/other.onnx": DOUBLED})
    assert_runs(name)
    as_a_new_process()
    assert_runs(name)
    assert hub.downloads() == ["onnx/model.onnx"]


@pytest.mark.parametrize("revision", ["v2", "refs/pr/3", "feature%2Fwide", "COMMIT"])
def test_a_revision(hub, revision):
    hub.publish({"onnx/model.onnx": MODEL})
    commit = hub.publish({"onnx/model.onnx": DOUBLED}, revision.replace("%2F", "/"))
    assert_runs(f"hf://owner/repo@{revision.replace('COMMIT', commit)}/onnx/model.onnx", factor=2)


def test_a_process_keeps_its_revision_and_the_next_gets_the_newest(hub):
    hub.publish({"onnx/model.onnx": MODEL})
    assert_runs(NAME)
    hub.publish({"onnx/model.onnx": DOUBLED})
    assert_runs(NAME)
    as_a_new_process()
    assert_runs(NAME, factor=2)


def test_a_cached_commit_needs_no_request(hub):
    name = f"hf://owner/repo@{hub.publish({'model.onnx': MODEL})}/model.onnx"
    assert_runs(name)
    as_a_new_process()
    hub.requests.clear()
    assert_runs(name)
    assert hub.requests == []


def test_an_emptied_cache_is_filled_again(hub):
    hub.publish({"onnx/model.onnx": MODEL})
    assert_runs(NAME)
    shutil.rmtree("hub-cache")
    assert_runs(NAME)


@pytest.mark.parametrize("location", ["model.onnx_data", "./weights/w 1.bin"])
def test_external_data_comes_along_from_the_same_commit(hub, location):
    data = (Path("onnx") / location).as_posix()
    files = {"onnx/model.onnx": with_external_data(location), data: LAYER_WEIGHT.tobytes()}
    commit = hub.publish(files)
    assert_runs(NAME)
    assert f"/resolve/{commit}/" in hub.requests[-1][1]


def test_missing_external_data_is_named(hub):
    hub.publish({"onnx/model.onnx": with_external_data("w.bin")})
    assert 'its external data: owner/repo has no file "onnx/w.bin"' in refusal_of(NAME, "io")


def test_external_data_outside_the_models_folder_is_not_fetched(hub):
    hub.publish({"onnx/model.onnx": with_external_data("../w.bin"), "w.bin": bytes(140)})
    assert "outside the model's folder" in refusal_of(NAME, "invalid_model")
    assert hub.downloads() == ["onnx/model.onnx"]


def test_a_binary_and_several_methods(hub):
    hub.publish({"a.onnx": MODEL, "b.onnx": DOUBLED, "a.sprat": sprat.load(MODEL).to_bytes()})
    assert_runs("hf://owner/repo/a.sprat")
    assert list(sprat.binary.describe("hf://owner/repo/a.sprat").inputs) == ["main"]
    pair = sprat.load({name: f"hf://owner/repo/{name}.onnx" for name in "ab"})
    np.testing.assert_allclose(pair.methods["b"].run({"x": X})["y"], 2 * layer(X), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("hf://owner/other/model.onnx", "the hub has no model owner/other; check the spelling"),
        ("hf://owner/repo@v9/model.onnx", 'owner/repo has no branch, tag or commit "v9"'),
        ("hf://owner/repo/model.onnx", 'owner/repo has no file "model.onnx"; give its whole path'),
    ],
)
def test_what_the_hub_lacks_is_named(hub, name, words):
    hub.publish({"onnx/model.onnx": MODEL})
    assert refusal_of(name, "io").startswith(f"{name}: {words}")


@pytest.mark.parametrize(
    ("failure", "words"),
    [((403, "GatedRepo"), "is gated; ask for access"), ((403, ""), "with status 403")],
)
def test_a_refusal_says_how_to_log_in(hub, failure, words):
    hub.failure = failure
    message = refusal_of(NAME, "io")
    assert words in message
    assert "hf auth login" in message


@pytest.mark.parametrize(
    "place",
    [
        "",
        "repo/m.onnx",
        "owner/repo/",
        "owner/repo@/m.onnx",
        "owner/repo/../m.onnx",
        "a b/c/m.onnx",
        "owner/repo/\udcff.onnx",
    ],
)
def test_a_malformed_name_shows_the_form(hub, place):
    assert "hf://OWNER/REPO/FILE" in refusal_of(f"hf://{place}", "invalid_argument")
    assert hub.requests == []


def test_offline(hub, monkeypatch):
    hub.publish({"onnx/model.onnx": with_external_data("w"), "onnx/w": LAYER_WEIGHT.tobytes()})
    assert_runs(NAME)
    as_a_new_process()
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_runs(NAME)
    message = refusal_of("hf://owner/repo/new.onnx", "io")
    assert '(HF_HUB_OFFLINE is set), and "new.onnx" is not in its cache' in message
    assert hub.requests == []


def test_a_hub_that_is_down_is_asked_once_and_the_cache_serves(hub, caplog):
    hub.publish({"onnx/model.onnx": MODEL})
    assert_runs(NAME)
    as_a_new_process()
    hub.failure = 503, ""
    hub.requests.clear()
    assert_runs(NAME)
    assert "using the cached" in caplog.text
    assert "503" in refusal_of("hf://owner/repo/new.onnx", "io")
    assert len(hub.requests) == 2


def test_a_silent_hub_is_given_up(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.2)
    hub.may_answer.clear()
    assert "out of reach (no answer in 0.2 s)" in refusal_of(NAME, "io")


def test_an_unwritable_cache(hub):
    hub.publish({"onnx/model.onnx": MODEL})
    Path("hub-cache").touch()
    assert "HF_HUB_CACHE moves it" in refusal_of(NAME, "io")


def test_a_missing_extra_is_named(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "pip install huggingface_hub" in refusal_of(NAME, "unsupported")


def test_a_local_folder_may_be_called_hf(hub):
    Path("hf:").mkdir()
    Path("hf:/model.onnx").write_bytes(MODEL)
    assert_runs("./hf:/model.onnx")


def test_random_names_are_refused_or_stay_in_their_repository():
    pieces = ["/", "/", "/", "a", "b", "@", ".", "..", "%2F", "%2e", "refs/pr", "models", "\0", "é"]
    generator, taken = np.random.default_rng(0), 0
    for _ in range(5000):
        place = "a/b" + "".join(pieces[i] for i in generator.integers(len(pieces), size=6))
        with contextlib.suppress(sprat.Error):
            named = _hub._parsed(place)
            path = f"/cache/{named.revision}/{named.file}"
            assert os.path.normpath(path) == path, place
            taken += 1
    assert taken > 100
