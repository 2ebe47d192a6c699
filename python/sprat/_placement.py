"""Where the caller wants nodes to run, in the form that the library takes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from sprat._compile import checked_names
from sprat._errors import refusal
from sprat._groups_file import read_groups

if TYPE_CHECKING:
    from sprat._core import Placement, _Group, _Rule

Groups: TypeAlias = Sequence[Sequence[str]] | Mapping[str, Sequence[str]] | str | os.PathLike[str]
Rules: TypeAlias = Mapping[str, str | Sequence[str]]


def placement_of(
    groups: object = None,
    pin: object = None,
    exclude: object = None,
    keep_small_parts: bool = False,
    keep_fp32: object = None,
) -> "Placement":
    return {
        "groups": _groups(groups),
        "pins": _rules("pin", pin),
        "exclusions": _rules("exclude", exclude),
        "kept_in_fp32": [
            (nodes, "keep_fp32") for nodes in checked_names("keep_fp32", keep_fp32, "nodes")
        ],
        "keep_small_parts": bool(keep_small_parts),
    }


def _groups(groups: object) -> list["_Group"]:
    if groups is None:
        return []
    if isinstance(groups, str | os.PathLike):
        return read_groups(Path(groups))
    if isinstance(groups, Mapping):
        entries = list(groups.items())
    elif isinstance(groups, list | tuple):
        entries = list(enumerate(groups))
    else:
        entries = [(None, None)]
    if not all(_are_names(members) for _, members in entries):
        message = 'groups must be lists of node names, as in [["a", "b"]], or the path of a file'
        raise refusal("invalid_argument", message)
    return [
        (
            key if isinstance(key, str) else f"groups[{key!r}]",
            [(member, f"groups[{key!r}]") for member in members],
        )
        for key, members in entries
    ]


def _rules(argument: str, rules: object) -> list["_Rule"]:
    if rules is None:
        return []
    if isinstance(rules, Mapping):
        lists = {nodes: [to] if isinstance(to, str) else to for nodes, to in rules.items()}
        if all(isinstance(nodes, str) and _are_names(names) for nodes, names in lists.items()):
            return [((nodes, argument), name) for nodes, names in lists.items() for name in names]
    message = f'{argument} must map node names to back ends, as in {{"head/*": "cpu"}}'
    raise refusal("invalid_argument", message)


def _are_names(names: object) -> bool:
    return isinstance(names, list | tuple | set) and all(isinstance(name, str) for name in names)
