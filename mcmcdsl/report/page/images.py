"""Figures as images within the page."""

import base64
import io
import warnings
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

_RASTER_DPI = 150
# Text is left to the browser, which has fonts for every script.
_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "mcmcdsl", "svg.image_inline": True}


class Image(NamedTuple):
    address: str
    width: int
    height: int


def embedded(figure: Figure) -> Image:
    file = io.BytesIO()
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    address = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return Image(address, round(figure.bbox.width), round(figure.bbox.height))
