"""The plain syllabus, which held-out learners get in place of the model's list."""

import numpy as np

from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.learners import LearnerHistories
from ackrec.recommending.models.base import Explain, Explanation, FitContext, Model
from ackrec.recommending.recommender import Recommender
from ackrec.recommending.scoring import Scorer
from ackrec.recommending.videos import courses_taken
from ackrec.results import QueryResult
from ackrec.wording import Language
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.targets import CONCEPTS, Target


def syllabus_list(
    recommender: Recommender,
    learners: LearnerHistories,
    top: int,
    candidates: CandidateFilter,
    language: Language | None = None,
) -> QueryResult:
    """As `recommender.lists`, but what is open and new to the learner is in the course's order."""
    return syllabus_recommender(recommender, candidates).lists(learners, top, candidates, language)


def syllabus_recommender(recommender: Recommender, candidates: CandidateFilter) -> Recommender:
    """A stand-in for the recommender, for lists with this filter."""
    plain = _PlainSyllabus(recommender.model, candidates)
    return Recommender("syllabus", Scorer(plain, starter=plain))  # type: ignore[arg-type]


class _PlainSyllabus(Model):
    """Goes through the learner's courses, the latest first, and then through the others.

    It uses nothing that other learners did.
    """

    def __init__(self, model: Model, candidates: CandidateFilter) -> None:
        super().__init__(None, model.network, model.run)
        self._candidates = candidates

    def fit(self, fit_context: FitContext) -> None:
        """There is nothing to learn."""

    def score(self, histories: Histories) -> np.ndarray:
        return self.explained_for(histories, CONCEPTS)[0]

    def explained_for(self, histories: Histories, target: Target) -> tuple[np.ndarray, Explain]:
        network, places = self.network, self._candidates.availability.places
        affinity = self._candidates.affinity(courses_taken(network, histories))
        brought = target.item_columns(network)[places.video]  # (places, columns)
        place, column = row_of(brought), brought.indices
        # How many places come before each column's first. One with no place comes last.
        first = np.full((len(histories), target.columns(network)), len(places.video))
        course = np.empty(first.shape, np.int32)
        for query, of_courses in enumerate(affinity):
            # The places are in syllabus order, which a stable sort keeps.
            order = np.argsort(-of_courses[places.course], kind="stable")
            np.minimum.at(first[query], column, np.argsort(order)[place])
            course[query] = np.append(places.course[order], -1)[first[query]]
        scores = (1 / (1 + first)).astype(np.float32)

        def explain(query: np.ndarray, column: np.ndarray) -> Explanation:
            parts = scores[query, column][:, None]
            return Explanation(("syllabus",), parts, course=course[query, column])

        return scores.copy(), explain
