"""Fuzz targets for the Python package's parsers: python_parsers.py NAME [libFuzzer's arguments]

Each may refuse its input, but only with an error that is meant for the user.
"""

import contextlib
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import atheris
import numpy as np
import typer

with atheris.instrument_imports(include=["sprat"]):
    import sprat
    from sprat import _compile, _groups_file, _hub
    from sprat._cli import dynamic_sizes, labels, picture_inputs, picture_options

_REFUSALS = (sprat.Error, typer.BadParameter)
_INPUTS = [
    sprat.TensorSpec("x", np.dtype("float32"), ("batch", 3)),
    sprat.TensorSpec("x=y", np.dtype("int64"), None),
]


def hub_name(file: Path) -> None:
    named = _hub._parsed(os.fsdecode(file.read_bytes()))
    place = f"/cache/{named.revision}/{named.file}"
    assert os.path.normpath(place) == place, "the name leads out of its repository"


def labels_file(file: Path) -> None:
    names = labels.read_labels(file)
    assert any(names)
    for name in names:
        assert len(name.splitlines()) <= 1
        name.encode()  # It is going to be printed.


def groups_file(file: Path) -> None:
    groups = _groups_file.read_groups(file)
    assert len(dict(groups)) == len(groups), "two groups have one name"


def option_values(file: Path) -> None:
    text = os.fsdecode(file.read_bytes())
    with contextlib.suppress(*_REFUSALS):
        assert 0 < _compile.checked_size("--max-memory", text) < 2**63
    for sizes, shapes in (([text], []), ([], [text])):
        with contextlib.suppress(*_REFUSALS):
            settled = dynamic_sizes.DynamicSizes(_INPUTS, sizes, shapes)
            for size in (size for spec in _INPUTS for size in settled.shape_of(spec) or ()):
                assert isinstance(size, str) or 0 <= size < 2**63
    pictures = picture_options.parsed(picture_inputs.Fit.CROP, 1, text, text, None, False)
    assert pictures.std
    assert all(0 < value < math.inf for value in pictures.std)


_TARGETS: dict[str, Callable[[Path], None]] = {
    target.__name__: target for target in (hub_name, labels_file, groups_file, option_values)
}


def main() -> None:
    if len(sys.argv) < 2:
        print(*_TARGETS, sep="\n")
        return
    target = _TARGETS[sys.argv.pop(1)]
    warnings.simplefilter("error")  # One would reach the user's terminal.
    with tempfile.TemporaryFile() as scratch:

        def try_input(data: bytes) -> None:
            os.pwrite(scratch.fileno(), data, 0)
            scratch.truncate(len(data))
            with contextlib.suppress(*_REFUSALS):
                target(Path(f"/proc/self/fd/{scratch.fileno()}"))

        atheris.Setup(sys.argv, try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
