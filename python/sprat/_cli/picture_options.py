"""The options that say how a picture becomes an input."""

import math
from typing import Annotated

import typer

from sprat._cli import terminal
from sprat._cli.picture_inputs import Fit, Layout, PictureOptions

FitOption = Annotated[
    Fit, typer.Option(help="Pictures: take the middle, or stretch the whole to the input.")
]
Crop = Annotated[
    float, typer.Option(metavar="SHARE", help="Pictures: the share that --fit crop keeps.")
]
Mean = Annotated[
    str | None,
    typer.Option(
        metavar="R,G,B",
        help="Pictures: subtracted from values that run from 0 to 1.",
        show_default="0.485,0.456,0.406; 0 for grey",
    ),
]
Std = Annotated[
    str | None,
    typer.Option(
        metavar="R,G,B",
        help="Pictures: divides the values after --mean.",
        show_default="0.229,0.224,0.225; 1 for grey",
    ),
]
LayoutOption = Annotated[
    Layout | None,
    typer.Option(
        case_sensitive=False,
        help="Pictures: the order of the input's axes.",
        show_default="from the input's shape",
    ),
]
Bgr = Annotated[bool, typer.Option("--bgr", help="Pictures: blue first, also in --mean and --std.")]


def parsed(
    fit: Fit, crop: float, mean: str | None, std: str | None, layout: Layout | None, bgr: bool
) -> PictureOptions:
    return PictureOptions(
        fit, _checked_crop(crop), _parse_numbers("--mean", mean), _parse_std(std), layout, bgr
    )


def _checked_crop(crop: float) -> float:
    if not 0 < crop <= 1:
        raise terminal.usage_error("--crop", f"expected a share above 0 and up to 1, got {crop:g}")
    return crop


def _parse_std(text: str | None) -> tuple[float, ...] | None:
    values = _parse_numbers("--std", text)
    if values and min(values) <= 0:
        raise terminal.usage_error("--std", f'expected numbers above 0, got "{text}"')
    return values


def _parse_numbers(option: str, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        values = tuple(float(part) for part in text.strip("[]() ").split(","))
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise terminal.usage_error(
            option, f'expected one number or three, as in 0.5,0.5,0.5, got "{text}"'
        )
    return values
