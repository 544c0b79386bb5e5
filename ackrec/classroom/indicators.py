"""Each student's indicators, from a gradebook or derived from a data folder."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from ackrec.classroom.gradebook import Gradebook, GradebookOptions, read_gradebook
from data_pipeline.base.messages import InputError, first_few, unknown
from data_pipeline.base.parameters import parameter
from data_pipeline.tables import reading
from data_pipeline.tables.dataset import Data, Dataset, load
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

IndicatorData: TypeAlias = pd.DataFrame | Data
MASTERY = "mastery"
_MICROSECONDS_PER_DAY = 86_400_000_000


class MasteryModel(Protocol):
    """The part of `Tracer` that is needed, which this package may not import."""

    sources: tuple[Path, ...]

    def cohort(self, *, history: Any = None) -> Any: ...

    def practised(self, cohort: Any) -> Any: ...


def read_indicators(
    source: IndicatorData,
    notes: list[str],
    options: GradebookOptions,
    tracer: MasteryModel | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> Gradebook:
    """Read the indicators from a table, or derive them from a data folder."""
    if isinstance(source, str | os.PathLike) and not Path(source).exists():
        raise InputError(f"{source} does not exist. Give a table of indicators or a data folder.")
    if isinstance(tracer, str | os.PathLike):
        raise InputError(f'Give a loaded tracer, as in ackrec.Tracer.load("{tracer}").')
    if options.only is not None and tracer is not None:
        options = replace(options, only=[name for name in options.only if name != MASTERY])
    dataset = None
    files: tuple[Path, ...]
    if isinstance(source, pd.DataFrame) or (
        isinstance(source, str | os.PathLike) and not Path(source).is_dir()
    ):
        book = read_gradebook(source, notes, options, encoding)
        files = () if isinstance(source, pd.DataFrame) else (Path(source),)
    else:
        named = options.only is None and _may_have_names(source)
        loaded = load(source, dates, encoding, transcripts=False, class_tables=named)
        dataset, files = loaded.without_class_tables(), loaded.files
        book = _from_logs(dataset, loaded.tables.get("learners"), options)
        if files and (ready := files[0].with_name("indicators.csv")).exists():
            notes.append(f"Indicators were derived from the logs. To use {ready}, name that file.")
    if tracer is not None:
        book = _with_mastery(book, tracer, dataset)
        files += tracer.sources
    return replace(book, values=made_from(book.values, *files))


def _may_have_names(data: Data) -> bool:
    """Whether to read the class tables, which takes a second pass over the ids."""
    if isinstance(data, str | os.PathLike):
        return "learners" in reading.table_files(Path(data), ("transcripts",))
    return True


def _from_logs(
    dataset: Dataset, learners: pd.DataFrame | None, options: GradebookOptions
) -> Gradebook:
    derived = derive_indicators(dataset)
    table = _select_columns(derived, options.ignore, options.only)
    names = pd.Series("", table.index, dtype="str")
    if learners is not None:
        given = pd.Series(learners["name"].array, learners["user_id"].astype("str"))
        names = given[~given.index.duplicated()].reindex(table.index, fill_value="")
    excused = pd.DataFrame(False, table.index, table.columns)
    from_answers = ("quiz_score",) if "quiz_score" in table else ()
    return Gradebook(table, excused, names, derived.get("questions_answered"), from_answers)


def derive_indicators(dataset: Dataset) -> pd.DataFrame:
    """Compute each learner's views and clicks, active days, answers, and percent correct."""
    dataset.require("views", "clicks", "answers", purpose="Grouping students")
    size = dataset.size("learner")
    logs = {
        name: dataset.indices(name, "user_id")
        for name in ("views", "clicks", "answers")
        if dataset.has(name)
    }
    counts = {name: np.bincount(learners, minlength=size) for name, learners in logs.items()}
    answered = counts.pop("answers", None)
    columns: dict[str, Any] = {"activity": sum(counts.values())} if counts else {}
    if dated := [name for name in logs if dataset.clock(name) == "timestamp"]:
        days = [dataset.times(name) // _MICROSECONDS_PER_DAY * size + logs[name] for name in dated]
        columns["active_days"] = np.bincount(pd.unique(np.concatenate(days)) % size, minlength=size)
    if answered is not None:
        right = np.bincount(logs["answers"], dataset.tables["answers"]["correct"], size)
        columns["questions_answered"] = answered
        columns["quiz_score"] = 100 * right / np.where(answered, answered, np.nan)
    return pd.DataFrame(columns, index=dataset.ids["learner"].rename("user_id"), dtype=float)


def _select_columns(
    table: pd.DataFrame, ignore: Collection[str], only: Collection[str] | None
) -> pd.DataFrame:
    for name in set(ignore).difference(table):
        raise unknown("indicator", name, table)
    if absent := [name for name in only or () if name not in table]:
        raise InputError(
            f"The groups need {first_few(absent)}, and this data gives {', '.join(table)}. Give "
            f"the same kind of source that they were made from, and {parameter('tracer')} for "
            "mastery."
        )
    return table.drop(columns=list(ignore)) if only is None else table[list(only)]


def _with_mastery(book: Gradebook, tracer: MasteryModel, dataset: Dataset | None) -> Gradebook:
    """Add each student's mean mastery, in percent, of the concepts that they answered on."""
    if MASTERY in book.values:
        raise InputError(f"The table has a column {MASTERY}. Rename it, or give no tracer.")
    cohort = tracer.cohort(history=dataset)
    practised = tracer.practised(cohort)  # sparse, (learners, concepts)
    counts = np.diff(practised.indptr)
    means = 100 * practised.sum(axis=1) / np.where(counts, counts, np.nan)
    answers = pd.Series(cohort.histories.lengths, cohort.user_ids)
    return Gradebook(
        book.values.assign(**{MASTERY: pd.Series(means, cohort.user_ids)}),
        book.excused.assign(**{MASTERY: False}),
        book.names,
        answers.reindex(book.values.index, fill_value=0) if book.answers is None else book.answers,
        (*book.from_answers, MASTERY),
    )
