"""Who passed and who did not, from logs that record passes as they happen.

Until a course ends, a learner with no pass has not failed, and passes alone would say that
everyone succeeds. So a course has outcomes only once it has ended, and only if somebody passed it.
"""

import pandas as pd

from data_pipeline.base.messages import counted, log
from data_pipeline.importers.job import ImportJob

_QUIET_DAYS = 60  # after which a course with no closing date has ended
_MOST_MISSING_DAYS = 30  # between the last event of the logs and a course's end

_ENDED = f"""CREATE OR REPLACE TABLE ended AS
    WITH passed AS (
        SELECT course_id, max(timestamp) AS last_event,
            min(timestamp) FILTER (kind = 'pass') AS first_pass
        FROM events WHERE course_id IN (SELECT course_id FROM events WHERE kind = 'pass') GROUP BY 1
    )
    SELECT course_id, greatest(coalesce(closes, last_event), first_pass) AS ends
    FROM passed LEFT JOIN closing USING (course_id)
    WHERE CASE WHEN closes IS NULL THEN last_event + INTERVAL {_QUIET_DAYS} DAY <= $1
        ELSE closes <= $1
            AND closes <= (SELECT max(timestamp) FROM events) + INTERVAL {_MOST_MISSING_DAYS} DAY
    END"""
# A learner's latest result decides. One who has none, and was there before the end, did not pass.
_OUTCOMES = """CREATE OR REPLACE TABLE outcomes AS
    WITH learners AS (
        SELECT user_id, course_id, ends,
            arg_max(kind = 'pass', (timestamp, kind)) FILTER (kind IN ('pass', 'fail')) AS passed,
            min(timestamp) FILTER (kind = 'pass') AS passed_at
        FROM events JOIN ended USING (course_id)
        GROUP BY ALL HAVING min(timestamp) <= ends OR passed
    )
    SELECT user_id, course_id, coalesce(passed, false) AS passed,
        CASE WHEN passed THEN passed_at ELSE least("left", ends) END AS timestamp
    FROM learners LEFT JOIN enrollments USING (user_id, course_id) ORDER BY course_id, user_id"""


def derive(job: ImportJob) -> None:
    """Make `outcomes` from the events, once `courses` and `enrollments` are made."""
    courses = job.value("SELECT count(DISTINCT course_id) FROM events WHERE kind = 'pass'")
    if not courses:
        return
    closes = "max(closes)" if "closes" in job.columns("courses") else "NULL::TIMESTAMP"
    job.db.execute(
        f"CREATE OR REPLACE TABLE closing AS SELECT course_id, {closes} AS closes "
        "FROM courses GROUP BY 1"
    )
    now = pd.Timestamp.now("UTC").tz_localize(None)
    if job.selection.until is not None:
        now = min(now, pd.Timestamp(job.selection.until))
    job.db.execute(_ENDED, [now.to_pydatetime()])
    job.db.execute(_OUTCOMES)
    if running := courses - job.size("ended"):
        log.info(
            f"The logs have passes in {counted(running, 'course')} whose end they do not reach. "
            "Outcomes are written once they do."
        )
