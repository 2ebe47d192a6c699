"""The CMake build that the package under test came from."""

import ctypes
import re
from pathlib import Path

import pytest

import sprat

BUILD = Path(sprat.__file__).parents[2]


def cached(variable):
    cache = BUILD / "CMakeCache.txt"
    found = cache.exists() and re.search(rf"^{variable}:\w+=(.*)$", cache.read_text(), re.MULTILINE)
    return found[1] if found else None


needs_libraries = pytest.mark.skipif(
    cached("SPRAT_BUILD_LIBRARIES") != "ON",
    reason="this package is not from a CMake build with the C libraries; scripts/test makes one",
)


class CModel(ctypes.Structure):
    """sprat_model, without the fields at its end."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("method", ctypes.c_char_p),
        ("path", ctypes.c_char_p),
        ("data", ctypes.c_char_p),
        ("bytes", ctypes.c_size_t),
    )


def compile_binary(**methods):
    """Makes model.sprat of ONNX models' bytes, as another language's binding would."""
    library = ctypes.CDLL(BUILD / "lib/libsprat.so")
    models = (CModel * len(methods))()
    for i, (name, data) in enumerate(methods.items()):
        models[i] = CModel(ctypes.sizeof(CModel), name.encode(), None, data, len(data))
    program = ctypes.c_void_p()
    count = ctypes.c_size_t(len(models))
    assert library.sprat_compile(models, count, None, ctypes.byref(program)) == 0
    assert library.sprat_save(program, b"model.sprat", None) == 0
    assert library.sprat_release(program) == 0
    return "model.sprat"
