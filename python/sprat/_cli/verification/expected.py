"""The values that a model should give: from files, or from ONNX Runtime."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sprat import _core
from sprat._cli import terminal
from sprat._cli.input_names import split_input_name
from sprat._cli.tensor_files import read_tensor_file
from sprat._conversion import is_plain
from sprat._element_types import Array, is_bfloat16
from sprat._errors import refusal
from sprat._tensor_spec import TensorSpec


def from_files(arguments: Sequence[str], outputs: Sequence[TensorSpec]) -> dict[str, Array]:
    """Each argument is [NAME=]FILE. A lone array is taken for a lone output, whatever its name."""
    expected: dict[str, Array] = {}
    for argument in arguments:
        spec, file = split_input_name(argument, outputs)
        contents = read_tensor_file(Path(file).expanduser())
        if contents is None:
            raise refusal("invalid_input", f"{file}: is no .npy, .npz or .pb file; give one")
        arrays = contents if isinstance(contents, dict) else {"": contents}
        named = spec or (outputs[0] if len(outputs) == 1 else None)
        if named and len(arrays) == 1:
            arrays = {named.name: next(iter(arrays.values()))}
        elif spec:
            arrays = {name: array for name, array in arrays.items() if name == spec.name}
        if not any(output.name in arrays for output in outputs):
            names = ", ".join(f'"{output.name}"' for output in outputs)
            advice = f"name its arrays after them, or give one with --expect NAME={file}"
            raise refusal("invalid_input", f"{file}: the outputs are {names}; {advice}")
        for name, array in arrays.items():
            expected[name] = _checked(array, f'{file}: "{name}"')
    if missing := [output.name for output in outputs if output.name not in expected]:
        terminal.note(f"not compared, since no file has them: {', '.join(missing)}")
    return expected


def _checked(array: Array, place: str) -> Array:
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    if not is_plain(native.dtype) or is_bfloat16(native.dtype):
        raise refusal("invalid_input", f"{place} holds {array.dtype}; save real numbers")
    return np.require(native, requirements=["C_CONTIGUOUS", "ALIGNED"])


def from_onnxruntime(model: Path, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Every tensor of the graph as it stands, so that a difference can be traced to its node."""
    try:
        import onnxruntime
    except ImportError as error:
        message = "--against onnxruntime needs that package; run: pip install onnxruntime"
        raise refusal("unsupported", message) from error

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    exposed = _core.with_all_exposed(str(model))
    try:
        session = onnxruntime.InferenceSession(exposed, options, ["CPUExecutionProvider"])
        results = session.run(None, dict(inputs))
    # Its errors have no common base but Exception.
    except Exception as error:
        advice = "leave out --against, to compare with sprat's reference"
        message = f"{model}: ONNX Runtime cannot run it ({str(error).strip()}); {advice}"
        raise refusal("unsupported", message) from error
    return {
        output.name: np.require(result, requirements=["C_CONTIGUOUS", "ALIGNED"])
        for output, result in zip(session.get_outputs(), results, strict=True)
        if isinstance(result, np.ndarray) and is_plain(result.dtype)
    }
