"""The map of the prerequisites around a plan."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ackrec.reports.map_layout import lay_out
from data_pipeline.base.messages import counted, first_few

_MOST_STEPS = 40
_MOST_WITH_NEIGHBOURS = 30
_READABLE_ARROWS = 45
_LAYER_GAP = 0.5  # inches


def prerequisite_map(
    graph: nx.DiGraph,
    ids: pd.Index,
    names: np.ndarray,
    steps: Mapping[int, int],
    goal: int | None,
    states: Mapping[int, str],
) -> dict[str, Any]:
    """Lay out the goal, the plan's concepts and their neighbours, and say what is `left_out`.

    `steps` and `states` are by concept, as are the graph's nodes.
    """
    linked = [concept for concept in steps if concept in graph]
    planned = _nearest_first(graph, linked, goal)
    centre = planned[:_MOST_STEPS]
    in_graph = [concept for concept in centre if concept in graph]
    around = chain(*map(graph.predecessors, in_graph), *map(graph.successors, in_graph))
    neighbours = [one for one in dict.fromkeys(around) if one not in steps and one != goal]
    room = max(_MOST_WITH_NEIGHBOURS - len(centre), 0)
    shown = sorted(centre, key=lambda concept: steps.get(concept, np.inf)) + neighbours[:room]

    place = {concept: at for at, concept in enumerate(shown)}
    links = nx.DiGraph((place[a], place[b]) for a, b in graph.subgraph(shown).edges if a != b)
    edges = _fewer_arrows(links)
    labels = [f"{steps[one]}. {names[one]}" if one in steps else names[one] for one in shown]
    layout = lay_out(labels, edges, _LAYER_GAP)
    nodes = [
        {
            "id": ids[concept],
            "name": names[concept],
            "state": states.get(concept, "new"),
            "step": steps.get(concept),
            "is_goal": concept == goal,
            **vars(box),
        }
        for concept, box in zip(shown, layout.boxes, strict=True)
    ]
    unlinked = [concept for concept in steps if concept not in graph and concept != goal]
    omissions = (
        (planned[_MOST_STEPS:], "planned concept", "for lack of room"),
        (neighbours[room:], "neighbouring concept", "for lack of room"),
        (unlinked, "planned concept", "that no prerequisite joins to another"),
    )
    left_out = [
        f"{counted(len(concepts), noun)} {cause} ({first_few(names[concepts])})"
        for concepts, noun, cause in omissions
        if concepts
    ]
    if implied := len(links.edges) - len(edges):
        left_out.append(f"{counted(implied, 'arrow')} that a chain of other arrows implies")
    return {
        "width": layout.width,
        "height": layout.height,
        "nodes": nodes,
        "edges": [
            {"from": ids[shown[before]], "to": ids[shown[after]], "path": path}
            for (before, after), path in zip(edges, layout.arrows, strict=True)
        ],
        "left_out": left_out,
    }


def _nearest_first(graph: nx.DiGraph, planned: list[int], goal: int | None) -> list[int]:
    """The goal and then the concepts nearest to it, so that what is drawn hangs together."""
    if goal is None:
        return planned
    distance = nx.shortest_path_length(graph, target=goal) if goal in graph else {}
    others = sorted(planned, key=lambda concept: distance.get(concept, len(graph)))
    return list(dict.fromkeys([goal, *others]))


def _fewer_arrows(links: nx.DiGraph) -> list[tuple[int, int]]:
    """The edges; in a crowded map, less each one whose ends stay joined without it."""
    if len(links.edges) <= _READABLE_ARROWS:
        return sorted(links.edges)
    # NetworkX's transitive reduction refuses cycles, which prerequisites may have.
    kept = links.copy()
    for edge in sorted(links.edges, key=lambda edge: edge[1] - edge[0]):  # backward ones first
        kept.remove_edge(*edge)
        if not nx.has_path(kept, *edge):
            kept.add_edge(*edge)
    return sorted(kept.edges)
