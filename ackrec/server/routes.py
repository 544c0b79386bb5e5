"""The routes for lists, plans, mastery and the explorer."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.responses import Response
from pydantic_core import to_json

from ackrec.live.records import ListItem, StoredLearner
from ackrec.server import bodies
from ackrec.server.batching import Batcher
from ackrec.server.bodies import LearnerRequest, ListRequest, MasteryRequest, PlanRequest
from ackrec.server.explorer.overview import OverviewRequest, overview
from ackrec.server.explorer.search import SearchKind
from ackrec.server.parameters import ListParameters, MasteryParameters, PlanParameters
from ackrec.server.queries import learner_id
from ackrec.server.reloading import ModelFiles
from ackrec.server.service import Json
from ackrec.server.store_access import StoreAccess
from data_pipeline.tables.schema import MAX_ID_CHARACTERS

_LEARNER = "/v1/learners/{user_id:path}"


def add_routes(app: FastAPI, models: ModelFiles, access: StoreAccess | None) -> None:
    batched: Batcher[tuple[ListRequest | PlanRequest, StoredLearner | None], Json] = Batcher(
        lambda batch: models.service.answer(*zip(*batch, strict=True))
    )
    # Slower work has a thread of its own, so that it holds up no list.
    unbatched: Batcher[Callable[[], Any], Any] = Batcher(lambda jobs: [job() for job in jobs])

    async def stored_learner(body: LearnerRequest) -> StoredLearner | None:
        if access is None or (user_id := learner_id(body)) is None:
            return None
        return await access.learner(user_id, choices=False)

    @app.head("/health", include_in_schema=False)
    @app.get("/health", response_model=bodies.Health, openapi_extra={"security": []})
    async def health() -> Response:
        """Whether the server is up, and which files it uses."""
        store = {} if access is None else {"store": "up" if access.is_up else "down"}
        return json_reply(models.health() | store)

    @app.get(
        f"{_LEARNER}/recommendations",
        response_model=bodies.ListReply,
        openapi_extra=ListParameters.described(),
    )
    async def stored_recommendations(request: Request) -> Response:
        """The concepts or videos to study next. An unknown learner gets the starter list."""
        return await recommendations(ListRequest(**ListParameters.read(request)))

    @app.post("/v1/recommendations", response_model=bodies.ListReply)
    async def recommendations(body: ListRequest | None = None) -> Response:
        """The concepts or videos to study next, after the posted activity."""
        request = body or ListRequest()
        stored = await stored_learner(request)
        reply = await batched((request, stored))
        if access is not None and stored is not None:
            access.record_shown(stored, list(map(_list_item, reply["items"])))
            if stored.held_out is not None:
                reply["held_out"] = stored.held_out
        return json_reply(reply)

    @app.get(
        f"{_LEARNER}/mastery",
        response_model=bodies.MasteryReply,
        openapi_extra=MasteryParameters.described(),
    )
    async def stored_mastery(request: Request) -> Response:
        """The chance of answering a typical question on each concept."""
        return await mastery(MasteryRequest(**MasteryParameters.read(request)))

    @app.post("/v1/mastery", response_model=bodies.MasteryReply)
    async def mastery(body: MasteryRequest | None = None) -> Response:
        """Mastery after the posted answers. `top` plays no part."""
        request = body or MasteryRequest()
        stored = await stored_learner(request)
        return json_reply(
            await unbatched(lambda: models.service.mastery(request, request.practised, stored))
        )

    @app.get(
        f"{_LEARNER}/plan",
        response_model=bodies.PlanReply,
        openapi_extra=PlanParameters.described(),
    )
    async def stored_plan(request: Request) -> Response:
        """What to study, in order."""
        return await plan(PlanRequest(**PlanParameters.read(request)))

    @app.post("/v1/plan", response_model=bodies.PlanReply)
    async def plan(body: PlanRequest | None = None) -> Response:
        """What to study, in order, after the posted activity."""
        request = body or PlanRequest()
        return json_reply(await batched((request, await stored_learner(request))))

    @app.get("/explorer/search", tags=["explorer"])
    async def search(
        kind: SearchKind,
        text: Annotated[str, Query(max_length=MAX_ID_CHARACTERS)] = "",
    ) -> Response:
        """For the page, and free to change: ids and names that hold the text."""
        return json_reply(await unbatched(lambda: models.service.search_index.search(kind, text)))

    @app.post("/explorer/overview", tags=["explorer"])
    async def learner_overview(body: OverviewRequest) -> Response:
        """For the page, and free to change: all that it shows of a learner."""
        stored = await stored_learner(body)
        # Read before the service, so that an old model never goes under a new one's name.
        version = models.health()
        shown = await unbatched(lambda: overview(models.service, body, stored))
        return json_reply(shown | {"version": version})


def _list_item(row: Json) -> ListItem:
    return ListItem(row["course_id"], "list", row["rank"], row["video_id"], row["concept_id"])


def json_reply(content: Json | list[str] | bytes) -> Response:
    """Four times as fast as `JSONResponse`. Bytes are JSON already."""
    text = content if isinstance(content, bytes) else to_json(content)
    return Response(text, media_type="application/json")
