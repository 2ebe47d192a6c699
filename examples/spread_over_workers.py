"""Compiles a model once, saves it, and spreads the rows of a data set over worker processes.

usage: spread_over_workers.py MODEL.onnx ROWS.npy RESULTS.npy
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sprat

BATCH = 64

model: sprat.Model


def start_worker(path: Path) -> None:
    # This takes milliseconds, and all the workers share one copy of the weights.
    global model
    model = sprat.load(path, threads=1)


def predict(rows: NDArray[Any]) -> NDArray[Any]:
    return model.run({model.inputs[0].name: rows})[0]


def main() -> None:
    source, data, results = map(Path, sys.argv[1:])
    binary = source.with_suffix(".sprat")
    sprat.load(source).save(binary)

    rows = np.load(data, mmap_mode="r")
    batches = (np.array(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH))
    with ProcessPoolExecutor(initializer=start_worker, initargs=(binary,)) as workers:
        np.save(results, np.concatenate(list(workers.map(predict, batches))))


if __name__ == "__main__":
    main()
