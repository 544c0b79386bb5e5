"""A trained recommender, which takes ids and returns DataFrames."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ackrec import storage
from ackrec.queries import Query, Time, shard_slice, time_of_asking
from ackrec.recommending import exports
from ackrec.recommending.availability import Schedule
from ackrec.recommending.catalogue import CourseCatalogue, read_catalogue
from ackrec.recommending.filters import CandidateFilter, empty_notes
from ackrec.recommending.learners import LearnerHistories
from ackrec.recommending.lists import ListRows, Ranker, concatenated
from ackrec.recommending.models import MODELS
from ackrec.recommending.models.base import Explanation
from ackrec.recommending.models.cold_start import ColdStart
from ackrec.recommending.ranking import check_top
from ackrec.recommending.scoring import Scorer, block_size, check_scores
from ackrec.recommending.videos import Places
from ackrec.results import QueryResult, joined_texts, result_guard, take_texts, with_notes
from ackrec.trained import TrainedModel
from ackrec.training.progress import progress_bar
from ackrec.training.run import Curve, Run
from ackrec.wording import Catalogue, Language, Translations
from data_pipeline.base.messages import InputError, warn
from data_pipeline.graph.network import Activity, Network
from data_pipeline.graph.targets import CONCEPTS, By, Target
from data_pipeline.tables.dataset import Data, Ids
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

_UNEXPLAINED = Explanation((), np.zeros((0, 0)))
_COLUMNS = 10
_HISTORY_TABLES = ("views", "clicks", "enrollments")
_UNKNOWN = "The model knows nothing of {learners}, and gives the starter list."
_NOT_STORED = ("answers", "folds", "learners", "outcomes", "questions", "transcripts")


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
        dataset = self.dataset.without(*_NOT_STORED)
        if not dataset.has("course_questions"):  # then no question bears on what is available
            dataset = dataset.without("question_concepts")
        return storage.Stored(details, arrays, dataset)

    @classmethod
    def _from_stored(
        cls, name: str, settings: Any, curve: Curve, stored: storage.Stored, device: str
    ) -> Self:
        network, run = Network(stored.dataset), Run(stored.details["seed"], device)
        model = MODELS[name](settings, network, run, stored.arrays)
        model.curve = curve
        starter = ColdStart(ColdStart.Settings(), network, run, stored.arrays)
        scorer = Scorer(model, starter)
        # Two histories are scored now, so that a missing array is found as damage.
        busiest = network.histories.activity.lengths.argmax()
        histories, first = network.histories.select(np.array([busiest, -1])), np.zeros(1, np.int64)
        for each, queries in scorer.assign(histories):
            scores, explain, _ = each.estimated_for(histories.select(queries), CONCEPTS)
            check_scores(scores)
            explain(first, first)
        return cls(name, scorer)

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
        by: By = "concept",
        as_of: Time | None = None,
        other_courses: bool = False,
        language: str | None = None,
        translations: Translations = None,
        catalogue: Data | None = None,
    ) -> pd.DataFrame:
        """Recommend the next concepts, or the next videos, for some learners.

        Args:
            users: The learners' ids. By default those in `history`, or else everyone.
            history: New rows, as a data folder or DataFrames by table. They add to the stored ones.
            top: The length of each list, up to 1,000.
            courses: Keep only what is on offer in these courses.
            own_courses: Keep only what is on offer in each learner's own courses.
            exclude: The ids of concepts to leave out.
            activity: Use only the history's "views", or only its "clicks".
            dates: How to read a date such as 01/02/2024.
            shard: List only one share of the learners, such as "2/8".
            encoding: The encoding of history files that are not Unicode.
            by: "concept", or "video" for each unwatched resource with the concept that it brings.
            as_of: The time at which the rows must be available. By default now.
            other_courses: Keep only what lies outside each learner's own courses.
            language: The language of the reasons, such as "zh". By default English.
            translations: TOML files that add languages, or reword sentences.
            catalogue: A data folder, or DataFrames by table, whose present names, links, dates
                and `offered` replace the model's.

        Returns:
            The columns user_id, rank, concept_id, name, score, reason, video_id, course_id, title
            and url. The call's warnings are in `attrs["notes"]`.
        """
        time, wording = time_of_asking(as_of, dates), Catalogue(translations).language(language)
        query = Query.of(users, history, dates, encoding, activity)
        learners = self.learners(query, time).shard(shard)
        schedule, target = self.schedule(catalogue, dates, encoding), Target(by, other_courses)
        candidates = CandidateFilter.of(
            self.network, courses, own_courses, exclude, target, schedule.at(time)
        )
        with self._guard(learners, top, candidates):
            result = self.lists(learners, top, candidates, wording)
            lists = result.frame()
        result.warn()
        return made_from(lists, *self.sources, *query.files, *schedule.catalogue.files)

    @with_notes
    def explain(
        self,
        users: Ids | None = None,
        history: Data | None = None,
        top: int = 10,
        *,
        dates: DateOrder | None = None,
        encoding: str | None = None,
        by: By = "concept",
        as_of: Time | None = None,
        other_courses: bool = False,
        catalogue: Data | None = None,
        **filters: Any,
    ) -> pd.DataFrame:
        """Split the scores of `recommend` into their contributions.

        Args:
            users: The learners' ids. By default those in `history`, or else everyone.
            history: New rows, as a data folder or DataFrames by table. They add to the stored ones.
            top: The length of each list, up to 1,000.
            dates: How to read a date such as 01/02/2024.
            encoding: The encoding of history files that are not Unicode.
            by: "concept", or "video" for each unwatched resource with the concept that it brings.
            as_of: The time at which the rows must be available. By default now.
            other_courses: Keep only what lies outside each learner's own courses.
            catalogue: A data folder, or DataFrames by table, whose present names, links, dates
                and `offered` replace the model's.
            **filters: `courses`, `own_courses` and `exclude`, as for `recommend`.

        Returns:
            A row per listed concept and part of its score: user_id, rank, concept_id, name, score,
            path, contribution and attention. A concept's contributions sum to its score.
            By video, video_id follows.
        """
        query, time = Query.of(users, history, dates, encoding), time_of_asking(as_of, dates)
        learners, schedule = self.learners(query, time), self.schedule(catalogue, dates, encoding)
        candidates = CandidateFilter.of(
            self.network,
            **filters,
            target=Target(by, other_courses),
            availability=schedule.at(time),
        )
        with self._guard(learners, top, candidates):
            blocks = list(self._blocks(learners, top, candidates))
            frames = [
                exports.contributions(rows, self._result(learners, [rows], candidates).frame(), by)
                for rows in blocks
            ]
            parts = pd.concat(frames or [exports.no_contributions(by)], ignore_index=True)
        lengths = np.bincount(concatenated(blocks, "query"), minlength=len(learners))
        notes = empty_notes("list", learners.histories, lengths, candidates)
        QueryResult(learners.user_ids, lengths, {}, notes).warn()
        return made_from(parts, *self.sources, *query.files, *schedule.catalogue.files)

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

    def schedule(
        self,
        catalogue: Data | None = None,
        dates: DateOrder | None = None,
        encoding: str | None = None,
    ) -> Schedule:
        """What is on offer when: by the model's own tables, or by a newer `catalogue`."""
        if catalogue is None:
            return self._own_schedule
        return Schedule(CourseCatalogue(self.network, read_catalogue(catalogue, dates, encoding)))

    def learners(self, query: Query, time: int | None = None) -> LearnerHistories:
        """Look up a query's learners, with their stored and new activity.

        An enrolment that ended by `time`, in Unix microseconds, is left out.
        """
        if query.files and not {*_HISTORY_TABLES, "answers"} & set(query.tables):
            raise InputError(f"{query.files[0].parent} has no activity. Add views.csv.")
        if not self.model.reads_history and any(map(query.has, _HISTORY_TABLES)):
            warn(
                f"{self.name} cannot learn from new history. It leaves out the concepts met "
                "there, and gives new learners a starter list."
            )
        return LearnerHistories.of(self.network, query, time)

    def lists(
        self,
        learners: LearnerHistories,
        top: int,
        candidates: CandidateFilter,
        language: Language | None = None,
    ) -> QueryResult:
        """Make the list of each learner in a batch."""
        blocks = self._blocks(learners, top, candidates, language)
        # Kept for every row, the contributions would outweigh the lists themselves.
        bare = [replace(rows, explanation=_UNEXPLAINED) for rows in blocks]
        result, histories = self._result(learners, bare, candidates), learners.histories
        has_no_rows = histories.activity.lengths + histories.enrollments.lengths == 0
        notes = {_UNKNOWN: (histories.learner < 0) & has_no_rows}
        notes |= empty_notes("list", histories, result.lengths, candidates)
        return replace(result, learner_notes=notes)

    @cached_property
    def _own_schedule(self) -> Schedule:
        return Schedule(CourseCatalogue(self.network))

    def _guard(
        self, learners: LearnerHistories, top: int, candidates: CandidateFilter
    ) -> AbstractContextManager[None]:
        """Refuse a length that is out of range, or lists that do not fit in memory."""
        check_top(top)
        cells = min(top, candidates.target.columns(self.network)) * _COLUMNS
        return result_guard(f"A list of {top:,}", len(learners), cells)

    def _blocks(
        self,
        learners: LearnerHistories,
        top: int,
        candidates: CandidateFilter,
        language: Language | None = None,
    ) -> Iterator[ListRows]:
        """Yield the ranker's blocks, with a progress bar if there are several."""
        blocks = self.ranker.rows(learners.histories, top, candidates, language)
        if len(learners) <= block_size(self.network, candidates.target):
            yield from blocks
            return
        done = 0
        with progress_bar("recommending", len(learners)) as show:
            for rows in blocks:
                yield rows
                show(done := done + int(np.count_nonzero(rows.rank == 1)), "")

    def _result(
        self, learners: LearnerHistories, blocks: list[ListRows], candidates: CandidateFilter
    ) -> QueryResult:
        query = concatenated(blocks, "query")
        reason, is_in_order = joined_texts([rows.reason for rows in blocks]), len(blocks) == 1
        order: Any = slice(None) if is_in_order else query.argsort(kind="stable")

        def column(name: str, dtype: type = np.int64) -> np.ndarray:
            return concatenated(blocks, name, dtype)[order]

        catalogue = candidates.availability.catalogue
        places, concept = Places(*map(column, Places._fields)), column("concept")
        columns = {
            "rank": column("rank"),
            "concept_id": catalogue.id_columns["concept"].take(concept),
            "name": catalogue.name_columns["concept"].take(concept),
            # Six decimals, so that every output format shows the same number.
            "score": column("score", np.float64).round(6),
            "reason": reason if is_in_order else take_texts(reason, order),
            "video_id": catalogue.id_columns["video"].take(places.video),
            "course_id": catalogue.id_columns["course"].take(places.course),
            **candidates.availability.titles_and_links(places, concept),
        }
        lengths = np.bincount(query, minlength=len(learners))
        return QueryResult(learners.user_ids, lengths, columns, {})
