"""What the demo needs of a text encoder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sprat._element_types import Array


@dataclass(frozen=True)
class Encoder:
    """An ONNX model whose first output holds a vector for each token, as [text,token,width].

    `tokenize` makes the model's inputs. Their "attention_mask" is 0 where a text is padded.
    """

    name: str
    source: Path | bytes
    tokenize: Callable[[list[str]], dict[str, Array]]
