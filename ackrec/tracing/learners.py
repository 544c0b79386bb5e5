"""The answers of a query's learners: the stored ones, merged with the query's own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ackrec.queries import Query, positions
from ackrec.tracing.histories import AnswerHistories, answer_events, answer_items
from ackrec.tracing.question_encoder import QuestionEncoder
from ackrec.tracing.questions import Questions
from data_pipeline.base.messages import counted, first_few, warn
from data_pipeline.graph.overlap import joined, repeated_rows
from data_pipeline.graph.timeline import Events, offsets_of, select_runs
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
    """The answers that a tracer was trained on."""

    dataset: Dataset
    encoder: QuestionEncoder

    def learners(self, query: Query) -> LearnerAnswers:
        """Look up the query's learners, and add its answers to their stored ones."""
        user_ids = self._asked_about(query)
        is_dated = np.full(len(user_ids), self.dataset.clock("answers") == "timestamp")
        if not query.has("answers"):
            histories = AnswerHistories.in_order(self._events_of(user_ids), len(user_ids))[0]
            return LearnerAnswers(user_ids, self.encoder.questions, histories, is_dated)
        everyone = query.with_other_learners(user_ids)
        stored, (questions, given) = self._events_of(everyone), self.given(query, everyone)
        events = joined(stored, given.take(~repeated_rows(stored, given, "answers")))
        events = events.take(events.learner < len(user_ids))
        histories = AnswerHistories.in_order(events, len(user_ids))[0]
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

    def _asked_about(self, query: Query) -> pd.Index:
        """The named learners; else those with answers in the history; else all who have any."""
        if query.user_ids is not None:
            return query.user_ids
        dataset = query.dataset if query.dataset and "answers" in query.tables else self.dataset
        return dataset.ids["learner"][dataset.named("answers", "user_id")]

    def _events_of(self, user_ids: pd.Index) -> Events:
        """These learners' stored answers, with each learner numbered by their place."""
        events, offsets = self._by_learner
        stored = positions(self.dataset.ids["learner"], user_ids)
        rows, lengths = select_runs(offsets, stored)
        learner = np.repeat(np.arange(len(user_ids)), lengths)
        return replace(events.take(rows), learner=learner)

    @cached_property
    def _by_learner(self) -> tuple[Events, np.ndarray]:
        """The stored answers grouped by learner, and where each learner's begin."""
        events = answer_events(self.dataset)
        order = np.argsort(events.learner, kind="stable")
        lengths = np.bincount(events.learner, minlength=self.dataset.size("learner"))
        return events.take(order), offsets_of(lengths)
