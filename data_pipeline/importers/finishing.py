"""From the rows that an import gathered to the files of a data folder."""

from pathlib import Path

import duckdb

from data_pipeline.importers.intake import Intake
from data_pipeline.importers.selection import TOO_QUIET
from data_pipeline.messages import log
from data_pipeline.schema import KIND_OF_COLUMN, TABLES, Table

ACTIVITY = ("views", "clicks", "answers")
UNORDERED = 0  # the position of every video of a course whose order is not known


def settle_times(intake: Intake) -> None:
    """Give each table a time in every row or in none, whichever loses less."""
    for name in _held(intake, "timestamp"):
        undated = intake.value(f"SELECT count(*) - count(timestamp) FROM {name}")
        if undated > intake.size(name) / 2:
            intake.db.execute(f"ALTER TABLE {name} DROP timestamp")
            note = (
                " --since and --until do not apply to those rows."
                if intake.selection.is_dated
                else ""
            )
            log.warning(f"Most {name} have no readable time, so the table is undated.{note}")
        elif undated:
            intake.db.execute(f"DELETE FROM {name} WHERE timestamp IS NULL")
            intake.tally.skip(f"{name}: no readable time", undated)


def settle_positions(intake: Intake) -> None:
    """Mark a source that gives no order of videos, or its rows would be read as a syllabus."""
    if intake.has("course_videos") and "position" not in intake.columns("course_videos"):
        intake.db.execute(f"ALTER TABLE course_videos ADD position BIGINT DEFAULT {UNORDERED}")


def drop_quiet_learners(intake: Intake) -> None:
    """Apply `--min-events`."""
    least = intake.selection.min_events
    if least < 1:
        return
    intake.db.execute(
        f"CREATE TABLE active AS SELECT id FROM ({_named(intake, 'user_id', ACTIVITY)}) "
        f"GROUP BY id HAVING count(*) >= {int(least)}"
    )
    for name in _held(intake, "user_id", "indicators"):
        gone = intake.value(f"DELETE FROM {name} WHERE user_id NOT IN (FROM active)")
        if name in TABLES and TABLES[name].holds_events:
            intake.tally.skip(TOO_QUIET, gone)


def keep_only(intake: Intake, column: str, named_in: tuple[str, ...]) -> None:
    """Drop the rows that name a thing which none of the tables `named_in` has in `column`."""
    intake.db.execute(
        f"CREATE OR REPLACE TABLE kept AS SELECT DISTINCT id "
        f"FROM ({_named(intake, column, named_in)})"
    )
    for table in TABLES.values():
        for other in table.ids:
            is_alike = KIND_OF_COLUMN[other] == KIND_OF_COLUMN[column]
            if is_alike and table.name not in named_in and intake.has(table.name):
                intake.db.execute(f"DELETE FROM {table.name} WHERE {other} NOT IN (FROM kept)")


def write_files(intake: Intake, draft: Path, leave_out: set[str]) -> None:
    """Write each table that has rows."""
    for name in (*TABLES, "indicators"):
        if intake.size(name) and name not in leave_out:
            rows = _rows(intake, TABLES[name]) if name in TABLES else f"FROM {name}"
            intake.tally.wrote[f"{name}.csv"] = copy(intake, rows, draft / f"{name}.csv", "csv")


def copy(intake: Intake, rows: str, path: Path, form: str) -> int:
    """Write the result of a query, and return its number of rows."""
    try:
        return intake.value(f"COPY ({rows}) TO ? (FORMAT {form})", str(path.resolve()))
    except duckdb.IOException as error:
        raise OSError(str(error)) from error


def _rows(intake: Intake, table: Table) -> str:
    held = [column for column in table.columns if column in intake.columns(table.name)]
    if table.holds_events:
        return f"SELECT {', '.join(map(_quoted, held))} FROM {table.name}"
    # Any other table says each thing once: of two rows with the same ids, the first wins.
    rest = [
        f"arg_min({column}, rowid) FILTER ({column}::VARCHAR <> '') AS {column}"
        for column in held[len(table.ids) :]
        if intake.value(f"SELECT count(nullif({column}::VARCHAR, '')) FROM {table.name}")
    ]
    keys = ", ".join(table.ids)
    return (
        f"SELECT {', '.join([keys, *rest])} FROM {table.name} GROUP BY {keys} ORDER BY min(rowid)"
    )


def _held(intake: Intake, column: str, *others: str) -> list[str]:
    names = (*TABLES, *others)
    return [name for name in names if intake.has(name) and column in intake.columns(name)]


def _named(intake: Intake, column: str, tables: tuple[str, ...]) -> str:
    selects = [f"SELECT {column} AS id FROM {name}" for name in tables if intake.has(name)]
    return " UNION ALL ".join(selects) or "SELECT '' AS id WHERE false"


def _quoted(column: str) -> str:
    return f'"{column}"'
