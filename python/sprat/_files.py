"""Writing a file so that nothing is lost."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from sprat import _core
from sprat._errors import refusal


def check_destination(path: Path, model: Path, kind: str) -> None:
    """Refuses a bad destination before the work that would fill it. `kind` is as "a .npz file"."""
    if path.exists() and not path.is_file():
        raise refusal("io", f"{path}: is not a regular file; name {kind} to write")
    if path.exists() and is_part_of(path, model):
        message = f"{path}: is the model itself, or its external data; name {kind} to write"
        raise refusal("io", message)
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        raise refusal("io", f"{path}: the folder {folder} does not exist; create it first")


def is_part_of(path: Path, model: Path) -> bool:
    """Whether an existing file is the model, or its external data."""
    files = [str(model)] if _core.is_binary(str(model)) else _core.files_of(str(model))
    return any(file.exists() and path.samefile(file) for file in map(Path, files))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What the block writes replaces `path` at once, or not at all."""
    target = Path(os.path.realpath(path))
    try:
        with staged(target.parent) as file:
            yield file
            commit(file, target)
    except OSError as error:
        raise refusal("io", f"{path}: cannot write: {error.strerror}") from error


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[BinaryIO]:
    """A new file, which is removed unless the block commits it."""
    staging = folder / f".sprat-{secrets.token_hex(8)}.tmp"
    try:
        with staging.open("xb") as file:
            yield file
    finally:
        staging.unlink(missing_ok=True)


def commit(file: BinaryIO, path: Path) -> None:
    file.flush()
    os.fsync(file.fileno())
    Path(file.name).replace(path)
