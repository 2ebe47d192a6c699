"""A tensor that lies on a GPU."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sprat import _core
from sprat._element_types import Array, DType, dtype_named
from sprat._tensor_spec import type_text

if TYPE_CHECKING:
    from sprat._core import _Resident


class DeviceArray:
    """Made by `Device.upload`, by a shader, or by a run with `on_device`. Nothing changes it."""

    __slots__ = ("_dtype", "_native", "_shape")

    def __init__(self, resident: "_Resident") -> None:
        self._native: _core.DeviceBytes = resident[0]
        self._dtype, self._shape = dtype_named(resident[1]), tuple(resident[2])

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._shape

    def numpy(self) -> Array:
        """Downloads it."""
        array = np.empty(self._shape, self._dtype)
        self._native.download(as_bytes(array))
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a DeviceArray cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def _resident(self) -> "_Resident":
        return self._native, self._dtype.name, list(self._shape)

    def __repr__(self) -> str:
        return f"<sprat.vulkan.DeviceArray {type_text(self._dtype, self._shape)}>"


def as_bytes(array: Array) -> Array:
    """A view of a contiguous array."""
    return array.reshape(-1).view(np.uint8)
