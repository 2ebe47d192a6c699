"""What the docs promise about ONNX."""

import re
from pathlib import Path

_DOCS = Path(__file__).parents[3] / "docs"
_PAGE = (_DOCS / "onnx.md").read_text()

OPERATORS = re.findall(r"^\| `(.+?)`", (_DOCS / "operators.md").read_text(), re.MULTILINE)
NEWEST_OPSET = int(re.search(r"opsets 7 to (\d+)", _PAGE)[1])

_NODE_TESTS = _PAGE.split("## ONNX's node tests\n")[1].split("\n#")[0]
#: By the first sentence of their reason: patterns for their names.
FAILING_NODE_TESTS = {
    reason: re.findall(r"`(.+?)`", names)
    for names, reason in re.findall(r"^\| (`.+?) \| (.+?)\.", _NODE_TESTS, re.MULTILINE)
}
