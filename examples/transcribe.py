"""Transcribes a WAV file with Whisper, which it downloads from the Hugging Face hub.

python examples/transcribe.py speech.wav
"""

import argparse
import json
import wave
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import tokenizers
from numpy.typing import NDArray

import sprat

Floats = NDArray[np.floating[Any]]

REPOSITORY = "Xenova/whisper-tiny"
ENCODER, DECODER = "onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx"
RATE, WINDOW, HOP, MELS = 16_000, 400, 160, 80
CHUNK = 30 * RATE
MOST_TOKENS = 448


def fetch(file: str) -> Path:
    return Path(huggingface_hub.hf_hub_download(REPOSITORY, file))


def load(threads: int | None = None) -> sprat.Model:
    """The merged decoder becomes two methods, one for each branch of its If."""
    return sprat.load(
        {"encode": fetch(ENCODER), "prefill": fetch(DECODER), "decode": fetch(DECODER)},
        values={"prefill": {"use_cache_branch": [False]}, "decode": {"use_cache_branch": [True]}},
        # The files also give every layer's attention weights, which take 200 MB.
        outputs=["last_hidden_state", "logits", "present.*"],
        # Only the prefill computes the keys and values of the audio. Later steps just read them.
        state={
            "prefill": {"present.*": "past_key_values.*"},
            "decode": {"present.*.decoder.*": "past_key_values.*.decoder.*"},
        },
        threads=threads,
    )


def read_wav(path: Path) -> Floats:
    """One channel at Whisper's rate, from integer samples of any width."""
    with wave.open(str(path)) as file:
        channels, width, rate = file.getnchannels(), file.getsampwidth(), file.getframerate()
        data = np.frombuffer(file.readframes(file.getnframes()), np.uint8)
    frames = len(data) // (channels * width)
    if rate < 1 or frames * RATE < rate:
        raise wave.Error("it holds no sound")
    # Each sample goes to the top of 64 bits. Those of one byte are unsigned.
    wide = np.zeros((frames, channels, 8), np.uint8)
    wide[..., -width:] = data[: frames * channels * width].reshape(frames, channels, width)
    wide[..., -1] ^= 0x80 if width == 1 else 0
    samples = wide.view("<i8").mean(axis=(1, 2)) / 2.0**63
    length = frames * RATE // rate
    return np.asarray(np.fft.irfft(np.fft.rfft(samples), length) * (length / frames))


def mel_filters() -> Floats:
    """Triangles of unit area, on a scale that is linear to 1 kHz and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, MELS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    peaks = 2 / (edges[2:] - edges[:-2])
    return np.array([np.interp(hertz, edges[i : i + 3], [0, peaks[i], 0]) for i in range(MELS)])


def spectrogram(samples: Floats) -> Floats:
    """The encoder's input, for up to 30 seconds."""
    padded = np.pad(np.pad(samples, (0, CHUNK - len(samples))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:CHUNK:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return np.ascontiguousarray((np.maximum(levels, levels.max() - 8)[None] + 4) / 4, np.float32)


def first_tokens(settings: dict[str, Any], language: str) -> list[int]:
    return [
        settings["decoder_start_token_id"],
        settings["lang_to_id"][f"<|{language}|>"],
        settings["task_to_id"]["transcribe"],
        settings["no_timestamps_token_id"],
    ]


def generate(
    model: sprat.Model, features: Floats, prompt: Sequence[int], end: int
) -> Iterator[int]:
    """The likeliest tokens in turn, up to `end`. Those above it are not text, and never chosen."""
    audio = model.methods["encode"].run({"input_features": features})["last_hidden_state"]
    state = model.new_state()
    method, tokens = model.methods["prefill"], list(prompt)
    for _ in range(MOST_TOKENS - len(prompt)):
        inputs = {"input_ids": np.array([tokens], np.int64), "encoder_hidden_states": audio}
        token = int(method.run(inputs, state=state)["logits"][0, -1, : end + 1].argmax())
        yield token
        if token == end:
            return
        method, tokens = model.methods["decode"], [token]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--language", default="en")
    arguments = parser.parse_args()
    try:
        samples = read_wav(arguments.file)
    except (OSError, EOFError, wave.Error) as error:
        parser.error(f"{arguments.file}: {str(error) or 'it is cut off'}; give a PCM WAV file")
    settings = json.loads(fetch("generation_config.json").read_text())
    if f"<|{arguments.language}|>" not in settings["lang_to_id"]:
        parser.error(f"Whisper has no language {arguments.language!r}; give a code such as en")

    tokenizer = tokenizers.Tokenizer.from_file(fetch("tokenizer.json")).compile()
    model, prompt = load(), first_tokens(settings, arguments.language)
    for start in range(0, len(samples), CHUNK):
        features = spectrogram(samples[start : start + CHUNK])
        tokens = generate(model, features, prompt, settings["eos_token_id"])
        print(tokenizer.decode(list(tokens), skip_special_tokens=True).strip())


if __name__ == "__main__":
    main()
