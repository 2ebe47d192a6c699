"""Speech models and DETR against ONNX Runtime. Slow: scripts/test-models runs these.

docs/speech.md says why waveforms are compared as they are here.
"""

import itertools
import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download

import accuracy
import catalogue
import speak
import sprat
from onnx_cases.case import onnx_runtime
from small_models import random
from speech_race import SENTENCE
from test_full_size_models import MODELS, assert_matches

pytestmark = pytest.mark.models

# Without a GPU, Vulkan is slow.
TEXTS = {"cpu": [SENTENCE, "hˈaɪ."], "vulkan": ["hˈaɪ."]}  # noqa: RUF001

PITCH = "/encoder/F0_proj/Conv_output_0"
SOURCE_SPECTRUM = "/decoder/decoder/generator/STFT_output_0"
SOURCE_IN_POLAR_FORM = "/decoder/decoder/generator/Concat_3_output_0"


def load(source, backend, **options):
    return sprat.load(source, backends=list(dict.fromkeys([backend, "cpu"])), **options)


def run_in_stages(path, backend, inputs, fed, exposed):
    """Later nodes read the arrays of `fed` in place of those values, which become outputs.

    The option `override` would do this, but not where sizes depend on the data.
    """
    proto = onnx.load(path)
    for node in proto.graph.node:
        node.input[:] = [f"{name} fed" if name in fed else name for name in node.input]
    for name, array in fed.items():
        dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        proto.graph.input.append(
            onnx.helper.make_tensor_value_info(f"{name} fed", dtype, array.shape)
        )
    model = load(proto.SerializeToString(), backend, expose=[*fed, *exposed])
    return model.run(inputs | {f"{name} fed": array for name, array in fed.items()})


def peer_exposing(proto, names):
    """Gives a function from inputs to all outputs by name."""
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnx_runtime(proto)
    outputs = [output.name for output in proto.graph.output]
    return lambda inputs: dict(zip(outputs, session.run(None, inputs), strict=True))


def error_of(name, outputs, expected):
    error = accuracy.relative_error([outputs[name]], [expected[name]])
    print(f"{name}: error {error:.1e}")
    return error


