"""Writes small models of nearly every operator into a folder, for the importer's fuzz target."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

# Longer inputs would slow the search.
_MOST_BYTES = 2048


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # Making the cases divides by zero, on purpose.
    for case in load_model_tests(kind="node"):
        if case.model is None or not case.data_sets:
            continue
        files = {"inputs": case.model.SerializeToString()}
        # With constant operands, the importer also checks their values and folds the node.
        for port, value in zip(case.model.graph.input, case.data_sets[0][0], strict=False):
            if isinstance(value, np.ndarray | np.generic):
                weight = onnx.numpy_helper.from_array(np.asarray(value), port.name)
                case.model.graph.initializer.append(weight)
        files["constants"] = case.model.SerializeToString()
        for form, data in files.items():
            if len(data) <= _MOST_BYTES:
                (folder / f"{case.name}-{form}").write_bytes(data)


if __name__ == "__main__":
    main()
