"""The routes that an LMS is given."""

from fastapi import APIRouter, Request
from fastapi.responses import Response

from ackrec.server.learner.pages import LearnerPages
from ackrec.server.learner.replies import form_fields, redirect_reply
from ackrec.server.learner.sessions import SESSION_SECONDS, LearnerSession
from ackrec.server.lti.launching import Launcher, LaunchRefused
from ackrec.server.sealing import seconds_from_now
from ackrec.server.teacher.pages import TeacherPages
from data_pipeline.base.messages import log

_LONGEST_TITLE = 200


def add_lti_routes(
    router: APIRouter, launcher: Launcher, pages: LearnerPages, teachers: TeacherPages
) -> None:
    def refused(request: Request, refusal: LaunchRefused) -> Response:
        log.warning(f"An LTI launch was refused. {refusal.cause}.")
        message = "unavailable" if refusal.status == 503 else "refused"
        return pages.message(message, refusal.status, pages.language(request), str(refusal))

    @router.api_route("/lti/login", methods=["GET", "POST"])
    async def lti_login(request: Request) -> Response:
        try:
            return redirect_reply(
                launcher.login({**request.query_params, **await form_fields(request)})
            )
        except LaunchRefused as refusal:
            return refused(request, refusal)

    @router.api_route("/lti/launch", methods=["GET", "POST"])
    async def lti_launch(request: Request) -> Response:
        try:
            launch = await launcher.launch(await form_fields(request))
        except LaunchRefused as refusal:
            return refused(request, refusal)
        session = LearnerSession(
            expires=seconds_from_now(SESSION_SECONDS),
            user_id=launch.user_id,
            course_id=launch.course_id,
            course_title=launch.course_title and launch.course_title[:_LONGEST_TITLE],
            roles=launch.roles,
            # Open edX sends no locale.
            language=pages.language(request, launch.locale).code,
        )
        if session.is_instructor and session.course_id is not None:
            return await teachers.show(session)
        return await pages.show(session)

    @router.post("/learner/class")
    async def class_page(request: Request) -> Response:
        session = pages.sealer.open(LearnerSession, (await form_fields(request)).get("session", ""))
        if session is None:
            return pages.message("invalid", 401, pages.language(request))
        return pages.expired(session) if session.has_expired else await teachers.show(session)

    @router.get("/lti/jwks")
    async def lti_key_set() -> dict[str, list]:
        """For an LMS whose form asks for one. The tool signs nothing, so it has no keys."""
        return {"keys": []}
