"""The plain syllabus, which held-out learners get in place of the model's list."""

import numpy as np

from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.learners import LearnerHistories
from ackrec.recommending.models.base import Explain, Explanation, FitContext, Model
from ackrec.recommending.reasons import WordedExplanation
from ackrec.recommending.recommender import Recommender
from ackrec.recommending.scoring import Scorer
from ackrec.recommending.videos import courses_taken
from ackrec.results import QueryResult
from ackrec.wording import Language, english
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.targets import CONCEPTS, Target
from data_pipeline.graph.timeline import opens_run


def syllabus_list(
    recommender: Recommender,
    learners: LearnerHistories,
    top: int,
    candidates: CandidateFilter,
    language: Language | None = None,
) -> QueryResult:
    """As `recommender.lists`, but what is open and new to the learner is in the course's order."""
    plain = _PlainSyllabus(recommender.model, candidates, language or english())
    stand_in = Recommender("syllabus", Scorer(plain, starter=plain))  # type: ignore[arg-type]
    return stand_in.lists(learners, top, candidates, language)


class _PlainSyllabus(Model):
    """Goes through the learner's courses, the latest first, and then through the others.

    A course goes on after the video last watched in it, and what was skipped comes at its end. Some
    resources are never logged as seen, and would otherwise head the list all term.
    """

    def __init__(self, model: Model, candidates: CandidateFilter, language: Language) -> None:
        super().__init__(None, model.network, model.run)
        self._candidates = candidates
        # Outside a learner's courses, the usual reasons would speak of other learners.
        keys = "reasons.in_course", "reasons.unstudied"
        self._wording = {"catalogue": tuple(language.sentences[key] for key in keys)}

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
            is_behind = places.slot < self._last_slots(histories, query)[places.course]
            by_course = places.course % len(of_courses)
            order = np.lexsort((places.slot, is_behind, by_course, -of_courses[places.course]))
            np.minimum.at(first[query], column, np.argsort(order)[place])
            course[query] = np.append(places.course[order], -1)[first[query]]
        scores = (1 / (1 + first)).astype(np.float32)

        def explain(query: np.ndarray, column: np.ndarray) -> Explanation:
            named = course[query, column]
            is_own = (affinity[query, named] > 0) & (named >= 0)
            parts = scores[query, column][:, None] * np.column_stack([is_own, ~is_own])
            names = "syllabus", "catalogue"
            return WordedExplanation(names, parts, course=named, wording=self._wording)

        return scores.copy(), explain

    def _last_slots(self, histories: Histories, query: int) -> np.ndarray:
        """(courses + 1,): the row of the syllabi that the learner watched last in each, or -1."""
        activity, syllabi = histories.activity, self.network.syllabi
        watched = activity.item[activity.offsets[query] : activity.offsets[query + 1]]
        when = np.full(self.network.items, -1)
        np.maximum.at(when, watched, np.arange(len(watched)))
        slots = np.flatnonzero(when[syllabi.item] >= 0)
        slots = slots[np.lexsort((-when[syllabi.item[slots]], syllabi.owner[slots]))]
        latest = slots[opens_run(syllabi.owner[slots])]
        last = np.full(self.network.courses + 1, -1)
        last[syllabi.owner[latest]] = latest
        return last
