"""Race sprat against ONNX Runtime and OpenVINO.

Each engine runs in its own process, and they take short turns. Latency is the median of the turns'
medians. "Lead" is the better peer's figure over sprat's. "Of limit" is the model's arithmetic per
second, as a share of this machine's measured multiply-add rate. "Error" is relative to the largest
output of ONNX Runtime without its optimisations. Exits with 1 if sprat fails or is wrong.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import catalogue
import chart
import engines
import measurement
import report
from sprat import _core

_DEFAULT_FOLDER = Path(__file__).resolve().parents[1] / "build" / "models"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a count from 1, got {text!r}")
    return int(text)


def add_model_arguments(parser: argparse.ArgumentParser, usual: Iterable[str]) -> None:
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"models in the folder (default: {', '.join(usual)})",
    )
    add(
        "--folder",
        type=Path,
        default=os.environ.get("SPRAT_MODELS", _DEFAULT_FOLDER),
        help="holds NAME/model.onnx and NAME/inputs.npz; missing default models are exported "
        "there (default: $SPRAT_MODELS, or build/models)",
    )
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="(default: all)")


def present_models(
    parser: argparse.ArgumentParser, arguments: argparse.Namespace, usual: Iterable[str]
) -> list[str]:
    """The names that were asked for, after exporting those that are missing."""
    names = arguments.names or list(usual)
    for name in names:
        folder = arguments.folder / name
        if name not in catalogue.NAMES and not catalogue.is_present(folder):
            known = ", ".join(catalogue.NAMES)
            parser.error(f"{folder} lacks model.onnx or inputs.npz; these are exported: {known}")
    try:
        catalogue.export_missing(arguments.folder, names)
    except subprocess.CalledProcessError:
        sys.exit("error: the export failed, for the reason above")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add_model_arguments(parser, catalogue.ARCHITECTURES)
    add = parser.add_argument
    add("--engines", default=",".join(engines.ENGINES), help="(default: %(default)s)")
    add("--rounds", type=positive, default=7, help="turns per engine (default: %(default)s)")
    add("--turn-ms", type=positive, default=300, help="length of a turn (default: %(default)s)")
    add("--bf16", action="store_true", help="in bfloat16, which ONNX Runtime lacks")
    add("--chart", type=Path, metavar="FILE", help="draw the leads there, as SVG")
    arguments = parser.parse_intermixed_args()

    arguments.engines = list(dict.fromkeys(arguments.engines.split(",")))
    for engine in arguments.engines:
        if engine not in engines.ENGINES:
            parser.error(f"no engine is named {engine!r}; there are {', '.join(engines.ENGINES)}")
    if arguments.bf16:
        arguments.engines = [name for name in arguments.engines if name in engines.BF16_ENGINES]
    arguments.names = present_models(parser, arguments, catalogue.ARCHITECTURES)
    return arguments


def processor_name() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return names[0] if names else platform.machine()


def main() -> None:
    arguments = parse_arguments()
    settings = measurement.Settings(
        arguments.engines,
        arguments.threads,
        arguments.rounds,
        arguments.turn_ms / 1e3,
        arguments.bf16,
    )

    limit = _core.measure_peak_gflops(settings.threads)
    machine = f"{processor_name()} ({_core.cpu_isa()}); threads: {settings.threads}"
    print(f"{machine}; measured limit: {limit:.0f} GFLOP/s\n")
    print(*report.header(), sep="\n", flush=True)
    results = []
    for name in arguments.names:
        results.append(measurement.measure(arguments.folder / name, settings))
        print(*report.rows(results[-1], limit), sep="\n", flush=True)
    print("", *report.summary(results), sep="\n")
    if arguments.chart and (leads := report.leads_in(results)):
        title = f"Speed over the better of ONNX Runtime and OpenVINO. {machine}"
        chart.write(arguments.chart, title, leads)

    if "sprat" in settings.engines:
        sys.exit(not all("sprat" in r.figures and r.figures["sprat"].is_right for r in results))


if __name__ == "__main__":
    main()
