"""Decodes a picture file into what a viewer would show."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sprat._element_types import Array
from sprat._errors import refusal


def read_picture(path: Path) -> Array:
    """Returns upright, opaque float32[height,width,channels] from 0 to 1, grey or RGB."""
    try:
        # Pillow warns of flaws in metadata and of mere size; neither stops a viewer.
        with warnings.catch_warnings(action="ignore"), Image.open(path) as stored:
            return _pixels(ImageOps.exif_transpose(stored))
    except UnidentifiedImageError as error:
        raise refusal(
            "invalid_input",
            f"{path}: is not a .npy, .npz or .pb file, or a picture in a format that Pillow "
            "reads; save it as one of those",
        ) from error
    except Image.DecompressionBombError as error:
        raise refusal("invalid_input", f"{path}: {error} Scale it down first.") from error
    except (EOFError, OSError, SyntaxError, ValueError) as error:
        message = f"{path}: the picture is cut off or damaged ({error}); save or copy it again"
        raise refusal("invalid_input", message) from error


def _pixels(picture: Image.Image) -> Array:
    # Pillow's own conversions clip deep pictures to 255 instead of scaling them.
    if picture.mode.startswith("I"):
        return np.asarray(picture, np.float32)[..., None] / np.float32(65535)
    if picture.mode == "F":
        return np.asarray(picture, np.float32)[..., None]
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    if picture.mode in ("1", "L"):
        return np.asarray(picture.convert("L"), np.float32)[..., None] / np.float32(255)
    return np.asarray(picture.convert("RGB"), np.float32) / np.float32(255)
