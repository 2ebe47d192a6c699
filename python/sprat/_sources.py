"""The forms in which a caller can give a model, in those that the library takes."""

import io
import mmap
import os
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from sprat._errors import refusal
from sprat._hub import is_on_hub, local_path

if TYPE_CHECKING:
    from sprat._core import _Source

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


def checked_source(source: Any) -> "_Source":
    """Gives a path, a contiguous buffer, or a descriptor with an offset."""
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        return str(local_path(name)) if is_on_hub(name) else name
    if isinstance(source, io.BytesIO):
        return source.getvalue()[source.tell() :]
    if (
        hasattr(source, "read")
        and hasattr(source, "seekable")
        and not isinstance(source, mmap.mmap)
    ):
        return _open_file(source)
    try:
        view = source if isinstance(source, bytes) else memoryview(source)
    except TypeError:
        message = f"expected the path or the bytes of a model, got {type(source).__name__}"
        if hasattr(source, "SerializeToString"):
            message += "; pass model.SerializeToString()"
        raise refusal("invalid_argument", message) from None
    return view if isinstance(view, bytes) or view.c_contiguous else view.tobytes()


def _open_file(file: Any) -> "_Source":
    if file.closed or not file.seekable() or isinstance(file, io.TextIOBase):
        raise refusal(
            "io", "the file is closed, a pipe or open as text; pass its path or its bytes"
        )
    if isinstance(getattr(file, "raw", file), io.FileIO):
        file.flush()
        return file.fileno(), file.tell()
    # A member of an archive, whose descriptor is the archive's if it has one.
    start = file.tell()
    contents: bytes = file.read()
    file.seek(start)
    return contents


def onnx_source(source: "_Source") -> str | bytes:
    """A model keeps reading its source, so a buffer that could change is copied."""
    if isinstance(source, tuple):
        message = "the open file holds no context binary at its position; give an ONNX file by path"
        raise refusal("invalid_argument", message)
    return source if isinstance(source, str) else bytes(source)
