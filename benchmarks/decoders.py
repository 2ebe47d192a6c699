"""Races the examples' greedy decoding against ONNX Runtime, and times a new length on MiniLM."""

import argparse
import functools
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

import sprat
from contestant import memory_figure
from sprat._cli.demo_models import pretrained

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "examples"))

import continue_prompt  # noqa: E402
import transcribe  # noqa: E402

Generate = Callable[[], Iterator[int]]
Clock = Callable[[], float]

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SPEECH = (
    "The weather was cold this morning, so we stayed at home and read a book. "
    "In the afternoon the sun came out, and the children went to play in the garden. "
    "After dinner we all walked down to the river to watch the boats."
)
# ONNX Runtime's threads spin for tens of milliseconds after a run, at the next engine's cost.
_PAUSE_SECONDS = 0.1


def language_model() -> Path:
    """Exports it, unless that is done."""
    folder = Path(os.environ.get("SPRAT_MODELS", ROOT / "build" / "models")) / LANGUAGE_MODEL
    if not (folder / "model.onnx").exists():
        script = ROOT / "examples" / "export_language_model.py"
        command = [ROOT / "scripts" / "torch-python", script, folder]
        subprocess.run([*command, "--model", LANGUAGE_MODEL], check=True)
    return folder


def in_four_bits(folder: Path) -> Path:
    """A folder with the model as `sprat quantize` writes it."""
    target = folder.with_name(f"{folder.name}-4bit")
    if not (target / "model.onnx").exists():
        target.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "sprat", "quantize", str(folder / "model.onnx")]
        options = ["--weight-bits", "4", "--external-data", "-o", str(target / "model.onnx")]
        subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    return target


def speak(text: str, path: Path) -> Path:
    subprocess.run(["espeak-ng", "-s", "140", "-w", path, text], check=True)
    return path


def peer_session(path: Path, threads: int, optimise: bool) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors alone.
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def empty_past(session: Any) -> dict[str, Any]:
    return {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past_key_values.")
    }


def peer_continues(session: Any, prompt: Sequence[int]) -> Iterator[int]:
    past, tokens, length = empty_past(session), list(prompt), 0
    while True:
        total = length + len(tokens)
        inputs = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(length, total)[None],
        }
        logits, *present = session.run(None, inputs | past)
        past, length = dict(zip(past, present, strict=True)), total
        tokens = [int(logits[0, -1].argmax())]
        yield tokens[0]


def peer_transcribes(
    encoder: Any, decoder: Any, features: Any, prompt: Sequence[int], end: int
) -> Iterator[int]:
    (audio,) = encoder.run(["last_hidden_state"], {"input_features": features})
    past, tokens = empty_past(decoder), list(prompt)
    wanted = ["logits", *(name.replace("past_key_values", "present") for name in past)]
    for step in range(transcribe.MOST_TOKENS - len(prompt)):
        inputs = {
            "input_ids": np.array([tokens]),
            "encoder_hidden_states": audio,
            "use_cache_branch": np.array([step > 0]),
        }
        logits, *present = decoder.run(wanted, inputs | past)
        past |= {n: x for n, x in zip(past, present, strict=True) if step == 0 or ".decoder." in n}
        tokens = [int(logits[0, -1, : end + 1].argmax())]
        yield tokens[0]
        if tokens[0] == end:
            return


def language_rivals(
    threads: int, prompt_length: int, *, optimise: bool = True, four_bits: bool = False
) -> tuple[Generate, Generate]:
    """Ours, then the peer's. Each gives 64 tokens."""
    folder = language_model()
    tokenizer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()
    prompt = np.resize(tokenizer.encode(SPEECH).ids, prompt_length).tolist()
    folder = in_four_bits(folder) if four_bits else folder
    model = continue_prompt.load(folder, threads)
    session = peer_session(folder / "model.onnx", threads, optimise)
    return (
        lambda: itertools.islice(continue_prompt.generate(model, prompt), 64),
        lambda: itertools.islice(peer_continues(session, prompt), 64),
    )


