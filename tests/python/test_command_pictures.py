from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from small_models import echo, save

RAW = ("--fit", "stretch", "--mean", "0", "--std", "1")
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

# Few enough colours for a palette.
RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
GREY = RGB[..., 0]


@pytest.fixture
def fed(command):
    """What a model with the given input receives for a picture."""

    def run(input_type, file, *options):
        command("run", save(echo(input_type)), "-i", file, "-o", "out.npz", *options)
        with np.load("out.npz") as archive:
            return archive["y"]

    return run


def saved(pixels, file="picture.png", **options):
    picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    picture.save(file, **options)
    return file


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


COLOUR_FILES = {
    "png": lambda: saved(RGB),
    "bmp": lambda: saved(RGB, "PICTURE.BMP"),
    "webp": lambda: saved(RGB, "picture.webp", lossless=True),
    "no_suffix": lambda: saved(RGB, "picture", format="PNG"),
    "alpha": lambda: saved(Image.fromarray(RGB).convert("RGBA")),
    "palette": lambda: saved(Image.fromarray(RGB).quantize()),
    "cmyk": lambda: saved(Image.fromarray(RGB).convert("CMYK"), "picture.tiff"),
    "exif_turned": lambda: saved(np.rot90(RGB), exif=exif(6)),
    "exif_mirrored": lambda: saved(RGB[:, ::-1], exif=exif(2)),
}
GREY_FILES = {
    "8_bit": lambda: saved(GREY),
    "16_bit": lambda: saved(GREY.astype(np.uint16) * 257),
    "16_bit_big_endian": lambda: saved((GREY.astype(np.uint16) * 257).astype(">u2"), "p.tiff"),
    "float": lambda: saved(GREY.astype(np.float32) / 255, "picture.tiff"),
    "alpha": lambda: saved(Image.fromarray(GREY).convert("LA")),
    "rgb": lambda: saved(Image.fromarray(GREY).convert("RGB")),
}


@pytest.mark.parametrize("kind", COLOUR_FILES)
def test_colour_pictures_however_they_are_stored(fed, kind):
    result = fed("float[1,6,8,3]", COLOUR_FILES[kind](), *RAW)
    np.testing.assert_allclose(result[0], RGB / 255, atol=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", GREY_FILES)
def test_grey_pictures_however_they_are_stored(fed, kind, channels):
    result = fed(f"float[1,{channels},6,8]", GREY_FILES[kind](), *RAW)
    np.testing.assert_allclose(result[0], [GREY / 255] * channels, atol=1e-6)


def test_transparency_shows_white(fed):
    hidden = Image.new("P", (8, 6), 0)
    for file in (saved(np.zeros((6, 8, 4), np.uint8)), saved(hidden, "p.gif", transparency=0)):
        np.testing.assert_array_equal(fed("float[1,3,6,8]", file, *RAW), 1)


def test_colour_becomes_grey_as_in_pillow(fed):
    result = fed("float[1,1,6,8]", saved(RGB), "--fit", "stretch")
    np.testing.assert_allclose(result[0, 0] * 255, Image.fromarray(RGB).convert("L"), atol=0.51)


def test_defaults_are_imagenets_and_are_stated(fed, command):
    photo = np.random.default_rng(0).integers(0, 256, (512, 768, 3), dtype=np.uint8)
    shrunk = np.asarray(Image.fromarray(photo).resize((384, 256), Image.Resampling.BILINEAR))
    expected = (shrunk[16:240, 80:304] / 255 - MEAN) / STD
    result = fed("float[batch,channels,height,width]", saved(photo))
    np.testing.assert_allclose(result[0], expected.transpose(2, 0, 1), atol=1.01 / 255 / STD.min())
    assert command("run", "model.onnx", "-i", "picture.png").err == (
        "x: picture as float32[1,3,224,224] with --layout nchw --fit crop --crop 0.875 "
        "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n"
    )


@pytest.mark.parametrize(
    ("input_type", "options", "expected"),
    [
        ("float[3,6,8]", RAW, RGB.transpose(2, 0, 1) / 255),
        ("float[2,6,8,3]", RAW, np.stack([RGB, RGB]) / 255),
        ("float[h,w,c]", (*RAW, "--layout", "NHWC", "--shape", "6,8,3"), RGB / 255),
        ("float[h,w,3]", (*RAW, "--size", "h=6", "--size", "w=8"), RGB / 255),
        ("float[6,8,3]", ("--crop", "1", "--bgr"), ((RGB / 255 - MEAN) / STD)[..., ::-1]),
        (
            "float[6,8,3]",
            ("--crop", "1", "--mean", ".5", "--std", "1,2,4"),
            (RGB / 255 - 0.5) / [1, 2, 4],
        ),
        ("uint8[6,6,3]", ("--crop", "1"), RGB[:, 1:7]),
    ],
)
def test_options_and_layouts(fed, input_type, options, expected):
    np.testing.assert_allclose(fed(input_type, saved(RGB), *options), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("input_type", "options", "words"),
    [
        ("float[1,10]", (), "a picture needs a height, a width and 1 or 3 channels"),
        ("float[1,5,6,8]", (), "but the input is float32[1,5,6,8]"),
        ("int64[1,3,6,8]", (), "needs floats or uint8"),
        ("uint8[1,3,6,8]", ("--mean", "0.5"), "leave out --mean and --std"),
        ("float[1,1,6,8]", ("--std", "1,2,3"), "--std has 3 values"),
    ],
)
def test_inputs_that_take_no_such_picture(command, input_type, options, words):
    finished = command("run", save(echo(input_type)), "-i", saved(RGB), *options, status=1)
    assert words in finished.err


def test_a_cut_off_picture(command):
    path = Path(saved(np.tile(RGB, (20, 20, 1)), "photo.jpg"))
    path.write_bytes(path.read_bytes()[:2000])
    finished = command("run", save(echo("float[1,3,6,8]")), "-i", path, status=1)
    assert "photo.jpg: the picture is cut off or damaged" in finished.err
