"""A pretrained sentence encoder from the Hugging Face hub."""

import queue
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import tokenizers

from sprat._cli import terminal
from sprat._cli.demo_models.encoder import Encoder
from sprat._element_types import Array

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_PATIENCE_SECONDS = 5


class HubUnavailableError(Exception):
    """The message is the cause, in one line."""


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


def _fetch(file: str) -> Path:
    cached = huggingface_hub.try_to_load_from_cache(_REPOSITORY, file)
    if isinstance(cached, str):
        return Path(cached)
    _check_reach(file)
    terminal.note(f"Downloading {file} of {_REPOSITORY}")
    try:
        return Path(huggingface_hub.hf_hub_download(_REPOSITORY, file))
    # The client lets through the errors of whichever transport it uses.
    except Exception as error:
        raise HubUnavailableError(_first_line(error)) from error


def _check_reach(file: str) -> None:
    """Asks once and briefly, since a download retries for long, and nothing times out DNS."""
    if huggingface_hub.is_offline_mode():
        raise HubUnavailableError("HF_HUB_OFFLINE is set")
    causes: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def ask() -> None:
        try:
            huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(_REPOSITORY, file))
            causes.put(None)
        except Exception as error:  # noqa: BLE001 (any failure has the same answer)
            causes.put(_first_line(error))

    threading.Thread(target=ask, daemon=True).start()
    try:
        with terminal.working("Asking the Hugging Face hub"):
            cause = causes.get(timeout=_PATIENCE_SECONDS)
    except queue.Empty:
        cause = f"no answer in {_PATIENCE_SECONDS} s"
    if cause is not None:
        raise HubUnavailableError(cause)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
