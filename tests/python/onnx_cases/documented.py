"""What docs/onnx.md promises."""

import re
from pathlib import Path

_PAGE = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
_TABLE = _PAGE.split("## Operators\n")[1].split("\n#")[0]

OPERATORS = frozenset(re.findall(r"`(\w+)`", _TABLE))
NEWEST_OPSET = int(re.search(r"opsets 7 to (\d+)", _PAGE)[1])

_NODE_TESTS = _PAGE.split("## ONNX's node tests\n")[1].split("\n#")[0]
#: By the first sentence of their reason: patterns for their names.
FAILING_NODE_TESTS = {
    reason: re.findall(r"`(.+?)`", names)
    for names, reason in re.findall(r"^\| (`.+?) \| (.+?)\.", _NODE_TESTS, re.MULTILINE)
}
