"""Turns phonemes into a WAV file, with a Piper voice or with Kokoro from the Hugging Face hub.

Phonemes are in the IPA, as `espeak-ng --ipa` writes them. It needs the `huggingface_hub` package.
"""

import argparse
import json
import sys
import wave
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

import sprat

Inputs = dict[str, NDArray[Any]]

STYLE_SIZE = 256


@dataclass(frozen=True)
class Voice:
    path: Path
    sample_rate: int
    inputs_for: Callable[[str], Inputs]


def look_up(phonemes: str, table: Mapping[str, int]) -> list[int]:
    if unknown := sorted(set(phonemes) - set(table)):
        raise ValueError(f"the voice has no phoneme {unknown[0]!r}; it has {''.join(table)}")
    return [table[phoneme] for phoneme in phonemes]


def piper() -> Voice:
    repository, file = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    config = json.loads(Path(hf_hub_download(repository, f"{file}.json")).read_bytes())
    table = {phoneme: ids[0] for phoneme, ids in config["phoneme_id_map"].items()}
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]

    def inputs_for(phonemes: str) -> Inputs:
        # Between marks for the start and the end, with a blank between all neighbours.
        ids = look_up("_".join(f"^{phonemes}$"), table)
        return {
            "input": np.array([ids]),
            "input_lengths": np.array([len(ids)]),
            "scales": np.array(scales, np.float32),
        }

    path = Path(hf_hub_download(repository, file))
    return Voice(path, config["audio"]["sample_rate"], inputs_for)


def kokoro(file: str = "model.onnx") -> Voice:
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    tokenizer = json.loads(Path(hf_hub_download(repository, "tokenizer.json")).read_bytes())
    # It stands in for a speaker, and only babbles. Most seeds also give loud bursts.
    style = np.random.default_rng(13).standard_normal((1, STYLE_SIZE), np.float32) / 10

    def inputs_for(phonemes: str) -> Inputs:
        ids = look_up(f"${phonemes}$", tokenizer["model"]["vocab"])
        return {"input_ids": np.array([ids]), "style": style, "speed": np.ones(1, np.float32)}

    return Voice(Path(hf_hub_download(repository, f"onnx/{file}")), 24_000, inputs_for)


VOICES: dict[str, Callable[[], Voice]] = {
    "piper": piper,
    "kokoro": kokoro,
    "kokoro_8bit": lambda: kokoro("model_quantized.onnx"),
}


def read_style(path: Path, phoneme_count: int) -> NDArray[Any]:
    """A speaker's file holds a vector of float32 for each length of text."""
    numbers = np.fromfile(path, np.float32)
    if numbers.size == 0 or numbers.size % STYLE_SIZE:
        raise ValueError(f"{path} does not hold rows of {STYLE_SIZE} float32 numbers")
    styles = numbers.reshape(-1, 1, STYLE_SIZE)
    return np.asarray(styles[min(phoneme_count, len(styles) - 1)])


def write_wav(path: Path, samples: NDArray[Any], sample_rate: int) -> None:
    staging = path.with_name(f"{path.name}.tmp")
    with staging.open("wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, sample_rate, samples.size, "NONE", ""))
        sound.writeframes((samples.clip(-1, 1) * 32767).round().astype(np.int16).tobytes())
    staging.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phonemes")
    parser.add_argument("wav", type=Path)
    parser.add_argument("--voice", choices=VOICES, default="piper")
    parser.add_argument("--speaker", type=Path, help="for Kokoro: a file of its folder `voices`")
    parser.add_argument("--backends", default="cpu", help="such as vulkan,cpu")
    parser.add_argument("--seed", type=int, help="makes Piper's noise repeatable")
    arguments = parser.parse_args()
    if arguments.speaker and arguments.voice == "piper":
        parser.error("--speaker needs --voice kokoro or kokoro_8bit")

    try:
        voice = VOICES[arguments.voice]()
        inputs = voice.inputs_for(arguments.phonemes)
        if arguments.speaker:
            inputs["style"] = read_style(arguments.speaker, len(arguments.phonemes))
        model = sprat.load(voice.path, backends=arguments.backends.split(","), seed=arguments.seed)
        samples = model.run(inputs)[0].ravel()
        write_wav(arguments.wav, samples, voice.sample_rate)
    except (OSError, ValueError, sprat.Error) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {samples.size / voice.sample_rate:.1f} seconds to {arguments.wav}")


if __name__ == "__main__":
    main()
