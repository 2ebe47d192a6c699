"""Prints how closely the rows of `sprat profile` add up to a run's time, profiled and not.

Each model runs on the CPU, on Vulkan, and split between them. It fails if any is off by over 5%.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from catalogue import INPUTS_FILE, MODEL_FILE

_TOLERANCE = 0.05
# The operators that a split run keeps off the GPU. Every benchmark model has one.
_SPLIT_AT = ("Softmax", "GlobalAveragePool", "ReduceMean", "LayerNormalization")


def profile(folder: Path, *options: str) -> Any:
    files = [str(folder / MODEL_FILE), "-i", str(folder / INPUTS_FILE)]
    command = [sys.executable, "-m", "sprat", "profile", *files, "--json", *options]
    return json.loads(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help=f"each with a {MODEL_FILE}")
    parser.add_argument("--runs", default="9", help="of each kind; the fastest counts")
    parser.add_argument("--cpu-only", action="store_true")
    arguments = parser.parse_args()

    print(f"{'':32}{'parts':>6}{'run, ms':>10}{'rows / run':>12}{'rows / unprofiled':>19}")
    worst = 0.0
    for folder in arguments.folders:
        results = {"cpu": profile(folder)}
        if not arguments.cpu_only:
            nodes = [row["node"] for row in results["cpu"]["nodes"] if row["operator"] in _SPLIT_AT]
            exclusions = [f"--exclude={name}=vulkan" for name in nodes]
            gpu = ["--backends", "vulkan,cpu", "--keep-small-parts", "--runs", arguments.runs]
            results |= {
                "vulkan": profile(folder, *gpu),
                "split": profile(folder, *gpu, *exclusions),
            }
        for place, result in results.items():
            run, rows = result["run_seconds"], result["rows_seconds"]
            ratios = rows / run, rows / result["unprofiled_seconds"]
            worst = max(worst, *(abs(ratio - 1) for ratio in ratios))
            figures = f"{len(result['parts']):6}{run * 1e3:10.3f}{ratios[0]:12.3f}{ratios[1]:19.3f}"
            print(f"{folder.name:24}{place:8}{figures}", flush=True)
    print(f"The worst is off by {worst:.1%}.")
    sys.exit(worst > _TOLERANCE)


if __name__ == "__main__":
    main()
