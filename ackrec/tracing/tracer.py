"""A trained knowledge tracer, which takes ids and returns DataFrames."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec import storage
from ackrec.queries import Query
from ackrec.results import QueryResult, result_guard, with_notes
from ackrec.tracing.calibrated_model import BLOCK_ROWS, CalibratedModel
from ackrec.tracing.concept_answers import ConceptAnswers, Practice
from ackrec.tracing.histories import AnswerHistories, blocks
from ackrec.tracing.learners import LearnerAnswers, StoredAnswers
from ackrec.tracing.mastery_rule import MasteryEstimates, mastery_from_predictions
from ackrec.tracing.models import TRACERS
from ackrec.tracing.models.base import TracerSettings
from ackrec.tracing.questions import Questions
from ackrec.tracing.views import StoredViews
from ackrec.trained import TrainedModel
from ackrec.training.run import Curve, Run
from data_pipeline.base.messages import counted, first_few, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.dataset import Data, Dataset, Ids, load
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

_FIGURES = {
    "mastery": np.float64,
    "answers": np.int64,
    "right": np.int64,
    "low": np.float64,
    "high": np.float64,
    "predicted": np.float64,
}
_COLUMNS = 3 + len(_FIGURES)
_NEWCOMER = "No answers are known for {learners}, whose mastery is that of a newcomer."
_VIEWER = "No answers are known for {learners}, whose mastery rests on views alone."


@dataclass(frozen=True)
class MasteryBlock:
    """The mastery of some of a batch's learners."""

    learners: np.ndarray  # their places in the batch
    mastery: np.ndarray  # (learners, concepts), like all that follow
    answers: np.ndarray
    right: np.ndarray
    low: np.ndarray
    high: np.ndarray
    predicted: np.ndarray


class _Points(NamedTuple):
    """Concepts to predict, each at a point in a learner's history."""

    learner: np.ndarray
    seen: np.ndarray  # the learner's rows before this one may be used
    column: np.ndarray  # in `concept_ids`


_NO_POINTS = _Points(*np.zeros((3, 0), np.int64))


