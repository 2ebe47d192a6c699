"""Reads a JSON file of groups of nodes, and notes the line of each name for later errors."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sprat._core import Error
from sprat._errors import refusal

if TYPE_CHECKING:
    from sprat._core import _Group, _Pattern

_LARGEST_FILE = 64 << 20  # Room for the names of a million nodes.
# In valid JSON: a line break, or the start of a key or of a value.
_TOKEN = re.compile(r'\n|"(?:[^"\\]|\\.)*+"|[\[{]|[^\s,:\[\]{}"]+')
_FORM = 'write {"attention": ["node", "block1/*"]} or [["node", "block1/*"]]'


class _Pairs(list[tuple[str, object]]):
    """A JSON object, with a key that is given twice kept twice."""


def read_groups(path: Path) -> list["_Group"]:
    text = _read_text(path)
    try:
        document = json.loads(text, object_pairs_hook=_Pairs, parse_int=float)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise _wrong(place, f"it is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise _wrong(f"{path}, line 1", "it nests too deeply") from None

    places = _places(path, text)
    start = next(places)
    if isinstance(document, _Pairs):
        groups: dict[str, list[_Pattern]] = {}
        for name, members in document:
            place = next(places)
            if name in groups:
                raise refusal(
                    "invalid_argument", f'{place}: two groups are called "{name}"; rename one'
                )
            groups[name] = _members(members, places)
        return list(groups.items())
    if isinstance(document, list):
        return [(f"{path} #{n}", _members(group, places)) for n, group in enumerate(document, 1)]
    raise _wrong(start, "it holds no groups")


def _members(group: object, places: Iterator[str]) -> list["_Pattern"]:
    start = next(places)
    if type(group) is not list:
        raise _wrong(start, "a group must be a list of node names")
    members = []
    for name in group:
        place = next(places)
        if not isinstance(name, str):
            raise _wrong(place, "a node's name must be a string")
        members.append((name, place))
    return members


def _places(path: Path, text: str) -> Iterator[str]:
    """Gives the place of each key and value in turn, as a walk of the document meets them."""
    line = 1
    for token in _TOKEN.finditer(text):
        if token.group() == "\n":
            line += 1
        else:
            yield f"{path}, line {line}"


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise refusal("io", f"{path}: cannot read it: {cause}") from None
    if len(data) > _LARGEST_FILE:
        raise _wrong(str(path), f"it is above the limit of {_LARGEST_FILE >> 20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"{path}, line {line}: it is not Unicode text; save the file as UTF-8"
        raise refusal("invalid_argument", message) from None
    return re.sub(r"\r+\n?", "\n", text) if "\n" in text else text.replace("\r", "\n")


def _wrong(place: str, cause: str) -> Error:
    return refusal("invalid_argument", f"{place}: {cause}; {_FORM}")
