"""A page's pictures as SVG. Each is laid out twice, so that its text is never shrunk to fit."""

import base64
import io
import warnings
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from pacblend._views.verdict import Picture

_PIXELS = 96  # in an inch of CSS
_PHONE, _DESKTOP = 340, 760
_INK = "#1d2733"

STYLE: list[Any] = [
    "default",  # whatever the user's matplotlibrc says
    {
        "font.size": 10,
        "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
        "axes.edgecolor": "#9aa5b1",
        "xtick.color": "#9aa5b1",
        "ytick.color": "#9aa5b1",
        "svg.fonttype": "none",  # text stays text, so that the browser finds a font for any script
        "svg.hashsalt": "pacblend",
    }
    | dict.fromkeys(
        ["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], _INK
    ),
]


class Image(NamedTuple):
    source: str
    width: int
    height: int


def images(picture: Picture) -> tuple[Image, Image]:
    """For a phone, and for anything wider."""
    return _image(picture, _PHONE), _image(picture, _DESKTOP)


def _image(picture: Picture, width: int) -> Image:
    svg = io.BytesIO()
    with matplotlib.style.context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|.* does not support .* natively")
        figure = Figure(figsize=(width / _PIXELS, picture.height), layout="constrained")
        picture.draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Image(source, width, round(picture.height * _PIXELS))
