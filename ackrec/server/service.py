"""Replies from one recommender and one tracer. Requests may come several at a time."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ackrec.live import histories
from ackrec.live.records import StoredLearner
from ackrec.live.syllabus import syllabus_list
from ackrec.planning.levels import MasteryLevels
from ackrec.planning.mastery import PlanMastery
from ackrec.planning.planner import Planner, PlanOptions
from ackrec.queries import Query, time_of_asking
from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.learners import LearnerHistories
from ackrec.recommending.recommender import Recommender
from ackrec.results import QueryResult
from ackrec.server.bodies import LIST_LENGTH, LearnerRequest, ListRequest, PlanRequest, ViewRow
from ackrec.server.explorer.search import SearchIndex
from ackrec.server.notes import request_notes
from ackrec.server.queries import has_rows, learner_id, query_of
from ackrec.server.result_json import records, reply_text
from ackrec.wording import Catalogue, Language
from data_pipeline.base.messages import InputError
from data_pipeline.graph.targets import Target
from data_pipeline.tables.dataset import Dataset, text_array

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

Json = dict[str, Any]
RowsT = TypeVar("RowsT", LearnerHistories, QueryResult)


class NoTracer(InputError):
    """Mastery was asked of a server that has no tracer."""


class ListOptions(NamedTuple):
    top: int
    candidates: CandidateFilter
    language: Language
    held_out: bool = False

    @property
    def key(self) -> Hashable:
        return self.top, self.candidates.key, self.language, self.held_out


@dataclass(frozen=True)
class PreparedRequest:
    """A request for a list or a plan, ready to be scored with others that have equal options.

    It may stand for several requests that differ only in their learner.
    """

    options: ListOptions | PlanOptions
    learner: LearnerHistories
    mastery: PlanMastery | None  # for a plan
    notes: list[str]


class Service:
    """Answers requests with the library's own steps, and words the results as JSON."""

    def __init__(
        self,
        recommender: Recommender,
        tracer: "Tracer | None",
        catalogue: Dataset | None = None,
        languages: Catalogue | None = None,
    ) -> None:
        self.recommender, self.tracer, self.network = recommender, tracer, recommender.network
        self.planner = Planner(recommender, tracer)
        self.schedule, self.languages = recommender.schedule(catalogue), languages or Catalogue()

    @cached_property
    def search_index(self) -> SearchIndex:
        return SearchIndex(self.schedule.catalogue)

    def warm_up(self, has_store: bool = False) -> None:
        """Answer once in each way, so that no caller waits for compiling and any fault shows."""
        if has_store:
            histories.prepare(self.recommender, self.tracer)
        ids, lengths = self.network.dataset.ids, self.network.histories.activity.lengths
        stored = LearnerRequest(user_id=ids["learner"][lengths.argmax()])
        posted = LearnerRequest(views=[ViewRow(video_id=video) for video in ids["video"][:1]])
        for learner in (stored, posted, LearnerRequest()):
            for kind in (ListRequest, PlanRequest):
                self.replies([self.prepare(kind(**vars(learner)))])
            if self.network.videos:
                self.replies([self.prepare(ListRequest(**vars(learner), by="video"))])
        if self.tracer is not None:
            self.mastery(LearnerRequest(user_id=self.tracer.dataset.ids["learner"][0]))

    def answer(
        self,
        bodies: Sequence[ListRequest | PlanRequest],
        stored: Sequence[StoredLearner | None] = (),
    ) -> list[Json | Exception]:
        """Return a reply to each, or its own error: one bad request never spoils another."""
        alike: dict[Hashable, list[int]] = defaultdict(list)
        stored = stored or [None] * len(bodies)
        for number, body in enumerate(bodies):
            is_plain = isinstance(body, ListRequest) and not (stored[number] or has_rows(body))
            alike[_all_but_learner(body) if is_plain else number].append(number)
        replies: dict[int, Json | Exception] = {}
        batches: dict[Hashable, list[tuple[list[int], PreparedRequest]]] = defaultdict(list)
        for numbers in alike.values():
            first, user_ids = numbers[0], [bodies[number].user_id for number in numbers]
            try:
                query = Query(pd.Index(text_array(user_ids))) if len(numbers) > 1 else None
                request = self.prepare(bodies[first], stored[first], query)
                batches[request.options.key].append((numbers, request))
            except Exception as error:
                replies |= dict.fromkeys(numbers, error)
        for batch in batches.values():
            places, requests = zip(*batch, strict=True)
            replies.update(zip(chain(*places), self.replies(requests), strict=True))
        return [replies[number] for number in range(len(bodies))]

    def query(self, body: LearnerRequest, stored: StoredLearner | None) -> Query:
        """The request's rows, with what the store has of its learner."""
        query = query_of(body)
        if stored is None:
            return query
        return histories.with_stored(query, stored, self.recommender, self.tracer)

    def prepare(
        self,
        body: ListRequest | PlanRequest,
        stored: StoredLearner | None = None,
        query: Query | None = None,
    ) -> PreparedRequest:
        """Check one request, and look up its learner, or else the learners of `query`."""
        with request_notes() as notes:
            query = query or self.query(body, stored)
            time = time_of_asking(body.as_of or None, body.dates)
            learner = self.recommender.learners(query, time)
            target = Target(getattr(body, "by", "concept"), body.other_courses)
            filters = body.courses, body.own_courses, body.exclude
            candidates = CandidateFilter.of(self.network, *filters, target, self.schedule.at(time))
            language = self.languages.language(body.language)
            if isinstance(body, ListRequest):
                held_out = bool(stored and stored.held_out)
                listed = ListOptions(body.top or LIST_LENGTH, candidates, language, held_out)
                return PreparedRequest(listed, _as_asked(learner, body, stored), None, notes)
            levels = MasteryLevels(body.weak, body.mastered)
            options = self.planner.options(body.goal, body.top, levels, candidates, language)
            mastery = self.planner.mastery(query, learner, levels, time)
            return PreparedRequest(options, _as_asked(learner, body, stored), mastery, notes)

    def replies(self, requests: Sequence[PreparedRequest]) -> list[Json]:
        """Score requests that have equal options as one batch."""
        learners = LearnerHistories.concatenate([request.learner for request in requests])
        options = requests[0].options
        with request_notes():
            if isinstance(options, ListOptions):
                lists = syllabus_list if options.held_out else Recommender.lists
                top, candidates, language, _ = options
                result = lists(self.recommender, learners, top, candidates, language)
            else:
                mastery = PlanMastery.stack([one.mastery for one in requests if one.mastery])
                result = self.planner.plans(learners, mastery, options)
        is_known = self.recommender.ranker.scorer.is_known(learners.histories)
        notes = [request.notes for request in requests for _ in range(len(request.learner))]
        rows, others = iter(records(result)), _besides_items(result, (~is_known).tolist(), notes)
        return [
            {"items": list(islice(rows, length)), **rest}
            for length, rest in zip(result.lengths, others, strict=True)
        ]

    def mastery(
        self, body: LearnerRequest, practised: bool = False, stored: StoredLearner | None = None
    ) -> bytes:
        """The reply to a request for mastery, as text, since it may have a row for each concept."""
        if self.tracer is None:
            raise NoTracer("This server has no tracer. For mastery, start it with one.")
        with request_notes() as notes:
            result = self.tracer.mastery_rows(self.query(body, stored), practised)
        result = _as_asked(result, body, stored)
        [others] = _besides_items(result, [not result.columns["answers"].any()], [notes])
        return reply_text(result, others)


def _all_but_learner(body: LearnerRequest) -> Hashable:
    return repr(vars(body) | {"user_id": None})


def _as_asked(rows: RowsT, body: LearnerRequest, stored: StoredLearner | None) -> RowsT:
    """Under the id that the request gave, which may be an alias."""
    if stored is None:
        return rows
    return replace(rows, user_ids=pd.Index(text_array([learner_id(body)])))


def _besides_items(
    result: QueryResult, is_starter: list[bool], notes: list[list[str]]
) -> list[Json]:
    """The rest of each learner's reply. `notes` are those from checking each request."""
    replies: list[Json] = [
        {"starter": starter, "notes": list(earlier)}
        for starter, earlier in zip(is_starter, notes, strict=True)
    ]
    for place in np.flatnonzero(np.any(list(result.learner_notes.values()), axis=0)):
        with request_notes() as later_notes:
            result.warn(slice(place, place + 1))
        replies[place]["notes"] += later_notes
    return replies
