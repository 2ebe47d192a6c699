"""Whisper and a language model against ONNX Runtime. Slow: scripts/test-models runs these."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import decoders
import sprat
from speech_race import SENTENCE

pytestmark = pytest.mark.models
needs_speech = pytest.mark.skipif(
    not shutil.which("espeak-ng"), reason="espeak-ng makes the speech"
)


def example(name, *arguments):
    script = decoders.ROOT / "examples" / name
    return subprocess.check_output([sys.executable, script, *arguments], text=True)


def weight_bytes(model, method):
    return model._native.method(method).describe({})["weight_bytes"]


@needs_speech
def test_whisper_gives_the_same_tokens():
    ours, peer = decoders.whisper_rivals(2, optimise=False)
    tokens = list(ours())
    assert len(tokens) > 30
    assert tokens == list(peer())


def test_example_transcribes_a_file(tmp_path):
    example("speak.py", SENTENCE, tmp_path / "fox.wav", "--seed", "0")
    words = re.findall("[a-z]+", example("transcribe.py", tmp_path / "fox.wav").lower())
    assert " ".join(words).startswith("the quick brown fox jumps over the lazy ")


@pytest.mark.parametrize("prompt_length", [1, 300])
def test_language_model_gives_the_same_tokens(prompt_length):
    ours, peer = decoders.language_rivals(2, prompt_length, optimise=False)
    assert list(ours()) == list(peer())


def test_example_continues_a_prompt():
    text = example("continue_prompt.py", decoders.language_model(), "The capital of France is")
    assert text.startswith("The capital of France is Paris")


def test_language_model_has_one_copy_of_its_weights_and_copies_no_past():
    folder = decoders.language_model()
    model = decoders.continue_prompt.load(folder)
    files = sum(file.stat().st_size for file in folder.glob("model.onnx*"))
    assert weight_bytes(model, "decode") < 1.3 * files
    copied = [
        model.methods["decode"].statistics["copied_bytes"]
        for _ in zip(range(40), decoders.continue_prompt.generate(model, [504, 3575]), strict=False)
    ]
    # A mask may be copied, but that is far less than one token's keys in each step.
    assert 0 < copied[-1] < copied[1] + 40 * 64


def test_whisper_decodes_without_copying_the_past():
    model = decoders.transcribe.load()
    silence = decoders.transcribe.spectrogram(np.zeros(1))
    audio = model.methods["encode"].run({"input_features": silence})["last_hidden_state"]
    inputs = {"input_ids": [[50258]], "encoder_hidden_states": audio}
    state, copied = model.new_state(), set()
    model.methods["prefill"].run(inputs, state=state)
    for _ in range(20):
        model.methods["decode"].run(inputs, state=state)
        copied.add(model.methods["decode"].statistics["copied_bytes"])
    token_bytes = 4 * 2 * 384 * 4
    assert copied == {token_bytes}
    files = [
        decoders.transcribe.fetch(f)
        for f in (decoders.transcribe.ENCODER, decoders.transcribe.DECODER)
    ]
    apart = sum(weight_bytes(sprat.load(file), "main") for file in files)
    assert weight_bytes(model, "decode") <= apart
