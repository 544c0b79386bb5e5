"""All that the explorer page shows of one learner, from one model."""

from collections import Counter
from itertools import chain

import networkx as nx
import numpy as np

from ackrec.server.bodies import Learner, ListRequest, PlanRequest
from ackrec.server.logs import noted
from ackrec.server.posted import Posted
from ackrec.server.service import Json, Query, Service

_LATEST_ROWS = 200
_MOST_ON_MAP = 30


def overview(service: Service, body: PlanRequest) -> Json:
    learner = {name: getattr(body, name) for name in Learner.model_fields}
    asked = service.query(body)
    [plan] = service.replies([asked])
    [listed] = service.replies([service.query(ListRequest(**learner))])
    videos, names = service.directory.ids["video"], service.directory.names["video"]
    for row in plan["items"] + listed["items"]:
        row["video"] = row["video_id"] and names[videos.get_loc(row["video_id"])]
    return {
        "history": _history(service, asked),
        "rows": len(asked.history.activity.item),
        "recommendations": listed["items"],
        "starter": listed["starter"],
        "mastery": _mastery(service, body),
        "plan": plan["items"],
        "map": _map(service, asked, plan["items"], body),
        "notes": asked.notes,
    }


def _mastery(service: Service, body: PlanRequest) -> list[Json] | None:
    """The practised concepts, weakest first, each with the state that the map would give it."""
    if (tracer := service.tracer) is None:
        return None
    posted = Posted.of(body)
    with noted([]):  # the plan's notes say the same
        cohort = tracer.cohort([posted.user_id], posted.answers())
    practised = tracer.practised(cohort, body.mastered)
    levels = dict(zip(tracer.concept_ids[practised.indices], practised.data, strict=True))
    states = {concept_id: _state(level, body) for concept_id, level in levels.items()}
    rows = [
        row | {"state": states.get(row["concept_id"])}
        for row in service.mastery(body, practised=True)["items"]
    ]
    return sorted(rows, key=lambda row: row["mastery"])


def _state(level: float, body: PlanRequest) -> str | None:
    return "weak" if level < body.weak else "mastered" if level >= body.mastered else None


def _history(service: Service, asked: Query) -> list[Json]:
    """The latest views and clicks, newest first."""
    network, activity, directory = service.network, asked.history.activity, service.directory
    rows = []
    for item, time in zip(activity.item[::-1][:_LATEST_ROWS], activity.time[::-1], strict=False):
        is_view = item < network.videos
        names = directory.names["video" if is_view else "concept"]
        day = np.datetime64(int(time), "us").astype("datetime64[D]")
        rows.append(
            {
                "kind": "view" if is_view else "click",
                "id": directory.ids["video"][item] if is_view else None,
                "name": names[item if is_view else item - network.videos],
                "day": str(day) if network.clock == "timestamp" else None,
            }
        )
    return rows


def _map(service: Service, asked: Query, plan: list[Json], body: PlanRequest) -> Json:
    """The plan's concepts, what they need and what they lead to, in columns from basic on."""
    graph, ids = service.planner.prerequisites.graph, service.directory.ids["concept"]
    steps = {int(ids.get_loc(row["concept_id"])): row["step"] for row in plan}
    planned = [concept for concept in steps if concept in graph]
    around = chain(planned, *map(graph.predecessors, planned), *map(graph.successors, planned))
    shown = graph.subgraph(list(dict.fromkeys(around))[:_MOST_ON_MAP])

    assert asked.mastery is not None
    states = dict.fromkeys(service.network.met(asked.history).indices.tolist(), "met")
    for concept, level in zip(asked.mastery.indices.tolist(), asked.mastery.data, strict=True):
        if state := _state(level, body):
            states[concept] = state
    nodes = [
        {
            "id": ids[concept],
            "name": service.planner.names[concept],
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
        # Without the few edges that close a cycle, there are generations.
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
