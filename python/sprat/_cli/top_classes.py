"""Finds and shows a classifier's likeliest classes."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from sprat._cli import terminal
from sprat._cli.labels import labels_for
from sprat._element_types import Array, is_float
from sprat._errors import refusal
from sprat._outputs import Outputs
from sprat._tensor_spec import type_text

_SUM_TOLERANCE = 1e-2  # Wide enough for probabilities that were rounded to 16 bits.


class LikelyClass(TypedDict):
    index: int
    label: str | None
    probability: float


class Classes(TypedDict):
    output: str
    # The likeliest first, for each item of the batch.
    rows: list[list[LikelyClass]]


def rank_classes(
    outputs: Outputs, count: int, labels: list[str] | None, labels_path: Path | None
) -> Classes:
    """Ranks the first output that holds a row of scores, one for each label, per batch item."""
    arrays = dict(outputs)
    for name, array in arrays.items():
        scores = _score_rows(array)
        if scores is None:
            continue
        names = None if labels is None else labels_for(labels, scores.shape[1])
        if labels is None or names is not None:
            return {"output": name, "rows": [_likeliest(row, names, count) for row in scores]}
    types = ", ".join(f"{name}: {type_text(a.dtype, a.shape)}" for name, a in arrays.items())
    if labels is None:
        raise refusal("invalid_argument", f"--top needs scores as [batch,classes], but got {types}")
    raise refusal(
        "invalid_input",
        f"{labels_path}: has {len(labels)} labels, but no output has as many classes ({types}); "
        "give this model's own labels, without a title line",
    )


def show_classes(classes: Classes) -> None:
    name, rows = classes["output"], classes["rows"]
    for number, row in enumerate(rows):
        terminal.heading(f"Top classes of {name}" + (f"[{number}]" if len(rows) > 1 else ""))
        cells = [[f"{c['probability']:.1%}", str(c["index"]), c["label"] or ""] for c in row]
        terminal.table(cells, right=(0, 1))


def _score_rows(array: Array) -> Array | None:
    """Takes [classes] and [batch,classes], with any further axes of size 1."""
    if not is_float(array.dtype) or array.size == 0 or array.ndim == 0:
        return None
    if sum(size > 1 for size in array.shape[1:]) > 1:
        return None
    rows = 1 if array.ndim == 1 else len(array)
    return array.astype(np.float64).reshape(rows, -1)


def _likeliest(scores: Array, names: list[str] | None, count: int) -> list[LikelyClass]:
    probabilities = _probabilities(scores)
    return [
        {"index": i, "label": names[i] if names else None, "probability": float(probabilities[i])}
        for i in np.argsort(-scores, kind="stable")[:count].tolist()
    ]


def _probabilities(scores: Array) -> Array:
    """Applies softmax, unless the model has done so."""
    with np.errstate(invalid="ignore"):
        if scores.min() >= 0 and abs(scores.sum() - 1) < _SUM_TOLERANCE:
            return scores
        exponentials: Array = np.exp(scores - scores.max())
        exponentials /= exponentials.sum()
        return exponentials
