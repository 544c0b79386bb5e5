"""What looks wrong in tables that could be read."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from data_pipeline.base.messages import counted, first_few
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.reading.timestamps import EARLIEST
from data_pipeline.tables.schema import KIND_OF_COLUMN, KINDS, TABLES

Finding = tuple[str, str]  # what it is about, and what there is to say
_MAY_BE_EMPTY = ("prerequisites", "question_concepts")  # as `ackrec concepts` may leave them


def problems_in(dataset: Dataset) -> list[Finding]:
    """Signs of a faulty export, none of which stops a command by itself."""
    return [*_unmatched(dataset), *_look_alikes(dataset), *_oddities(dataset), *_closed(dataset)]


def _unmatched(dataset: Dataset) -> Iterator[Finding]:
    related = [
        (table.name, other, column)
        for table in TABLES.values()
        for other in table.references
        for column in table.ids
        if column in TABLES[other].ids
    ]
    for table, other, column in related:
        if not dataset.has(table) or not dataset.has(other):
            continue
        named = dataset.named(table, column)
        absent = np.setdiff1d(named, dataset.named(other, column), assume_unique=True)
        examples = first_few(dataset.ids[KIND_OF_COLUMN[column]][absent[:4]])
        if len(absent) == len(named):
            theirs = dataset.tables[other][column].iloc[0]
            yield (
                table,
                f"no {column} ({examples}) matches one in {other} ({theirs}). Spell them alike.",
            )
        elif len(absent) and (column != "user_id" or other == "folds"):
            yield (
                table,
                f"{len(absent):,} of {len(named):,} {column}s are not in {other}: {examples}",
            )
    if dataset.concept_vectors is not None:
        absent_ids = dataset.ids["concept"].difference(dataset.concept_vectors.index)
        if len(absent_ids):
            count = counted(len(absent_ids), "concept")
            yield "concept_vectors", f"no vector for {count}: {first_few(absent_ids[:4])}"


def _look_alikes(dataset: Dataset) -> Iterator[Finding]:
    """Ids that a spreadsheet or a second system may have respelt."""
    for kind in KINDS:
        ids = dataset.ids[kind]
        plain = ids.str.lower().str.replace(r"^0*(\d+?)(\.0+)?$", r"\1", regex=True)
        if (repeated := plain.duplicated()).any():
            example = " and ".join(ids[plain == plain[repeated][0]][:3])
            yield (
                f"{kind}s",
                f"{counted(int(repeated.sum()), 'id')} like another but for case or zeros, such "
                f"as {example}. They count as different {kind}s.",
            )


def _closed(dataset: Dataset) -> Iterator[Finding]:
    if dataset.has("courses") and (day := last_open_day(dataset.tables["courses"])):
        yield (
            "courses",
            f"all have closed, so lists are empty unless they are as of {day} or before",
        )


def last_open_day(courses: pd.DataFrame) -> str | None:
    """The day before the last course closed, if all of them have."""
    closes = courses.get("closes")
    if closes is None or not (closes < pd.Timestamp.now("UTC").tz_localize(None)).all():
        return None
    return f"{closes.max() - pd.Timedelta(days=1):%Y-%m-%d}"


def _oddities(dataset: Dataset) -> Iterator[Finding]:
    for name, rows in dataset.tables.items():
        if rows.empty:
            if name not in _MAY_BE_EMPTY or (
                name == "question_concepts" and dataset.has("answers")
            ):
                yield name, "has no rows. Fill it, or remove it."
        elif name == "outcomes":
            if repeats := int(rows.duplicated(["user_id", "course_id"]).sum()):
                yield name, f"{counted(repeats, 'row')} for a learner and course that have another"
            if rows["passed"].nunique() == 1:
                yield name, "every learner has the same result, so there is nothing to learn from"
        elif "timestamp" in rows:
            now = pd.Timestamp.now("UTC").tz_localize(None)
            times = rows["timestamp"]
            odd = ~times.between(pd.Timestamp(EARLIEST), now + pd.Timedelta(days=2))
            if odd.any():
                yield name, f"{counted(int(odd.sum()), 'row')} dated before 1990 or in the future"
            if len(rows) > 1 and times.min() == times.max():
                yield name, "every row has the same time, so nothing comes before anything else"
            elif name == "answers" and (repeats := int(rows.duplicated().sum())):
                yield name, f"{counted(repeats, 'row')} equal to an earlier one, time included"
        elif name == "transcripts":  # which may have a row for each cue
            continue
        elif len(TABLES[name].ids) == 1 and (twice := rows.iloc[:, 0].duplicated()).any():
            yield name, f"lists an id more than once: {first_few(rows.iloc[:, 0][twice][:4])}"
    if dataset.has("answers") and dataset.tables["answers"]["correct"].nunique() == 1:
        yield "answers", "every answer has the same result, so there is nothing to predict"