class Tracer(TrainedModel):
    """Predicts answers and reports mastery. Made by `train_tracer` or `Tracer.load`."""

    kind = "tracer"
    registry = TRACERS

    def __init__(
        self,
        name: str,
        settings: TracerSettings,
        curve: Curve,
        dataset: Dataset,
        calibrated: CalibratedModel,
    ) -> None:
        super().__init__(name, settings, curve, dataset)
        self._calibrated, self.reads_views = calibrated, calibrated.reads_views
        views = StoredViews(dataset) if self.reads_views else None
        self._stored_answers = StoredAnswers(dataset, calibrated.encoder, views)
        # Only a concept that has a question has a typical one.
        self._assessed = dataset.named("question_concepts", "concept_id")
        self.concept_ids = dataset.ids["concept"][self._assessed]
        self.concept_names = pd.Index(dataset.names("concept")[self._assessed], dtype="str")

    def __repr__(self) -> str:
        return f"Tracer({self.name}, {counted(len(self.concept_ids), 'concept')})"

    @with_notes
    def predict(
        self, data: Data, dates: DateOrder | None = None, encoding: str | None = None
    ) -> pd.DataFrame:
        """Predict each answer from that learner's earlier answers and views in the same data.

        Args:
            data: A data folder, or DataFrames by table, with answers.
            dates: How to read a date such as 01/02/2024.
            encoding: The encoding of files that are not Unicode.

        Returns:
            A row per answer: user_id, question_id, correct and probability.
        """
        dataset = load(data, dates, encoding, transcripts=False)
        dataset.require("answers", purpose="Predicting answers")
        query = Query.of(history=dataset)
        questions, events = self._stored_answers.given(query, dataset.ids["learner"])
        histories, order = AnswerHistories.in_order(events, dataset.size("learner"))
        # A model that never learned what a gap means must not be shown one.
        histories = histories.undated(self.dataset.clock("answers") != "timestamp")
        histories = self._stored_answers.with_given_views(histories, dataset)
        probability = np.empty(len(order))
        probability[order] = self._calibrated.probabilities(questions, histories)
        answers = dataset.tables["answers"][["user_id", "question_id", "correct"]]
        texts = {"user_id": "str", "question_id": "str", "correct": "int64"}
        predictions = answers.astype(texts).assign(probability=probability)
        return made_from(predictions, *self.sources, *dataset.files)

    @with_notes
    def mastery(
        self,
        users: Ids | None = None,
        history: Data | None = None,
        dates: DateOrder | None = None,
        practised: bool = False,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Estimate each learner's chance of answering a typical question on each concept.

        Where they have answered on a concept, the estimate agrees with those answers: a right one
        raises it, and a wrong one lowers it.

        Args:
            users: The learners' ids. By default those in `history`, or else all who have answered.
            history: New answers and views, as a data folder or DataFrames by table. They add to
                the stored.
            dates: How to read a date such as 01/02/2024.
            practised: Keep only the concepts that each learner has answered on.
            encoding: The encoding of history files that are not Unicode.

        Returns:
            A row per learner and concept: user_id, concept_id, name, mastery, answers, right (how
            many were), low and high (an 80% interval), and predicted (the model's own figure).
            The call's warnings are in `attrs["notes"]`.
        """
        query = Query.of(users, history, dates, encoding)
        result = self.mastery_rows(query, practised)
        result.warn()
        return made_from(result.frame(), *self.sources, *query.files)

    def mastery_rows(self, query: Query, practised: bool = False) -> QueryResult:
        """Answer a query with the rows of `mastery`."""
        self._check_history(query)
        learners = self.learners(query)
        shape = len(learners.user_ids), len(self.concept_ids)
        remedy = (
            f"Name fewer learners with {parameter('users')} or {parameter('history')}, or read "
            "Tracer.mastery_blocks."
        )
        job = f"Mastery of {counted(shape[1], 'concept')}"
        with result_guard(job, shape[0], shape[1] * _COLUMNS, remedy):
            figures = {name: np.empty(shape, dtype) for name, dtype in _FIGURES.items()}
            for block in self.mastery_blocks(learners, practised):
                for name, values in figures.items():
                    values[block.learners] = getattr(block, name)
            kept = figures["answers"] > 0 if practised else np.ones(shape, bool)
            concept = kept.nonzero()[1]
            columns = {
                "concept_id": self.concept_ids.array.take(concept),
                "name": self.concept_names.array.take(concept),
            }
            for name, values in figures.items():
                columns[name] = values[kept] if practised else values.ravel()
        is_new, views = learners.histories.lengths == 0, learners.histories.views
        has_viewed = np.diff(views.offsets) > 0 if views else np.zeros_like(is_new)
        notes = {_NEWCOMER: is_new & ~has_viewed, _VIEWER: is_new & has_viewed}
        return QueryResult(learners.user_ids, kept.sum(axis=1), columns, notes)

    @with_notes
    def mastery_over_time(
        self, user: object, history: Data | None = None, points: int = 60
    ) -> pd.DataFrame:
        """Trace one learner's mastery of the concepts that they have answered on.

        Args:
            user: The learner's id.
            history: New answers and views, as in `mastery`.
            points: The most points in time, spread evenly from the first answer to the last.

        Returns:
            A row per point and concept: answered (so far), concept_id, name, mastery and predicted.
        """
        query = Query.of([user], history)
        learner = self.learners(query)
        histories, questions = learner.histories, learner.questions
        moments = np.append(np.unique(histories.seen), len(histories))
        seen = np.unique(moments[np.linspace(0, len(moments) - 1, points).round().astype(int)])
        answers = ConceptAnswers.of(histories, self._question_concepts(questions))
        in_order_met = np.argsort(answers.moment_start[answers.first], kind="stable")
        pair, seen = np.tile(in_order_met, len(seen)), np.repeat(seen, len(in_order_met))
        column = answers.concept[pair]
        asked = _Points(np.zeros_like(seen), seen, column)
        estimates, predicted = self._estimates(questions, histories, answers, asked)
        # The pair's last moment that had ended by each point.
        stride = len(histories) + 1
        ends = answers.pair * stride + answers.moment_end
        moment = np.searchsorted(ends, pair * stride + seen, side="right") - 1
        mastery = estimates.mastery[moment]
        columns = {
            "answered": seen,
            "concept_id": self.concept_ids[column],
            "name": self.concept_names[column],
            "mastery": np.where(moment >= answers.first[pair], mastery, predicted),
            "predicted": predicted,
        }
        return made_from(pd.DataFrame(columns), *self.sources, *query.files)

    def cohort(self, users: Ids | None = None, history: Data | None = None) -> LearnerAnswers:
        """Gather some learners' answers, for `mastery_blocks` and `practised`.

        Args:
            users: The learners' ids. By default those in `history`, or else all who have answered.
            history: New rows, as a data folder or DataFrames by table. It may lack answers.

        Returns:
            A batch of learners, whose ids are in `user_ids`.
        """
        return self.learners(Query.of(users, history))

    def learners(self, query: Query) -> LearnerAnswers:
        """Look up a query's learners, with their stored and new answers."""
        return self._stored_answers.learners(query)

    def given_learners(self, dataset: Dataset) -> LearnerAnswers:
        """A dataset's learners with its answers and views alone, and none of their stored ones."""
        user_ids = dataset.ids["learner"]
        query = Query(user_ids, dataset.tables, dataset)
        questions, events = self._stored_answers.given(query, user_ids)
        histories, _ = AnswerHistories.in_order(events, len(user_ids))
        histories = self._stored_answers.with_given_views(histories, dataset)
        is_dated = self.dataset.clock("answers") == events.clock == "timestamp"
        return LearnerAnswers(
            user_ids, questions, histories.undated(not is_dated), np.full(len(user_ids), is_dated)
        )

    def mastery_blocks(
        self, cohort: LearnerAnswers, practised: bool = False
    ) -> Iterator[MasteryBlock]:
        """Yield mastery as arrays, for a bounded number of learners at a time.

        Args:
            cohort: The learners, from `Tracer.cohort`.
            practised: Give NaN where a learner has no answers on a concept.

        Returns:
            Blocks of `learners`, with an array for each figure of `Tracer.mastery`. The arrays'
            columns are `concept_ids`.
        """
        concepts = self._question_concepts(cohort.questions)
        for learners in blocks(cohort.histories.lengths + len(self.concept_ids), BLOCK_ROWS):
            part = cohort.histories.select(learners)
            pairs = ConceptAnswers.of(part, concepts)
            shape, cells = (len(learners), len(self.concept_ids)), (pairs.learner, pairs.concept)
            learner, column = cells if practised else np.indices(shape).reshape(2, -1)
            asked = _Points(learner, part.offsets[learner + 1], column)
            predicted = np.full(shape, np.nan)
            estimates, predicted[learner, column] = self._estimates(
                cohort.questions, part, pairs, asked
            )
            mastery, low, high = predicted.copy(), np.zeros(shape), np.ones(shape)
            mastery[cells], low[cells], high[cells] = estimates.take(pairs.last)
            answers, right = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
            answers[cells], right[cells] = pairs.answers, pairs.right
            yield MasteryBlock(learners, mastery, answers, right, low, high, predicted)

    def practised(self, cohort: LearnerAnswers, confirm_from: float = np.inf) -> sparse.csr_array:
        """Estimate mastery of only the concepts that each learner has answered on.

        Args:
            cohort: The learners, from `Tracer.cohort`.
            confirm_from: A mastery this high is kept only if most of the learner's answers on the
                concept were right.

        Returns:
            A sparse array with a row per learner, and a column for each of `concept_ids`.
        """
        found = self.practice(cohort)
        found = found.take(found.is_confirmed(confirm_from))
        shape = len(cohort.user_ids), len(self.concept_ids)
        return sparse.csr_array((found.mastery, (found.learner, found.concept)), shape=shape)

    def practice(self, cohort: LearnerAnswers) -> Practice:
        """The mastery and the answers of each learner on each concept that they answered on."""
        concepts = self._question_concepts(cohort.questions)
        parts = [Practice.empty()]
        for learners in blocks(2 * cohort.histories.lengths + 1, BLOCK_ROWS):
            part = cohort.histories.select(learners)
            pairs = ConceptAnswers.of(part, concepts)
            estimates, _ = self._estimates(cohort.questions, part, pairs)
            mastery = estimates.mastery[pairs.last]
            learner = learners[pairs.learner]
            time = part.time[pairs.moment_start[pairs.last]]
            time[~cohort.is_dated[learner]] = np.nan
            parts.append(
                Practice(learner, pairs.concept, mastery, pairs.answers, pairs.right, time)
            )
        return Practice(*map(np.concatenate, zip(*parts, strict=True)))

    def _to_stored(self) -> storage.Stored:
        return storage.Stored(*self._calibrated.stored(), self.dataset)

    @classmethod
    def _from_stored(
        cls, name: str, settings: Any, curve: Curve, stored: storage.Stored, device: str
    ) -> Self:
        calibrated = CalibratedModel.restored(TRACERS[name], settings, stored)
        calibrated.model.move_to(Run(device=device))
        return cls(name, settings, curve, stored.dataset, calibrated)

    def _check_history(self, query: Query) -> None:
        """Say which parts of a history play no part in mastery."""
        history = query.dataset
        if "answers" not in query.tables:
            if history is not None and query.user_ids is None:
                history.require("answers", purpose="A history for mastery")
            if query.tables and not (self.reads_views and "views" in query.tables):
                read = "answers and views" if self.reads_views else "answers"
                warn(f"Only {read} count for mastery, and the history has none.")
        elif history is not None and history.has("question_concepts"):
            asked = history.named("answers", "question_id")
            named = history.ids["concept"][history.counts("question_concepts")[asked].indices]
            if len(new := named.difference(self.concept_ids)):
                warn(
                    f"There is no row for {counted(len(new), 'concept')} in the history "
                    f"({first_few(new)}), as the tracer was trained with no question on them. "
                    "Check the ids, or train again with those questions."
                )

    def _question_concepts(self, questions: Questions) -> sparse.csr_array:
        """(questions, `concept_ids`)."""
        return questions.concepts[:, self._assessed]

    def _estimates(
        self,
        questions: Questions,
        histories: AnswerHistories,
        answers: ConceptAnswers,
        asked: _Points = _NO_POINTS,
    ) -> tuple[MasteryEstimates, np.ndarray]:
        """Mastery after each moment of `answers`, and the model's own figure at `asked`."""
        before = _Points(answers.learner, answers.moment_start[answers.first], answers.concept)
        pair = answers.pair
        after = _Points(answers.learner[pair], answers.moment_end, answers.concept[pair])
        # All in one call, so that the model reads each history once.
        points = _Points(*map(np.concatenate, zip(before, after, asked, strict=True)))
        # What is watched after an answer counts from the next one on.
        with_next_views = np.repeat(
            [True, False, True], [len(p.seen) for p in (before, after, asked)]
        )
        order = np.lexsort((with_next_views, points.seen, points.learner))
        typical = self._calibrated.encoder.typical(self._assessed[points.column[order]])
        targets = histories.targets_after(
            points.learner[order], points.seen[order], typical, with_next_views[order]
        )
        predicted = np.empty(len(order))
        predicted[order] = self._calibrated.mastery(questions, histories, targets)
        prior, later, rest = np.split(predicted, np.cumsum([len(before.seen), len(after.seen)]))
        return mastery_from_predictions(answers, prior, later), rest
