"""One engine running one model in a process of its own, so that none disturbs another."""

import multiprocessing
import re
import statistics
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import catalogue
import engines

_FEWEST_RUNS = 3


class EngineError(Exception):
    """The engine refused the model, or its process died."""


@dataclass(frozen=True)
class Start:
    """What it takes to get from a path to results. Memory is on top of the imported engine's."""

    seconds: float
    peak_bytes: int
    outputs: list[NDArray[Any]]


class Contestant:
    def __init__(self, engine: str, folder: Path, threads: int, *, bf16: bool = False) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(theirs, engine, folder, threads, bf16), daemon=True
        )
        self._process.start()
        theirs.close()

    def await_start(self) -> Start:
        start: Start = self._receive()
        return start

    def median_latency(self, seconds: float) -> float:
        """Runs the model again and again for about `seconds`."""
        self._pipe.send(seconds)
        return float(self._receive())

    def close(self) -> None:
        self._process.terminate()
        self._process.join()
        self._pipe.close()

    def _receive(self) -> Any:
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise EngineError(f"its process ended with status {self._process.exitcode}") from None
        if isinstance(answer, EngineError):
            raise answer
        return answer


def _serve(pipe: Connection, engine: str, folder: Path, threads: int, bf16: bool) -> None:
    try:
        with np.load(folder / catalogue.INPUTS_FILE) as archive:
            inputs = dict(archive)
        load = (engines.BF16_ENGINES if bf16 else engines.ENGINES)[engine](threads)

        idle_bytes = memory_figure("VmRSS")
        began = time.perf_counter()
        run = load(str(folder / catalogue.MODEL_FILE))
        results = run(inputs)
        seconds = time.perf_counter() - began
        outputs = [np.array(result) for result in results]
        run(inputs)  # Some engines settle their memory only in the second run.
        pipe.send(Start(seconds, memory_figure("VmHWM") - idle_bytes, outputs))

        while True:
            pipe.send(median_latency(run, inputs, seconds=pipe.recv()))
    except (EOFError, KeyboardInterrupt):
        return
    except Exception as error:  # noqa: BLE001 (each engine has its own exception types)
        pipe.send(EngineError(" ".join(str(error).split())))


def median_latency(run: engines.Run, inputs: engines.Inputs, seconds: float) -> float:
    marks = [time.perf_counter()]
    while len(marks) <= _FEWEST_RUNS or marks[-1] - marks[0] < seconds:
        run(inputs)
        marks.append(time.perf_counter())
    return statistics.median(np.diff(marks).tolist())


def memory_figure(name: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{name}:\s*(\d+) kB", status)[0])
