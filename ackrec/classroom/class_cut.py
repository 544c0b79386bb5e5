"""A platform's tables as they stood at a time."""

import numpy as np
import pandas as pd

from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.schema import TABLES

DAY = 86_400_000_000  # in microseconds, as all times here are
UNDATED = -(2**61)  # the time of a row that has none, which is before every other
NEVER = 2**61


def times_of(rows: pd.DataFrame, column: str = "timestamp", absent: int = UNDATED) -> np.ndarray:
    """A column of times as Unix microseconds, with `absent` where there is none."""
    if column not in rows:
        return np.full(len(rows), absent)
    values = rows[column].to_numpy("datetime64[us]")
    return np.where(np.isnat(values), absent, values.view(np.int64))


def cut_at(dataset: Dataset, as_of: int) -> Dataset:
    """Drop what is dated after `as_of`, and every trace of it.

    Such traces are ids that no other row names, and tables and columns that are left empty.
    Answers always get a `credit`, since reading omits it unless some row has part marks.
    """
    tables = {}
    for name, rows in dataset.tables.items():
        if "timestamp" in rows:
            rows = rows[times_of(rows) <= as_of]
        if "left" in rows:
            has_left = times_of(rows, "left", NEVER) <= as_of
            rows = rows.assign(left=rows["left"].where(has_left))
            rows = rows if has_left.any() else rows.drop(columns="left")
        if name == "answers" and "credit" not in rows:
            rows = rows.assign(credit=rows["correct"].astype(float))
        tables[name] = rows
    _drop_unused_stand_ins(tables, dataset)
    kept = {name: rows for name, rows in tables.items() if len(rows)}
    return Dataset.from_checked(kept, files=dataset.files)


def _drop_unused_stand_ins(tables: dict[str, pd.DataFrame], dataset: Dataset) -> None:
    """Loading gives an untagged video or question a concept, even if only later rows name it."""
    for kind in ("video", "question"):
        tags, column = f"{kind}_concepts", f"{kind}_id"
        if tags not in tables:
            continue
        is_named = np.zeros(dataset.size(kind), bool)
        for name, rows in tables.items():
            if name != tags and column in TABLES[name].ids:
                is_named[rows[column].array.codes] = True
        unused = dataset.stand_ins(kind)["concept_id"][~is_named]
        for name in tables.keys() & {tags, "concepts"}:
            tables[name] = tables[name][~tables[name]["concept_id"].isin(unused)]
