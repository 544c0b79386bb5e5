"""xAPI statements from a learning record store."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import counted, printable
from data_pipeline.importers import event_tables, log_events, xapi_ids
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.json_logs import read_records
from data_pipeline.importers.sources import LOG_NAMES, source_files
from data_pipeline.importers.xapi_ids import normalise
from data_pipeline.importers.xapi_statements import EVALUATED, QUESTION, STATEMENTS

__all__ = ["derive", "normalise", "read"]

_MOST_VERBS_LISTED = 60
_PART_OF_PROBLEM = f"verb {EVALUATED}: a problem counts once, whatever its number of questions"


def read(job: ImportJob) -> None:
    _resolve_chosen_courses(job)
    other_verbs: Counter[str] = Counter()
    for rows in read_records(job, source_files(job, LOG_NAMES), STATEMENTS):
        for verb in pc.value_counts(rows["other_verb"].drop_null()).to_pylist():
            other_verbs[verb["values"]] += verb["counts"]
        events = rows.filter(pc.is_null(rows["other_verb"])).drop_columns("other_verb")
        if job.selection.courses:  # they are chosen by id, which cannot wait for `normalise`
            events = job.query(xapi_ids.with_platform_ids("batch"), batch=events)
        log_events.add(job, events)
    for verb, count in other_verbs.most_common(_MOST_VERBS_LISTED):
        job.summary.skip(f"verb {printable(verb)}", count)
        del other_verbs[verb]
    job.summary.skip(counted(len(other_verbs), "rarer verb"), other_verbs.total())


def derive(job: ImportJob) -> None:
    settle_statements(job)
    event_tables.derive(job)


def settle_statements(job: ImportJob) -> None:
    """Leave one event for each thing that the statements say was done."""
    _drop_questions(job)  # first, or those of a voided problem would stand in for it
    # A void has no event_id here, so it cannot itself be voided.
    voided = "DELETE FROM events WHERE event_id IN (SELECT item_id FROM events WHERE kind = 'void')"
    job.summary.skip("statement was voided", job.value(voided))
    repeated = """DELETE FROM events WHERE rowid IN (
        SELECT rowid FROM events
        WHERE event_id IN (SELECT event_id FROM events GROUP BY 1 HAVING count(*) > 1)
        QUALIFY row_number() OVER (
            PARTITION BY event_id
            ORDER BY timestamp, user_id, item_id, kind, credit IS NULL, correct
        ) > 1
    )"""
    job.summary.skip(log_events.REPEATED, job.value(repeated))
    _join_questions(job)
    xapi_ids.separate_namesakes(job)


def _resolve_chosen_courses(job: ImportJob) -> None:
    """Let `--course` take a course's URL as well as its id."""
    if job.selection.courses:
        urls = pa.array(job.selection.courses)
        chosen = pa.table(dict.fromkeys(("item_id", "course_id", "user_id", "site"), urls))
        resolved = job.query(xapi_ids.with_platform_ids("chosen"), chosen=chosen)
        job.selection.courses = tuple(resolved["course_id"].to_pylist())


def _drop_questions(job: ImportJob) -> None:
    """Drop the statements for a problem's questions, where the whole problem has one."""
    dropped = job.value(
        f"""DELETE FROM events WHERE sequence = {QUESTION} AND EXISTS (
            FROM events AS whole WHERE whole.kind = 'answer' AND whole.sequence IS NULL
                AND whole.user_id = events.user_id AND whole.item_id = events.item_id
                AND whole.timestamp = events.timestamp
        )"""
    )
    job.summary.skip(_PART_OF_PROBLEM, dropped)


def _join_questions(job: ImportJob) -> None:
    """Make one answer of a problem's questions, where the store lacks the problem's statement."""
    questions = f"FROM events WHERE sequence = {QUESTION}"
    job.db.execute(
        f"""CREATE OR REPLACE TABLE problems AS
            SELECT kind, user_id, item_id, timestamp, max(course_id) AS course_id,
                max(site) AS site, min(correct) AS correct,
                coalesce(max(credit), avg(correct)) AS credit
            {questions} GROUP BY ALL"""
    )
    joined = job.value(f"DELETE {questions}") - job.value(
        "INSERT INTO events BY NAME FROM problems"
    )
    job.summary.skip(_PART_OF_PROBLEM, joined)
