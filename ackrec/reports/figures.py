"""Plots as SVG in which names stay text. Nothing here touches pyplot."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from ackrec.reports.tables import shown_text

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#6a51a3", "#8c6d31", "#9aa400", "#55606c"),
)
INK, GREY = "#1d2733", "#8a94a0"

_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, so it has fonts for any script
    "svg.hashsalt": "ackrec",
    "text.parse_math": False,
    "font.size": 9,
    "figure.constrained_layout.w_pad": 0.1,  # the browser's font may be wider than measured
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "grid.color": "#e8ebee",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
    "legend.frameon": False,
}
_UNLABELLED = re.compile(r"|_(child|container)\d+|_nolegend_")


def shorten(name: object, most: int = 28) -> str:
    """A name cut to fit beside an axis."""
    text = shown_text(str(name))
    return text if len(text) <= most else text[: most - 1] + "…"


def bars(
    axes: Axes,
    names: Sequence[object],
    values: ArrayLike,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
) -> None:
    """One horizontal bar per name, from the top down, with intervals if they are given."""
    places = np.arange(len(names))
    axes.barh(places, values, height=0.62, color=COLOURS[0])
    if low is not None and high is not None:
        axes.hlines(places, low, high, color=INK, linewidth=1.2)
    axes.set_yticks(places, [shorten(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


@contextmanager
def drawing(width: float, height: float) -> Iterator[Axes]:
    """Axes in the reports' style, whatever the user's own. Call `svg` before the block ends."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib's font only measures the text.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure((width, height), layout="constrained").subplots()


def svg(axes: Axes) -> str:
    """The figure as an `<svg>` element, with a legend if anything in it has a label."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    if axes.get_legend() is None and not figure.legends:
        _add_legend(figure)
    buffer = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", dpi=200, metadata=unsigned)
    text = buffer.getvalue()
    # Every figure numbers its groups from 1, and ids must be unique in a page.
    return re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])


def _add_legend(figure: Figure) -> None:
    plots: list[Any] = figure.axes
    # Matplotlib's own search would drop a name that starts with an underscore.
    labelled: dict[str, Any] = {
        shorten(artist.get_label(), 48): artist
        for axes in plots
        for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.containers)
        if not _UNLABELLED.fullmatch(str(artist.get_label() or ""))
    }
    if labelled:
        columns = max(1, int(figure.get_figwidth() * 13 / (max(map(len, labelled)) + 6)))
        figure.set_figheight(figure.get_figheight() + 0.19 * math.ceil(len(labelled) / columns))
        figure.legend(
            labelled.values(), labelled, loc="outside upper left", ncols=columns, columnspacing=1.2
        )
