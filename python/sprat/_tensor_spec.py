"""What a model declares about one input or output."""

from collections.abc import Sequence
from dataclasses import dataclass

from sprat._element_types import DType


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """An input or output of a model.

    In `shape`, a string names a size that can change from run to run. The whole shape is None
    where even the rank depends on the inputs. If such a model declares no element type for an
    output, its `dtype` is `numpy.void`.
    """

    name: str
    dtype: DType
    shape: tuple[int | str, ...] | None

    def __str__(self) -> str:
        return f"{self.name}: {type_text(self.dtype, self.shape)}"


def type_text(dtype: DType, shape: Sequence[int | str] | None) -> str:
    """Writes a type as the library's messages do: float32[batch,3,224,224]."""
    sizes = "..." if shape is None else ",".join(map(str, shape))
    return f"{dtype.name}[{sizes}]"
