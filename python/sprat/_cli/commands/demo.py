"""sprat demo"""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, TypedDict

import numpy as np
import typer

from sprat import _core
from sprat._cli import options, terminal, units
from sprat._cli.demo_models.encoder import Encoder
from sprat._cli.loading import LoadedModel, check_ports_are_plain, load_model
from sprat._cli.output_summary import outputs_as_json, show_outputs
from sprat._cli.random_inputs import random_input
from sprat._cli.timing import measure_latency
from sprat._element_types import Array
from sprat._errors import refusal
from sprat._hub import UnreachableError

EXAMPLE = 'Example: sprat demo --question "What is a good dessert?"'

_QUESTION = "Which small fish swim in large schools?"
_SENTENCES = (
    "The compiler turns a graph into a fast program.",
    "Bake the apple tart until the crust is golden.",
    "Sprats are small silver fish that swim in huge shoals.",
    "The night train to Vienna leaves at nine.",
    "Herring gather by the million in the North Sea.",
)
_EXTRA_PACKAGES = ("huggingface_hub", "onnx", "tokenizers")
_MEASURING_SECONDS = 0.5


class _Speed(TypedDict):
    load_seconds: float
    median_seconds: float
    threads: int
    isa: str


def demo(
    model: Annotated[
        Path | None, options.model_argument("Your own model, to run on random inputs", "[MODEL]")
    ] = None,
    question: Annotated[
        str, typer.Option(metavar="TEXT", help="What to rank the sentences against.")
    ] = _QUESTION,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Rank sentences by meaning with a pretrained network.

    The network is Xenova/all-MiniLM-L6-v2 (90 MB), from the Hugging Face hub.
    """
    if model:
        _run_own_model(load_model(model, threads=threads, sizes=sizes, shapes=shapes), as_json)
    elif sizes or shapes:
        raise terminal.usage_error("--size" if sizes else "--shape", "it applies to a MODEL")
    else:
        _rank_sentences(terminal.printable(question), threads, as_json)


def _run_own_model(loaded: LoadedModel, as_json: bool) -> None:
    check_ports_are_plain(loaded.model)
    inputs = {spec.name: random_input(spec, loaded.sizes, seed=0) for spec in loaded.model.inputs}
    with terminal.working("Running"):
        outputs = loaded.model.run(inputs)
    speed = _measure(loaded, inputs)
    if as_json:
        terminal.print_json({"outputs": outputs_as_json(outputs), **speed})
    else:
        show_outputs(outputs)
        _show_speed(speed, "")


def _rank_sentences(question: str, threads: int | None, as_json: bool) -> None:
    encoder = _best_encoder()
    loaded = load_model(encoder.source, threads=threads)
    inputs = encoder.tokenize([question, *_SENTENCES])
    mask = inputs["attention_mask"]

    # A text's meaning is the direction of the sum of its tokens' vectors.
    meanings = (loaded.model.run(inputs)[0] * mask[..., None]).sum(axis=1)
    meanings /= np.linalg.norm(meanings, axis=1, keepdims=True)
    similarities = meanings[1:] @ meanings[0]

    ranked = sorted(zip(similarities.tolist(), _SENTENCES, strict=True), reverse=True)
    speed = _measure(loaded, inputs)
    if as_json:
        ranking = [{"sentence": sentence, "similarity": score} for score, sentence in ranked]
        terminal.print_json({"model": encoder.name, "ranking": ranking, **speed})
        return
    terminal.heading(question)
    terminal.table([[f"{score:.3f}", sentence] for score, sentence in ranked], right=[0])
    terminal.say()
    terminal.say(f"Ranked by {encoder.name}.")
    _show_speed(speed, f" for {mask.shape[0]} texts of {mask.shape[1]} tokens")


def _best_encoder() -> Encoder:
    missing = [name for name in _EXTRA_PACKAGES if importlib.util.find_spec(name) is None]
    if missing:
        raise refusal(
            "unsupported",
            f'the demo needs the "demo" extra; run: pip install {" ".join(missing)}',
        )
    from sprat._cli.demo_models import homemade, pretrained

    try:
        return pretrained.fetch_encoder()
    except UnreachableError as error:
        terminal.note(f"The Hugging Face hub is out of reach ({error}).")
        terminal.note("Making a small model instead, which matches words but knows no meanings.")
        return homemade.make_encoder()


def _measure(loaded: LoadedModel, inputs: Mapping[str, Array]) -> _Speed:
    with terminal.working("Measuring"):
        latency = measure_latency(loaded.model, inputs, _MEASURING_SECONDS)
    return {
        "load_seconds": loaded.seconds,
        "median_seconds": latency.median,
        "threads": loaded.threads,
        "isa": _core.cpu_isa(),
    }


def _show_speed(speed: _Speed, workload: str) -> None:
    terminal.say(
        f"Load time {units.duration(speed['load_seconds'])}, "
        f"latency {units.duration(speed['median_seconds'])}{workload} "
        f"({units.counted(speed['threads'], 'thread')}, {speed['isa']})."
    )
