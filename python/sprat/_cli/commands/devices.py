"""sprat devices"""

from typing import TYPE_CHECKING

from sprat import _core, vulkan
from sprat._cli import options, terminal, units

if TYPE_CHECKING:
    from sprat._core import Adapter

EXAMPLE = "Example: sprat devices --json"


def devices(as_json: options.Json = False) -> None:
    """List the processor and the GPUs, with the name to give --backends."""
    try:
        with terminal.working("Looking for GPUs"):
            adapters, obstacle = vulkan.adapters(), None
    except _core.Error as error:
        adapters, obstacle = [], str(error)
    if as_json:
        terminal.print_json(
            {"cpu": _core.cpu_isa(), "vulkan": adapters, "vulkan_obstacle": obstacle}
        )
        return
    rows = [["cpu", f"this processor, with {_core.cpu_isa()}"]]
    for number, adapter in enumerate(adapters):
        rows.append([f"vulkan:device={number}" if number else "vulkan", _describe(adapter)])
    if obstacle:
        rows.append(["vulkan", f"not available: {obstacle}"])
    terminal.table(rows)


def _describe(adapter: "Adapter") -> str:
    if adapter["obstacle"]:
        return f"{adapter['name']}: not usable, since {adapter['obstacle']}"
    is_software = adapter["kind"] == "software"
    kind = "a software driver, not a GPU" if is_software else f"{adapter['kind']} GPU"
    memory = units.byte_size(adapter["memory_bytes"])
    return f"{adapter['name']}: {kind}; {memory}, Vulkan {adapter['vulkan_version']}"
