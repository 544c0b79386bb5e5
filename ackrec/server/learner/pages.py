"""The learner's page for a session: showing it, and carrying out what they do there."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast, get_args

from fastapi import Request
from fastapi.responses import Response

from ackrec.live.records import ItemKind, StoredLearner
from ackrec.live.store import StoreUnavailable
from ackrec.reports.learner_page import (
    LONGEST_SEARCH,
    GoalSearch,
    PageControls,
    PageNotice,
    learner_page,
    message_page,
)
from ackrec.reports.suggestions import Suggester, Suggestion
from ackrec.server.batching import Batcher
from ackrec.server.learner.replies import page_reply, redirect_reply
from ackrec.server.learner.sessions import CLICK_SECONDS, LearnerSession, ResourceLink
from ackrec.server.notes import request_notes
from ackrec.server.reloading import ModelFiles
from ackrec.server.sealing import Sealer, seconds_from_now
from ackrec.server.store_access import StoreAccess
from ackrec.wording import Language

T = TypeVar("T")
_MOST_LANGUAGES = 20
_CHOICES = ("dismiss", "restore", "goal", "clear_goal")  # the names of the buttons that save


class LearnerPages:
    """Makes every reply that a learner's browser gets. `frame_origins` may frame them."""

    def __init__(
        self, models: ModelFiles, access: StoreAccess, frame_origins: Sequence[str]
    ) -> None:
        self._models, self._access, self._frame_origins = models, access, frame_origins
        self.sealer = Sealer(access.store.secret)
        # A thread of their own, so that pages hold up no list.
        self._thread: Batcher[Callable[[], Any], Any] = Batcher(
            lambda jobs: [job() for job in jobs]
        )

    def language(self, request: Request, asked: str | None = None) -> Language:
        """The first on offer among `asked` and the browser's languages, or else English."""
        languages = self._models.service.languages
        offered = {code.partition("-")[0] for code in languages.codes}
        # Browsers list them in order of preference.
        accepted = request.headers.get("accept-language", "").split(",")[:_MOST_LANGUAGES]
        for code in [asked or "", *(part.partition(";")[0].strip() for part in accepted)]:
            if code.lower().replace("_", "-").partition("-")[0] in offered:
                return languages.closest(code)
        return languages.closest(None)

    def suggester(self, session: LearnerSession) -> Suggester:
        service, language = self._models.service, self._language(session.language)
        return Suggester(
            service.planner, service.tracer, service.schedule, session.course_id, language
        )

    def message(self, key: str, status: int, language: Language, detail: str = "") -> Response:
        return page_reply(message_page(language, key, detail), self._frame_origins, status)

    def expired(self, session: LearnerSession) -> Response:
        page = message_page(self._language(session.language), "expired")
        return page_reply(page, self._origins(session), 401)

    async def show(
        self,
        session: LearnerSession,
        notice: PageNotice | None = None,
        search: str = "",
        status: int = 200,
    ) -> Response:
        """The session's page, which is recorded as shown."""
        learner = await self._access.learner(session.user_id)
        html, entries = await self._in_thread(partial(self._page, session, learner, notice, search))
        # A teacher is not one of the learners whom `impact` compares.
        if not session.is_instructor:
            self._access.record_shown(learner, [entry.item for entry in entries])
        return page_reply(html, self._origins(session), status)

    async def act(self, session: LearnerSession, fields: Mapping[str, str]) -> Response:
        """Do what the posted form asks, and show the page."""
        action = next((name for name in _CHOICES if name in fields), None)
        if action is None:
            return await self.show(
                session, search=fields.get("search", "").strip()[:LONGEST_SEARCH]
            )
        try:
            notice, status = await self._save(session, action, fields[action]), 200
        except StoreUnavailable:
            notice, status = PageNotice(self._language(session.language).say("page.not_saved")), 503
        notice = replace(notice, is_of_goal=action in ("goal", "clear_goal"))
        return await self.show(session, notice, status=status)

    async def follow(self, link: ResourceLink) -> Response:
        """Record a click, and redirect to the address that the catalogue now has."""
        catalogue, item = self._models.service.schedule.catalogue, link.item
        url = catalogue.link(item.video_id or "", item.course_id)
        if url is None:
            return self.message("gone", 404, self._language(link.language))
        if link.user_id is not None and not link.has_expired:
            with suppress(StoreUnavailable):  # the resource matters more than the record
                record = self._access.store.record_click
                await self._access.write(record, link.user_id, item, link.held_out)
        return redirect_reply(url)

    async def _save(self, session: LearnerSession, action: str, value: str) -> PageNotice:
        store, write = self._access.store, self._access.write
        suggester, say = self.suggester(session), self._language(session.language).say
        course = suggester.course_id or ""
        if action == "clear_goal":
            await write(store.set_goal, session.user_id, course, None)
            return PageNotice(say("page.goal_cleared"))
        key = f"concept:{value}" if action == "goal" else value
        kind, _, item_id = key.partition(":")
        title = (
            suggester.title(cast(ItemKind, kind), item_id) if kind in get_args(ItemKind) else None
        )
        if title is None:
            return PageNotice(say("page.not_found"))
        if action == "goal":
            await write(store.set_goal, session.user_id, course, item_id)
            return PageNotice(say("page.goal_set", concept=title))
        await write(store.dismiss, session.user_id, kind, item_id, action == "restore")
        if action == "restore":
            return PageNotice(say("page.restored", title=title))
        return PageNotice(say("page.dismissed", title=title), undo=key)

    def _page(
        self, session: LearnerSession, learner: StoredLearner, notice: PageNotice | None, text: str
    ) -> tuple[str, list[Suggestion]]:
        suggester = self.suggester(session)
        found = suggester.suggestions(learner)
        found = replace(found, course=found.course or session.course_title)
        search = GoalSearch(text, suggester.find_goals(text)) if text else None
        remarks = {"offline": not learner.is_complete, "instructor": session.is_instructor}
        # Relative, so that they hold under a proxy's prefix, from /lti/ and /learner/ alike.
        controls = PageControls(
            "../learner/page",
            self.sealer.seal(session),
            partial(self._link, session, learner),
            "../learner/class" if session.is_instructor and session.course_id else None,
        )
        language = self._language(session.language)
        html = learner_page(
            found, language, controls, notice, search, [key for key in remarks if remarks[key]]
        )
        return html, found.entries

    def _link(self, session: LearnerSession, learner: StoredLearner, entry: Suggestion) -> str:
        if entry.item.video_id is None and entry.url:  # a question's, which `follow` cannot look up
            return entry.url
        link = ResourceLink(
            expires=seconds_from_now(CLICK_SECONDS),
            item=entry.item,
            language=session.language,
            user_id=None if session.is_instructor else learner.user_id,
            held_out=learner.held_out,
        )
        return f"../learner/open?to={self.sealer.seal(link)}"

    async def _in_thread(self, job: Callable[[], T]) -> T:
        def quietly() -> T:
            with request_notes():  # they are for an API's caller, and may hold ids
                return job()

        return await self._thread(quietly)

    def _language(self, code: str | None) -> Language:
        return self._models.service.languages.closest(code)

    def _origins(self, session: LearnerSession) -> list[str]:
        return [*self._frame_origins, *filter(None, [session.frame_origin])]
