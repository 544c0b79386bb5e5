"""The tables that a platform's events give."""

from collections.abc import Mapping

from data_pipeline.importers import outcomes
from data_pipeline.importers.finishing import UNORDERED
from data_pipeline.importers.job import ImportJob

_IN_ORDER = "ORDER BY timestamp, user_id, sequence, item_id, course_id, correct"


def derive(job: ImportJob, known: Mapping[str, str] | None = None) -> None:
    """Make the tables that events give. The rows of a table's query in `known` come first."""
    has_marks = job.value("SELECT count(credit) FROM events WHERE kind = 'answer'")
    marks = ", coalesce(credit, correct) AS credit" if has_marks else ""
    statements = {
        "views": f"SELECT user_id, item_id AS video_id, timestamp FROM events "
        f"WHERE kind = 'view' {_IN_ORDER}",
        "answers": f"SELECT user_id, item_id AS question_id, correct, timestamp{marks} FROM events "
        f"WHERE kind = 'answer' {_IN_ORDER}",
        "enrollments": _ENROLLED,
        "course_videos": f"SELECT DISTINCT course_id, item_id AS video_id, {UNORDERED} AS position "
        "FROM events WHERE kind = 'view' AND course_id IS NOT NULL ORDER BY ALL",
        "course_questions": "SELECT DISTINCT course_id, item_id AS question_id "
        "FROM events WHERE kind = 'answer' AND course_id IS NOT NULL ORDER BY ALL",
        "videos": _titles("item_id AS video_id", "name", "name", "kind = 'view'"),
        "questions": _titles("item_id AS question_id", "name", "text", "kind = 'answer'"),
        "courses": _titles("course_id", "course_name", "name", "course_id IS NOT NULL"),
    }
    for name, rows in (known or {}).items():
        rest = f" UNION ALL BY NAME ({statements[name]})" if name in statements else ""
        statements[name] = f"({rows}){rest}"
    for name, rows in statements.items():
        job.db.execute(f"CREATE OR REPLACE TABLE {name} AS {rows}")
    outcomes.derive(job)


def credit(share: str) -> str:
    """SQL for a share of the full mark as a credit: from 0 to 1, or NULL if it is no number."""
    return f"CASE WHEN isfinite({share}) THEN least(greatest({share}, 0), 1) END"


# The latest event decides. An enrolment dates from the learner's last return, or from their first
# event in the course if the logs show only that they left.
_ENROLLED = """
    WITH changes AS (
        SELECT *, (timestamp, coalesce(sequence, 0), kind) AS place
        FROM events WHERE kind IN ('enrolment', 'unenrolment')
    ), with_last AS (
        SELECT *, max(place) FILTER (kind = 'enrolment') OVER (PARTITION BY user_id, item_id)
            AS last_joined
        FROM changes
    ), since_returning AS (
        FROM with_last QUALIFY coalesce(
            place > max(place) FILTER (kind = 'unenrolment' AND place < last_joined)
                OVER (PARTITION BY user_id, item_id),
            true
        )
    ), stays AS (
        SELECT user_id, item_id AS course_id,
            min(timestamp) FILTER (kind = 'enrolment') AS joined,
            min(timestamp) FILTER (kind = 'unenrolment') AS "left"
        FROM since_returning GROUP BY ALL
    ), first_events AS (
        SELECT user_id, course_id, min(timestamp) AS began FROM events
        SEMI JOIN (FROM stays WHERE joined IS NULL) USING (user_id, course_id) GROUP BY ALL
    )
    SELECT user_id, course_id, coalesce(joined, began, "left") AS timestamp, "left"
    FROM stays LEFT JOIN first_events USING (user_id, course_id)
    ORDER BY timestamp, user_id, course_id
"""


def _titles(key: str, source: str, column: str, condition: str) -> str:
    return (
        f"SELECT {key}, arg_max({source}, (timestamp, {source})) AS {column} FROM events "
        f"WHERE {condition} AND {source} <> '' GROUP BY 1 ORDER BY 1"
    )
