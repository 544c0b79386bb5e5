"""The application: its routes, middleware and replies to errors."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response

from ackrec.live.store import Store, StoreUnavailable
from ackrec.server import bodies
from ackrec.server.explorer.page import explorer_page
from ackrec.server.feed.replies import store_unavailable
from ackrec.server.feed.routes import add_event_routes
from ackrec.server.feed.xapi import add_xapi_routes
from ackrec.server.guard import LOOPBACK_NAMES, XAPI_PATHS, Guard, problem
from ackrec.server.large_bodies import LargeBodies
from ackrec.server.learner.routes import add_learner_routes
from ackrec.server.live_options import check_live_options, checked_tool
from ackrec.server.metrics import Metrics
from ackrec.server.parameters import StrictRoute
from ackrec.server.reloading import ModelFiles
from ackrec.server.routes import add_routes
from ackrec.server.service import NoTracer
from ackrec.server.store_access import StoreAccess
from ackrec.server.teacher.making import DataFolder
from ackrec.wording import Catalogue, Translations
from data_pipeline.base.messages import InputError
from data_pipeline.tables.schema import DateOrder

_DAYS_IN_MEMORY = 1 / 24
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": bodies.Problem, "description": description}
    for status, description in {
        400: "The Host header names another server, or the body is not JSON in UTF-8.",
        401: "The bearer token is missing or wrong.",
        403: "The request comes from a page of another origin.",
        404: "No such route, or mastery was asked of a server with no tracer.",
        408: "The body came too slowly.",
        413: "The body is over 5 MB.",
        422: "A field is malformed, or a field or query parameter is unknown.",
    }.items()
}


def create_app(
    model: str | os.PathLike[str],
    tracer: str | os.PathLike[str] | None = None,
    token: str | None = None,
    hosts: Collection[str] | None = LOOPBACK_NAMES,
    catalogue: str | os.PathLike[str] | None = None,
    translations: Translations = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    store: "str | os.PathLike[str] | Store | None" = None,
    lti: str | os.PathLike[str] | None = None,
    holdout: float | None = None,
    keep_days: float | None = None,
    xapi_token: str | None = None,
) -> FastAPI:
    """Make the server's ASGI application, to run in a server of your own.

    Args:
        model: A recommender's file. A retrained one is picked up while the application runs.
        tracer: A tracer's file, for mastery.
        token: The bearer token that requests must give, if any.
        hosts: The names that a Host header may give. None allows any.
        catalogue: A data folder whose names, links, dates and `offered` replace the model's. A
            change to it is picked up without a restart.
        translations: TOML files that add languages for the reasons, or reword sentences.
        dates: How to read a date such as 01/02/2024 in the catalogue.
        encoding: The encoding of catalogue files that are not Unicode.
        store: An SQLite file, which is made if it is absent, or a PostgreSQL URL.
        lti: A TOML file of the LMSs that may launch the learner's page.
        holdout: The share of new learners who get the plain syllabus, from 0 to 1.
        keep_days: Delete events, and the record of what was shown, so many days after they came.
        xapi_token: What an LMS must give to send statements. It opens no other route.

    Returns:
        A FastAPI application.
    """
    is_path = (isinstance(given, str | os.PathLike | None) for given in (tracer, catalogue))
    if not isinstance(model, str | os.PathLike) or not all(is_path):
        raise InputError(
            "A server watches files. Save the model, tracer and catalogue, and give their paths."
        )
    check_live_options(store, holdout, keep_days, token, xapi_token)
    tool = checked_tool(lti, token)
    if tool is not None and hosts is not None:
        hosts = [*hosts, tool.host]
    has_store = store is not None or lti is not None
    models = ModelFiles(
        Path(model),
        None if tracer is None else Path(tracer),
        None if catalogue is None else Path(catalogue),
        Catalogue(translations),
        dates,
        encoding,
        has_store,
    )
    metrics, access = Metrics(), None
    if has_store:
        opened = store if isinstance(store, Store) else Store.open(store)
        access = StoreAccess(opened, holdout, _DAYS_IN_MEMORY if store is None else keep_days)
        access.model_aliases = lambda: models.service.recommender.dataset.aliases

    def report_state() -> None:
        metrics.set_state(models.health()["stale"], access is not None and not access.is_up)

    async def keep_reporting() -> None:
        while True:
            report_state()
            await asyncio.sleep(1)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with models.watched():
            async with access.running() if access else nullcontext():
                reporting = asyncio.create_task(keep_reporting())
                yield
                reporting.cancel()

    app = FastAPI(
        title="ackrec",
        summary="Which concept each learner should study next, and why.",
        version=version("ackrec"),
        lifespan=lifespan,
        # These two pages would load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=_PROBLEMS,
        exception_handlers={
            RequestValidationError: _malformed,
            InputError: _refused,
            StoreUnavailable: store_unavailable,
        },
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class = StrictRoute
    app.add_middleware(LargeBodies, exempt=("/v1/events", "/v1/aliases", XAPI_PATHS))
    app.add_middleware(
        Guard,
        token=token or None,
        hosts=hosts,
        xapi_token=xapi_token or None,
        has_learner_routes=has_store,
        count_request=metrics.count_request,
    )
    add_routes(app, models, access)
    if access is not None and store is not None:  # in memory, an event would not last
        add_event_routes(app, models, access, metrics)
        add_xapi_routes(app, access, metrics)
    if access is not None:
        folder = None if catalogue is None else DataFolder(Path(catalogue), dates, encoding)
        add_learner_routes(app, models, access, tool, folder)
    page, headers = explorer_page(needs_token=bool(token))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def explorer() -> Response:
        return HTMLResponse(page, headers=headers)

    @app.get("/metrics", include_in_schema=False)
    def prometheus_metrics() -> Response:
        report_state()
        return metrics.reply()

    description = app.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}] if token else []
    return app


async def _refused(_: Request, error: InputError) -> Response:
    return problem(404 if isinstance(error, NoTracer) else 422, str(error))


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return problem(400, f"body: not JSON at character {fault['loc'][-1]}.")
    if isinstance(error.body, bytes):
        return problem(400, 'body: send it with the header "Content-Type: application/json".')
    path = (f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in fault["loc"][1:])
    field = "".join(path).removeprefix(".") or "body"
    return problem(422, f"{field}: {fault['msg'].removeprefix('Value error, ')}.")
