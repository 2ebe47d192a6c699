"""The C++ library (python/bindings). Private to the package."""

from typing import Any, TypeAlias, TypedDict, type_check_only

from numpy.typing import NDArray

from sprat._compile import Recipe
from sprat._provider import Callbacks
from sprat._records import Records, RunRecord
from sprat._verdict import Request, Verdict

# A name, NumPy's name for the element type, and a shape. None is for what the first run decides.
_Port: TypeAlias = tuple[str, str | None, list[int | str] | None, str]
# A method's name, its path or bytes, and the shapes and values that its inputs are fixed to.
_MethodSource: TypeAlias = tuple[
    str, str | bytes, dict[str, list[int]], dict[str, NDArray[Any]], dict[str, str]
]
# A path, a buffer, or a descriptor with an offset.
_Source: TypeAlias = str | bytes | memoryview | tuple[int, int]
# A node's name or pattern, and where the user wrote it.
_Pattern: TypeAlias = tuple[str, str]
_Group: TypeAlias = tuple[str, list[_Pattern]]
_Rule: TypeAlias = tuple[_Pattern, str]
# A tensor on a device, with the name of its type and its shape.
_Resident: TypeAlias = tuple[DeviceBytes, str, list[int]]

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
class Placement(TypedDict):
    groups: list[_Group]
    pins: list[_Rule]
    exclusions: list[_Rule]
    kept_in_fp32: list[tuple[str, str]]
    keep_small_parts: bool

@type_check_only
class Refusal(TypedDict):
    backend: str
    reason: str

@type_check_only
class Node(TypedDict):
    operator: str
    names: list[str]
    refusals: list[Refusal]

@type_check_only
class Part(TypedDict):
    number: int
    backend: str
    region: str | None
    nodes: list[Node]

@type_check_only
class Crossing(TypedDict):
    source: int | str
    target: int | str
    name: str
    dtype: str
    shape: list[int | None]
    bytes: int | None

@type_check_only
class BrokenGroup(Refusal):
    name: str
    path: list[str]

@type_check_only
class DeviceCounters(TypedDict):
    opened: int
    closed: int
    failed: int
    reused: int
    contexts_created: int
    contexts_freed: int

@type_check_only
class Memory(TypedDict):
    total_bytes: int
    weight_bytes: int
    table_bytes: int
    arena_bytes: int
    input_bytes: int
    output_bytes: int
    state_bytes: int
    device_weight_bytes: int
    device_work_bytes: int
    bookkeeping_bytes: int
    whole_table_bytes: int
    why_more: str | None

@type_check_only
class Description(TypedDict):
    memory: Memory
    operators: dict[str, int]
    weight_bytes: int
    arena_bytes: int | None
    flops: int | None
    highest_rank_before: int
    highest_rank_after: int
    parts: list[Part]
    crossings: list[Crossing]
    broken_groups: list[BrokenGroup]
    steps: list[Step]

@type_check_only
class Settings(TypedDict, total=False):
    threads: int
    memory_limit: int
    seed: int
    strict: bool
    verify_weights: bool

@type_check_only
class Summary(TypedDict):
    version: int
    structure_bytes: int
    total_bytes: int
    needs: dict[str, bool]
    settings: Settings
    methods: list[tuple[str, list[_Port], list[_Port]]]
    options: list[tuple[str, str]]
    sections: list[tuple[int, int, int, int | None, bool]]
    has_self_test: bool

@type_check_only
class Statistics(TypedDict):
    uploads: int
    upload_bytes: int
    weight_uploads: int
    weight_upload_bytes: int
    downloads: int
    download_bytes: int
    submissions: int
    dispatches: int
    barriers: int
    recordings: int
    allocations: int
    reuses: int
    compilations: int
    cache_hits: int
    peak_busy_workers: int
    copied_bytes: int
    upload_seconds: float
    compile_seconds: float
    record_seconds: float
    device_seconds: float
    download_seconds: float

@type_check_only
class Adapter(TypedDict):
    name: str
    kind: str
    vulkan_version: str
    memory_bytes: int
    subgroup_size: int
    obstacle: str | None

class DeviceBytes:
    def download(self, target: NDArray[Any], /) -> None: ...

class ShaderRun:
    def enqueue(
        self,
        shader: bytes,
        inputs: list[DeviceBytes],
        output_bytes: int,
        groups: list[int],
        push_constants: bytes,
        /,
    ) -> DeviceBytes: ...
    def keep(self, value: DeviceBytes, /) -> None: ...
    def end(self) -> None: ...
    def statistics(self) -> Statistics: ...

class Gpu:
    @property
    def adapter(self) -> Adapter: ...
    def upload(self, contents: NDArray[Any], /) -> DeviceBytes: ...
    def begin_run(self) -> ShaderRun: ...

def list_adapters() -> list[Adapter]: ...
def open_gpu(configuration: str, /) -> Gpu: ...

