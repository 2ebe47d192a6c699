"""Draws each model's lead over the better peer, as an SVG file that reads on any background."""

import html
import math
from collections.abc import Mapping
from pathlib import Path

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 720, 190, 60, 56, 24
_AHEAD, _BEHIND, _INK = "#2f7fbf", "#d0683a", "#808890"


def write(path: Path, title: str, leads: Mapping[str, float]) -> None:
    scale = (_WIDTH - _LEFT - _RIGHT) / max(math.ceil(2 * max(leads.values())) / 2, 1)
    bottom, parity = _TOP + _ROW * len(leads), _LEFT + scale
    shapes = [_text(8, 20, title), _text(parity, _TOP - 10, "the better peer", "middle")]
    for index, (name, lead) in enumerate(sorted(leads.items(), key=lambda each: -each[1])):
        top, colour = _TOP + _ROW * index, _AHEAD if lead >= 1 else _BEHIND
        shapes += [
            _text(_LEFT - 8, top + 14, name, "end"),
            f'<rect x="{_LEFT}" y="{top}" width="{lead * scale:.1f}" height="18" fill="{colour}"/>',
            _text(_LEFT + max(lead, 1) * scale + 6, top + 14, f"{lead:.2f}\N{MULTIPLICATION SIGN}"),
        ]
    shapes.append(
        f'<path d="M{parity:.1f} {_TOP - 6}V{bottom}" stroke="#111" stroke-opacity=".6"/>'
    )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 8}" '
        f'font-family="sans-serif" font-size="13" fill="{_INK}">'
    )
    staging = path.with_name(f".{path.name}.tmp")
    staging.write_text("\n".join([svg, *shapes, "</svg>\n"]), encoding="utf-8")
    staging.replace(path)


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'
