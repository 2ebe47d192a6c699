"""Print sprat's dependencies, and those of the named parts of pyproject.toml, one on each line.

A part is an extra, a dependency group or "build". This lets the tests install what they need
without pip compiling the library a second time.
"""

import sys
import tomllib
from pathlib import Path


def main(names: list[str]) -> None:
    with (Path(__file__).parents[1] / "pyproject.toml").open("rb") as file:
        settings = tomllib.load(file)
    parts = {
        "build": settings["build-system"]["requires"],
        **settings["project"]["optional-dependencies"],
        **settings["dependency-groups"],
    }
    print(*settings["project"]["dependencies"], sep="\n")
    for name in names:
        print(*parts[name], sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
