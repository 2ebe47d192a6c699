"""Element types, including those that NumPy has only through ml_dtypes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

UNDECLARED: DType = np.dtype(np.void)
STRING: DType = np.dtype(object)

_NARROW_PREFIXES = ("float4_", "float6_", "float8_", "int2", "int4", "uint2", "uint4")


def dtype_named(name: str | None) -> DType:
    if name is None:
        return UNDECLARED
    if name == "string":
        return STRING
    try:
        return np.dtype(name)
    except TypeError:
        import ml_dtypes

        dtype: DType = np.dtype(getattr(ml_dtypes, name))
        return dtype


def is_bfloat16(dtype: DType) -> bool:
    """The library takes and gives this type as its bits, in uint16 arrays."""
    return dtype.name == "bfloat16"


def is_narrow(dtype: DType) -> bool:
    """Whether it is one of ml_dtypes' types of 8 bits or fewer."""
    return dtype.itemsize == 1 and dtype.name.startswith(_NARROW_PREFIXES)


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"
