"""Pins the C API: constants, layouts, prototypes, the order of the table, and exported symbols.

tests/c_api/frozen.txt is what released programs were built against. Lines may be added to it, and a
struct that begins with its size may grow; any other change breaks those programs.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from native_build import BUILD, needs_libraries

ROOT = Path(__file__).parents[2]
FROZEN = (ROOT / "tests/c_api/frozen.txt").read_text().splitlines()


def squeezed(text):
    return " ".join(text.split())


def present_interface():
    """What the C compiler makes of each declaration in the header."""
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "include/sprat/sprat.h").read_text(), flags=re.S)
    prints = []

    def show(text, number=None):
        prints.append(
            f'printf("{text}\\n", (long)({number}));' if number else f'puts("{squeezed(text)}");'
        )

    for name in [*re.findall(r"\b(SPRAT_\w+) = ", header), "SPRAT_API_VERSION"]:
        show(f"{name} = %ld", name)
    for declaration in re.findall(r"^typedef ([^{;]*);", header, re.M):
        show(f"typedef {declaration}")
    for struct, body in re.findall(r"^typedef struct (\w+) {(.*?)}", header, re.M | re.S):
        show(f"{struct}: %ld bytes", f"sizeof({struct})")
        for field in map(squeezed, body.split(";")[:-1]):
            name = (re.search(r"\(\*(\w+)\)", field) or re.search(r"(\w+)(\[\w+\])?$", field))[1]
            show(f"{struct} + %ld: {field}", f"offsetof({struct}, {name})")
    for prototype in re.findall(r"^SPRAT_EXPORT ([^;]*);", header, re.M):
        show(prototype)

    lines = ["#include <sprat/sprat.h>", "#include <stdio.h>", "int main(void) {", *prints, "}"]
    Path("interface.c").write_text("\n".join(lines))
    subprocess.run(["cc", "-std=c99", f"-I{ROOT}/include", "interface.c"], check=True)
    return subprocess.check_output("./a.out", text=True).splitlines()


@pytest.mark.skipif(sys.maxsize < 2**32, reason="the layouts are those of 64-bit systems")
def test_the_header_is_as_it_was_frozen(folder):
    assert present_interface() == FROZEN


@needs_libraries
@pytest.mark.parametrize("library", ["libsprat.so", "libsprat_runtime.so"])
def test_the_frozen_functions_are_exported(library):
    symbols = subprocess.check_output(["nm", "-DP", "--defined-only", BUILD / "lib" / library])
    frozen = set(re.findall(r" (sprat_\w+)\(", "\n".join(FROZEN)))
    assert {line.split()[0] for line in symbols.decode().splitlines()} == frozen
