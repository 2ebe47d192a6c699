"""Continues a prompt with a language model, always taking the likeliest token.

scripts/torch-python examples/export_language_model.py FOLDER
python examples/continue_prompt.py FOLDER "The capital of France is"
"""

import argparse
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import tokenizers

import sprat


def load(folder: Path, threads: int | None = None) -> sprat.Model:
    """Two methods over one copy of the weights: for a whole prompt, and for one token."""
    return sprat.load(
        folder / "model.onnx",
        shapes={"prefill": {"input_ids": (1, -1)}, "decode": {"input_ids": (1, 1)}},
        state={"present.*": "past_key_values.*"},
        threads=threads,
    )


def generate(model: sprat.Model, prompt: Sequence[int]) -> Iterator[int]:
    state = model.new_state()
    method, tokens, past = model.methods["prefill"], list(prompt), 0
    while True:
        total = past + len(tokens)
        known = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total, dtype=np.int64)[None],
        }
        inputs = {spec.name: known[spec.name] for spec in method.inputs}
        token = int(method.run(inputs, state=state)["logits"][0, -1].argmax())
        yield token
        method, tokens, past = model.methods["decode"], [token], total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add")
    arguments = parser.parse_args()
    for name in ("model.onnx", "tokenizer.json", "generation_config.json"):
        if not (arguments.folder / name).is_file():
            parser.error(f"{arguments.folder} has no {name}; export_language_model.py writes it")

    tokenizer = tokenizers.Tokenizer.from_file(arguments.folder / "tokenizer.json").compile()
    prompt = list(tokenizer.encode(arguments.prompt).ids)
    if not prompt:
        parser.error("the prompt is empty; give some text to continue")
    settings = json.loads((arguments.folder / "generation_config.json").read_text())
    ends = np.atleast_1d(settings["eos_token_id"])
    tokens = itertools.islice(generate(load(arguments.folder), prompt), max(arguments.tokens, 0))
    print(tokenizer.decode([*prompt, *itertools.takewhile(lambda t: t not in ends, tokens)]))


if __name__ == "__main__":
    main()
