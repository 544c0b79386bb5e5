"""Learners' answers, gathered by concept."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ackrec.tracing.histories import AnswerHistories
from data_pipeline.graph.timeline import opens_run, select_runs


@dataclass(frozen=True)
class ConceptAnswers:
    """A pair for each learner and concept with answers, sorted by learner and then concept.

    Pair `p` has the answers `row[offsets[p] : offsets[p + 1]]` of `histories`, oldest first.
    """

    histories: AnswerHistories
    learner: np.ndarray
    concept: np.ndarray
    offsets: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, histories: AnswerHistories, concepts: sparse.csr_array) -> Self:
        """Count each answer for every concept of its question in (questions, concepts)."""
        cells, counts = select_runs(concepts.indptr, histories.question)
        row = np.repeat(np.arange(len(histories)), counts)
        key = histories.learner[row] * concepts.shape[1] + concepts.indices[cells]
        order = np.argsort(key, kind="stable")
        starts = np.flatnonzero(opens_run(key[order]))
        learner, concept = np.divmod(key[order[starts]], concepts.shape[1])
        return cls(histories, learner, concept, np.append(starts, len(row)), row[order])

    def __len__(self) -> int:
        return len(self.learner)

    @cached_property
    def pair(self) -> np.ndarray:
        """The pair of each entry of `row`."""
        return np.repeat(np.arange(len(self)), self.answers)

    @property
    def answers(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def right(self) -> np.ndarray:
        return self.total(self.histories.correct[self.row]).astype(np.int64)

    @property
    def last_time(self) -> np.ndarray:
        """Seconds; NaN if undated."""
        return self.histories.time[self.row[self.offsets[1:] - 1]]

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each pair's sum of `values`, which has one for each entry of `row`."""
        return np.bincount(self.pair, values, minlength=len(self))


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
