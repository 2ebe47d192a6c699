"""Gathers a model's inputs from the files named with -i, and from a seed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sprat._cli import terminal
from sprat._cli.dynamic_sizes import DynamicSizes
from sprat._cli.input_names import expanded_path, list_inputs, split_input_name
from sprat._cli.picture_files import read_picture
from sprat._cli.picture_inputs import PictureOptions, picture_input
from sprat._cli.random_inputs import random_input
from sprat._cli.tensor_files import read_tensor_file
from sprat._element_types import Array, is_bfloat16
from sprat._errors import refusal
from sprat._tensor_spec import TensorSpec


def gather_inputs(
    specs: Sequence[TensorSpec],
    arguments: Sequence[str] | None,
    sizes: DynamicSizes,
    *,
    pictures: PictureOptions,
    seed: int | None,
) -> dict[str, Array]:
    """Inputs that no file gives are random with a seed, and an error without one."""
    inputs: dict[str, Array] = {}
    for argument in arguments or ():
        for spec, array in _read_argument(argument, specs, sizes, pictures):
            if spec.name in inputs:
                raise terminal.usage_error("-i", f'input "{spec.name}" is given twice')
            # A .npy file has no name for bfloat16, and holds it as anonymous pairs of bytes.
            anonymous = is_bfloat16(spec.dtype) and array.dtype == "V2"
            inputs[spec.name] = array.view(spec.dtype) if anonymous else array
            sizes.learn(spec, array.shape)

    missing = [spec for spec in specs if spec.name not in inputs]
    if missing and seed is None:
        raise refusal(
            "invalid_input",
            f"missing input {', '.join(map(str, missing))}; "
            f"give it with -i {missing[0].name}=FILE, or pass --random",
        )
    if seed is not None:
        inputs |= {spec.name: random_input(spec, sizes, seed) for spec in missing}
    return inputs


def _read_argument(
    argument: str, specs: Sequence[TensorSpec], sizes: DynamicSizes, pictures: PictureOptions
) -> Iterator[tuple[TensorSpec, Array]]:
    spec, file = split_input_name(argument, specs)
    if not file:
        raise terminal.usage_error("-i", f'"{argument}" names no file')
    path = expanded_path(file)
    if spec is None and "=" in argument and not path.exists():
        name = argument.rpartition("=")[0]
        raise refusal("invalid_input", f'no input is named "{name}"; {list_inputs(specs)}')

    contents = read_tensor_file(path)
    if isinstance(contents, dict):
        yield from _from_archive(path, contents, [spec] if spec else specs, named=bool(spec))
        return
    if spec is None:
        if len(specs) != 1:
            raise refusal(
                "invalid_input",
                f"{path}: say which input it is with -i NAME={path}; {list_inputs(specs)}",
            )
        spec = specs[0]
    if contents is None:
        contents = picture_input(read_picture(path), spec, sizes.ranked_shape_of(spec), pictures)
    yield spec, contents


def _from_archive(
    path: Path, arrays: dict[str, Array], specs: Sequence[TensorSpec], *, named: bool
) -> list[tuple[TensorSpec, Array]]:
    if len(arrays) == len(specs) == 1:
        return list(zip(specs, arrays.values(), strict=True))
    found = [(spec, arrays[spec.name]) for spec in specs if spec.name in arrays]
    if not found:
        held = ", ".join(f'"{name}"' for name in arrays)
        wanted = f'none is "{specs[0].name}"' if named else list_inputs(specs)
        raise refusal("invalid_input", f"{path}: its arrays are {held}, but {wanted}")
    unused = sorted(arrays.keys() - {spec.name for spec in specs})
    if unused and not named:
        terminal.note(f"{path}: ignoring {', '.join(unused)}, which the model does not take")
    return found
