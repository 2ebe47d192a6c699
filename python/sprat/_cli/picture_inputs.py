"""Resizes, normalises and lays out a picture as a model's input."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sprat._cli import terminal
from sprat._element_types import Array, is_float
from sprat._errors import refusal
from sprat._tensor_spec import TensorSpec, type_text

# What most published classifiers were trained with: ImageNet's statistics, and the middle
# 224 of 256 pixels.
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
_OPEN_SIDE = 224
DEFAULT_CROP = 0.875

_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)  # ITU-R BT.601, as in Pillow and OpenCV.
_CHANNEL_COUNTS = (1, 3)


class Fit(enum.StrEnum):
    CROP = "crop"
    STRETCH = "stretch"


class Layout(enum.StrEnum):
    NCHW = "nchw"
    NHWC = "nhwc"


@dataclass(frozen=True)
class PictureOptions:
    """None stands for the default, which depends on the input."""

    fit: Fit = Fit.CROP
    crop: float = DEFAULT_CROP
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    layout: Layout | None = None
    bgr: bool = False


@dataclass(frozen=True)
class _Geometry:
    batch: tuple[int, ...]  # Empty for an input without a batch axis.
    channels: int
    height: int
    width: int
    layout: Layout


def picture_input(
    pixels: Array, spec: TensorSpec, shape: Sequence[int | str], options: PictureOptions
) -> Array:
    """Turns the result of `read_picture` into an input of `shape`, and says how."""
    geometry = _geometry(spec, shape, options.layout)
    pixels = _with_channels(_resized(pixels, geometry, options), geometry.channels)
    if options.bgr:
        pixels = pixels[..., ::-1]
    pixels, scaling = _scaled(pixels, spec, options)
    if geometry.layout is Layout.NCHW:
        pixels = pixels.transpose(2, 0, 1)
    array = np.broadcast_to(pixels, geometry.batch + pixels.shape).astype(spec.dtype, order="C")

    fit = f"--fit crop --crop {options.crop:g}" if options.fit is Fit.CROP else "--fit stretch"
    terminal.note(
        f"{spec.name}: picture as {type_text(array.dtype, array.shape)} with "
        f"--layout {geometry.layout} {fit}{' --bgr' if options.bgr else ''} {scaling}"
    )
    return array


def _geometry(spec: TensorSpec, shape: Sequence[int | str], layout: Layout | None) -> _Geometry:
    if len(shape) in (3, 4):
        first, middle, last = shape[-3:]
        if layout is None:
            channels_last = last in _CHANNEL_COUNTS and first not in _CHANNEL_COUNTS
            layout = Layout.NHWC if channels_last else Layout.NCHW
        channels, height, width = (last, first, middle) if layout is Layout.NHWC else shape[-3:]
        geometry = _Geometry(
            batch=tuple(_settled(size, 1) for size in shape[:-3]),
            channels=_settled(channels, 3),
            height=_settled(height, _OPEN_SIDE),
            width=_settled(width, _OPEN_SIDE),
            layout=layout,
        )
        if geometry.channels in _CHANNEL_COUNTS and geometry.height and geometry.width:
            return geometry
    raise refusal(
        "invalid_input",
        f'input "{spec.name}": a picture needs a height, a width and 1 or 3 channels, but the '
        f"input is {type_text(spec.dtype, shape)}; give it as a .npy file",
    )


def _settled(size: int | str, default: int) -> int:
    return default if isinstance(size, str) else size


def _resized(pixels: Array, geometry: _Geometry, options: PictureOptions) -> Array:
    height, width = pixels.shape[:2]
    box: tuple[float, float, float, float] = (0, 0, width, height)
    if options.fit is Fit.CROP:
        scale = options.crop * min(height / geometry.height, width / geometry.width)
        left = max(0, (width - scale * geometry.width) / 2)
        top = max(0, (height - scale * geometry.height) / 2)
        box = (left, top, width - left, height - top)
    # Resizing planes of floats keeps the depth of 16-bit pictures.
    size = (geometry.width, geometry.height)
    planes = (Image.fromarray(plane) for plane in pixels.transpose(2, 0, 1))
    resized = (plane.resize(size, Image.Resampling.BILINEAR, box) for plane in planes)
    return np.dstack([np.asarray(plane) for plane in resized])


def _with_channels(pixels: Array, channels: int) -> Array:
    if pixels.shape[2] == channels:
        return pixels
    return pixels @ _LUMA if channels == 1 else pixels.repeat(channels, axis=2)


def _scaled(pixels: Array, spec: TensorSpec, options: PictureOptions) -> tuple[Array, str]:
    """Returns the values that the model takes, and words for how they were made."""
    channels = pixels.shape[2]
    if is_float(spec.dtype):
        step = -1 if options.bgr else 1
        mean = options.mean or (_IMAGENET_MEAN[::step] if channels == 3 else (0.0,))
        std = options.std or (_IMAGENET_STD[::step] if channels == 3 else (1.0,))
        for option, values in (("--mean", mean), ("--std", std)):
            if len(values) not in (1, channels):
                raise refusal(
                    "invalid_argument",
                    f'{option} has {len(values)} values, but input "{spec.name}" has '
                    f"{channels} channels; give one value, or one for each channel",
                )
        normalised = (pixels - np.array(mean, np.float32)) / np.array(std, np.float32)
        return normalised, f"--mean {_listed(mean)} --std {_listed(std)}"
    if spec.dtype != np.uint8:
        raise refusal(
            "invalid_input",
            f'input "{spec.name}": a picture needs floats or uint8, but the input is '
            f"{spec.dtype}; give it as a .npy file",
        )
    if options.mean or options.std:
        raise refusal(
            "invalid_argument",
            f'input "{spec.name}" takes plain uint8 pixels; leave out --mean and --std',
        )
    return np.rint(pixels.clip(0, 1) * 255), "and values from 0 to 255"


def _listed(values: Sequence[float]) -> str:
    return ",".join(f"{value:g}" for value in values)
