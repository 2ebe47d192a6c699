"""The C++ library (python/bindings). Private to the package."""

from typing import Any, TypeAlias, TypedDict, type_check_only

from numpy.typing import NDArray

# A name, NumPy's name for the element type, and a shape. None is for what the first run decides.
_Port: TypeAlias = tuple[str, str | None, list[int | str] | None]

class Error(Exception):
    code: str

class InternalError(Exception): ...

@type_check_only
class Step(TypedDict):
    backend: str
    kernel: str
    reference: bool
    nodes: list[str]

@type_check_only
class Description(TypedDict):
    operators: dict[str, int]
    weight_bytes: int
    arena_bytes: int | None
    flops: int | None
    steps: list[Step]

@type_check_only
class TimedStep(TypedDict):
    kernel: str
    nodes: list[str]
    seconds: float
    flops: int

class Model:
    def __init__(
        self, source: str | bytes, threads: int, backends: list[str], dump_passes: str
    ) -> None: ...
    @property
    def inputs(self) -> list[_Port]: ...
    @property
    def outputs(self) -> list[_Port]: ...
    @property
    def threads(self) -> int: ...
    def run(self, feeds: object) -> list[NDArray[Any]]:
        """Raises TypeError unless given a dict of C-contiguous, aligned, native-endian arrays."""

    def describe(self, shapes: dict[str, list[int]]) -> Description: ...
    def profile(self, feeds: dict[str, NDArray[Any]]) -> list[TimedStep]: ...
    def text(self) -> str:
        """Raises Error for a model that is compiled on its first run, until that run."""

def cpu_isa() -> str: ...
def measure_peak_gflops(threads: int) -> float: ...
def read_tensor(path: str) -> NDArray[Any]: ...
