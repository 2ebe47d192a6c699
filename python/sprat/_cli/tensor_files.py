"""Reads .npy, .npz and .pb files, and writes .npz files."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from sprat import _core
from sprat._element_types import Array, is_bfloat16
from sprat._errors import refusal
from sprat._files import replacing

_NPY_MAGIC = b"\x93NUMPY"
_ZIP_MAGIC = b"PK"


def read_tensor_file(path: Path) -> Array | dict[str, Array] | None:
    """Returns a file's one array, an archive's named arrays, or None for another kind of file.

    NumPy's formats are told by their contents, so a wrong suffix does no harm.
    """
    if path.exists() and not path.is_file():
        raise refusal("io", f"{path}: is not a regular file; give a file")
    with path.open("rb") as file:
        start = file.read(len(_NPY_MAGIC))
        file.seek(0)
        if not start:
            raise refusal("invalid_input", f"{path}: the file is empty")
        if start == _NPY_MAGIC:
            with _explaining_damage(path):
                return np.lib.format.read_array(file, allow_pickle=False)
        if start.startswith(_ZIP_MAGIC):
            with _explaining_damage(path), zipfile.ZipFile(file) as archive:
                arrays = _read_archive(archive)
            if not arrays:
                raise refusal(
                    "invalid_input", f"{path}: this archive holds no arrays; use numpy.savez"
                )
            return arrays
    if path.suffix.lower() == ".pb":
        return _core.read_tensor(str(path))
    return None


def _read_archive(archive: zipfile.ZipFile) -> dict[str, Array]:
    arrays = {}
    for member in archive.namelist():
        # The archiver of macOS adds a metadata file of the same name for each member.
        if member.endswith(".npy") and not member.startswith("__MACOSX/"):
            with archive.open(member) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
            arrays[member.removesuffix(".npy")] = array
    return arrays


@contextlib.contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    # NumPy, zipfile and the decompressors answer a damaged file with a dozen unrelated types.
    except Exception as error:
        if "allow_pickle" in str(error):
            cause = "it holds Python objects, which are unsafe to load; save an array of numbers"
        else:
            cause = f"the file is cut off or damaged ({error}); save or copy it again"
        raise refusal("invalid_input", f"{path}: {cause}") from error


def write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    """Replaces `path` at once or not at all. bfloat16, which .npy lacks, becomes float32."""
    # numpy.savez takes names as keywords, so an output named "file" would break it.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            stored = array.astype(np.float32) if is_bfloat16(array.dtype) else array
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, stored, allow_pickle=False)
