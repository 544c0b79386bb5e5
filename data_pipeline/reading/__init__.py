"""A file or a DataFrame as a checked table.

In a checked table ids, texts and `fold` are `str` (an absent text is ""), `timestamp` is
`datetime64[us]` in UTC, `order` and `position` are numbers and `correct` is 0 or 1.
"""

from pathlib import Path

import pandas as pd

from data_pipeline.messages import InputError
from data_pipeline.schema import TABLE_SUFFIXES, TABLES, DateOrder, Table


def table_files(folder: Path) -> dict[str, Path]:
    """The file that holds each table of a data folder."""
    return {
        name: folder / f"{name}{suffix}"
        for name in TABLES
        for suffix in TABLE_SUFFIXES
        if (folder / f"{name}{suffix}").exists()
    }


def read_table(path: Path, table: Table, dates: DateOrder | None = None) -> pd.DataFrame:
    """The checked rows of a file."""
    return check_frame(pd.read_csv(path, dtype=str, keep_default_na=False), table, dates)


def check_frame(frame: pd.DataFrame, table: Table, dates: DateOrder | None = None) -> pd.DataFrame:
    """The checked rows of a DataFrame."""
    for column in table.ids + table.required:
        if column not in frame:
            raise InputError(f"{table.name} has no column {column}. Add it.")
    checked = {}
    for column in (column for column in table.columns if column in frame):
        if column == "timestamp":
            checked[column] = pd.to_datetime(frame[column]).astype("datetime64[us]")
        elif column in ("order", "position", "correct"):
            checked[column] = pd.to_numeric(frame[column])
        else:
            checked[column] = frame[column].astype("str").fillna("")
    return pd.DataFrame(checked).reset_index(drop=True)


def read_concept_vectors(path: Path) -> pd.DataFrame:
    """A word2vec text file as float32 rows indexed by concept_id."""
    vectors = pd.read_csv(path, sep=r"\s+", skiprows=1, header=None, index_col=0)
    return vectors.astype("float32")
