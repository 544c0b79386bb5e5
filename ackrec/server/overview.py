"""All that the explorer page shows of one learner, from one model."""

from collections import Counter
from itertools import chain

import networkx as nx
import numpy as np

from ackrec.live.records import StoredLearner
from ackrec.server.bodies import FilteredRequest, ListRequest, PlanRequest
from ackrec.server.notes import request_notes
from ackrec.server.service import Json, PreparedRequest, Service

_LATEST_ROWS = 200
_MOST_ON_MAP = 30


def overview(service: Service, body: PlanRequest, stored: StoredLearner | None = None) -> Json:
    """The learner's history, list, mastery and plan, and the prerequisites around the plan."""
    learner = {name: getattr(body, name) for name in FilteredRequest.model_fields}
    request = service.prepare(body, stored)
    [plan] = service.replies([request])
    [listed] = service.replies([service.prepare(ListRequest(**learner), stored)])
    for row in plan["items"] + listed["items"]:
        row["video"] = row["title"]
    return {
        "history": _history(service, request),
        "rows": len(request.learner.histories.activity.item),
        "recommendations": listed["items"],
        "starter": listed["starter"],
        "mastery": _mastery(service, body, stored),
        "plan": plan["items"],
        "map": _prerequisite_map(service, request, plan["items"], body),
        "notes": plan["notes"],
    }


def _mastery(
    service: Service, body: PlanRequest, stored: StoredLearner | None
) -> list[Json] | None:
    """The practised concepts, weakest first, each with the state that the map would give it."""
    if (tracer := service.tracer) is None:
        return None
    with request_notes():  # dropped, since the plan's notes say the same
        practised = tracer.practised(tracer.learners(service.query(body, stored)), body.mastered)
    levels = dict(zip(tracer.concept_ids[practised.indices], practised.data, strict=True))
    states = {concept_id: _state(level, body) for concept_id, level in levels.items()}
    rows = [
        row | {"state": states.get(row["concept_id"])}
        for row in service.mastery(body, True, stored)["items"]
    ]
    return sorted(rows, key=lambda row: row["mastery"])


def _state(level: float, body: PlanRequest) -> str | None:
    return "weak" if level < body.weak else "mastered" if level >= body.mastered else None


def _history(service: Service, request: PreparedRequest) -> list[Json]:
    """The latest views and clicks, newest first."""
    network, activity, search_index = (
        service.network,
        request.learner.histories.activity,
        service.search_index,
    )
    items, times = activity.item[::-1][:_LATEST_ROWS], activity.time[::-1]
    rows = []
    for item, concept, time in zip(items, network.concept_of_item(items), times, strict=False):
        is_view = concept < 0
        names = search_index.names["video" if is_view else "concept"]
        day = np.datetime64(int(time), "us").astype("datetime64[D]")
        rows.append(
            {
                "kind": "view" if is_view else "click",
                "id": search_index.ids["video"][item] if is_view else None,
                "name": names[item if is_view else concept],
                "day": str(day) if network.clock == "timestamp" else None,
            }
        )
    return rows


def _prerequisite_map(
    service: Service, request: PreparedRequest, plan: list[Json], body: PlanRequest
) -> Json:
    """The plan's concepts, what they need and what they lead to, with basic ones to the left."""
    graph, ids = service.planner.prerequisites.graph, service.search_index.ids["concept"]
    steps = {int(ids.get_loc(row["concept_id"])): row["step"] for row in plan}
    planned = [concept for concept in steps if concept in graph]
    around = chain(planned, *map(graph.predecessors, planned), *map(graph.successors, planned))
    shown = graph.subgraph(list(dict.fromkeys(around))[:_MOST_ON_MAP])

    assert request.mastery is not None
    states = dict.fromkeys(service.network.met(request.learner.histories).indices.tolist(), "met")
    levels = request.mastery.levels
    for concept, level in zip(levels.indices.tolist(), levels.data, strict=True):
        if state := _state(level, body):
            states[concept] = state
    nodes = [
        {
            "id": ids[concept],
            "name": service.schedule.catalogue.names["concept"][concept],
            "state": states.get(concept, "new"),
            "step": steps.get(concept),
            "column": column,
            "row": row,
        }
        for concept, (column, row) in _layout(shown).items()
    ]
    edges = [[ids[before], ids[after]] for before, after in shown.edges if before != after]
    return {"nodes": nodes, "edges": edges}


def _layout(graph: nx.DiGraph) -> dict[int, tuple[int, int]]:
    """A column and a row for each concept. Each connected part has a band of rows to itself."""
    places: dict[int, tuple[int, int]] = {}
    top = 0
    for part in sorted(nx.weakly_connected_components(graph), key=lambda p: (-len(p), min(p))):
        # A topological sort needs the graph without the edges that close a cycle.
        walked = nx.dfs_postorder_nodes(graph.subgraph(part))
        finished = {concept: at for at, concept in enumerate(walked)}
        forward = nx.DiGraph((a, b) for a, b in graph.edges(part) if finished[a] > finished[b])
        forward.add_nodes_from(part)
        filled: Counter[int] = Counter()
        for column, concepts in enumerate(nx.topological_generations(forward)):
            # Level with its prerequisites, so that few arrows cross.
            heights = {
                concept: np.mean([places[p][1] for p in graph.pred[concept] if p in places] or [0])
                for concept in concepts
            }
            for concept in sorted(concepts, key=lambda c: (heights[c], c)):
                places[concept] = column, top + filled[column]
                filled[column] += 1
        top += max(filled.values())
    return places
