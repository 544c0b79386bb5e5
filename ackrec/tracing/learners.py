"""The answers of a query's learners: the stored ones, merged with the query's own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ackrec.queries import Query
from ackrec.tracing.histories import AnswerHistories, EventsByLearner, answer_events, answer_items
from ackrec.tracing.question_encoder import QuestionEncoder
from ackrec.tracing.questions import Questions
from ackrec.tracing.views import StoredViews, has_views, with_views
from data_pipeline.base.messages import counted, first_few, warn
from data_pipeline.graph.overlap import joined, repeated_rows
from data_pipeline.graph.timeline import Events
from data_pipeline.tables.dataset import Dataset


@dataclass(frozen=True)
class LearnerAnswers:
    """A batch of learners, with each one's answers and the questions that they refer to."""

    user_ids: pd.Index
    questions: Questions
    histories: AnswerHistories
    is_dated: np.ndarray  # (learners,): each of their answers has its real date


@dataclass(frozen=True)
class StoredAnswers:
    """The answers that a tracer was trained on, and the views if it reads any."""

    dataset: Dataset
    encoder: QuestionEncoder
    views: StoredViews | None

    def learners(self, query: Query) -> LearnerAnswers:
        """Look up the query's learners, and add its answers and views to their stored ones."""
        user_ids = self._asked_about(query)
        is_dated = np.full(len(user_ids), self.dataset.clock("answers") == "timestamp")
        if not query.has("answers"):
            histories = AnswerHistories.in_order(self._by_learner.of(user_ids), len(user_ids))[0]
            histories = self._with_views(histories, query, user_ids, histories.time)
            return LearnerAnswers(user_ids, self.encoder.questions, histories, is_dated)
        everyone = query.with_other_learners(user_ids)
        stored, (questions, given) = self._by_learner.of(everyone), self.given(query, everyone)
        events = joined(stored, given.take(~repeated_rows(stored, given, "answers")))
        asked = np.flatnonzero(events.learner < len(user_ids))
        histories, order = AnswerHistories.in_order(events.take(asked), len(user_ids))
        # Undated answers have only just happened, whatever time they were given to follow the rest.
        is_undated = (asked[order] >= len(stored.item)) & (given.clock != "timestamp")
        times = np.where(is_undated, np.nan, histories.time)
        histories = self._with_views(histories, query, user_ids, times)
        if given.clock != "timestamp":
            # With no stored answer to follow, undated ones have no time at all.
            histories = histories.undated(~np.isin(np.arange(len(user_ids)), stored.learner))
            is_dated &= ~np.isin(np.arange(len(user_ids)), given.learner)
        return LearnerAnswers(user_ids, questions, histories, is_dated)

    def given(self, query: Query, user_ids: pd.Index) -> tuple[Questions, Events]:
        """Return the trained questions with any new ones, and the query's answers to them."""
        answers = query.tables["answers"]
        described = query.dataset or Dataset.from_checked({"questions": answers[["question_id"]]})
        questions, rows = self.encoder.with_new_questions(described, self.dataset)
        # Every question is among these, so no answer is left out.
        events = query.events("answers", user_ids, described.ids["question"])
        question = rows[events.item]
        if len(new := np.unique(events.item[question >= len(self.encoder.questions)])):
            warn(
                f"The tracer never saw {counted(len(new), 'question')} "
                f"({first_few(described.ids['question'][new])}), so it goes by concepts and "
                "text, if given, and by the learner's ability."
            )
        return questions, replace(events, item=answer_items(question, answers))

    def with_given_views(self, histories: AnswerHistories, dataset: Dataset) -> AnswerHistories:
        """Add a dataset's views to the histories of its answers, and none of the stored ones."""
        if self.views is None or not has_views(dataset):
            return histories
        query = Query(None, dataset.tables, dataset)
        return with_views(histories, *self.views.given(query, dataset.ids["learner"]))

    def _with_views(
        self, histories: AnswerHistories, query: Query, user_ids: pd.Index, times: np.ndarray
    ) -> AnswerHistories:
        if self.views is None:
            return histories
        return with_views(histories, *self.views.of_learners(query, user_ids), times)

    def _asked_about(self, query: Query) -> pd.Index:
        """The named learners; else those with answers in the history; else all who have any."""
        if query.user_ids is not None:
            return query.user_ids
        dataset = query.dataset if query.dataset and "answers" in query.tables else self.dataset
        return dataset.ids["learner"][dataset.named("answers", "user_id")]

    @cached_property
    def _by_learner(self) -> EventsByLearner:
        return EventsByLearner(answer_events(self.dataset), self.dataset.ids["learner"])
