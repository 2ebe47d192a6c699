"""Race sprat against ONNX Runtime on text to speech.

Each engine runs in its own process, and they take turns. Latency is the median of the turns'
medians. Piper's noise is off, so that both engines make a sound of the same length.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import catalogue
import measurement
import race
import speak

# "The quick brown fox jumps over the lazy dog."
SENTENCE = "ðə kwˈɪk bɹˈaʊn fˈɒks dʒˈʌmps ˌəʊvə ðə lˈeɪzi dˈɒɡ."  # noqa: RUF001

_ENGINES = ("sprat", "onnxruntime")


def prepare(voice: speak.Voice, folder: Path) -> None:
    inputs = voice.inputs_for(SENTENCE)
    if "scales" in inputs:
        inputs["scales"][[0, 2]] = 0
    (folder / catalogue.MODEL_FILE).symlink_to(voice.path)
    np.savez(folder / catalogue.INPUTS_FILE, allow_pickle=False, **inputs)


def row(name: str, folder: Path, settings: measurement.Settings) -> str:
    result = measurement.measure(folder, settings)
    if result.failures:
        raise SystemExit(f"error: {name}: {result.failures}")
    ours, theirs = (result.figures[engine] for engine in _ENGINES)
    return (
        f"| {name} | {settings.threads} "
        f"| {ours.latency_seconds * 1e3:.0f} / {theirs.latency_seconds * 1e3:.0f} "
        f"| {theirs.latency_seconds / ours.latency_seconds:.2f} "
        f"| {ours.first_result_seconds:.2f} / {theirs.first_result_seconds:.2f} "
        f"| {ours.peak_bytes / 2**20:.0f} / {theirs.peak_bytes / 2**20:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-speech", description=__doc__)
    add = parser.add_argument
    add("--voices", nargs="+", choices=speak.VOICES, default=list(speak.VOICES))
    add("--threads", nargs="+", type=race.positive, default=[1, 2], help="(default: 1 2)")
    add("--rounds", type=race.positive, default=3, help="turns per engine (default: %(default)s)")
    arguments = parser.parse_args()

    print(f"{race.processor_name()}; each pair is sprat / ONNX Runtime\n")
    print("| Model | Threads | Latency, ms | Lead | First result, s | Peak memory, MiB |")
    print("|---|---|---|---|---|---|", flush=True)
    for name in arguments.voices:
        with tempfile.TemporaryDirectory() as folder:
            prepare(speak.VOICES[name](), Path(folder))
            for threads in arguments.threads:
                settings = measurement.Settings(_ENGINES, threads, arguments.rounds, 1)
                print(row(name, Path(folder), settings), flush=True)


if __name__ == "__main__":
    main()
