"""Plots as SVG in which names stay text. Nothing here touches pyplot."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from numpy.typing import ArrayLike

from ackrec.reports.tables import shown_text

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#6a51a3", "#8c6d31", "#9aa400", "#55606c"),
)
INK, GREY = "#1d2733", "#8a94a0"
NARROW, WIDE = 4.4, 9.0  # inches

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
_NUMBER = re.compile(r"[-−+]?[\d.,]+%?")
_LINE_INCHES = 0.145
_NARROW_LABEL_COLUMNS = 24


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
    figure.draw_without_rendering()
    _separate_ticks(figure, axes.xaxis)
    _separate_ticks(figure, axes.yaxis)
    buffer = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", dpi=200, metadata=unsigned)
    text = buffer.getvalue()
    # Every figure numbers its groups from 1, and ids must be unique in a page.
    return re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])


def narrow_svg(axes: Axes) -> str:
    """A wide figure again, laid out for a phone, with the names at its side wrapped."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_figwidth(NARROW)
    if isinstance(axes.yaxis.get_major_locator(), FixedLocator):
        names = [_wrapped(label.get_text()) for label in axes.get_yticklabels()]
        axes.set_yticks(axes.get_yticks(), names, linespacing=1.0)
        _heighten(figure, axes, names)
    figure.legends.clear()  # its columns were counted for the full width
    return svg(axes)


def _wrapped(name: str) -> str:
    columns = _NARROW_LABEL_COLUMNS if name.isascii() else _NARROW_LABEL_COLUMNS * 2 // 3
    return textwrap.fill(name, columns, break_on_hyphens=False)


def _separate_ticks(figure: Figure, axis: Axis) -> None:
    """Where labels would overprint, drop some if they are numbers, and make room for names."""
    low, high = sorted(axis.get_view_interval())
    ticks = sorted(
        (
            (place, label)
            for place, label in zip(axis.get_majorticklocs(), axis.get_ticklabels(), strict=False)
            if low <= place <= high and label.get_text()
        ),
        key=lambda tick: tick[0],
    )
    labels = [label for _, label in ticks]
    if not any(_collide(*pair) for pair in pairwise(labels)):
        return
    if all(_NUMBER.fullmatch(label.get_text()) for label in labels):
        kept = ticks[:1]
        for place, label in ticks[1:]:
            if not _collide(kept[-1][1], label):
                kept.append((place, label))
        axis.set_ticks([place for place, _ in kept], [label.get_text() for _, label in kept])
    elif axis is axis.axes.xaxis:
        longest = max(label.get_window_extent().width for label in labels) / figure.dpi
        figure.set_figheight(figure.get_figheight() + longest * (labels[0].get_rotation() == 0))
        for label in labels:
            label.set(rotation=90, rotation_mode="default", horizontalalignment="center")
    else:
        _heighten(figure, axis.axes, [label.get_text() for label in labels])


def _heighten(figure: Figure, axes: Axes, names: list[str]) -> None:
    """Make the figure tall enough for evenly spaced names at its side."""
    lines = 1 + max((name.count("\n") for name in names), default=0)
    needed = (lines * _LINE_INCHES + 0.04) * len(names)
    lacking = needed - axes.get_window_extent().height / figure.dpi
    figure.set_figheight(figure.get_figheight() + max(lacking, 0))


def _collide(first: Text, second: Text) -> bool:
    # The boxes of slanted labels overlap where their letters do not.
    if first.get_rotation() % 90:
        return False
    return first.get_window_extent().expanded(1.15, 1).overlaps(second.get_window_extent())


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