class Signal:
    def abort(self) -> None: ...
    def reset(self) -> None: ...
    def set_timeout(self, nanoseconds: int, /) -> None: ...

class Profile:
    def records(self) -> Records: ...
    def run_seconds(self) -> float: ...
    def run_record(self) -> RunRecord: ...

class Call:
    def __init__(self, signal: Signal | None, profile: Profile | None) -> None: ...
    def cancel(self) -> None: ...
    def end(self) -> None: ...

class State:
    def __init__(self, model: Model, /) -> None: ...
    @property
    def tensors(self) -> list[_Port]: ...
    def reset(self) -> None: ...
    def read(self, name: str) -> NDArray[Any]: ...
    def write(self, arrays: dict[str, NDArray[Any]]) -> None: ...

class Method:
    @property
    def inputs(self) -> list[_Port]: ...
    @property
    def outputs(self) -> list[_Port]: ...
    def run(self, feeds: object, state: State | None = None) -> list[NDArray[Any]]:
        """Raises TypeError unless given a dict of C-contiguous, aligned, native-endian arrays."""

    def describe(self, shapes: dict[str, list[int]]) -> Description: ...
    def statistics(self) -> Statistics: ...
    def run_call(
        self,
        feeds: object,
        resident: dict[str, _Resident],
        out: dict[str, NDArray[Any]],
        on_device: bool,
        call: Call,
        state: State | None = None,
    ) -> list[NDArray[Any] | _Resident | None]:
        """The same, with None for each output that went into `out`."""

    def text(self) -> str:
        """Raises Error for a model that is compiled on its first run, until that run."""

class Model:
    @property
    def compiles_late(self) -> bool: ...
    def has_state(self, method: str) -> bool: ...
    def trim(self) -> None: ...
    @property
    def threads(self) -> int: ...
    @property
    def method_names(self) -> list[str]: ...
    def method(self, name: str = "main") -> Method: ...

# A port's name, its position among the method's inputs or outputs, and the size that it indexes.
_QnnPort: TypeAlias = tuple[str, int | None, int]

@type_check_only
class QnnGraph(TypedDict):
    name: str
    operators: dict[str, int]
    highest_rank: int
    # The method that is this graph and nothing else. Without one, there are no ports.
    method: str | None
    inputs: list[_QnnPort]
    outputs: list[_QnnPort]

@type_check_only
class QnnBinary(TypedDict):
    bytes: bytes
    graphs: list[QnnGraph]

def set_qnn_folder(folder: str, /) -> None: ...
def check_qnn() -> None:
    """Raises Error unless QNN opens."""

def qnn_binary(model: Model, /) -> QnnBinary: ...

class KeepWarm:
    def end(self) -> None: ...

def compile(recipe: Recipe, call: Call) -> Model: ...
def operator_names() -> list[str]: ...
def files_of(path: str) -> list[str]:
    """An ONNX file and its external data."""

def is_binary(source: _Source) -> bool: ...
def structure_bytes(header: _Source) -> int: ...
def summarize_binary(source: _Source, check_weights: bool, call: Call) -> Summary: ...
def load_binary(
    source: _Source,
    callbacks: Callbacks | None,
    backends: list[str],
    settings: Settings,
    call: Call,
    use_fallback: bool = False,
) -> Model: ...
def self_test(model: Model, call: Call) -> float: ...
def save_file(model: Model, path: str, call: Call) -> None: ...
def save_bytes(model: Model, call: Call) -> bytes: ...
def device_counters() -> dict[str, DeviceCounters]: ...
def cpu_isa() -> str: ...
def measure_peak_gflops(threads: int) -> float: ...
def measure_bandwidths(threads: int, sizes: list[int]) -> list[float]: ...
def read_tensor(path: str) -> NDArray[Any]: ...

@type_check_only
class FileFigures(TypedDict):
    opset: int
    nodes: int
    highest_rank: int
    transposes: int
    bytes_moved: int

@type_check_only
class AboveLimit(TypedDict):
    place: str
    rank: int
    reason: str

@type_check_only
class OptimizeReport(TypedDict):
    before: FileFigures
    after: FileFigures
    above_limit: list[AboveLimit]
    external_data: str | None

def declared_inputs(path: str) -> list[_Port]: ...
def optimize_file(
    source: str,
    destination: str,
    max_rank: int | None,
    shapes: dict[str, list[int]],
    largest_file: int | None,
) -> OptimizeReport:
    """A model of more than `largest_file` bytes has its weights in a file beside it."""

def verify(
    recipe: Recipe, loaded: Method, inputs: dict[str, NDArray[Any]], request: Request, call: Call
) -> tuple[Verdict, bytes, dict[str, NDArray[Any]]]:
    """With the smallest model that shows a fault, which may be empty, and its inputs."""

def with_all_exposed(path: str) -> bytes: ...
