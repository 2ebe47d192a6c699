"""Shows how a model was split over its back ends, and why."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sprat._cli import terminal, units

if TYPE_CHECKING:
    from sprat._core import Crossing, Description, Node, Part

_NAMES_SHOWN = 3


def show_split(description: "Description") -> None:
    parts = description["parts"]
    terminal.heading(f"Parts ({len(parts)})")
    terminal.table([_part_row(part) for part in parts], right=[0, 2])
    _show_refusals(parts)
    if description["broken_groups"]:
        terminal.heading("Groups that could not be kept whole")
        for group in description["broken_groups"]:
            terminal.table([[group["name"], f"on {group['backend']}: {group['reason']}"]])
    _show_edges(description["crossings"])


def show_nodes(parts: Sequence["Part"]) -> None:
    terminal.heading("Nodes")
    rows = [
        [str(part["number"]), part["backend"], node["operator"], _node_text(node)]
        for part in parts
        for node in part["nodes"]
    ]
    terminal.table(rows, right=[0])


def _part_row(part: "Part") -> list[str]:
    first, last = (_name(part["nodes"][end]) for end in (0, -1))
    span = first if first == last else f"{first} to {last}"
    region = f", in {part['region']}" if part["region"] else ""
    count = units.counted(len(part["nodes"]), "node")
    return [str(part["number"]), part["backend"], count, span + region]


def _show_refusals(parts: Sequence["Part"]) -> None:
    refused: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in (node for part in parts for node in part["nodes"]):
        for refusal in node["refusals"]:
            refused[refusal["backend"], refusal["reason"]].append(node)
    if not refused:
        return
    terminal.heading("Refusals")
    rows = []
    for (backend, reason), nodes in refused.items():
        names = _some([_name(node) for node in nodes])
        rows.append([backend, units.counted(len(nodes), "node"), f"{reason} ({names})"])
    terminal.table(rows, right=[1])


def _show_edges(crossings: Sequence["Crossing"]) -> None:
    edges: dict[tuple[str, str], list[Crossing]] = defaultdict(list)
    for crossing in crossings:
        edges[_place(crossing["source"]), _place(crossing["target"])].append(crossing)
    terminal.heading("Edges")
    rows = []
    for (source, target), tensors in edges.items():
        sizes = [tensor["bytes"] for tensor in tensors if tensor["bytes"] is not None]
        size = units.byte_size(sum(sizes)) if len(sizes) == len(tensors) else "see --size"
        names = _some([_tensor_text(tensor) for tensor in tensors])
        rows.append([f"{source} -> {target}", size, names])
    terminal.table(rows, right=[1])


def _tensor_text(tensor: "Crossing") -> str:
    sizes = ",".join("?" if size is None else str(size) for size in tensor["shape"])
    return f"{tensor['name']} {tensor['dtype']}[{sizes}]".strip()


def _node_text(node: "Node") -> str:
    reasons = (f"; not on {entry['backend']}: {entry['reason']}" for entry in node["refusals"])
    return ", ".join(node["names"]) + "".join(reasons)


def _name(node: "Node") -> str:
    return node["names"][0] if node["names"] else node["operator"]


def _place(place: int | str) -> str:
    return f"part {place}" if isinstance(place, int) else place


def _some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _NAMES_SHOWN
    return ", ".join(distinct[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
