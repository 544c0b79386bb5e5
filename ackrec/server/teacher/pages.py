"""The class report for a teacher's session."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

import anyio.to_thread
from fastapi.responses import Response
from sqlalchemy.exc import SQLAlchemyError

from ackrec.reports.class_page import notice_page, with_buttons
from ackrec.server.learner.replies import page_reply
from ackrec.server.learner.sessions import LearnerSession
from ackrec.server.reloading import ModelFiles
from ackrec.server.sealing import Sealer
from ackrec.server.store_access import StoreAccess
from ackrec.server.teacher.making import DataFolder, make_page

WAIT_SECONDS = 25.0  # well within the time that proxies allow for a reply
# A page is kept for this many times as long as it took to make, so a large site makes few.
KEPT_PER_SECOND, _LONGEST_KEPT = 10, 600


@dataclass
class _Report:
    making: asyncio.Task[str | None]
    expires: float = float("inf")


class TeacherPages:
    """Makes one report at a time, on a thread that nothing else waits for."""

    def __init__(
        self,
        models: ModelFiles,
        access: StoreAccess,
        frame_origins: Sequence[str],
        folder: DataFolder | None,
    ) -> None:
        self._models, self._store, self._folder = models, access.store, folder
        self._frame_origins, self._sealer = frame_origins, Sealer(access.store.secret)
        self._reports: dict[str, _Report] = {}
        self._turn = asyncio.Lock()

    async def show(self, session: LearnerSession) -> Response:
        """The page of the session's course, which the LMS says that they teach."""
        if not session.is_instructor or session.course_id is None:
            text = "The class report is for the teachers of a course, and opens from that course."
            return self._reply(notice_page("For teachers only", text).html(), session, 403)
        title, making = session.course_title or "Class report", self._making(session.course_id)
        await asyncio.wait([making], timeout=WAIT_SECONDS)
        if not making.done():
            text = "The class report is being made. Try again in a minute."
            return self._reply(notice_page(title, text).html(), session, 202, can_retry=True)
        try:
            page = making.result()
        except SQLAlchemyError:
            text = "The latest activity cannot be read just now. Try again in a minute."
            return self._reply(notice_page(title, text).html(), session, 503, can_retry=True)
        if page is None:
            text = (
                "No learner is recorded in this course yet. If it has some, ask your "
                f"administrator to check that the data has the course {session.course_id}."
            )
            page = notice_page(title, text).html()
        return self._reply(page, session)

    def _making(self, course_id: str) -> asyncio.Task[str | None]:
        now = time.monotonic()
        self._reports = {key: kept for key, kept in self._reports.items() if kept.expires > now}
        if course_id not in self._reports:
            self._reports[course_id] = _Report(asyncio.create_task(self._make(course_id)))
        return self._reports[course_id].making

    async def _make(self, course_id: str) -> str | None:
        kept_seconds = 0.0  # a failure is not kept
        try:
            async with self._turn:
                started = time.monotonic()
                inputs = course_id, self._models.service, self._store, self._folder
                page = await anyio.to_thread.run_sync(make_page, *inputs, abandon_on_cancel=True)
                kept_seconds = min(KEPT_PER_SECOND * (time.monotonic() - started), _LONGEST_KEPT)
                return page
        finally:
            self._reports[course_id].expires = time.monotonic() + kept_seconds

    def _reply(
        self, page: str, session: LearnerSession, status: int = 200, can_retry: bool = False
    ) -> Response:
        html = with_buttons(page, self._sealer.seal(session), can_retry)
        return page_reply(html, self._frame_origins, status, style="'unsafe-inline'")
