"""A pretrained sentence encoder from the Hugging Face hub."""

from pathlib import Path

import numpy as np
import tokenizers

from sprat import _core
from sprat._cli import terminal
from sprat._cli.demo_models.encoder import Encoder
from sprat._element_types import Array
from sprat._hub import HubFile, UnreachableError

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_PATIENCE_SECONDS = 5


def fetch_encoder() -> Encoder:
    model = _fetch("onnx/model.onnx")
    tokenizer = tokenizers.Tokenizer.from_file(_fetch("tokenizer.json")).compile()

    def tokenize(texts: list[str]) -> dict[str, Array]:
        # The file asks for padding to 128 tokens, where the longest text's length will do.
        encodings = tokenizer.encode_batch(texts, padding=tokenizers.Padding())
        return {
            "input_ids": np.array([text.ids for text in encodings], np.int64),
            "attention_mask": np.array([text.attention_mask for text in encodings], np.int64),
            "token_type_ids": np.array([text.type_ids for text in encodings], np.int64),
        }

    return Encoder(_REPOSITORY, model, tokenize)


def _fetch(name: str) -> Path:
    file = HubFile(_REPOSITORY, name)
    if cached := file.cached():
        return cached
    terminal.note(f"Downloading {name} of {_REPOSITORY}")
    try:
        return file.download(_PATIENCE_SECONDS)
    except _core.Error as error:  # The name is right, so something on the way has refused it.
        raise UnreachableError(str(error)) from error
