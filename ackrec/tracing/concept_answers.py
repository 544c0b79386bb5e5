"""Learners' answers, gathered by concept."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ackrec.tracing.histories import AnswerHistories
from data_pipeline.graph.timeline import opens_run, select_runs


@dataclass(frozen=True)
class ConceptAnswers:
    """A pair for each learner and concept with answers, sorted by learner and then concept.

    Pair `p` has the moments from `offsets[p]` up to `offsets[p + 1]`, oldest first.
    """

    learner: np.ndarray  # (pairs,)
    concept: np.ndarray  # (pairs,)
    offsets: np.ndarray  # (pairs + 1,)
    moment_answers: np.ndarray  # (moments,)
    moment_right: np.ndarray  # (moments,)
    moment_start: np.ndarray  # (moments,): its first row in the histories, on any concept
    moment_end: np.ndarray  # (moments,): the row after its last

    @classmethod
    def of(cls, histories: AnswerHistories, concepts: sparse.csr_array) -> Self:
        """Count each answer for every concept of its question in (questions, concepts)."""
        cells, counts = select_runs(concepts.indptr, histories.question)
        row = np.repeat(np.arange(len(histories)), counts)
        key = histories.learner[row] * concepts.shape[1] + concepts.indices[cells]
        order = np.argsort(key, kind="stable")
        key, row = key[order], row[order]
        opens = opens_run(key, histories.seen[row])
        moment, start = np.cumsum(opens) - 1, histories.seen[row[opens]]
        first = np.flatnonzero(opens_run(key[opens]))
        learner, concept = np.divmod(key[opens][first], concepts.shape[1])
        return cls(
            learner,
            concept,
            np.append(first, len(start)),
            np.bincount(moment),
            np.bincount(moment, histories.correct[row]).astype(np.int64),
            start,
            np.searchsorted(histories.seen, start, side="right"),
        )

    @property
    def pair(self) -> np.ndarray:
        """The pair of each moment."""
        return np.repeat(np.arange(len(self.learner)), np.diff(self.offsets))

    @property
    def first(self) -> np.ndarray:
        """The first moment of each pair."""
        return self.offsets[:-1]

    @property
    def last(self) -> np.ndarray:
        """The last moment of each pair."""
        return self.offsets[1:] - 1

    @property
    def answers(self) -> np.ndarray:
        return np.add.reduceat(self.moment_answers, self.first)

    @property
    def right(self) -> np.ndarray:
        return np.add.reduceat(self.moment_right, self.first)


class Practice(NamedTuple):
    """One entry for each learner and concept with answers, by learner."""

    learner: np.ndarray
    concept: np.ndarray
    mastery: np.ndarray
    answers: np.ndarray
    right: np.ndarray
    last_time: np.ndarray  # seconds; NaN if undated

    @classmethod
    def empty(cls) -> Self:
        whole, real = np.zeros(0, np.int64), np.zeros(0)
        return cls(whole, whole, real, whole, whole, real)

    def take(self, entries: np.ndarray) -> "Practice":
        return Practice(*(field[entries] for field in self))

    def is_confirmed(self, level: float) -> np.ndarray:
        """False where mastery reaches `level`, though half of the answers or more were wrong."""
        return (self.mastery < level) | (2 * self.right > self.answers)
