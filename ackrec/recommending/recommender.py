"""A trained recommender, which takes ids and returns DataFrames."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ackrec import storage
from ackrec.queries import Query, shard_slice
from ackrec.recommending import exports
from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.learners import LearnerHistories
from ackrec.recommending.lists import ListRows, Ranker, concatenated
from ackrec.recommending.models import MODELS
from ackrec.recommending.models.base import Explanation
from ackrec.recommending.models.cold_start import ColdStart
from ackrec.recommending.ranking import check_top
from ackrec.recommending.scoring import Scorer, block_size
from ackrec.results import QueryResult, result_guard, take_texts, with_notes
from ackrec.trained import TrainedModel
from ackrec.training.progress import progress_bar
from ackrec.training.run import Curve, Run
from data_pipeline.base.messages import InputError, warn
from data_pipeline.graph.network import Activity, Network
from data_pipeline.tables.dataset import Data, Ids
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

_UNEXPLAINED = Explanation((), np.zeros((0, 0)))
_COLUMNS = 8
_HISTORY_TABLES = ("views", "clicks", "enrollments")
_UNKNOWN = "The model knows nothing of {learners}, and gives the starter list."
_EMPTY = "The list is empty for {learners}: every concept is met or filtered out."
_NOT_STORED = (
    "answers",
    "folds",
    "learners",
    "outcomes",
    "questions",
    "question_concepts",
    "transcripts",
)


class Recommender(TrainedModel):
    """Recommends concepts to learners. Made by `train` or `Recommender.load`."""

    kind = "recommender"
    registry = MODELS

    def __init__(self, name: str, scorer: Scorer) -> None:
        self.model, self.network = scorer.model, scorer.model.network
        super().__init__(name, self.model.settings, self.model.curve, self.network.dataset)
        self.ranker = Ranker(scorer)

    def __repr__(self) -> str:
        sizes = f"{self.network.learners:,} learners, {self.network.concepts:,} concepts"
        return f"Recommender({self.name}, {sizes})"

    def _to_stored(self) -> storage.Stored:
        arrays = self.model.learned | self.ranker.scorer.starter.learned
        # Tracers start from these, without knowing the model.
        if (concepts := self.model.embeddings().get("concept")) is not None:
            arrays["concept_embeddings"] = concepts
        details = {"seed": self.model.run.seed}
        return storage.Stored(details, arrays, self.dataset.without(*_NOT_STORED))

    @classmethod
    def _from_stored(
        cls, name: str, settings: Any, curve: Curve, stored: storage.Stored, device: str
    ) -> Self:
        network, run = Network(stored.dataset), Run(stored.details["seed"], device)
        model = MODELS[name](settings, network, run, stored.arrays)
        model.curve = curve
        loaded = cls(name, Scorer(model, ColdStart(None, network, run, stored.arrays)))
        # One list now, so that a missing array is found as damage.
        busiest = network.histories.activity.lengths.argmax()
        histories = network.histories.select(np.array([busiest, -1]))
        list(loaded.ranker.rows(histories, 1, CandidateFilter.of(network)))
        return loaded

    @with_notes
    def recommend(
        self,
        users: Ids | None = None,
        history: Data | None = None,
        top: int = 10,
        courses: Ids | None = None,
        own_courses: bool = False,
        exclude: Ids | None = None,
        activity: Activity | None = None,
        dates: DateOrder | None = None,
        shard: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Recommend the next concepts for some learners.

        Args:
            users: The learners' ids. By default those in `history`, or else everyone.
            history: New rows, as a data folder or DataFrames by table. They add to the stored ones.
            top: The length of each list, up to 1,000.
            courses: Keep only the concepts of these courses.
            own_courses: Keep only the concepts of each learner's own courses.
            exclude: The ids of concepts to leave out.
            activity: Use only the history's "views", or only its "clicks".
            dates: How to read a date such as 01/02/2024.
            shard: List only one share of the learners, such as "2/8".
            encoding: The encoding of history files that are not Unicode.

        Returns:
            A row per learner and concept: user_id, rank, concept_id, name, score, reason, video_id
            and course_id. The call's warnings are in `attrs["notes"]`.
        """
        query = Query.of(users, history, dates, encoding, activity)
        learners = self.learners(query).shard(shard)
        candidates = CandidateFilter.of(self.network, courses, own_courses, exclude)
        with self._guard(learners, top):
            result = self.lists(learners, top, candidates)
            lists = result.frame()
        result.warn()
        return made_from(lists, *self.sources, *query.files)

    @with_notes
    def explain(
        self,
        users: Ids | None = None,
        history: Data | None = None,
        top: int = 10,
        *,
        dates: DateOrder | None = None,
        encoding: str | None = None,
        **filters: Any,
    ) -> pd.DataFrame:
        """Split the scores of `recommend` into their contributions.

        Args:
            users: The learners' ids. By default those in `history`, or else everyone.
            history: New rows, as a data folder or DataFrames by table. They add to the stored ones.
            top: The length of each list, up to 1,000.
            dates: How to read a date such as 01/02/2024.
            encoding: The encoding of history files that are not Unicode.
            **filters: `courses`, `own_courses` and `exclude`, as for `recommend`.

        Returns:
            A row per listed concept and part of its score: user_id, rank, concept_id, name, score,
            path, contribution and attention. A concept's contributions sum to its score.
        """
        query = Query.of(users, history, dates, encoding)
        learners, candidates = self.learners(query), CandidateFilter.of(self.network, **filters)
        with self._guard(learners, top):
            frames = [
                exports.contributions(rows, self._result(learners, [rows]).frame())
                for rows in self._blocks(learners, top, candidates)
            ]
            parts = pd.concat(frames or [exports.no_contributions()], ignore_index=True)
        return made_from(parts, *self.sources, *query.files)

    def export(self, what: str = "embeddings", shard: str | None = None) -> pd.DataFrame:
        """Tabulate what the model learned, by id.

        Args:
            what: "embeddings" or "attention".
            shard: Keep only one share of the nodes, such as "2/8".

        Returns:
            The columns kind, id and name; then e0, e1 and so on, or metapath and weight.
        """
        learned = exports.learned_table(self.name, self.model, what, shard_slice(shard))
        return made_from(learned, *self.sources)

    def learners(self, query: Query) -> LearnerHistories:
        """Look up a query's learners, with their stored and new activity."""
        if query.files and not {*_HISTORY_TABLES, "answers"} & set(query.tables):
            raise InputError(f"{query.files[0].parent} has no activity. Add views.csv.")
        if not self.model.reads_history and any(map(query.has, _HISTORY_TABLES)):
            warn(
                f"{self.name} cannot learn from new history. It leaves out the concepts met "
                "there, and gives new learners a starter list."
            )
        return LearnerHistories.of(self.network, query)

    def lists(
        self, learners: LearnerHistories, top: int, candidates: CandidateFilter
    ) -> QueryResult:
        """Make the list of each learner in a batch."""
        blocks = self._blocks(learners, top, candidates)
        # Kept for every row, the contributions would outweigh the lists themselves.
        return self._result(learners, [replace(rows, explanation=_UNEXPLAINED) for rows in blocks])

    @cached_property
    def concept_names(self) -> pd.Index:
        """Each concept's name, or its id if it has none."""
        return pd.Index(self.network.dataset.names("concept"), dtype="str")

    def _guard(self, learners: LearnerHistories, top: int) -> AbstractContextManager[None]:
        """Refuse a length that is out of range, or lists that do not fit in memory."""
        check_top(top)
        cells = min(top, self.network.concepts) * _COLUMNS
        return result_guard(f"A list of {top:,}", len(learners), cells)

    def _blocks(
        self, learners: LearnerHistories, top: int, candidates: CandidateFilter
    ) -> Iterator[ListRows]:
        """Yield the ranker's blocks, with a progress bar if there are several."""
        blocks = self.ranker.rows(learners.histories, top, candidates)
        if len(learners) <= block_size(self.network):
            yield from blocks
            return
        done = 0
        with progress_bar("recommending", len(learners)) as show:
            for rows in blocks:
                yield rows
                show(done := done + int(np.count_nonzero(rows.rank == 1)), "")

    def _result(self, learners: LearnerHistories, blocks: list[ListRows]) -> QueryResult:
        query, ids = concatenated(blocks, "query"), self.network.dataset.ids
        order = np.argsort(query, kind="stable")

        def column(name: str, dtype: type = np.int64) -> np.ndarray:
            return concatenated(blocks, name, dtype)[order]

        columns = {
            "rank": column("rank"),
            "concept_id": take_texts(ids["concept"], column("concept")),
            "name": take_texts(self.concept_names, column("concept")),
            # Six decimals, so that every output format shows the same number.
            "score": column("score", np.float64).round(6),
            "reason": pd.array(column("reason", object), dtype="str"),
            "video_id": take_texts(ids["video"], column("video")),
            "course_id": take_texts(ids["course"], column("course")),
        }
        histories, lengths = learners.histories, np.bincount(query, minlength=len(learners))
        has_no_rows = histories.activity.lengths + histories.enrollments.lengths == 0
        notes = {_UNKNOWN: (histories.learner < 0) & has_no_rows, _EMPTY: lengths == 0}
        return QueryResult(learners.user_ids, lengths, columns, notes)
