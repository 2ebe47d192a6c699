"""GPUs, values on them, and your own compute shaders."""

import contextlib
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sprat import _core
from sprat._conversion import is_plain
from sprat._device_array import DeviceArray, as_bytes
from sprat._errors import refusal

if TYPE_CHECKING:
    from sprat._core import Adapter, Statistics

__all__ = ["Device", "DeviceArray", "Run", "adapters"]

_LARGEST_SIZE = 2**63 - 1


def adapters() -> list["Adapter"]:
    """The GPUs, the best first. "vulkan:device=N" opens number N."""
    return _core.list_adapters()


class Run:
    """Shaders that go to the GPU together, made by `Device.run` for a `with` block.

    They are submitted when the block ends, or when anything else needs one of their outputs.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _core.ShaderRun) -> None:
        self._native = native

    def enqueue(
        self,
        shader: str | bytes,
        inputs: Sequence[DeviceArray],
        *,
        shape: int | Sequence[int],
        groups: int | Sequence[int],
        dtype: DTypeLike = np.float32,
        push_constants: bytes = b"",
    ) -> DeviceArray:
        """Adds a dispatch, without waiting. Its output expires with the run, unless it is kept.

        Args:
            shader: GLSL or SPIR-V. The inputs are its storage buffers 0, 1..., and the output,
                which starts as zeros, is the next.
            shape: the output's, as is `dtype`.
            groups: the workgroups along up to three axes.
            push_constants: up to 128 bytes.
        """
        sizes, counts, kind = _sizes("shape", shape), _sizes("groups", groups), np.dtype(dtype)
        if not 1 <= len(counts) <= 3:
            raise refusal("invalid_argument", f"groups is {groups!r}; give one to three counts")
        if not is_plain(kind):
            raise refusal("invalid_argument", f"dtype is {kind}; give a type of numbers")
        if not isinstance(shader, str | bytes):
            raise refusal("invalid_argument", "give the shader's text or bytes, not its path")
        inputs = list(inputs)
        if not all(isinstance(each, DeviceArray) for each in inputs):
            raise refusal("invalid_argument", "inputs must be DeviceArrays; see Device.upload")
        output = self._native.enqueue(
            shader.encode() if isinstance(shader, str) else shader,
            [each._native for each in inputs],
            min(math.prod(sizes) * kind.itemsize, _LARGEST_SIZE),
            [*counts, 1, 1][:3],
            bytes(memoryview(push_constants)),
        )
        return DeviceArray((output, kind.name, sizes))

    def keep(self, array: DeviceArray) -> DeviceArray:
        """Lets one of its outputs outlast it."""
        self._native.keep(array._native)
        return array

    @property
    def statistics(self) -> "Statistics":
        """What it has asked of the GPU so far."""
        return self._native.statistics()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        # The block's own exception matters more than a shader's error.
        with contextlib.suppress(_core.Error) if kind else contextlib.nullcontext():
            self._native.end()


class Device:
    """The GPU that models get when their back end is this configuration."""

    __slots__ = ("_native",)

    def __init__(self, configuration: str = "vulkan") -> None:
        self._native = _core.open_gpu(configuration)

    @property
    def adapter(self) -> "Adapter":
        """Its entry in `adapters()`."""
        return self._native.adapter

    def upload(self, array: ArrayLike) -> DeviceArray:
        """A copy on the GPU, for any number of runs and models."""
        plain = np.asarray(array, order="C")
        if not is_plain(plain.dtype):
            raise refusal("invalid_argument", f"cannot upload {plain.dtype}; give native numbers")
        contents = self._native.upload(as_bytes(plain))
        return DeviceArray((contents, plain.dtype.name, list(plain.shape)))

    def run(self) -> Run:
        """Begins a run of shaders, for a `with` block."""
        return Run(self._native.begin_run())

    def dispatch(
        self, shader: str | bytes, inputs: Sequence[DeviceArray], **options: Any
    ) -> DeviceArray:
        """A run of one `Run.enqueue`, whose output is kept."""
        with self.run() as run:
            return run.keep(run.enqueue(shader, inputs, **options))

    def compute(
        self,
        shader: str | bytes,
        inputs: Sequence[bytes],
        *,
        size: int,
        groups: int | Sequence[int],
        push_constants: bytes = b"",
    ) -> bytes:
        """The same from bytes to `size` bytes. A shader sees zeros up to the end of a last word."""
        values = [self.upload(np.frombuffer(each, np.uint8)) for each in inputs]
        output = self.dispatch(
            shader, values, shape=size, dtype=np.uint8, groups=groups, push_constants=push_constants
        )
        return output.numpy().tobytes()


def _sizes(name: str, given: Any) -> list[int]:
    try:
        sizes = [operator.index(size) for size in (given if np.ndim(given) else [given])]
        if all(0 <= size <= _LARGEST_SIZE for size in sizes):
            return sizes
    except TypeError:
        pass
    raise refusal("invalid_argument", f"{name} is {given!r}; give whole numbers of 0 or more")
