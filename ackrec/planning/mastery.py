"""A tracer's mastery, on the recommender's concepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.planning.levels import REFRESH_DAYS, MasteryLevels
from ackrec.queries import Query
from data_pipeline.graph.network import Network
from data_pipeline.graph.timeline import offsets_of
from data_pipeline.tables.dataset import Dataset

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

_SECONDS_A_DAY = 86_400


class StepAnswers(NamedTuple):
    """What a learner can check about each step's concept. Each is -1 where it does not apply."""

    right: np.ndarray
    answers: np.ndarray
    days: np.ndarray  # since the last answer, if that is the only ground for a review


@dataclass(frozen=True)
class PlanMastery:
    """The mastery that bears on some learners' plans, with the answers behind it."""

    levels: sparse.csr_array  # (learners, concepts), with sorted indices
    cell_answers: np.ndarray  # (cells of `levels`, fields of `StepAnswers`)

    @classmethod
    def empty(cls, learners: int, concepts: int) -> Self:
        cell_answers = np.zeros((0, len(StepAnswers._fields)), np.int64)
        return cls(sparse.csr_array((learners, concepts)), cell_answers)

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        """The learners of each part, one part after another."""
        levels = sparse.vstack([part.levels for part in parts], format="csr")
        return cls(levels, np.concatenate([part.cell_answers for part in parts]))

    def __getitem__(self, learners: slice) -> "PlanMastery":
        start, stop, _ = learners.indices(self.levels.shape[0])
        cells = slice(self.levels.indptr[start], self.levels.indptr[stop])
        return PlanMastery(self.levels[start:stop], self.cell_answers[cells])

    def answers_on(self, learner: np.ndarray, concept: np.ndarray) -> StepAnswers:
        """The answers of each of these learners on the concept beside them."""
        cells, width = self.levels.tocoo(), np.int64(self.levels.shape[1])
        keys = pd.Index(cells.row.astype(np.int64) * width + cells.col)
        cell = keys.get_indexer(learner.astype(np.int64) * width + concept)
        found = np.full((len(cell), len(StepAnswers._fields)), -1)
        found[cell >= 0] = self.cell_answers[cell[cell >= 0]]
        return StepAnswers(*found.T)


class MasteryLookup:
    """Matches a tracer's concepts to a network's by concept_id.

    A video or question that stands for a concept of its own matches nothing.
    """

    def __init__(self, network: Network, tracer: "Tracer") -> None:
        self.tracer, ids = tracer, network.dataset.ids["concept"]
        concept = ids.get_indexer(tracer.concept_ids)
        for dataset, table in (
            (network.dataset, "video_concepts"),
            (tracer.dataset, "question_concepts"),
        ):
            concept[tracer.concept_ids.isin(_placeholder_concepts(dataset, table))] = -1
        self._concept, self._concepts = concept, network.concepts
        self.has_matches = bool((concept >= 0).any())
        taught = (network.relation("K", "V").sum(axis=1) > 0) | (network.popularity > 0)
        self.matches_taught_concept = bool(taught[concept[concept >= 0]].any())

    def for_plans(self, query: Query, levels: MasteryLevels, as_of: float) -> PlanMastery:
        """Named learners' mastery, where their own answers on a concept bear it out.

        That leaves out a concept with no answers, a mastered one that was not mostly answered
        right, and a weak one that was always answered right, unless that was long before `as_of`
        (in microseconds since 1970).
        """
        cohort = self.tracer.learners(query)
        found = self.tracer.practice(cohort)
        concept = self._concept[found.concept]
        days = (as_of / 1e6 - found.last_time) // _SECONDS_A_DAY
        is_weak_but_right = (found.mastery < levels.weak) & (found.right == found.answers)
        is_due = is_weak_but_right & (days >= REFRESH_DAYS)
        kept = np.flatnonzero(
            (concept >= 0) & found.is_confirmed(levels.mastered) & (is_due | ~is_weak_but_right)
        )
        kept = kept[np.lexsort((concept[kept], found.learner[kept]))]
        shape = len(cohort.user_ids), self._concepts
        offsets = offsets_of(np.bincount(found.learner[kept], minlength=shape[0]))
        answers = StepAnswers(found.right, found.answers, np.where(is_due, days, -1))
        return PlanMastery(
            sparse.csr_array((found.mastery[kept], concept[kept], offsets), shape=shape),
            np.column_stack(answers)[kept].astype(np.int64),
        )


def _placeholder_concepts(dataset: Dataset, table: str) -> pd.Index:
    is_own = "own" in dataset.tables.get(table, ())
    return dataset.ids["concept"][dataset.indices(table, "concept_id") if is_own else []]
