"""The routes for a platform's own events and aliases."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import FastAPI, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ackrec.live.identities import stored_id
from ackrec.live.records import Event
from ackrec.server.batching import Batcher
from ackrec.server.bodies import FailFastList
from ackrec.server.feed.replies import refusal
from ackrec.server.feed.rows import EventBatch, StoredId, events_of
from ackrec.server.metrics import Metrics
from ackrec.server.notes import request_notes
from ackrec.server.reloading import ModelFiles
from ackrec.server.routes import json_reply
from ackrec.server.store_access import StoreAccess
from data_pipeline.base.messages import InputError
from data_pipeline.tables.learner_ids import resolve_aliases

BodyT = TypeVar("BodyT", bound=BaseModel)
_MOST_ALIASES, _SECONDS_PER_ALIAS = 1_000, 0.005  # other writers wait while they are added
_UNAVAILABLE: dict[int | str, dict[str, Any]] = {
    503: {"description": "The store is unavailable. Send the request again."}
}


class AliasRow(BaseModel):
    alias: StoredId
    user_id: StoredId


class AliasBatch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    aliases: FailFastList[AliasRow] = Field(max_length=_MOST_ALIASES)
    replace: bool = Field(default=False, description="Correct aliases that were posted before.")


class EventsReply(BaseModel):
    stored: int = Field(description="The events that were new.")
    repeated: int = Field(description="Those that the store already held.")
    forgotten: int = Field(description="Those of forgotten learners, which were dropped.")


class AliasesReply(BaseModel):
    stored: int = Field(description="The aliases that were new.")


class NotJson(InputError):
    """A body that cannot be parsed."""


def add_event_routes(
    app: FastAPI, models: ModelFiles, access: StoreAccess, metrics: Metrics
) -> None:
    # A body may be large, so it is checked on a thread, and not by FastAPI on the event loop.
    checking: Batcher[Callable[[], Any], Any] = Batcher(lambda jobs: list(map(_outcome, jobs)))

    def events_in(body: bytes) -> tuple[list[Event], list[Event]]:
        model, tracer = models.service.recommender, models.service.tracer
        answered = None if tracer is None else tracer.dataset
        return events_of(_parsed(EventBatch, body), model.dataset, answered)

    def aliases_in(body: bytes) -> tuple[dict[str, str], bool]:
        batch, known = _parsed(AliasBatch, body), access.model_aliases()
        pairs = [(row.alias, row.user_id) for row in batch.aliases]
        aliases = resolve_aliases(pairs, "aliases")
        for alias, user_id in aliases.items():
            learner = known.get(stored_id(user_id), user_id)
            if known.get(stored_id(alias), learner) != learner and not batch.replace:
                raise InputError(f'In the model, "{alias}" is an alias of another learner.')
        return {alias: alias for alias, _ in pairs} | aliases, batch.replace

    @app.post("/v1/events", response_model=EventsReply, **_described(EventBatch))
    async def events(request: Request) -> Response:
        """Store all of these events, or none. The reply comes once they are committed."""
        body = await request.body()
        try:
            posted, implied = await checking(lambda: events_in(body))
        except InputError as error:
            return refusal(400 if isinstance(error, NotJson) else 422, error)
        receipt, _ = await asyncio.gather(access.add_events(posted), access.add_events(implied))
        metrics.count_events("events", receipt._asdict())
        return json_reply(receipt._asdict())

    @app.post("/v1/aliases", response_model=AliasesReply, **_described(AliasBatch))
    async def aliases(request: Request) -> Response:
        """Store other ids of learners, as rows of user_aliases."""
        body = await request.body()
        try:
            links, replace = await checking(lambda: aliases_in(body))
            extra = len(links) * _SECONDS_PER_ALIAS
            added = await access.write(
                access.store.add_aliases, links, replace, extra_seconds=extra
            )
            return json_reply({"stored": added})
        except InputError as error:
            return refusal(400 if isinstance(error, NotJson) else 422, error)


def _outcome(job: Callable[[], Any]) -> Any:
    try:
        with request_notes():
            return job()
    except InputError as error:
        return error


def _parsed(kind: type[BodyT], body: bytes) -> BodyT:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors(include_input=False, include_url=False)[0]
    problem = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "json_invalid":
        raise NotJson(f"body: {problem}.")
    match fault["loc"]:
        case (name, int(index), *fields):
            place = ": ".join([f"{name}, row {index + 1}", *map(str, fields)])
        case fields:
            place = "".join(map(str, fields))[:60] or "body"
    raise InputError(f"{place}: {problem}.")


def _described(kind: type[BaseModel]) -> dict[str, Any]:
    """What FastAPI would have put in the OpenAPI description, had it read the body itself."""
    schema = kind.model_json_schema()
    [row] = schema.pop("$defs").values()
    next(iter(schema["properties"].values()))["items"] = row
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {"openapi_extra": {"requestBody": body}, "responses": _UNAVAILABLE}
