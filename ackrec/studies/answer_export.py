"""Exporting a split of the answers as tables, for tracers that are trained by other code."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from ackrec.tracing.histories import AnswerHistories, answer_events
from ackrec.tracing.training import tracing_data
from ackrec.tracing.views import has_views, view_events, with_views
from ackrec.training.run import Run
from data_pipeline.base.output import whole_folder
from data_pipeline.graph.answer_splits import AnswerFold, split_answers
from data_pipeline.graph.timeline import run_starts
from data_pipeline.tables.dataset import Data, Dataset
from data_pipeline.tables.schema import TABLES, DateOrder
from data_pipeline.tables.writing import made_from, sources_of, write_tables

_CATALOGUE_TABLES = ("questions", "question_concepts", "concepts")


@dataclass(frozen=True, repr=False)
class FoldTables:
    """What an outside tracer learns from in one fold, and what it must predict."""

    train: dict[str, pd.DataFrame]  # a data folder's tables
    validation: pd.DataFrame | None  # other learners' answers, where the split has any
    test: pd.DataFrame  # all answers of the tested learners, with answer_id, earlier and tested
    # Where views can be placed between the answers. `test` then has earlier_views too.
    validation_views: pd.DataFrame | None = None
    test_views: pd.DataFrame | None = None


@dataclass(frozen=True, repr=False)
class AnswerSplitTables:
    """The results of `split_tracing`."""

    folds: dict[str, FoldTables]

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder for each fold, as `ackrec kt split` does. Ids stay exactly as they are."""
        sources = {path for fold in self.folds.values() for path in sources_of(fold.test)}
        with whole_folder(Path(folder), "kt split", sources) as staged:
            for name, fold in self.folds.items():
                place = staged / f"fold-{quote(name, safe='')}"
                for table in ("test", "validation", "test_views", "validation_views"):
                    if (rows := getattr(fold, table)) is not None:
                        write_tables({table: rows}, place)
                write_tables(fold.train, place / "train")


def split_tracing(
    data: Data,
    split: str = "learners",
    seed: int = 0,
    folds: Sequence[object] | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> AnswerSplitTables:
    """Split the answers as `evaluate_tracers` does with the same arguments, for other code.

    Returns:
        For each fold, the training tables, the validation answers and the answers to predict.
    """
    run, dataset = Run(seed), tracing_data(data, dates, encoding)
    tables = {}
    for fold in split_answers(dataset, split, run.seed, folds):
        rows, earlier = tested_histories(dataset, fold)
        test = answer_rows(dataset, rows).assign(
            answer_id=answer_ids(dataset, fold, rows), earlier=earlier, tested=fold.test[rows] * 1
        )
        views, earlier_views = views_before(dataset, rows)
        if views is not None:
            test["earlier_views"] = earlier_views
        tables[fold.name] = FoldTables(
            fold_training_tables(dataset, fold),
            validation_answers(dataset, fold),
            made_from(test, *dataset.files),
            validation_views(dataset, fold),
            views,
        )
    return AnswerSplitTables(tables)


def answer_ids(
    dataset: Dataset, fold: AnswerFold, rows: np.ndarray
) -> pd.api.extensions.ExtensionArray:
    """Ids of these rows, with a digest of the fold, so that another split's scores never match."""
    answers = dataset.tables["answers"][["user_id", "question_id", "correct"]]
    digest = hashlib.sha256(pd.util.hash_pandas_object(answers, index=False).to_numpy().tobytes())
    for part in (dataset.times("answers"), fold.train, fold.test):
        digest.update(part.tobytes())
    return (f"a{digest.hexdigest()[:8]}-" + pd.Series(rows + 1).astype("str")).array


def answer_rows(dataset: Dataset, rows: np.ndarray) -> pd.DataFrame:
    """A copy of these answers, with ids as text and always with a timestamp or an order."""
    frame = _as_text("answers", dataset.tables["answers"].take(rows))
    if dataset.clock("answers") == "row":
        # Counted within a learner, since a row's number tells how much others answered between.
        frame["order"] = frame.groupby("user_id").cumcount() + 1
    return frame


def tested_histories(dataset: Dataset, fold: AnswerFold) -> tuple[np.ndarray, np.ndarray]:
    """The tested learners' rows in order, and for each, how many of theirs precede its moment."""
    learner = dataset.indices("answers", "user_id")
    rows = _in_order(dataset, np.isin(learner, learner[fold.test]))
    moment_start = run_starts(learner[rows], dataset.times("answers")[rows])
    return rows, moment_start - run_starts(learner[rows])


def fold_training_tables(dataset: Dataset, fold: AnswerFold) -> dict[str, pd.DataFrame]:
    """Copies of the training answers, the views before them, and the tables that describe both."""
    rows, described = _in_order(dataset, fold.train), list(_CATALOGUE_TABLES)
    tables, (views, _) = {"answers": answer_rows(dataset, rows)}, views_before(dataset, rows)
    if views is not None:
        described.append("video_concepts")
        if len(views):  # a data folder may hold no empty table
            tables["views"] = views
    for name in filter(dataset.has, described):
        tables[name] = _as_text(name, dataset.tables[name].drop(columns="own", errors="ignore"))
    return tables


def validation_answers(dataset: Dataset, fold: AnswerFold) -> pd.DataFrame | None:
    if fold.validation is None:
        return None
    return answer_rows(dataset, _in_order(dataset, fold.validation))


def validation_views(dataset: Dataset, fold: AnswerFold) -> pd.DataFrame | None:
    if fold.validation is None:
        return None
    return views_before(dataset, _in_order(dataset, fold.validation))[0]


def views_before(dataset: Dataset, rows: np.ndarray) -> tuple[pd.DataFrame | None, np.ndarray]:
    """The views that precede any of these answers, as the default tracer places them.

    Args:
        rows: Answers, by learner and then by time.

    Returns:
        The views in the same order, or None if the data has none that can be placed, and for each
        answer how many of its learner's precede it.
    """
    if not has_views(dataset):
        return None, np.zeros(len(rows), int)
    answers = AnswerHistories.in_order(answer_events(dataset).take(rows), dataset.size("learner"))[
        0
    ]
    events = view_events(dataset)
    numbered = replace(events, item=np.arange(len(events.item)))
    placed = with_views(answers, numbered, dataset.counts("video_concepts")).views
    assert placed is not None
    learner = events.learner[placed.video]
    is_kept = placed.after < answers.lengths[learner]
    next_answer = (answers.offsets[learner] + placed.after)[is_kept]
    first = np.searchsorted(next_answer, answers.offsets[answers.learner])
    earlier = np.searchsorted(next_answer, np.arange(len(rows)), side="right") - first
    views = dataset.tables["views"][["user_id", "video_id", "timestamp"]]
    return _as_text("views", views.take(placed.video[is_kept])), earlier


def _in_order(dataset: Dataset, marked: np.ndarray) -> np.ndarray:
    """The marked rows, by learner and then by time."""
    rows = np.flatnonzero(marked)
    learner, time = dataset.indices("answers", "user_id"), dataset.times("answers")
    return rows[np.lexsort((time[rows], learner[rows]))]


def _as_text(table: str, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(TABLES[table].ids, "str")).reset_index(drop=True).copy()
