"""Reads the names of a classifier's classes."""

import ast
import codecs
import json
import re
from collections.abc import Mapping
from pathlib import Path

from sprat._errors import refusal

_LARGEST_FILE = 64 << 20  # A hundred times the 21,843 names of the full ImageNet.
# The mark of UTF-32 LE starts with that of UTF-16 LE, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08]")
_LINE_BREAK = re.compile(r"\r*\n|\r")
_DOS_END_OF_FILE = "\x1a"


def read_labels(path: Path) -> list[str]:
    """Returns the names by class number. A blank line between names is an empty name."""
    text = _read_text(path)
    document = _parse_document(path, text)
    names = _LINE_BREAK.split(text.rstrip()) if document is None else _labels_in(path, document)
    labels = [" ".join(name.split()) for name in names]
    if not any(labels):
        raise refusal("invalid_input", f"{path}: holds no labels; write one on each line")
    return labels


def labels_for(labels: list[str], classes: int) -> list[str] | None:
    """Returns one name for each class, or None if the counts differ.

    Only the count tells whether a blank line is an unnamed class or mere spacing.
    """
    for candidate in (labels, [label for label in labels if label]):
        if len(candidate) == classes:
            return candidate
    return None


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    text = _decode(data) if len(data) <= _LARGEST_FILE else None
    if text is None or _CONTROL_CHARACTER.search(text):
        raise refusal(
            "invalid_input", f"{path}: is not a text file; give one label a line, or JSON"
        )
    return text.removesuffix(_DOS_END_OF_FILE)


def _decode(data: bytes) -> str | None:
    marked = [encoding for mark, encoding in _BYTE_ORDER_MARKS if data.startswith(mark)]
    if marked:
        encodings = marked[:1]
    elif data.count(0) > len(data) // 4:
        # In unmarked UTF-16, the zero is the high byte of an ASCII character.
        encodings = ["utf-16-be" if data[::2].count(0) > data[1::2].count(0) else "utf-16-le"]
    else:
        encodings = ["utf-8", "cp1252"]
    for encoding in encodings:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def _parse_document(path: Path, text: str) -> object:
    """Returns None for plain lines, whose first may well look like "[PAD]"."""
    is_json = path.suffix.lower() == ".json"
    if not is_json and not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        try:
            # The best-known list of ImageNet's names is a printed Python dict.
            document = ast.literal_eval(text.strip())
            repr(document)  # Raises for a number that is too long to print.
            return document
        # Python's parser reports deep nesting as a lack of memory.
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if is_json or text.lstrip().startswith("{"):
                raise refusal("invalid_input", f"{path}: is not valid JSON: {error}") from error
            return None


def _labels_in(path: Path, document: object) -> list[str]:
    if isinstance(document, Mapping):
        document = document.get("id2label", document)
    if isinstance(document, Mapping):
        document = _in_class_order(path, document)
    if isinstance(document, list):
        # Keras pairs each name with a WordNet identifier, which comes first.
        names = [item[-1] if isinstance(item, list) and item else item for item in document]
        if all(isinstance(name, str | int) for name in names):
            return [str(name) for name in names]
    raise refusal(
        "invalid_input",
        f'{path}: expected a list of names, a table such as {{"0": "cat"}}, '
        'or a configuration with "id2label"',
    )


def _in_class_order(path: Path, table: Mapping[object, object]) -> list[object] | None:
    by_number: dict[int, object]
    if all(re.fullmatch("[0-9]{1,9}", str(key)) for key in table):
        by_number = {int(str(key)): name for key, name in table.items()}
    else:
        by_number = {number: name for name, number in table.items() if isinstance(number, int)}
    if len(by_number) != len(table):
        return None
    for number in range(len(by_number)):
        if number not in by_number:
            raise refusal(
                "invalid_input", f"{path}: class {number} has no label; number them all, from 0"
            )
    return [by_number[number] for number in range(len(by_number))]
