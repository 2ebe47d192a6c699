"""What a model declares about one input or output."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sprat._element_types import STRING, DType


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """An input or output of a model.

    In `shape`, a string names a size that can change from run to run. The whole shape is None
    where even the rank depends on the inputs. If such a model declares no element type for an
    output, its `dtype` is `numpy.void`. Strings have the `dtype` `object`. A sequence or an
    optional has the `dtype` of its tensors, and no shape.
    """

    name: str
    dtype: DType
    shape: tuple[int | str, ...] | None
    is_sequence: bool = field(default=False, repr=False, kw_only=True)
    is_optional: bool = field(default=False, repr=False, kw_only=True)

    def __str__(self) -> str:
        return f"{self.name}: {declared_type(self)}"


def declared_type(spec: TensorSpec) -> str:
    holders = "optional " * spec.is_optional + "sequence of " * spec.is_sequence
    return holders + type_text(spec.dtype, spec.shape)


def type_text(dtype: DType, shape: Sequence[int | str] | None) -> str:
    """Writes a type as the library's messages do: float32[batch,3,224,224]."""
    sizes = "..." if shape is None else ",".join(map(str, shape))
    return f"{'string' if dtype == STRING else dtype.name}[{sizes}]"
