"""Learners' answers in time order, and the target questions that a model predicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.queries import positions
from data_pipeline.graph.timeline import Events, offsets_of, run_starts, select_runs
from data_pipeline.tables.dataset import Dataset

# The time to the present answer includes the time spent on it, which is part of that answer.
# So gaps count only from this many seconds up.
SHORTEST_GAP = 600.0


def answer_items(question: np.ndarray, answers: pd.DataFrame) -> np.ndarray:
    """Each answer's item, which is `2 * question + correct`."""
    return 2 * question + answers["correct"].to_numpy(np.int32)


def answer_events(dataset: Dataset) -> Events:
    """The answers, as events whose items are `answer_items`."""
    item = answer_items(dataset.indices("answers", "question_id"), dataset.tables["answers"])
    learner = dataset.indices("answers", "user_id")
    return Events(learner, item, dataset.times("answers"), dataset.clock("answers"))


class EventsByLearner:
    """A table's events, grouped so that a few learners' are found quickly."""

    def __init__(self, events: Events, user_ids: pd.Index) -> None:
        self._events = events.take(np.argsort(events.learner, kind="stable"))
        self._offsets = offsets_of(np.bincount(events.learner, minlength=len(user_ids)))
        self._user_ids = user_ids

    def of(self, user_ids: pd.Index) -> Events:
        """These learners' events, with each learner numbered by their place."""
        rows, lengths = select_runs(self._offsets, positions(self._user_ids, user_ids))
        learner = np.repeat(np.arange(len(user_ids)), lengths)
        return replace(self._events.take(rows), learner=learner)


class AnswerArrays(NamedTuple):
    """`AnswerHistories`, as compiled code takes them."""

    offsets: np.ndarray
    question: np.ndarray
    correct: np.ndarray
    time: np.ndarray


class Targets(NamedTuple):
    """Questions to predict at points in learners' histories, sorted by learner and point."""

    learner: np.ndarray
    seen: np.ndarray  # the learner's rows before this one may be used, and no others
    question: np.ndarray
    time: np.ndarray  # seconds; NaN if undated
    # Whether the views between the last row seen and the next may be used. False sorts first.
    with_next_views: np.ndarray


@dataclass(frozen=True)
class Views:
    """One row per view, in order. Learner `u` has those from `offsets[u]` to `offsets[u + 1]`."""

    offsets: np.ndarray
    after: np.ndarray  # how many of the learner's answers come before it
    video: np.ndarray
    concepts: sparse.csr_array  # (videos, concepts)

    def select(self, learners: np.ndarray) -> "Views":
        """These learners' views, numbered in the order given. Learner -1 has none."""
        rows, lengths = select_runs(self.offsets, learners)
        return Views(offsets_of(lengths), self.after[rows], self.video[rows], self.concepts)


@dataclass(frozen=True)
class AnswerHistories:
    """One row per answer. Learner `u` has the rows from `offsets[u]` up to `offsets[u + 1]`."""

    offsets: np.ndarray
    seen: np.ndarray  # the first row of this row's moment, where its usable history ends
    question: np.ndarray
    correct: np.ndarray
    time: np.ndarray  # seconds; NaN if undated
    views: Views | None = None  # for a model that reads them

    @classmethod
    def in_order(cls, events: Events, learners: int) -> tuple["AnswerHistories", np.ndarray]:
        """Sort `answer_events`, and say which event each row is."""
        order = events.order(events.item)
        item, time = events.item[order], events.time[order]
        histories = cls(
            offsets_of(np.bincount(events.learner, minlength=learners)),
            run_starts(events.learner[order], time),
            item // 2,
            (item % 2).astype(np.int8),
            time / 1e6 if events.clock == "timestamp" else np.full(len(time), np.nan),
        )
        return histories, order

    def __len__(self) -> int:
        return len(self.question)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def learner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1), self.lengths)

    def select(self, learners: np.ndarray) -> "AnswerHistories":
        """These learners' histories, numbered in the order given."""
        rows, lengths = select_runs(self.offsets, learners)
        return AnswerHistories(
            offsets_of(lengths),
            self.seen[rows] - rows + np.arange(len(rows)),
            self.question[rows],
            self.correct[rows],
            self.time[rows],
            self.views and self.views.select(learners),
        )

    def arrays(self) -> AnswerArrays:
        return AnswerArrays(self.offsets, self.question.astype(np.int64), self.correct, self.time)

    def undated(self, learners: np.ndarray | bool) -> "AnswerHistories":
        """The same rows, without the times of the marked learners."""
        marked = np.repeat(np.broadcast_to(learners, self.lengths.shape), self.lengths)
        return replace(self, time=np.where(marked, np.nan, self.time))

    def without_views(self, learners: np.ndarray) -> "AnswerHistories":
        """The same rows, without the views of the marked learners."""
        kept = np.where(learners, -1, np.arange(len(learners)))
        return replace(self, views=self.views and self.views.select(kept))

    def as_targets(self) -> Targets:
        """Each answer as a target, predicted from the moments before its own."""
        question = self.question.astype(np.int64)
        return Targets(self.learner, self.seen, question, self.time, np.ones(len(self), bool))

    def targets_after(
        self,
        learner: np.ndarray,
        seen: np.ndarray,
        question: np.ndarray,
        with_next_views: np.ndarray | bool = True,
    ) -> Targets:
        """Targets straight after the rows before `seen`, so that no time has passed."""
        time = np.full(len(seen), np.nan)
        has_history = seen > self.offsets[learner]
        time[has_history] = self.time[seen[has_history] - 1]
        flags = np.full(len(seen), with_next_views)
        return Targets(learner, seen, question.astype(np.int64), time, flags)


def blocks(costs: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    """Runs of indices, each costing no more than the budget plus one item."""
    block = (np.cumsum(costs) - costs) // budget
    if len(costs):
        yield from np.split(np.arange(len(costs)), np.flatnonzero(np.diff(block)) + 1)
