"""Reads a folder of sample inputs, one sample at a time."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import sprat
from sprat._cli import terminal
from sprat._cli.dynamic_sizes import DynamicSizes, fits
from sprat._cli.input_names import list_inputs
from sprat._cli.picture_files import read_picture
from sprat._cli.picture_inputs import PictureOptions, picture_input
from sprat._cli.tensor_files import read_tensor_file
from sprat._conversion import conforming_inputs
from sprat._element_types import Array, is_bfloat16
from sprat._errors import located, refusal
from sprat._quantize.sample import Sample
from sprat._tensor_spec import TensorSpec, type_text


class CalibrationFolder:
    def __init__(
        self,
        folder: Path,
        specs: Sequence[TensorSpec],
        shapes: Mapping[str, Sequence[int]],
        pictures: PictureOptions,
    ) -> None:
        """`shapes` are those that the options fix, with -1 for a size that stays dynamic."""
        self._specs = [_fixed(spec, shapes.get(spec.name)) for spec in specs]
        self._pictures, self._readings = pictures, 0
        if not folder.is_dir():
            cause = "is not a folder" if folder.exists() else "there is no such folder"
            raise refusal("io", f"{folder}: {cause}; give --calibration a folder of sample inputs")
        self._samples = list(self._find(folder))
        if not self._samples:
            message = f"{folder}: holds no samples; put pictures, .npy, .npz or .pb files in it"
            raise refusal("invalid_input", message)

    def __len__(self) -> int:
        return len(self._samples)

    def __iter__(self) -> Iterator[Sample]:
        self._readings += 1
        for number, (path, files) in enumerate(self._samples, 1):
            terminal.progress(f"pass {self._readings}, sample {number} of {len(self)}")
            inputs: dict[str, Array] = {}
            for file, specs in files:
                inputs |= self._read(file, specs)
            try:
                inputs = conforming_inputs(inputs, self._specs)
            except sprat.Error as error:
                raise located(path, error) from None
            for spec in self._specs:
                _check_shape(path, spec, inputs[spec.name])
            yield Sample(path, inputs)
        terminal.progress("")

    def files(self) -> list[Path]:
        return [file for _, files in self._samples for file, _ in files]

    def _find(self, top: Path) -> Iterator[tuple[Path, list[tuple[Path, list[TensorSpec]]]]]:
        """Each sample's path, and its files with the inputs that they give."""
        for root, folders, names in os.walk(top, onerror=_raise):
            folders[:] = sorted(filter(_is_visible, folders))
            files = [Path(root, name) for name in sorted(filter(_is_visible, names))]
            by_stem = {file.stem: file for file in files}
            named = [
                (file, [spec])
                for index, spec in enumerate(self._specs)
                if (file := by_stem.get(spec.name) or by_stem.get(f"input_{index}"))
            ]
            # For a model with one input, input_0.npy may be just the first of many samples.
            is_whole = len(self._specs) > 1 or "output_0" in by_stem
            if named and len(named) == len(self._specs) and is_whole:
                yield Path(root), named
            else:
                yield from ((file, [(file, self._specs)]) for file in files)

    def _read(self, path: Path, specs: Sequence[TensorSpec]) -> dict[str, Array]:
        contents = read_tensor_file(path)
        if isinstance(contents, dict) and len(contents) == len(specs) == 1:
            contents = next(iter(contents.values()))
        if not isinstance(contents, dict):
            if len(specs) != 1:
                raise refusal(
                    "invalid_input",
                    f"{path}: gives one input, but {list_inputs(specs)}; make each sample a .npz "
                    "file, or a folder with a file named after each input",
                )
            if contents is None:
                shape = DynamicSizes(specs, None, None).ranked_shape_of(specs[0])
                contents = picture_input(read_picture(path), specs[0], shape, self._pictures)
            contents = {specs[0].name: contents}
        for spec in specs:
            if spec.name not in contents:
                held = ", ".join(f'"{name}"' for name in contents)
                message = f'{path}: has no array "{spec.name}", only {held}; {list_inputs(specs)}'
                raise refusal("invalid_input", message)
        return {spec.name: _typed(contents[spec.name], spec) for spec in specs}


def _raise(error: OSError) -> None:
    raise error


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _fixed(spec: TensorSpec, sizes: Sequence[int] | None) -> TensorSpec:
    if sizes is None:
        return spec
    declared = spec.shape or sizes
    shape = tuple(size if size >= 0 else name for size, name in zip(sizes, declared, strict=True))
    return dataclasses.replace(spec, shape=shape)


def _check_shape(path: Path, spec: TensorSpec, array: Array) -> None:
    """A run would tell too, but only after all the samples before it."""
    if spec.shape is None or fits(array.shape, spec.shape):
        return
    lacks_batch = fits((1, *array.shape), spec.shape)
    raise refusal(
        "invalid_input",
        f'{path}: input "{spec.name}": expected {type_text(spec.dtype, spec.shape)}, got '
        f"{type_text(array.dtype, array.shape)}; "
        + ("add a batch axis" if lacks_batch else "save it in that shape, or remove it"),
    )


def _typed(array: Array, spec: TensorSpec) -> Array:
    """A .npy file has no name for bfloat16, and holds it as anonymous pairs of bytes."""
    return array.view(spec.dtype) if is_bfloat16(spec.dtype) and array.dtype == "V2" else array
