"""Settles the sizes that a model leaves open, from --size, --shape and the inputs at hand."""

import re
from collections.abc import Sequence
from pathlib import Path

from sprat import _core
from sprat._cli import terminal
from sprat._cli.input_names import list_inputs, split_input_name
from sprat._errors import located, refusal
from sprat._method import specs_of
from sprat._tensor_spec import TensorSpec

# At most 18 digits, so that a size fits in 64 bits.
_SIZE = re.compile("[0-9]{1,18}")


class DynamicSizes:
    def __init__(
        self, specs: Sequence[TensorSpec], sizes: Sequence[str] | None, shapes: Sequence[str] | None
    ) -> None:
        self._sizes = dict(_parse_size(argument, specs) for argument in sizes or ())
        self._shapes: dict[str, tuple[int, ...]] = {}
        for argument in shapes or ():
            spec, shape = _parse_shape(argument, specs)
            self._shapes[spec.name] = shape
            self.learn(spec, shape)

    def learn(self, spec: TensorSpec, shape: Sequence[int]) -> None:
        """Takes one input's real sizes for those of the same name in the others."""
        if spec.shape is not None and len(spec.shape) == len(shape):
            for declared, size in zip(spec.shape, shape, strict=True):
                if isinstance(declared, str):
                    self._sizes.setdefault(declared, size)

    def shape_of(self, spec: TensorSpec) -> tuple[int | str, ...] | None:
        """The input's shape, in which the sizes that are still open remain names."""
        if spec.name in self._shapes:
            return self._shapes[spec.name]
        if spec.shape is None:
            return None
        return tuple(self._sizes.get(n, n) if isinstance(n, str) else n for n in spec.shape)

    def ranked_shape_of(self, spec: TensorSpec) -> tuple[int | str, ...]:
        shape = self.shape_of(spec)
        if shape is None:
            raise refusal(
                "invalid_input",
                f'input "{spec.name}": the model declares no shape; '
                f"give one with --shape {spec.name}=N,N,...",
            )
        return shape


def fixed_shapes(
    model: Path, sizes: list[str] | None, shapes: list[str] | None, *, for_npu: bool = False
) -> dict[str, list[int]]:
    """The shapes to compile the inputs for. A size that stays dynamic is -1.

    `for_npu`, a note names those sizes, which would keep nodes off it.
    """
    if not (sizes or shapes or for_npu):
        return {}
    specs = specs_of(_core.declared_inputs(str(model)))
    try:
        settled = DynamicSizes(specs, sizes, shapes)
    except _core.Error as error:
        raise located(model, error) from None
    known = {spec.name: shape for spec in specs if (shape := settled.shape_of(spec)) is not None}
    left = dict.fromkeys(n for shape in known.values() for n in shape if isinstance(n, str))
    if for_npu and left:
        flags = " ".join(f"--size {name}=N" for name in left)
        terminal.note(f"{model}: qnn takes only nodes whose shapes are fixed; pass {flags}")
    if not (sizes or shapes):
        return {}
    return {name: [n if isinstance(n, int) else -1 for n in shape] for name, shape in known.items()}


def _parse_size(argument: str, specs: Sequence[TensorSpec]) -> tuple[str, int]:
    name, equals, value = argument.rpartition("=")
    value = value.strip()
    if not equals or not _SIZE.fullmatch(value):
        raise terminal.usage_error("--size", f'expected NAME=N, as in batch=4, got "{argument}"')
    names = dict.fromkeys(n for spec in specs for n in spec.shape or () if isinstance(n, str))
    if name not in names:
        known = "the model has " + (", ".join(f'"{known}"' for known in names) or "none")
        raise refusal("invalid_argument", f'--size: no dynamic size is named "{name}"; {known}')
    return name, int(value)


def _parse_shape(argument: str, specs: Sequence[TensorSpec]) -> tuple[TensorSpec, tuple[int, ...]]:
    spec, value = split_input_name(argument, specs)
    if spec is None:
        if "=" in argument or len(specs) != 1:
            message = f'--shape: "{argument}" names no input; {list_inputs(specs)}'
            raise refusal("invalid_argument", message)
        spec = specs[0]
    sizes = [size.strip() for size in re.split("[,x]", value.strip("[]() "))] if value else []
    if not all(map(_SIZE.fullmatch, sizes)):
        raise terminal.usage_error("--shape", f'expected sizes, as in 1,3,224,224, got "{value}"')
    shape = tuple(map(int, sizes))
    if spec.shape is not None and not fits(shape, spec.shape):
        raise refusal("invalid_argument", f"--shape: {value} does not fit the input {spec}")
    return spec, shape


def fits(shape: Sequence[int], declared: Sequence[int | str]) -> bool:
    return len(shape) == len(declared) and all(
        isinstance(wanted, str) or wanted == size
        for size, wanted in zip(shape, declared, strict=True)
    )
