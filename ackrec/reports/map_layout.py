"""Concepts as boxes in layers, with arrows that Graphviz routes round the boxes."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import pygraphviz

_POINTS_PER_INCH = 72
_LINE_COLUMNS, _COLUMN_WIDTH, _LINE_HEIGHT, _PADDING = 20, 7.2, 16, 7


@dataclass(frozen=True)
class Box:
    """A name in lines of 13-pixel type, and its place by the top left corner."""

    lines: list[str]
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class MapLayout:
    """A box for each name and an SVG path for each edge, in the order given."""

    width: float
    height: float
    boxes: list[Box]
    arrows: list[str]


def lay_out(names: Sequence[str], edges: Sequence[tuple[int, int]], gap: float = 0.9) -> MapLayout:
    """Lay out the names from left to right, with `gap` inches between the layers.

    An edge is two places in `names`, whose order settles which arrows of a cycle run backwards.
    Graphviz gets only the sizes of the boxes, so no text of the course's reaches it.
    """
    lines = [_wrapped(name) for name in names]
    sizes = [
        (
            max(map(_columns, text)) * _COLUMN_WIDTH + 2 * _PADDING,
            len(text) * _LINE_HEIGHT + _PADDING,
        )
        for text in lines
    ]
    drawing = pygraphviz.AGraph(
        directed=True, strict=False, rankdir="LR", nodesep=0.14, ranksep=gap
    )
    drawing.node_attr.update(shape="box", fixedsize=True, label="")
    for number, (width, height) in enumerate(sizes):
        drawing.add_node(number, width=width / _POINTS_PER_INCH, height=height / _POINTS_PER_INCH)
    backwards = _backward_edges(edges)
    forwards = [edge[::-1] if edge in backwards else edge for edge in edges]
    for number, ends in enumerate(forwards):
        # A forward arrow that shared an end with a backward one would seem to have two heads.
        tail, head = ("e", "w") if edges[number] not in backwards else ("ne", "nw")
        drawing.add_edge(*ends, key=str(number), arrowhead="none", tailport=tail, headport=head)
    drawing.layout("dot")
    *_, right, top = map(float, drawing.graph_attr["bb"].split(","))
    boxes = []
    for number, (width, height) in enumerate(sizes):
        [(x, y)] = _points(drawing.get_node(number).attr["pos"], top)
        corner = round(x - width / 2, 1), round(y - height / 2, 1)
        boxes.append(Box(lines[number], *corner, round(width, 1), height))
    arrows = []
    for number, ends in enumerate(forwards):
        points = _points(drawing.get_edge(*ends, key=str(number)).attr["pos"], top)
        if edges[number] in backwards:
            points.reverse()
        start, *rest = (f"{x:.0f},{y:.0f}" for x, y in points)
        arrows.append(f"M{start}C{' '.join(rest)}")
    return MapLayout(right, top, boxes, arrows)


def _backward_edges(edges: Sequence[tuple[int, int]]) -> set[tuple[int, int]]:
    """The edges that close a cycle. Graphviz would wrap them round a box, and hide their heads."""
    cycles = nx.strongly_connected_components(nx.DiGraph(list(edges)))
    cycle = {node: number for number, members in enumerate(cycles) for node in members}
    return {(a, b) for a, b in edges if cycle[a] == cycle[b] and a > b}


def _points(text: str, top: float) -> list[tuple[float, float]]:
    """Graphviz's points, whose y runs upwards, as SVG's."""
    pairs = (point.split(",") for point in text.split())
    return [(float(x), top - float(y)) for x, y in pairs]


def _wrapped(name: str) -> list[str]:
    width = _LINE_COLUMNS * len(name) // max(_columns(name), 1)
    return textwrap.wrap(name, max(width, 2), max_lines=3, placeholder="…") or [""]


def _columns(text: str) -> int:
    """The width of a text, in which a Chinese character counts twice."""
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text)
