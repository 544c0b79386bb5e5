"""The dates on which things open, close or fall due, and on which learners leave or pass."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.tables.reading.cells import Cells, Column, chunks, is_text
from data_pipeline.tables.reading.timestamps import (
    EARLIEST,
    SPREADSHEET_EPOCH,
    cast_times,
    optional_times,
)
from data_pipeline.tables.reading.written_times import readings
from data_pipeline.tables.schema import DateOrder

_YEAR = r"^((?:199|[2-9]\d\d)\d)$"
_NUMBERED_DAY = r"^\d{8}$"  # as 20240301; other numbers are instants
_REST_OF_DAY = np.timedelta64(1, "D") - np.timedelta64(1, "us")


def dates_in(cells: Cells, column: str, order: DateOrder | None, is_end: bool) -> np.ndarray:
    """A column of times, with NaT for an empty cell and for a system's "no date", such as 0.

    A day or a year alone is its first instant or, if it `is_end`, its last.
    """
    given = cells.columns[column]
    is_day = np.full(len(cells), pa.types.is_date(given.type))
    if not pa.types.is_temporal(given.type):
        text = pc.replace_substring_regex(
            cells.text(column), _YEAR, r"\1-12-31" if is_end else r"\1-01-01"
        )
        text = _with_days_written(text)
        cells = replace(cells, columns={column: text})
        is_number = _matches(text, r"^-?[\d.,]+$") & ~_matches(text, r"\..*\.")
        is_day = np.where(is_number, _matches(text, _NUMBERED_DAY), ~_matches(text, "[:：]"))
    values = optional_times(cells, column, order).copy()
    values[values < np.datetime64("1970-01-01T00:00:01")] = np.datetime64("NaT", "us")
    cells.refuse(
        values < EARLIEST,
        column,
        "is not a date since 1990. Write it like 2024-03-01, or clear it.",
    )
    if is_end:
        values[is_day & (values == values.astype("datetime64[D]"))] += _REST_OF_DAY
    return values


def shared_order(cells: Cells, columns: list[str]) -> DateOrder | None:
    """The one order of day and month that fits all these columns, which may settle each other."""
    written = [cells.columns[name] for name in columns if is_text(cells.columns[name])]
    filled = [cast_times(text.filter(pc.not_equal(text, ""))) for text in written]
    unclear = [text.cast(pa.string()) for text in filled if is_text(text)]
    if len(unclear) < 2:
        return None
    possible = readings(pa.chunked_array([chunk for text in unclear for chunk in chunks(text)]))
    is_read = {order: ~np.isnat(values) for order, values in possible.items()}
    is_date = np.any(list(is_read.values()), axis=0)
    fitting = [order for order in is_read if np.array_equal(is_read[order], is_date)]
    return fitting[0] if len(fitting) == 1 else None


def _with_days_written(text: Column) -> Column:
    """A spreadsheet's day numbers as ISO dates. Unlike an event's, they may lie far ahead."""
    is_day = pc.match_substring_regex(text, r"^\d{5}$")
    numbers = np.asarray(pc.if_else(is_day, text, "0").cast(pa.int64()))
    days = (SPREADSHEET_EPOCH + numbers.astype("timedelta64[D]")).astype("datetime64[D]")
    return pc.if_else(is_day, pa.array(days).cast(text.type), text)


def _matches(text: Column, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))
