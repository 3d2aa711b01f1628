"""Draw a figure: SVG for the page, and SVG, PDF and PNG files for a paper."""

import re
from pathlib import Path
from typing import Any

import vl_convert

from comity.core.text import printable
from comity.files.writing import write_whole
from comity.report.blocks import Figure

_THEME = {
    "font": "Arial, Helvetica, sans-serif",
    "view": {"stroke": "#dddddd"},
    "title": {"fontSize": 12, "anchor": "start", "frame": "group", "offset": 12},
    "axis": {"labelFontSize": 11, "titleFontSize": 11, "gridColor": "#eeeeee"},
    "legend": {"orient": "bottom", "labelFontSize": 11},
}


def draw(figure: Figure, stem: Path) -> str:
    """Save the figure beside `stem`, and return it as SVG in which each mark links to its trials."""
    # No address is allowed, so nothing in a spec can make the renderer fetch anything.
    linked = vl_convert.vegalite_to_svg(_as_text(figure.spec) | {"config": _THEME}, allowed_base_urls=[])
    plain = re.sub(r"<a [^>]*>|</a>", "", linked)
    files = {"svg": plain, "png": vl_convert.svg_to_png(plain, scale=2), "pdf": vl_convert.svg_to_pdf(plain)}
    for suffix, content in files.items():
        write_whole(stem.with_name(f"{stem.name}.{suffix}"), content)  # type: ignore[arg-type]
    return re.sub(r'<a xlink:href="[^"#]*#', '<a href="#', linked)


def _as_text(value: Any) -> Any:
    """XML cannot hold control characters, and a name might."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    return re.sub("[\n\t\ufffe\uffff]", " ", printable(value)) if isinstance(value, str) else value
