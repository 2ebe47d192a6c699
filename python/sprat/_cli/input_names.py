"""Splits NAME=VALUE arguments, where both the name and the value may hold a `=`."""

from collections.abc import Sequence
from pathlib import Path

from sprat._tensor_spec import TensorSpec


def split_input_name(argument: str, specs: Sequence[TensorSpec]) -> tuple[TensorSpec | None, str]:
    """Returns the input that `argument` starts with, if any, and the rest of it."""
    named = [spec for spec in specs if argument.startswith(spec.name + "=")]
    if not named:
        return None, argument
    spec = max(named, key=lambda spec: len(spec.name))
    return spec, argument[len(spec.name) + 1 :]


def expanded_path(file: str) -> Path:
    """Shells leave the ~ alone in most arguments of the form NAME=~/FILE."""
    return Path(file).expanduser() if file.startswith("~/") else Path(file)


def list_inputs(specs: Sequence[TensorSpec]) -> str:
    if not specs:
        return "the model has no inputs"
    return "the model takes " + ", ".join(f'"{spec.name}"' for spec in specs)
