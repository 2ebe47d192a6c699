"""Shows a classifier's likeliest classes."""

from pathlib import Path

import numpy as np

from sprat._cli import terminal
from sprat._cli.labels import labels_for
from sprat._element_types import Array, is_float
from sprat._errors import refusal
from sprat._outputs import Outputs
from sprat._tensor_spec import type_text

_SUM_TOLERANCE = 1e-2  # Wide enough for probabilities that were rounded to 16 bits.


def show_top_classes(
    outputs: Outputs, count: int, labels: list[str] | None, labels_path: Path | None
) -> None:
    """Ranks the first output that holds a row of scores, one for each label, per batch item."""
    arrays = dict(outputs)
    for name, array in arrays.items():
        scores = _score_rows(array)
        if scores is None:
            continue
        classes = scores.shape[1]
        names = [""] * classes if labels is None else labels_for(labels, classes)
        if names is not None:
            for index, row in enumerate(scores):
                title = name if len(scores) == 1 else f"{name}[{index}]"
                _show_row(title, row, names, count)
            return
    types = ", ".join(f"{name}: {type_text(a.dtype, a.shape)}" for name, a in arrays.items())
    if labels is None:
        raise refusal("invalid_argument", f"--top needs scores as [batch,classes], but got {types}")
    raise refusal(
        "invalid_input",
        f"{labels_path}: has {len(labels)} labels, but no output has as many classes ({types}); "
        "give this model's own labels, without a title line",
    )


def _score_rows(array: Array) -> Array | None:
    """Takes [classes] and [batch,classes], with any further axes of size 1."""
    if not is_float(array.dtype) or array.size == 0 or array.ndim == 0:
        return None
    if sum(size > 1 for size in array.shape[1:]) > 1:
        return None
    rows = 1 if array.ndim == 1 else len(array)
    return array.astype(np.float64).reshape(rows, -1)


def _show_row(title: str, scores: Array, names: list[str], count: int) -> None:
    probabilities = _probabilities(scores)
    terminal.heading(f"Top classes of {title}")
    best = np.argsort(-scores, kind="stable")[:count]
    terminal.table([[f"{probabilities[i]:.1%}", str(i), names[i]] for i in best], right=(0, 1))


def _probabilities(scores: Array) -> Array:
    """Applies softmax, unless the model has done so."""
    with np.errstate(invalid="ignore"):
        if scores.min() >= 0 and abs(scores.sum() - 1) < _SUM_TOLERANCE:
            return scores
        exponentials: Array = np.exp(scores - scores.max())
        exponentials /= exponentials.sum()
        return exponentials
