"""The events of a platform's logs, from which its tables are derived anew on every import."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import InputError, counted
from data_pipeline.base.parameters import parameter
from data_pipeline.importers.job import BAD_ID, ImportJob, usable_ids
from data_pipeline.tables import reading

_IMPOSSIBLE_TIME = "time is before 1990 or more than a year from now"
# What a log keeps in the journal, besides its tables.
STORED = ("events", "outline", "home_site", "hosts", "module_types")
REPEATED = "repeats an event already read"

_EVENTS = """CREATE TABLE IF NOT EXISTS events (
    kind VARCHAR,  -- view, answer, enrolment, unenrolment, pass, fail or void
    user_id VARCHAR,
    item_id VARCHAR,  -- the video, question, course or voided statement
    course_id VARCHAR,
    timestamp TIMESTAMP,
    correct TINYINT,
    event_id VARCHAR,  -- tells apart events that are otherwise equal
    sequence BIGINT,  -- orders a learner's events at one timestamp
    name VARCHAR,  -- of the item
    course_name VARCHAR,
    credit DOUBLE,  -- the mark of an answer, from 0 to 1
    site VARCHAR  -- in xAPI, the platform whose ids the row holds
)"""
# An event with an id is the same event whether or not its log shows the course.
_IDENTITY = "kind, user_id, item_id, timestamp, correct, coalesce(event_id, course_id)"
# Hashes find the few rows that may repeat, at a fraction of the cost of grouping them all.
_MERGE_REPEATS = f"""
    CREATE TABLE suspects AS
        SELECT hash({_IDENTITY}) AS digest FROM events GROUP BY 1 HAVING count(*) > 1;
    CREATE TABLE merged AS
        SELECT kind, user_id, item_id, max(course_id), timestamp, correct, max(event_id),
            max(sequence), max(name), max(course_name), max(credit), max(site)
        FROM events WHERE hash({_IDENTITY}) IN (FROM suspects) GROUP BY {_IDENTITY};
    DELETE FROM events WHERE hash({_IDENTITY}) IN (FROM suspects);
    INSERT INTO events FROM merged;
    DROP TABLE merged
"""


def start(job: ImportJob) -> None:
    job.db.execute(_EVENTS)


def add(job: ImportJob, rows: pa.Table) -> None:
    """Add the selected events. A void always counts, since what it withdraws may be selected."""
    for kind in pc.value_counts(rows["kind"]).to_pylist():
        job.summary.read[f"{kind['values']} events"] += kind["counts"]
    is_void = pc.equal(rows["kind"], "void")
    if pc.any(is_void).as_py():
        job.store("events", rows.filter(is_void).select(["kind", "item_id"]))
        rows = rows.filter(pc.invert(is_void))
    usable = usable_ids(rows["user_id"]) & usable_ids(rows["item_id"])
    job.summary.skip(BAD_ID, int((~usable).sum()))
    is_timely = reading.is_plausible(np.asarray(rows["timestamp"]))
    job.summary.skip(_IMPOSSIBLE_TIME, int((usable & ~is_timely).sum()))
    usable &= is_timely
    rows = rows if usable.all() else rows.filter(usable)
    rows = job.with_hashed_addresses(rows)
    job.store("events", job.selection.apply(rows, job.summary))


def add_earlier(job: ImportJob, files: dict[str, Path]) -> None:
    """Add the events and course outlines of the source's earlier imports."""
    if "events" in files:
        job.summary.read["events from earlier imports"] = job.value(
            "INSERT INTO events BY NAME FROM read_parquet(?)", str(files["events"])
        )
    if "home_site" in files:
        job.value("CREATE TABLE home_site AS FROM read_parquet(?)", str(files["home_site"]))
    for name in files.keys() & {"hosts", "module_types"}:
        job.value(f"INSERT INTO {name} FROM read_parquet(?) EXCEPT FROM {name}", str(files[name]))
    if "outline" in files:  # a new export replaces its course's old one
        job.value(
            "INSERT INTO outline BY NAME FROM read_parquet(?) "
            "WHERE course_id NOT IN (SELECT course_id FROM outline)",
            str(files["outline"]),
        )


def merge_repeats(job: ImportJob) -> None:
    """Count each event once."""
    before = job.size("events")
    job.db.execute(_MERGE_REPEATS)
    job.summary.skip(REPEATED, before - job.size("events"))


def check_same_kind(job: ImportJob, files: dict[str, Path]) -> None:
    """Refuse to replace a source's logs with only course exports, or those with only logs."""
    if "events" in files and not job.sources:
        lost = "activity"
    elif "outline" in files and "events" not in files and not job.structure:
        lost = "a course export"
    else:
        return
    raise InputError(
        f"{job.out} holds {lost} that this import would drop. Add {parameter('append', True)}, "
        "or choose another folder."
    )


def check_none_dropped(job: ImportJob, earlier: Path) -> None:
    """Refuse to replace appended events with fewer."""
    lost = job.value(
        f"SELECT count(*) FROM (SELECT {_IDENTITY} FROM read_parquet(?) "
        f"EXCEPT SELECT {_IDENTITY} FROM events)",
        str(earlier),
    )
    if lost:
        raise InputError(
            f"{job.out} was built by appending, and holds {counted(lost, 'event')} that this "
            f"import would drop. Add {parameter('append', True)}, or choose another folder."
        )
