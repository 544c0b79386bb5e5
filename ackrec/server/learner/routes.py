"""The routes of the learner's page. Those outside /v1 check their own tokens."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field

from ackrec.recommending.availability import Availability
from ackrec.recommending.catalogue import CourseCatalogue
from ackrec.server.bodies import Id
from ackrec.server.learner.pages import LearnerPages
from ackrec.server.learner.replies import form_fields, redirect_reply
from ackrec.server.learner.sessions import (
    LINK_SECONDS,
    SESSION_SECONDS,
    LearnerSession,
    PageLink,
    ResourceLink,
)
from ackrec.server.lti.addresses import Origin
from ackrec.server.lti.launching import Launcher
from ackrec.server.lti.routes import add_lti_routes
from ackrec.server.lti.settings import LtiTool
from ackrec.server.parameters import LearnerId
from ackrec.server.reloading import ModelFiles
from ackrec.server.sealing import seconds_from_now
from ackrec.server.store_access import StoreAccess
from ackrec.server.teacher.making import DataFolder
from ackrec.server.teacher.pages import TeacherPages
from data_pipeline.base.messages import InputError, warn


class LinkReply(BaseModel):
    url: str = Field(description="Opens this learner's page for whoever has it.")
    path: str = Field(description="The same, to put after the server's public address.")
    expires: datetime = Field(description="When it stops working.")


def add_learner_routes(
    app: FastAPI,
    models: ModelFiles,
    access: StoreAccess,
    tool: LtiTool | None,
    folder: DataFolder | None,
) -> None:
    """Add the page and its links and, with a `tool`, the LTI launch and the class report."""
    pages = LearnerPages(models, access, tool.origins if tool else [])
    sealer, router = pages.sealer, APIRouter(include_in_schema=False)

    @app.get("/v1/learners/{user_id:path}/link", response_model=LinkReply)
    async def page_link(
        request: Request,
        user_id: LearnerId,
        course: Annotated[Id | None, Query(description="By default, all of theirs.")] = None,
        language: Annotated[str | None, Query(max_length=40, description="Such as zh.")] = None,
        frame: Annotated[Origin | None, Query(description="The site that frames it.")] = None,
        redirect: Annotated[bool, Query(description="Reply with a redirect to it.")] = False,
    ) -> LinkReply | Response:
        """A link to the learner's page, which works for five minutes."""
        session = LearnerSession(
            expires=seconds_from_now(SESSION_SECONDS),
            user_id=user_id,
            course_id=course,
            language=language,
            frame_origin=frame,
        )
        if pages.suggester(session).lacks_course:
            raise InputError(f'course: the model has no course "{course}". Give a course_id.')
        link = PageLink(expires=seconds_from_now(LINK_SECONDS), session=session)
        path = f"/learner/page?link={sealer.seal(link)}"
        url = (tool.url if tool else str(request.base_url).rstrip("/")) + path
        if redirect:
            return redirect_reply(url)
        return LinkReply(url=url, path=path, expires=datetime.fromtimestamp(link.expires, UTC))

    @router.get("/learner/page")
    async def linked_page(request: Request, link: str = "") -> Response:
        opened = sealer.open(PageLink, link)
        if opened is None:
            return pages.message("invalid", 401, pages.language(request))
        language = pages.language(request, opened.session.language)
        session = opened.session.model_copy(update={"language": language.code})
        return pages.expired(session) if opened.has_expired else await pages.show(session)

    @router.post("/learner/page")
    async def posted_page(request: Request) -> Response:
        fields = await form_fields(request)
        session = sealer.open(LearnerSession, fields.get("session", ""))
        if session is None:
            return pages.message("invalid", 401, pages.language(request))
        return pages.expired(session) if session.has_expired else await pages.act(session, fields)

    @router.get("/learner/open")
    async def open_resource(request: Request, to: str = "") -> Response:
        link = sealer.open(ResourceLink, to)
        if link is None:
            return pages.message("invalid", 404, pages.language(request))
        return await pages.follow(link)

    if tool is not None:
        _warn_of_no_links(models.service.schedule.catalogue)
        teachers = TeacherPages(models, access, tool.origins, folder)
        add_lti_routes(router, Launcher(tool, access), pages, teachers)
    app.include_router(router)


def _warn_of_no_links(catalogue: CourseCatalogue) -> None:
    if catalogue.titles_and_links(Availability(catalogue, None).places)["url"].isna().all():
        warn(
            "The catalogue has no links, so the learner's page will have none. Import the course "
            "with its site's address, or add the column url to videos."
        )