def levels(sound):
    """A spectrogram in decibels: [frames, 32 bands]."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 512)[::128]
    power = abs(np.fft.rfft(frames * np.hanning(512))) ** 2
    return 10 * np.log10(power[:, :256].reshape(-1, 32, 8).mean(2) + 1e-6)


@pytest.mark.parametrize("backend", TEXTS)
def test_piper_matches_given_the_same_noise(backend):
    voice = speak.piper()
    proto = onnx.load(voice.path)
    draws = [node for node in proto.graph.node if node.op_type == "RandomNormalLike"]
    noise = [node.output[0] for node in draws]
    for node, name in zip(draws, noise, strict=True):
        proto.graph.node.remove(node)
        proto.graph.input.append(onnx.helper.make_tensor_value_info(name, 1, None))
    peer = peer_exposing(proto, [])

    model = load(voice.path, backend, seed=1, expose=noise)
    for text in TEXTS[backend]:
        inputs = voice.inputs_for(text)
        outputs = model.run(inputs)
        expected = peer(inputs | {name: outputs[name] for name in noise})
        assert error_of("output", outputs, expected) <= 1e-3


@pytest.mark.parametrize("backend", TEXTS)
def test_each_stage_of_kokoro_matches(backend):
    voice = speak.kokoro()
    fed = [PITCH, SOURCE_IN_POLAR_FORM]
    peer = peer_exposing(onnx.load(voice.path), [*fed, SOURCE_SPECTRUM])
    for text in TEXTS[backend]:
        inputs = voice.inputs_for(text)
        expected = peer(inputs)
        arrays = {name: expected[name] for name in fed}
        outputs = run_in_stages(voice.path, backend, inputs, arrays, [SOURCE_SPECTRUM])
        assert error_of(PITCH, outputs, expected) <= 1e-4
        assert error_of(SOURCE_SPECTRUM, outputs, expected) <= 1e-2
        assert error_of("waveform", outputs, expected) <= 1e-4


@pytest.mark.parametrize("backend", TEXTS)
def test_each_integer_layer_of_kokoro_matches(backend):
    voice = speak.VOICES["kokoro_8bit"]()
    proto = onnx.load(voice.path)
    quantizers = [node for node in proto.graph.node if node.op_type == "DynamicQuantizeLinear"]
    fed = [name for node in quantizers for name in node.output]
    sums = [node.output[0] for node in proto.graph.node if node.op_type.endswith("Integer")]
    inputs = voice.inputs_for(TEXTS["vulkan"][0])
    expected = peer_exposing(proto, fed + sums)(inputs)

    outputs = run_in_stages(
        voice.path, backend, inputs, {name: expected[name] for name in fed}, sums
    )
    assert sums
    for name in sums:
        np.testing.assert_array_equal(outputs[name], expected[name], name)
    for node in quantizers:
        if node.input[0] != SOURCE_IN_POLAR_FORM:
            name = node.output[0]
            assert abs(outputs[name].astype(int) - expected[name]).max() <= 1, name
    assert error_of("waveform", outputs, expected) <= 1e-4


def test_each_quantised_lstm_of_kokoro_matches():
    voice = speak.VOICES["kokoro_8bit"]()
    proto, inputs = onnx.load(voice.path), voice.inputs_for(SENTENCE)
    layers = [node for node in proto.graph.node if node.op_type == "DynamicQuantizeLSTM"]
    fed, results = [node.input[0] for node in layers], [node.output[0] for node in layers]
    expected = peer_exposing(proto, fed + results)(inputs)
    outputs = run_in_stages(voice.path, "cpu", inputs, {n: expected[n] for n in fed}, results)
    # A state that rounds to the next integer moves the later ones by about a step.
    assert max(error_of(name, outputs, expected) for name in results) <= 0.03


def both_sounds(name, backend):
    voice = speak.VOICES[name]()
    model, peer = load(voice.path, backend), onnx_runtime(onnx.load(voice.path))
    for text in TEXTS[backend]:
        inputs = voice.inputs_for(text)
        yield model.run(inputs)[0], peer.run(None, inputs)[0]


@pytest.mark.parametrize("backend", TEXTS)
def test_kokoro_sounds_the_same(backend):
    for ours, theirs in both_sounds("kokoro", backend):
        assert ours.shape == theirs.shape
        distance = abs(levels(ours) - levels(theirs)).mean()
        print(f"the spectrograms are {distance:.2f} dB apart")
        assert distance <= 2


@pytest.mark.parametrize("backend", TEXTS)
def test_quantised_kokoro_has_the_same_timbre_and_about_the_same_length(backend):
    for ours, theirs in both_sounds("kokoro_8bit", backend):
        distance = abs(levels(ours).mean(0) - levels(theirs).mean(0)).mean()
        print(f"{ours.size} and {theirs.size} samples; the spectra are {distance:.2f} dB apart")
        assert ours.size == pytest.approx(theirs.size, rel=0.06)
        assert distance <= 2


def test_kokoro_stays_on_the_gpu():
    voice = speak.kokoro()
    model, inputs = load(voice.path, "vulkan"), voice.inputs_for(TEXTS["vulkan"][0])
    profile = sprat.Profile()
    for _ in range(2):
        model.run(inputs, profile=profile)
    on_device = sum(step["flops"] for step in profile.steps if step["backend"] == "vulkan")
    share = on_device / sum(step["flops"] for step in profile.steps)
    print(f"{share:.2%} of the arithmetic is on the device; {model.statistics}")
    assert share >= 0.95
    assert model.statistics["weight_uploads"] == 0


def exported(name):
    catalogue.export_missing(MODELS, [name], "export_pretrained.py")
    return MODELS / name / catalogue.MODEL_FILE


@pytest.mark.parametrize(
    ("name", "input_name", "shapes"),
    [
        ("detr", "pixel_values", [(1, 3, 320, 416), (2, 3, 201, 150)]),
        ("wav2vec2", "input_values", [(1, 48_000), (1, 7_001)]),
    ],
)
def test_exported_model_matches(name, input_name, shapes):
    path = exported(name)
    model = sprat.load(path)
    for shape in shapes:
        assert_matches(model, path, {input_name: random(*shape)})


def transcribe(path):
    with wave.open(str(path)) as sound:
        samples = np.frombuffer(sound.readframes(-1), np.int16)
        at_16_khz = np.fft.irfft(
            np.fft.rfft(samples), samples.size * 16_000 // sound.getframerate()
        )
    normal = (at_16_khz - at_16_khz.mean()) / at_16_khz.std()
    logits = sprat.load(exported("wav2vec2")).run({"input_values": normal[None]})[0]
    table = Path(hf_hub_download("facebook/wav2vec2-base-960h", "vocab.json")).read_bytes()
    letters = {index: letter for letter, index in json.loads(table).items()}
    spelled = "".join(letters[index] for index, _ in itertools.groupby(logits[0].argmax(1)))
    return spelled.replace("<pad>", "").replace("|", " ").lower().split()


def test_wav2vec2_understands_what_the_example_says(folder):
    subprocess.run([sys.executable, speak.__file__, SENTENCE, "fox.wav", "--seed", "0"], check=True)
    said = "the quick brown fox jumps over the lazy dog".split()  # noqa: SIM905
    assert sum(a != b for a, b in zip(transcribe("fox.wav"), said, strict=True)) <= 1


def test_the_example_takes_a_speakers_style_for_the_length_of_its_text(folder):
    voice, text = speak.kokoro(), TEXTS["vulkan"][0]
    inputs = voice.inputs_for(text)
    styles = np.zeros((510, 256), np.float32)
    styles[len(text)] = inputs["style"] = inputs["style"] / 2
    styles.tofile("speaker.bin")
    options = ["--voice", "kokoro", "--speaker", "speaker.bin"]
    subprocess.run([sys.executable, speak.__file__, text, "hi.wav", *options], check=True)
    with wave.open("hi.wav") as sound:
        assert sound.getframerate() == 24_000
        samples = np.frombuffer(sound.readframes(-1), np.int16) / 32767
    expected = sprat.load(voice.path).run(inputs)[0].ravel().clip(-1, 1)
    np.testing.assert_allclose(samples, expected, atol=1 / 32767)


def test_the_example_names_a_phoneme_that_the_voice_lacks(folder):
    command = [sys.executable, speak.__file__, "a@", "a.wav"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 1
    assert "the voice has no phoneme '@'" in finished.stderr
    assert not list(folder.iterdir())
