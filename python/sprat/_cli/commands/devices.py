"""sprat devices"""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from sprat import _core, vulkan
from sprat._cli import options, terminal, units
from sprat._cli.profiling.limits import emulator_of

if TYPE_CHECKING:
    from sprat._core import Adapter

_Found = TypeVar("_Found")

EXAMPLE = "Example: sprat devices --json"


def devices(as_json: options.Json = False) -> None:
    """List the processor, the GPUs and the NPU, with the name to give --backends."""
    with terminal.working("Looking for devices"):
        adapters, obstacle = _attempt(vulkan.adapters)
        _, qnn_obstacle = _attempt(_core.check_qnn)
    if as_json:
        facts = {"cpu": _core.cpu_isa(), "vulkan": adapters or [], "vulkan_obstacle": obstacle}
        terminal.print_json({**facts, "qnn_obstacle": qnn_obstacle})
        return
    rows = [["cpu", f"this processor, with {_core.cpu_isa()}"]]
    for number, adapter in enumerate(adapters or ()):
        rows.append([f"vulkan:device={number}" if number else "vulkan", _describe(adapter)])
    if obstacle:
        rows.append(["vulkan", f"not available: {obstacle}"])
    npu = f"{emulator}, not an NPU" if (emulator := emulator_of("qnn")) else "Qualcomm's NPU"
    rows.append(["qnn", f"not available: {qnn_obstacle}" if qnn_obstacle else npu])
    terminal.table(rows)


def _attempt(look: Callable[[], _Found]) -> tuple[_Found | None, str | None]:
    try:
        return look(), None
    except _core.Error as error:
        return None, str(error)


def _describe(adapter: "Adapter") -> str:
    if adapter["obstacle"]:
        return f"{adapter['name']}: not usable, since {adapter['obstacle']}"
    is_software = adapter["kind"] == "software"
    kind = "a software driver, not a GPU" if is_software else f"{adapter['kind']} GPU"
    memory = units.byte_size(adapter["memory_bytes"])
    return f"{adapter['name']}: {kind}; {memory}, Vulkan {adapter['vulkan_version']}"
