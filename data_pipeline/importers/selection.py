"""The part of a source that the user asked for."""

import datetime
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import InputError
from data_pipeline.base.parameters import parameter
from data_pipeline.importers.summary import ImportSummary
from data_pipeline.tables import reading
from data_pipeline.tables.reading.cells import cell_text, header_key
from data_pipeline.tables.reading.text_files import text_blocks
from data_pipeline.tables.schema import DateOrder

Instant = str | datetime.date | np.datetime64
Learners = str | os.PathLike[str] | Iterable[object]


@dataclass
class RowFilters:
    """Row filters. `until` is the first instant that is left out."""

    courses: tuple[str, ...] = ()
    since: np.datetime64 | None = None
    until: np.datetime64 | None = None
    courses_seen: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError(
                f"{parameter('since')} is after {parameter('until')}, so nothing would be kept. "
                "Swap them."
            )

    @property
    def is_dated(self) -> bool:
        return self.since is not None or self.until is not None

    def apply(self, rows: pa.Table, summary: ImportSummary) -> pa.Table:
        """The rows that pass each filter that their columns allow. Learners' rows are counted."""
        tests, columns = {}, rows.column_names
        if self.courses and "course_id" in columns:
            self.courses_seen.update(pc.unique(rows["course_id"]).drop_null().to_pylist())
            tests["outside --course"] = pc.is_in(rows["course_id"], pa.array(self.courses))
        if self.since is not None and "timestamp" in columns:
            tests["before --since"] = pc.greater_equal(rows["timestamp"], pa.scalar(self.since))
        if self.until is not None and "timestamp" in columns:
            tests["after --until"] = pc.less(rows["timestamp"], pa.scalar(self.until))
        if self.until is not None and "left" in columns:  # they had not left yet
            left = pc.if_else(pc.less(rows["left"], pa.scalar(self.until)), rows["left"], None)
            rows = rows.set_column(columns.index("left"), "left", left)
        kept = np.ones(len(rows), bool)
        for reason, passed in tests.items():
            failed = kept & ~np.asarray(passed.fill_null(True))
            kept &= ~failed
            if "user_id" in columns:
                summary.skip(reason, int(failed.sum()))
        return rows if kept.all() else rows.filter(kept)


def instant(
    given: Instant | None, option: str, dates: DateOrder | None, end: bool = False
) -> np.datetime64 | None:
    """The start of a day or time; with `end`, the first instant after it."""
    if given is None:
        return None
    text = cell_text(given).strip()
    cells = reading.read_cells(pd.DataFrame({option: [text]}))
    try:
        [value] = reading.try_times(cells, option, dates)
    except (InputError, ValueError):
        value = np.datetime64("NaT", "us")
    if np.isnat(value) or re.fullmatch(r"\d{1,7}", text):
        raise InputError(
            f'{parameter(option)} "{text}" is not one clear time. Write it like 2024-03-01.'
        )
    is_day = ":" not in text and value == value.astype("datetime64[D]")
    return value + np.timedelta64(int(end), "D" if is_day else "us")


def learner_list(given: Learners | None, encoding: str | None) -> tuple[str, ...]:
    """Ids from a list, a file with one on each line, or a table with a user_id column."""
    if given is None:
        return ()
    if isinstance(given, pd.DataFrame):
        given = _user_ids(reading.read_cells(given))
    elif isinstance(given, str | os.PathLike):
        given = _listed_in(Path(given), encoding)
    return tuple(text for value in given if (text := cell_text(value).strip()))


def _listed_in(path: Path, encoding: str | None) -> list[str]:
    if path.suffix.lower() in (".xlsx", ".parquet", ".jsonl"):
        cells = reading.read_cells(path, ["user_id"], encoding)
        if len(cells.columns) == 1 and not cells.find("user_id"):
            return [*cells.header, *cells.text(*cells.columns).to_pylist()]
        return _user_ids(cells)
    text = "".join(text_blocks(path, encoding))
    lines = [line for line in text.split("\n") if not line.startswith("#")]
    cells_of_lines = [re.split("[,;\t]", line) for line in lines]
    if any(header_key(cell) == "userid" for cells in cells_of_lines[:20] for cell in cells):
        return _user_ids(reading.read_cells(path, ["user_id"], encoding))
    if any(cell.strip() for cells in cells_of_lines for cell in cells[1:]):
        raise InputError(
            f"{path} has several values on a line. Put one learner's id on each line, or head "
            "their column user_id."
        )
    return [cells[0].strip().strip('"') for cells in cells_of_lines]


def _user_ids(cells: reading.Cells) -> list[str]:
    return list(reading.ids(cells, *cells.require("user_id")))
