"""Figures have one style, and become SVG to put in a page."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
GREY = "#7b8794"

_WIDTH_IN = 10
_MAX_POINTS = 2000
_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for Chinese
    "svg.hashsalt": "flotdose",  # the same figure gives the same bytes
    "text.parse_math": False,  # a $ in a tag's name is no formula
    "date.converter": "concise",
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6eaee",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
}


class Chart:
    """A chart has panels to draw on, row by row. `svg` is there once the `chart` block ends."""

    svg: Markup

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self.panels: list[Axes] = figure.axes


@contextmanager
def chart(
    rows: int = 1, columns: int = 1, row_height_in: float = 2.4, sharex: bool = False
) -> Iterator[Chart]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser draws the text
        figure = Figure(figsize=(_WIDTH_IN, rows * row_height_in), layout="constrained")
        figure.subplots(rows, columns, sharex=sharex)
        drawing = Chart(figure)
        yield drawing
        text = io.StringIO()
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        # The layout may choose wider tick labels than it has left room for.
        figure.savefig(text, format="svg", metadata=no_metadata, bbox_inches="tight")
    svg = text.getvalue()
    drawing.svg = Markup(svg[svg.index("<svg") :])  # matplotlib has escaped the labels


def thinned(x: ArrayLike, y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """A long trend cut to the lowest and highest point of each stretch, which draws the same.

    A stretch with a NaN in it becomes a gap.
    """
    x, y = np.asarray(x), np.asarray(y)
    if len(y) <= _MAX_POINTS:
        return x, y
    width = -(-2 * len(y) // _MAX_POINTS)
    stretches = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    starts = np.arange(0, len(y), width)
    kept = np.union1d(starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1))
    return x[kept], y[kept]
