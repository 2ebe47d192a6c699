"""A text encoder that needs no download.

Each word hashes to a random vector, which passes through one random layer. Random vectors are
nearly orthogonal, so texts come out similar as far as they share words.
"""

import re
import zlib

import numpy as np
import onnx

from sprat._cli.demo_models.encoder import Encoder
from sprat._element_types import Array

_BUCKETS = 4096
_WIDTH = 384
_GRAPH = f"""
<ir_version: 10, opset_import: ["": 20]>
word_vectors (int64[batch, length] input_ids, int64[batch, length] attention_mask)
    => (float[batch, length, {_WIDTH}] vectors) <int64[1] last_axis = {{2}}>
{{
    words = Gather(table, input_ids)
    mixed = MatMul(words, mixing)
    bounded = Tanh(mixed)
    present = Cast<to = 1>(attention_mask)
    column = Unsqueeze(present, last_axis)
    vectors = Mul(bounded, column)
}}
"""


def make_encoder() -> Encoder:
    generator = np.random.default_rng(0)
    weights = {
        "table": generator.standard_normal((_BUCKETS, _WIDTH)),
        "mixing": generator.standard_normal((_WIDTH, _WIDTH)) / np.sqrt(_WIDTH),
    }
    model = onnx.parser.parse_model(_GRAPH)
    for name, values in weights.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(values.astype(np.float32), name)
        )
    return Encoder("a small model of random word vectors", model.SerializeToString(), _tokenize)


def _tokenize(texts: list[str]) -> dict[str, Array]:
    rows = [re.findall(r"\w+", text.casefold()) or [""] for text in texts]
    ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
    mask = np.zeros_like(ids)
    for index, words in enumerate(rows):
        ids[index, : len(words)] = [zlib.crc32(word.encode()) % _BUCKETS for word in words]
        mask[index, : len(words)] = 1
    return {"input_ids": ids, "attention_mask": mask}
