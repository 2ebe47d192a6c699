"""Compare the memory that `sprat inspect` predicts with what the kernel says that a run takes.

Each model is compiled to a binary, which sprat-run runs once on the model's own inputs. "Measured"
is that process's peak resident memory, less the pages of its code and libraries, less the same
figure for a model of one node. "With code" leaves those pages in.

How much of an embedding table is resident depends on the page cache. So the binary is written in
small pieces, which the kernel keeps in small pages. One with tables is measured again as sprat
saves it, when the kernel may give it huge pages. Exits with 1 if a prediction is off by more than
5%, or that second figure is so far above the one for whole tables.
"""

import argparse
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import catalogue
import race
import sprat

_ALLOWED = 0.05
_ROUNDS = 5
_MIB = 2**20
_RUNNER = Path(__file__).parents[1] / "build/release/bin/sprat-run"
_TRIVIAL = """<ir_version: 10, opset_import: ["": 20]>
    trivial (float[1] x) => (float[1] y) { y = Neg(x) }"""


class Resident(NamedTuple):
    data: float
    with_code: float


def _resident(process: int, binary: Path) -> Resident:
    """The kernel's own peak lags behind, while smaps counts the present pages exactly."""
    total = code = 0
    is_code = False
    for line in Path(f"/proc/{process}/smaps").read_text().splitlines():
        if re.match(r"[0-9a-f]+-", line):
            is_code = " /" in line and not line.endswith(str(binary))
        elif line.startswith("Rss:"):
            total += int(line.split()[1]) * 1024
            code += int(line.split()[1]) * 1024 * is_code
    status = Path(f"/proc/{process}/status").read_text()
    peak = max(total, int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024)
    return Resident(peak - code, peak)


def _measure_once(command: list[str | Path], binary: Path) -> Resident:
    """sprat-run says that it has written an output, and a full pipe holds it there."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    with (
        tempfile.TemporaryDirectory() as results,
        subprocess.Popen(
            [*command, "-o", results], stdout=subprocess.DEVNULL, stderr=writer
        ) as run,
        os.fdopen(reader) as errors,
    ):
        os.close(writer)
        while run.poll() is None and "pipe_write" not in Path(f"/proc/{run.pid}/wchan").read_text():
            time.sleep(0.01)
        figures = _resident(run.pid, binary) if any(Path(results).iterdir()) else None
        said = errors.read().strip()
    if figures is None:
        sys.exit(f"{binary}: sprat-run failed: {said}")
    return figures


def _measure(binary: Path, inputs: dict[str, np.ndarray], runner: Path, threads: int) -> Resident:
    command: list[str | Path] = [runner, binary, "--threads", str(threads)]
    for number, (name, array) in enumerate(inputs.items()):
        np.save(file := binary.with_name(f"{number}.npy"), array)
        command += ["-i", f"{name}={file}"]
    rounds = [_measure_once(command, binary) for _ in range(_ROUNDS)]
    return Resident(*map(statistics.median, zip(*rounds, strict=True)))


def _predict(binary: Path, inputs: dict[str, np.ndarray], threads: int) -> dict[str, int]:
    command = [sys.executable, "-m", "sprat", "inspect", str(binary), "--method", "main", "--json"]
    command += ["--threads", str(threads)]
    for name, array in inputs.items():
        command += ["--shape", f"{name}={','.join(map(str, array.shape))}"]
    memory: dict[str, int] = json.loads(subprocess.check_output(command))["memory"]
    return memory


def _write_in_small_pieces(data: bytes, path: Path) -> None:
    piece = 16 << 10
    path.unlink()
    with path.open("wb", buffering=0) as file:
        for at in range(0, len(data), piece):
            file.write(data[at : at + piece])


def _mib(count: float) -> str:
    return f"{count / _MIB:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/memory.py", description=__doc__)
    names = (*catalogue.ARCHITECTURES, *catalogue.QUANTIZED)
    race.add_model_arguments(parser, names)
    parser.add_argument("--runner", type=Path, default=_RUNNER, help="sprat-run")
    arguments = parser.parse_intermixed_args()
    runner, threads = arguments.runner, arguments.threads
    chosen = race.present_models(parser, arguments, names)
    print(f"{race.processor_name()}; threads: {threads}; MiB\n")
    print("| Model | Predicted | Measured | Error | With code | Whole tables | As saved |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        binary = Path(scratch).resolve() / "model.sprat"
        sprat.load(onnx.parser.parse_model(_TRIVIAL).SerializeToString()).save(binary)
        idle = _measure(binary, {"x": np.ones(1, np.float32)}, runner, threads)
        for name in chosen:
            folder = arguments.folder / name
            inputs = dict(np.load(folder / catalogue.INPUTS_FILE))
            model = sprat.load(folder / catalogue.MODEL_FILE)
            _write_in_small_pieces(model.to_bytes(), binary)
            memory = _predict(binary, inputs, threads)
            busy = _measure(binary, inputs, runner, threads)
            predicted, measured = memory["total_bytes"], busy.data - idle.data
            errors.append(predicted / measured - 1)
            cells = [name, _mib(predicted), _mib(measured), f"{errors[-1]:+.1%}"]
            cells += [_mib(busy.with_code - idle.with_code), "", ""]
            if memory["whole_table_bytes"] > _ALLOWED * predicted:
                model.save(binary)
                most = predicted - memory["table_bytes"] + memory["whole_table_bytes"]
                saved = _measure(binary, inputs, runner, threads).data - idle.data
                errors.append(max(0, saved / most - 1))
                cells[-2:] = _mib(most), _mib(saved)
            print(f"| {' | '.join(cells)} |", flush=True)
    sys.exit(any(abs(error) > _ALLOWED for error in errors))


if __name__ == "__main__":
    main()
