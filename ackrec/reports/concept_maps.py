"""The prerequisites as small maps, which Graphviz lays out in layers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import networkx as nx

from ackrec.reports.map_layout import Box, lay_out

_READABLE_EDGES = 22  # a map has more only where one concept has more prerequisites
_MOST_EDGES = 80


@dataclass(frozen=True)
class ConceptBox(Box):
    """A concept's box. A borrowed one belongs to another map."""

    concept_id: str
    is_borrowed: bool


@dataclass(frozen=True)
class ConceptMap:
    """One drawing. Each arrow is an SVG path, and whether a person stated that edge."""

    caption: str
    width: float
    height: float
    boxes: list[ConceptBox]
    arrows: list[tuple[str, bool]]


def concept_maps(
    graph: nx.DiGraph, names: Mapping[str, str], courses: Mapping[str, str]
) -> Iterator[ConceptMap]:
    """Draw each concept with all its prerequisites, beside its neighbours in the same course.

    The graph's nodes are in order of importance, and its edges have the attribute `is_stated`.
    """
    rank = {concept: place for place, concept in enumerate(graph)}
    by_course: dict[str, list[str]] = {}
    for concept in graph:
        if graph.degree(concept):
            by_course.setdefault(courses.get(concept, ""), []).append(concept)
    for course, concepts in by_course.items():
        for group in _neighbourhoods(graph, concepts, rank):
            if edges := list(graph.in_edges(group, data="is_stated"))[:_MOST_EDGES]:
                about = ", ".join(names[concept] for concept in group[:3])
                caption = f"{course}: {about}" if course and len(by_course) > 1 else about
                yield _laid_out(caption, edges, set(group), names)


def _neighbourhoods(
    graph: nx.DiGraph, concepts: list[str], rank: Mapping[str, int]
) -> list[list[str]]:
    """Split the concepts into closely linked groups, and fill each map with whole groups."""
    # Numbers for nodes, since the order of a set of names differs from run to run.
    place = {concept: number for number, concept in enumerate(concepts)}
    links = nx.empty_graph(len(concepts))
    links.add_edges_from((place[a], place[b]) for a, b in graph.in_edges(concepts) if a in place)
    maps: list[list[str]] = [[]]
    room = _READABLE_EDGES
    for community in sorted(nx.community.louvain_communities(links, seed=0), key=min):
        members = [concepts[number] for number in sorted(community)]
        # A group starts a new map unless it fits whole, and a large one runs on into further maps.
        sizes = [graph.in_degree(concept) for concept in members]
        for concept, size, needed in zip(members, sizes, [sum(sizes), *sizes[1:]], strict=True):
            if needed > room:
                maps.append([])
                room = _READABLE_EDGES
            maps[-1].append(concept)
            room -= size
    return [sorted(group, key=rank.__getitem__) for group in maps]


def _laid_out(
    caption: str, edges: list[tuple[str, str, bool]], own: set[str], names: Mapping[str, str]
) -> ConceptMap:
    concepts = list(dict.fromkeys(end for edge in edges for end in edge[:2]))
    numbered = [(concepts.index(before), concepts.index(after)) for before, after, _ in edges]
    layout = lay_out([names[concept] for concept in concepts], numbered)
    boxes = [
        ConceptBox(**vars(box), concept_id=concept, is_borrowed=concept not in own)
        for concept, box in zip(concepts, layout.boxes, strict=True)
    ]
    arrows = [(path, edge[2]) for path, edge in zip(layout.arrows, edges, strict=True)]
    return ConceptMap(caption, layout.width, layout.height, boxes, arrows)
