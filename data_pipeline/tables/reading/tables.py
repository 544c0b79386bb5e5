"""Cells as one of the tables of a data folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import unknown, warn
from data_pipeline.tables.reading.cells import Cells, encoded, frame_cells, header_key
from data_pipeline.tables.reading.columns import flags, ids, links, marks, positions, texts
from data_pipeline.tables.reading.dates import dates_in, shared_order
from data_pipeline.tables.reading.event_times import (
    are_placeholders,
    time_column,
    without_impossible_times,
)
from data_pipeline.tables.reading.files import read_cells
from data_pipeline.tables.reading.numeric import numbers
from data_pipeline.tables.reading.timestamps import cast_times, times
from data_pipeline.tables.schema import DateOrder, Table


def read_table(
    path: Path, table: Table, dates: DateOrder | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """The checked rows of a file."""
    cells = read_cells(path, table.columns, encoding, lambda block: _compact(block, table))
    return check_cells(cells, table, dates, is_whole=True)


def absent_columns(path: Path, table: Table, encoding: str | None) -> list[str]:
    """The columns that the table needs and the file lacks."""
    cells = read_cells(path, table.columns, encoding)
    return [column for column in table.ids + table.required if not cells.find(column)]


def _compact(cells: Cells, table: Table) -> Cells:
    """Encode a block's ids and marks, and parse its times if they are plain. Nothing is refused."""
    repeated = [*table.ids, *(name for name in table.columns if table.types[name] == "mark")]
    converters = dict.fromkeys(map(header_key, repeated), encoded) | {"timestamp": cast_times}
    columns = dict(cells.columns)
    for name, header in zip(cells.columns, cells.header, strict=True):
        if convert := converters.get(header_key(header)):
            columns[name] = convert(columns[name])
    return replace(cells, columns=columns)


def check_frame(frame: pd.DataFrame, table: Table, dates: DateOrder | None = None) -> pd.DataFrame:
    """The checked rows of a DataFrame."""
    return check_cells(frame_cells(frame, f"The table {table.name}"), table, dates, is_whole=True)


def check_cells(
    cells: Cells, table: Table, dates: DateOrder | None = None, *, is_whole: bool = False
) -> pd.DataFrame:
    """The table's own columns, each checked and given its type, less rows with impossible times.

    Rows that are to join others keep a real date that they all share. In a whole table
    (`is_whole`) such a date orders nothing, and is dropped.
    """
    if dates not in (None, *get_args(DateOrder)):
        raise unknown("order of dates", str(dates), get_args(DateOrder))
    found = _own_columns(cells, table)
    timed = [found[column] for column in found if table.types[column] in ("time", "end")]
    if len(timed) > 1:
        dates = dates or shared_order(cells, timed)
    checked: dict[str, Any] = {}
    for column in (*table.ids, *table.required):
        if column != "correct":
            checked[column] = _typed(cells, found[column], table, column, dates)
    if "correct" in table.required:
        checked |= marks(cells, found.get("correct"), found.get("credit"))
    if table.holds_events and "timestamp" in found:
        stamps = times(cells, found["timestamp"], dates)
        learners = checked.get("user_id") if is_whole and table.name != "enrollments" else None
        if are_placeholders(stamps, learners):
            instead = "the column order" if "order" in found else "the order of the rows"
            warn(
                f'{cells.place}: "{found.pop("timestamp")}" holds the same time or a placeholder '
                f"in all or most rows, so {instead} is used instead."
            )
        else:
            checked["timestamp"] = stamps
            found.pop("order", None)
    for column in table.optional:
        if column in found and column not in checked and table.types[column] != "mark":
            checked[column] = _typed(cells, found[column], table, column, dates)
    if "opens" in checked and "closes" in checked:
        problem = f'is before the row\'s "{found["opens"]}". Correct one of them.'
        cells.refuse(checked["closes"] < checked["opens"], found["closes"], problem)
    rows = pd.DataFrame({c: checked[c] for c in table.columns if c in checked}, copy=False)
    if table.holds_events and "timestamp" in rows:
        return without_impossible_times(rows, cells, found["timestamp"])
    return rows


def _typed(cells: Cells, header: str, table: Table, column: str, dates: DateOrder | None) -> Any:
    """The values under a header, as the type that the table declares for the column."""
    is_required = column in table.required
    match table.types[column]:
        case "text":
            return texts(cells, header)
        case "link":
            return links(cells, header)
        case "flag":
            values = flags(cells, header)
            cells.refuse(
                values.isna() & is_required, header, "is empty. Fill it in, or remove the row."
            )
            return values
        case "position":
            return positions(cells, header)
        case "time" | "end":
            return dates_in(cells, header, dates, is_end=table.types[column] == "end")
        case "number":
            values = numbers(cells, header)
            cells.refuse(np.isnan(values) & is_required, header, "is empty. Fill it in.")
            return values
        case "share":
            values = numbers(cells, header)
            is_outside = (values < 0) | (values > 1)
            cells.refuse(is_outside, header, "is not from 0 to 1. Correct it, or leave it empty.")
            return values
        case _:
            return ids(cells, header)


def _own_columns(cells: Cells, table: Table) -> dict[str, str]:
    """The header that each of the table's columns has in the cells."""
    found = {}
    for column in table.optional:
        name = cells.find(column)
        if name and _has_values(cells, name):
            found[column] = name
    needed = table.ids + table.required
    if "credit" in found and not cells.find("correct"):
        needed = table.ids
    remedy = (
        f"{table.name} needs {', '.join(needed)}: rename the columns, or map them with "
        "`ackrec import table`."
    )
    found |= zip(needed, cells.require(*needed, remedy=remedy), strict=True)
    if not {"timestamp", "order"} & set(found) and (name := time_column(cells, table)):
        found["timestamp"] = name
    return found


def _has_values(cells: Cells, name: str) -> bool:
    column = cells.columns[name]
    if pa.types.is_primitive(column.type):
        return not pc.all(pc.is_null(column, nan_is_null=True), min_count=0).as_py()
    return bool(pc.max(pc.binary_length(cells.text(name))).as_py())