def whisper_rivals(threads: int, *, optimise: bool = True) -> tuple[Generate, Generate]:
    with tempfile.TemporaryDirectory() as folder:
        features = transcribe.spectrogram(transcribe.read_wav(speak(SPEECH, Path(folder, "a.wav"))))
    settings = json.loads(transcribe.fetch("generation_config.json").read_text())
    task = (features, transcribe.first_tokens(settings, "en"), settings["eos_token_id"])
    model = transcribe.load(threads)
    encoder, decoder = (
        peer_session(transcribe.fetch(file), threads, optimise)
        for file in (transcribe.ENCODER, transcribe.DECODER)
    )
    return (
        lambda: transcribe.generate(model, *task),
        lambda: peer_transcribes(encoder, decoder, *task),
    )


def race(rivals: tuple[Generate, Generate], rounds: int, clock: Clock) -> str:
    """Medians over rounds that take turns, after one to warm up."""
    firsts: list[list[float]] = [[], []]
    steps: list[list[float]] = [[], []]
    texts = set()
    for turn in range(rounds + 1):
        for engine in (turn % 2, 1 - turn % 2):
            time.sleep(_PAUSE_SECONDS)
            start = clock()
            tokens, times = zip(*((token, clock()) for token in rivals[engine]()), strict=True)
            texts.add(tokens)
            firsts[engine].append(times[0] - start)
            steps[engine].append((times[-1] - times[0]) / (len(times) - 1))
    cells = [
        " / ".join(f"{1e3 * statistics.median(each[1:]):.2f}" for each in figures)
        for figures in (firsts, steps)
    ]
    return " | ".join([*cells, "yes" if len(texts) == 1 else "NO"])


def new_length_seconds(threads: int, clock: Clock) -> float:
    """What the first run at a length takes beyond the second: the median over 1 to 128 tokens."""
    model = sprat.load(pretrained.fetch_encoder().source, threads=threads)

    def seconds(length: int) -> float:
        inputs = {spec.name: np.ones((1, length), np.int64) for spec in model.inputs}
        start = clock()
        model.run(inputs)
        return clock() - start

    seconds(129)
    return statistics.median(seconds(length) - seconds(length) for length in range(1, 129))


def resident_bytes_over_shapes(threads: int) -> tuple[int, int]:
    """After 100 and 1,000 shapes in random order. The largest comes first, to size the arena."""
    model = sprat.load(pretrained.fetch_encoder().source, threads=threads)
    *shapes, largest = itertools.product((1, 2), range(1, 501))
    random.Random(0).shuffle(shapes)
    figures = []
    for shape in (largest, *shapes):
        model.run({spec.name: np.ones(shape, np.int64) for spec in model.inputs})
        figures.append(memory_figure("VmRSS"))
    return figures[99], figures[-1]


def main() -> None:
    tasks: dict[str, Callable[[int], tuple[Generate, Generate]]] = {
        "whisper": whisper_rivals,
        "smollm2": functools.partial(language_rivals, prompt_length=32),
        "smollm2-long": functools.partial(language_rivals, prompt_length=1024),
        "smollm2-4bit": functools.partial(language_rivals, prompt_length=32, four_bits=True),
    }
    names = [*tasks, "new-length"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    print("Milliseconds, sprat / ONNX Runtime\n")
    print(
        "| Model | Threads | First token | Each later token | Same tokens |\n|---|---|---|---|---|"
    )
    for name, threads in itertools.product(tasks, arguments.threads):
        if name in arguments.only:
            figures = race(tasks[name](threads), arguments.rounds, clock)
            print(f"| {name} | {threads} | {figures} |", flush=True)
    for threads in arguments.threads if "new-length" in arguments.only else ():
        extra = 1e3 * new_length_seconds(threads, clock)
        print(f"\nA new length on MiniLM, threads={threads}: {extra:.2f} ms more than a known one")
    if "new-length" in arguments.only:
        early, late = (each / 2**20 for each in resident_bytes_over_shapes(max(arguments.threads)))
        print(f"\nResident after 100 shapes: {early:.1f} MiB; after 1,000: {late:.1f} MiB")


if __name__ == "__main__":
    main()
