"""From a PyTorch module to a model, through PyTorch's ONNX exporter."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

from sprat._errors import refusal
from sprat._load import LoadOptions, load
from sprat._model import Model


def from_torch(
    module: Any, example_inputs: Any, *, dynamic_shapes: Any = None, **options: Unpack[LoadOptions]
) -> Model:
    """Exports a `torch.nn.Module` in evaluation mode, and compiles it.

    Args:
        module: it is left as it was, and later changes to it do not reach the model.
        example_inputs: a tensor, a tuple of positional arguments, or a mapping of keyword
            arguments. The model's inputs are named as the parameters of `forward`.
        dynamic_shapes: the sizes that may change between runs, as for `torch.export.export`.
        options: as for `load`.

    Raises:
        sprat.Error: PyTorch cannot export the module, or sprat cannot run the export.
    """
    for name in options.keys() - LoadOptions.__optional_keys__:
        raise TypeError(f"from_torch() got an unexpected keyword argument {name!r}")
    try:
        import onnxscript  # noqa: F401
        import torch
    except ImportError as error:
        message = f"from_torch needs PyTorch and its exporter: pip install {error.name}"
        raise refusal("unsupported", message) from error
    if not isinstance(module, torch.nn.Module):
        message = f"expected a torch.nn.Module, got {type(module).__name__}"
        raise refusal("invalid_argument", message)
    if isinstance(example_inputs, Mapping):
        arguments, keywords = (), dict(example_inputs)
    else:
        are_several = isinstance(example_inputs, tuple | list)
        arguments, keywords = tuple(example_inputs) if are_several else (example_inputs,), {}

    try:
        with _evaluating(module):
            program = torch.onnx.export(
                module,
                arguments,
                kwargs=keywords,
                dynamic_shapes=dynamic_shapes,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        message = (
            f"PyTorch cannot export this {type(module).__name__}: {cause}; check that it runs on "
            "the example inputs, and see this error's cause for the exporter's report"
        )
        raise refusal("unsupported", message) from error
    # The model maps the files, and so outlives their names.
    with tempfile.TemporaryDirectory(prefix="sprat-") as folder:
        path = Path(folder, f"{type(module).__name__}.onnx")
        program.save(path)
        return load(path, **options)


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, was_training in modes:
            part.training = was_training
