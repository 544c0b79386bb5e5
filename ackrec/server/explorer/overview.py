"""All that the explorer page shows of one learner, from one model."""

import json
from dataclasses import replace

import numpy as np
from pydantic import Field

from ackrec.live.records import StoredLearner
from ackrec.planning.planner import PlanOptions
from ackrec.queries import positions
from ackrec.server.bodies import FailFastList, FilteredRequest, Id, ListRequest, PlanRequest
from ackrec.server.explorer.prerequisite_map import prerequisite_map
from ackrec.server.notes import request_notes
from ackrec.server.service import Json, PreparedRequest, Service
from data_pipeline.base.messages import InputError, counted, first_few
from data_pipeline.graph.overlap import joined
from data_pipeline.graph.targets import By
from data_pipeline.graph.timeline import Events, Timeline

_LATEST_ROWS = 200
_MOST_ADDED = 1_000


class OverviewRequest(PlanRequest):
    """`by` and `other_courses` apply to the list, and `goal` to the plan."""

    by: By = "concept"
    added: FailFastList[Id] = Field(
        default=[], max_length=_MOST_ADDED, description="Videos to count as just viewed, in order."
    )


def overview(service: Service, body: OverviewRequest, stored: StoredLearner | None = None) -> Json:
    """The learner's history, list, mastery and plan, and the prerequisites around the plan.

    An address may outlive a model. So a goal, a kind of list or an added video that this model
    lacks gets a note, and the rest is still shown.
    """
    ids, names = service.network.dataset.ids, service.schedule.catalogue.names
    found = positions(ids["video"], body.added)
    added = found[found >= 0]
    request, goal_notes = _plan_request(service, body, stored)
    request = _with_views(service, request, added)
    [plan] = service.replies([request])
    listed = _list(service, body, stored, added)
    assert isinstance(request.options, PlanOptions)
    goal = request.options.goal

    steps: dict[int, int] = {}
    for row in plan["items"]:
        steps.setdefault(ids["concept"].get_loc(row["concept_id"]), row["step"])
    graph, states = service.planner.prerequisites.graph, _states(service, request, body)
    shared = [note for note in plan["notes"] if note in listed["notes"]]
    unknown = [video for video, at in zip(body.added, found, strict=True) if at < 0]
    history_notes = []
    if unknown:
        history_notes.append(
            f"This model does not know {counted(len(unknown), 'added video')}, and leaves "
            f"out {first_few(unknown)}."
        )
    return {
        "history": _history(service, request, len(added)),
        "rows": len(request.learner.histories.activity.item),
        "recommendations": listed["items"],
        "starter": listed["starter"],
        "held_out": bool(stored and stored.held_out),
        "mastery": _mastery(service, body, stored),
        "plan": plan["items"],
        "goal": None if goal is None else names["concept"][goal],
        "map": prerequisite_map(graph, ids["concept"], names["concept"], steps, goal, states),
        "similar_ids": _similar_ids(service, body, stored),
        "notes": shared,
        "history_notes": history_notes,
        "list_notes": [note for note in listed["notes"] if note not in shared],
        "plan_notes": goal_notes + [note for note in plan["notes"] if note not in shared],
    }


def _plan_request(
    service: Service, body: OverviewRequest, stored: StoredLearner | None
) -> tuple[PreparedRequest, list[str]]:
    """The plan's request, without its goal if that is refused, and then a note of why."""
    asked = body.model_copy(update={"by": "concept", "other_courses": False})
    try:
        return service.prepare(asked, stored), []
    except InputError as error:
        return service.prepare(asked.model_copy(update={"goal": None}), stored), [str(error)]


def _list(
    service: Service, body: OverviewRequest, stored: StoredLearner | None, added: np.ndarray
) -> Json:
    fields = {name: getattr(body, name) for name in FilteredRequest.model_fields}
    try:
        request = service.prepare(ListRequest(**fields, by=body.by), stored)
        return service.replies([_with_views(service, request, added)])[0]
    except InputError as error:
        return {"items": [], "starter": False, "notes": [str(error)]}


def _with_views(service: Service, request: PreparedRequest, videos: np.ndarray) -> PreparedRequest:
    """Add views after the learner's latest row.

    They are not posted as `views`, which are dropped where they look like a copy of the history.
    """
    if not len(videos):
        return request
    network, histories = service.network, request.learner.histories
    held = histories.activity
    new = Events(np.zeros(len(videos), int), videos, np.arange(len(videos)), "row")
    events = joined(Events(held.owner, held.item, held.time, network.clock), new)
    histories = replace(histories, activity=Timeline.of(events, 1, network.tie_order))
    return replace(request, learner=replace(request.learner, histories=histories))


def _history(service: Service, request: PreparedRequest, added: int) -> list[Json]:
    """The latest views and clicks, newest first."""
    network, activity = service.network, request.learner.histories.activity
    items, times = activity.item[::-1][:_LATEST_ROWS], activity.time[::-1]
    rows: list[Json] = []
    for item, concept, time in zip(items, network.concept_of_item(items), times, strict=False):
        is_added = len(rows) < added
        if concept < 0:
            row = service.search_index.described("video", item) | {"kind": "view"}
        else:
            row = service.search_index.described("concept", concept) | {"kind": "click"}
        is_dated = network.clock == "timestamp" and not is_added
        day = str(np.datetime64(int(time), "us").astype("datetime64[D]")) if is_dated else None
        rows.append(row | {"is_added": is_added, "day": day})
    return rows


def _similar_ids(service: Service, body: PlanRequest, stored: StoredLearner | None) -> list[str]:
    """Whom the user may have meant, if nothing is known under the id that they typed."""
    if body.user_id is None or (stored and (stored.events or len(stored.ids) > 1)):
        return []
    found = service.search_index.search("learner", body.user_id)
    return [] if found["meant"] else [match["id"] for match in found["items"][:3]]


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
        for row in json.loads(service.mastery(body, True, stored))["items"]
    ]
    return sorted(rows, key=lambda row: row["mastery"])


def _states(service: Service, request: PreparedRequest, body: PlanRequest) -> dict[int, str]:
    """The concepts that are met, weak or mastered."""
    assert request.mastery is not None
    states = dict.fromkeys(service.network.met(request.learner.histories).indices.tolist(), "met")
    levels = request.mastery.levels
    for concept, level in zip(levels.indices.tolist(), levels.data, strict=True):
        if state := _state(level, body):
            states[concept] = state
    return states


def _state(level: float, body: PlanRequest) -> str | None:
    return "weak" if level < body.weak else "mastered" if level >= body.mastered else None
