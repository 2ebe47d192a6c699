"""Time QNN compiles and loads with one device kept open for them all, and with one for each."""

import argparse
import contextlib
import functools
import statistics
import time
from collections.abc import Callable

import catalogue
import race
import sprat

_MODELS = ("keyword_spotter", "mobilenet_v2")
_REPEATS = 5


def _opened() -> int:
    return sprat.device_counters()["qnn"]["opened"]


def _time(work: Callable[[], sprat.Model], is_shared: bool) -> tuple[float, int]:
    """Seconds for each, and the devices that were opened for them all."""
    opened, began = _opened(), time.perf_counter()
    with sprat.keep_warm() if is_shared else contextlib.nullcontext():
        for _ in range(_REPEATS):
            work().close()
    return (time.perf_counter() - began) / _REPEATS, _opened() - opened


def _report(label: str, work: Callable[[], sprat.Model], rounds: int) -> None:
    turns = [[_time(work, is_shared) for is_shared in (True, False)] for _ in range(rounds)]
    cells = [
        f"{statistics.median(seconds for seconds, _ in column) * 1e3:.1f} | {column[0][1]}"
        for column in zip(*turns, strict=True)
    ]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    race.add_model_arguments(parser, _MODELS)
    parser.add_argument("--rounds", type=race.positive, default=5, help="(default: %(default)s)")
    arguments = parser.parse_intermixed_args()
    print(f"| {_REPEATS} times over | Shared, ms each | Devices | Not shared, ms each | Devices |")
    print("|---|--:|--:|--:|--:|")
    for name in race.present_models(parser, arguments, _MODELS):
        source = arguments.folder / name / catalogue.MODEL_FILE
        compiling = functools.partial(sprat.load, source, backends=["qnn"])
        loading = functools.partial(sprat.load, compiling().to_bytes())
        _report(f"compile {name}", compiling, arguments.rounds)
        _report(f"load {name}", loading, arguments.rounds)


if __name__ == "__main__":
    main()
