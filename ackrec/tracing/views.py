"""Placing what learners watched among their answers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.queries import Query, platform_positions
from ackrec.tracing.histories import AnswerHistories, EventsByLearner, Views
from data_pipeline.graph.overlap import repeated_rows
from data_pipeline.graph.relations import canonical
from data_pipeline.graph.timeline import Events, offsets_of
from data_pipeline.tables.dataset import Dataset

_SECOND, _MINUTE, _DAY = 1_000_000, 60_000_000, 86_400_000_000
_JUST_NOW = 2**62 + 1  # the time of an undated view, which follows every answer


def has_views(dataset: Dataset) -> bool:
    """Whether there are views that can be placed between the answers."""
    return (
        dataset.has("views") and dataset.clock("views") == dataset.clock("answers") == "timestamp"
    )


def view_events(dataset: Dataset) -> Events:
    """The views, as events whose items are videos."""
    learner, video = (dataset.indices("views", column) for column in ("user_id", "video_id"))
    return Events(learner, video, dataset.times("views"), dataset.clock("views"))


def with_views(
    histories: AnswerHistories,
    views: Events,
    concepts: sparse.csr_array,
    answer_times: np.ndarray | None = None,
) -> AnswerHistories:
    """Add views, each after the answers of its own time.

    Args:
        concepts: (videos, concepts).
        answer_times: Each row's time in seconds, if not the histories' own. NaN follows all views.
    """
    answer_times = histories.time if answer_times is None else answer_times
    answered = _keys(histories.learner, np.nan_to_num(answer_times, nan=(_JUST_NOW - _DAY) / 1e6))
    viewed = _keys(views.learner, _latest(views.time) / 1e6)
    order = np.argsort(viewed, kind="stable")
    learner = views.learner[order]
    after = np.searchsorted(answered, viewed[order], side="right") - histories.offsets[learner]
    offsets = offsets_of(np.bincount(learner, minlength=len(histories.lengths)))
    video = views.item[order].astype(np.int64)
    return replace(histories, views=Views(offsets, after, video, concepts))


def _keys(learner: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Numbers that sort by learner and then by time, as complex numbers do by their parts."""
    return learner + 1j * seconds


def _latest(times: np.ndarray) -> np.ndarray:
    """The end of the day, minute or second that a log may have cut each time down to.

    Otherwise a view that is dated by the day would pass for earlier than that day's answers.
    """
    units = [_DAY, _MINUTE, _SECOND]
    return times + np.select([times % unit == 0 for unit in units], units, 1) - 1


@dataclass(frozen=True)
class StoredViews:
    """The views that a tracer was trained on, and the concepts of their videos."""

    dataset: Dataset

    def of_learners(self, query: Query, user_ids: pd.Index) -> tuple[Events, sparse.csr_array]:
        """These learners' stored views with the query's, and the concepts of each video."""
        query = query.with_tracer_views()
        if not query.has("views"):
            return self._by_learner.of(user_ids), self.concepts
        everyone = query.with_other_learners(user_ids)
        stored, (given, concepts) = self._by_learner.of(everyone), self.given(query, everyone)
        given = given.take(~repeated_rows(stored, given, "views"))
        time = given.time if given.clock == "timestamp" else np.full(len(given.time), _JUST_NOW)
        parts = (stored.learner, given.learner), (stored.item, given.item), (stored.time, time)
        learner, video, time = map(np.concatenate, parts)
        return Events(learner, video, time, "timestamp").take(learner < len(user_ids)), concepts

    def given(self, query: Query, user_ids: pd.Index) -> tuple[Events, sparse.csr_array]:
        """The query's views, and the concepts of the trained videos and of any new ones."""
        rows, timed = query.tables["views"], Dataset(query.tables, ids={})
        named, video_ids = pd.factorize(rows["video_id"])
        video_ids = pd.Index(video_ids, dtype="str")
        video = platform_positions(self.dataset.ids["video"], video_ids, "video")
        concepts = self.concepts
        if len(new := np.flatnonzero(video < 0)):
            video[new] = concepts.shape[0] + np.arange(len(new))
            tags = self._tags(query.dataset, video_ids[new])
            concepts = sparse.vstack([concepts, tags], format="csr")
        learner = query.learners_of(rows, user_ids)
        return Events(learner, video[named], timed.times("views"), timed.clock("views")), concepts

    @cached_property
    def concepts(self) -> sparse.csr_array:
        """(videos, concepts)."""
        return canonical(self.dataset.counts("video_concepts"))

    def _tags(self, described: Dataset | None, video_ids: pd.Index) -> sparse.csr_array:
        """(these videos, the trained concepts), as a history's tables give them."""
        shape = len(video_ids), self.dataset.size("concept")
        if described is None:
            return sparse.csr_array(shape, dtype=np.float32)
        rows = described.ids["video"].get_indexer(video_ids)
        links = described.counts("video_concepts")[rows].tocoo()
        column = self.dataset.ids["concept"].get_indexer(described.ids["concept"])[links.col]
        is_known = column >= 0
        cells = links.data[is_known], (links.row[is_known], column[is_known])
        return sparse.csr_array(cells, shape=shape)

    @cached_property
    def _by_learner(self) -> EventsByLearner:
        return EventsByLearner(view_events(self.dataset), self.dataset.ids["learner"])
