"""Making the rows that an import gathered fit the rules of a data folder."""

from data_pipeline.base.messages import warn
from data_pipeline.importers.job import ImportJob
from data_pipeline.tables.schema import KIND_OF_COLUMN, TABLES

UNORDERED = 0  # the position of every video of a course whose order is not known


def settle_times(job: ImportJob) -> None:
    """Give each table of events a time in every row or in none, whichever loses less."""
    for name in _dated_events(job):
        undated = job.value(f"SELECT count(*) - count(timestamp) FROM {name}")
        if undated > job.size(name) / 2:
            job.db.execute(f"ALTER TABLE {name} DROP timestamp")
            note = " Its rows cannot be filtered by date." if job.selection.is_dated else ""
            warn(f"Most {name} have no readable time, so the table is undated.{note}")
        elif undated:
            job.db.execute(f"DELETE FROM {name} WHERE timestamp IS NULL")
            job.summary.skip(f"{name}: no readable time", undated)


def settle_positions(job: ImportJob) -> None:
    """Mark a source that gives no order of videos, or its rows would be read as a syllabus."""
    if job.has("course_videos") and "position" not in job.columns("course_videos"):
        job.db.execute(f"ALTER TABLE course_videos ADD position BIGINT DEFAULT {UNORDERED}")


def keep_only(job: ImportJob, column: str, named_in: tuple[str, ...]) -> None:
    """Drop the rows that name a thing which none of the tables `named_in` has in `column`."""
    job.db.execute(
        f"CREATE OR REPLACE TABLE kept AS SELECT DISTINCT id FROM ({_named(job, column, named_in)})"
    )
    for table in TABLES.values():
        for other in table.ids:
            is_alike = KIND_OF_COLUMN[other] == KIND_OF_COLUMN[column]
            if is_alike and table.name not in named_in and job.has(table.name):
                job.db.execute(f"DELETE FROM {table.name} WHERE {other} NOT IN (FROM kept)")


def _dated_events(job: ImportJob) -> list[str]:
    events = job.present(name for name in TABLES if TABLES[name].holds_events)
    return [name for name in events if "timestamp" in job.columns(name)]


def _named(job: ImportJob, column: str, tables: tuple[str, ...]) -> str:
    selects = [f"SELECT {column} AS id FROM {name}" for name in tables if job.has(name)]
    return " UNION ALL ".join(selects) or "SELECT '' AS id WHERE false"
