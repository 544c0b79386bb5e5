"""The part of a learning record store that an LMS writes to."""

import json
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import Response

from ackrec.live.statements import MappedStatements, StatementMapper
from ackrec.server.batching import Batcher
from ackrec.server.feed.replies import refusal
from ackrec.server.guard import XAPI_VERSION, problem
from ackrec.server.metrics import Metrics
from ackrec.server.routes import json_reply
from ackrec.server.store_access import StoreAccess
from data_pipeline.base.messages import InputError

VERSIONS = (XAPI_VERSION, "1.0.2", "1.0.1", "1.0.0")
# A body, and the statementId of a PUT.
_Sent = tuple[bytes, str | None]


def add_xapi_routes(app: FastAPI, access: StoreAccess, metrics: Metrics) -> None:
    mapper = StatementMapper()
    mapped: Batcher[_Sent, MappedStatements] = Batcher(
        lambda batch: mapper.map([_statements(*sent) for sent in batch])
    )

    async def about() -> Response:
        """The versions of xAPI that are taken."""
        return json_reply({"version": VERSIONS})

    async def statements(request: Request) -> Response:
        """Store what an LMS sends to a record store: all of a request's statements, or none."""
        if request.method not in ("POST", "PUT"):
            return problem(403, "Statements can only be written.")
        try:
            result = await mapped((await request.body(), _statement_id(request)))
        except InputError as error:
            return refusal(400, error)
        receipt = await access.add_events(result.events)
        unused = len(result.ids) - len(result.events)
        metrics.count_events("xapi", receipt._asdict() | {"unused": max(unused, 0)})
        reply = Response(status_code=204) if request.method == "PUT" else json_reply(result.ids)
        reply.headers["x-ackrec-stored"] = str(receipt.stored)
        return reply

    for slash in ("", "/"):
        app.add_api_route(f"/xapi/about{slash}", about, include_in_schema=False)
        methods = ["POST", "PUT", "GET", "HEAD"]
        app.add_api_route(
            f"/xapi/statements{slash}", statements, methods=methods, include_in_schema=False
        )


def _statement_id(request: Request) -> str | None:
    """Check all but the body, and return the id that a PUT gives."""
    version = request.headers.get("x-experience-api-version", XAPI_VERSION)
    if not version.startswith(("1.0", "2.0")):
        raise InputError(f"X-Experience-API-Version: send {XAPI_VERSION}.")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("body: attachments are not taken. Send the statements alone, as JSON.")
    if request.method == "POST":
        return None
    if not (given := request.query_params.get("statementId")):
        raise InputError("A PUT needs the query parameter statementId. Add it, or use POST.")
    return given


def _statements(body: bytes, statement_id: str | None) -> list[Any]:
    try:
        sent = json.loads(body)
    except (ValueError, RecursionError) as error:
        place = f" at character {error.pos}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"body: not JSON{place}.") from None
    if statement_id is None:
        return sent if isinstance(sent, list) else [sent]
    if not isinstance(sent, dict):
        raise InputError("body: a PUT takes one statement. For several, use POST.")
    if str(sent.get("id") or statement_id).lower() != statement_id.lower():
        raise InputError("body: the statement's id is not the statementId. Make them equal.")
    return [sent | {"id": statement_id}]
