"""Estimates the Arm kernels' inner loops with llvm-mca. No figure here was measured on hardware.

It reads the objects that scripts/test-arm builds, and assumes that every load hits the first cache.
"""

import argparse
import re
import subprocess
from pathlib import Path

_OBJECTS = "build/aarch64/src/CMakeFiles/sprat_cpu.dir/backends/cpu/kernels/isa"

# A file, a function in it, its multiplying instruction, and the multiply-adds of that.
_LOOPS = {
    "fp32": ("baseline", r"multiply_tiles<6, 4, false>", "fmla", 4),
    "int8, widened": ("baseline", r"WidenedBytes<false> >::multiply<6, 4>", "smull", 4),
    "int8, dot product": ("neon_dot", r"::multiply<6, 4>", "sdot", 16),
    "int8, i8mm": ("neon_i8mm", r"multiply_square_tile<3, 4>", "smmla", 32),
    "4 bits, one row": ("neon_dot", r"multiply_nibble_tile<.*, 1, 4>", "sdot", 16),
}
# The Neoverse N1 is the server version of the Cortex-A76, and has a model of its own in LLVM.
_CORES = ("cortex-a76", "neoverse-n1", "cortex-x4")
_ITERATIONS = 200


def inner_loop(listing: str, function: str, product: str) -> list[str]:
    """The shortest loop with that instruction in it, without its branches."""
    body = next(each for each in listing.split("\n\n") if re.search(function, each.split("\n")[0]))
    lines = [(int(at, 16), text) for at, text in re.findall(r"^ +(\w+):\t(.*)$", body, re.M)]
    branch = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\t(?:.*, )?(\w+) <")
    loops = [
        [text for at, text in lines if int(match[1], 16) <= at <= end]
        for end, last in lines
        if (match := branch.match(last))
    ]
    loop = min((each for each in loops if any(product in text for text in each)), key=len)
    return [text.split("//")[0] for text in loop if not branch.match(text)]


def cycles(program: str, core: str, loop: list[str]) -> float | None:
    """None if the core lacks one of its instructions."""
    options = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={_ITERATIONS}"]
    done = subprocess.run(
        [program, *options], input="\n".join(loop), capture_output=True, text=True
    )
    if "instruction requires" in done.stderr:
        return None
    done.check_returncode()
    return int(re.findall(r"Total Cycles: +(\d+)", done.stdout)[0]) / _ITERATIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llvm-mca", default="llvm-mca-22", help="(default: %(default)s)")
    arguments = parser.parse_args()
    print(f"| Multiply-adds a cycle | {' | '.join(_CORES)} |\n|---|{'--:|' * len(_CORES)}")
    for name, (file, function, product, work) in _LOOPS.items():
        path = Path(__file__).parents[1] / _OBJECTS / f"{file}.cpp.o"
        if not path.exists():
            parser.error(f"there is no {path}; run scripts/test-arm")
        command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)]
        loop = inner_loop(subprocess.check_output(command, text=True), function, product)
        total = work * sum(text.startswith(product) for text in loop)
        times = (cycles(arguments.llvm_mca, core, loop) for core in _CORES)
        print(f"| {name} | {' | '.join(f'{total / t:.1f}' if t else 'none' for t in times)} |")


if __name__ == "__main__":
    main()
