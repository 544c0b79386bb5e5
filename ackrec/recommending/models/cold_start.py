"""Scores for a learner who has no history that the model can use."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ackrec.recommending.models.base import Explain, Explanation, FitContext, Model
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import canonical, row_of
from data_pipeline.graph.timeline import select_runs


class ColdStart(Model):
    """Ranks the start of the learner's own courses first, then what others began with."""

    ranks_videos = True

    def fit(self, fit_context: FitContext) -> None:
        network = self.network
        # A learner who began with many concepts at once has one vote among them.
        first = network.steps.first
        votes = first.T @ (1 / np.maximum(first.sum(axis=1), 1))
        begun = votes / max(votes.sum(), 1)
        popular = network.popularity / max(network.popularity.sum(), 1)
        self.learned["starter.shares"] = ((begun + popular) / 2).astype(np.float32)

    @cached_property
    def _openings(self) -> sparse.csr_array:
        """(courses, concepts): at least 1 for a course's concepts, and more for its first."""
        syllabi = self.network.syllabi
        taught = self.network.item_concepts[syllabi.item]
        slot = row_of(taught)
        course = syllabi.owner[slot]
        pairs = course.astype(np.int64) * self.network.concepts + taught.indices
        first = np.unique(pairs, return_index=True)[1]
        earliness = self.network.is_ordered[course] / (1 + slot - syllabi.offsets[course])
        anywhere = self.network.relation("C", "K")
        cells = earliness[first], (course[first], taught.indices[first])
        return canonical(anywhere + sparse.csr_array(cells, shape=anywhere.shape))

    def score(self, histories: Histories) -> np.ndarray:
        return self.explained(histories)[0]

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        shares = self.learned["starter.shares"]
        enrolled, openings = histories.enrollments, self._openings
        cells, lengths = select_runs(openings.indptr, enrolled.item)
        opening = np.zeros((len(histories), len(shares)), np.float32)
        taught = enrolled.owner.repeat(lengths), openings.indices[cells]
        np.maximum.at(opening, taught, openings.data[cells])

        def explain(query: np.ndarray, concept: np.ndarray) -> Explanation:
            parts = np.column_stack([shares[concept], opening[query, concept]])
            return Explanation(("starter", "starter-course"), parts)

        return opening + shares, explain
