"""The Open University Learning Analytics Dataset (Kuzilek et al. 2017)."""

import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import warn
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.sources import find, wrong_source
from data_pipeline.tables import reading

PASS_MARK = 40
FULL_MARK = 100
_COURSE = ("code_module", "code_presentation")
# The text columns and the numeric columns that are read from each file.
_FILES = {
    "courses": (_COURSE, ("module_presentation_length",)),
    "vle": ((*_COURSE, "id_site", "activity_type"), ()),
    "assessments": ((*_COURSE, "id_assessment", "assessment_type"), ("date",)),
    "studentRegistration": ((*_COURSE, "id_student"), ("date_registration", "date_unregistration")),
    "studentInfo": ((*_COURSE, "id_student", "final_result"), ()),
    "studentAssessment": (
        ("id_assessment", "id_student"),
        ("date_submitted", "is_banked", "score"),
    ),
    "studentVle": ((*_COURSE, "id_student", "id_site"), ("date", "sum_click")),
}
_OPTIONAL = {
    "assessments": ("date",),
    "courses": ("module_presentation_length",),
    "studentRegistration": ("date_unregistration",),
    "studentInfo": ("final_result",),
}
# Days count from the start of a presentation: February for B and October for J. The day is not
# given, so the first is taken.
_MACROS = """
    CREATE MACRO course(module, presentation) AS module || '-' || presentation;
    CREATE MACRO dated(presentation, days) AS try(
        make_timestamp(presentation[:4]::INT, ord(presentation[5]) - ord('A') + 1, 1, 0, 0, 0)
        + to_days(days::INT)
    )
"""
_COURSE_ID = "course(code_module, code_presentation) AS course_id"
_INDICATORS = """
    CREATE TABLE indicators AS
    SELECT user_id, count(score) FILTER (NOT is_exam) AS assignments_done,
        round(avg(score) FILTER (NOT is_exam), 4) AS mean_assignment_score,
        round(avg(score) FILTER (is_exam), 4) AS mean_exam_score,
        coalesce(sum(clicks), 0)::BIGINT AS activity
    FROM work GROUP BY user_id ORDER BY length(user_id), user_id
"""


def read(job: ImportJob) -> None:
    present = {name for name in _FILES if _store(job, name)}
    if not {"assessments", "studentAssessment"} <= present and "studentVle" not in present:
        raise wrong_source(job, "has neither studentVle.csv nor the two files of assessments")
    if absent := [f"{name}.csv" for name in _FILES if name not in present]:
        warn(f"The source lacks {', '.join(absent)}.")
    job.db.execute(_MACROS)
    job.db.execute(
        "CREATE TABLE work (user_id VARCHAR, score DOUBLE, is_exam BOOLEAN, clicks DOUBLE)"
    )
    title = "code_module || ' ' || code_presentation"
    if "courses" in present:
        courses = job.query(
            f"""SELECT {_COURSE_ID}, {title} AS name, dated(code_presentation, 0) AS opens,
                dated(code_presentation, module_presentation_length + 1) - INTERVAL 1 SECOND
                AS closes
            FROM raw_courses"""
        )
        job.add("courses", courses)
    if "vle" in present:
        sites = job.query(
            f"SELECT {_COURSE_ID}, id_site AS video_id, activity_type || ' ' || id_site AS name "
            "FROM raw_vle"
        )
        job.add("videos", sites)
        job.add("course_videos", sites)
    if "studentRegistration" in present:
        _add_work(
            job,
            "enrollments",
            f"SELECT id_student AS user_id, {_COURSE_ID}, dated(code_presentation, "
            "coalesce(date_registration, 0)) AS timestamp, "
            'dated(code_presentation, date_unregistration) AS "left" FROM raw_studentRegistration',
        )
    if {"studentInfo", "courses", "studentRegistration"} <= present:
        _add_outcomes(job)
    if {"assessments", "studentAssessment"} <= present:
        _add_assessments(job, title)
    if "studentVle" in present:
        _add_visits(job)
    job.db.execute(_INDICATORS)


def _add_outcomes(job: ImportJob) -> None:
    """A result is known when its presentation ends, or when the student withdraws."""
    results = job.query(
        f"""SELECT id_student AS user_id, course_id,
            lower(final_result) IN ('pass', 'distinction') AS passed,
            coalesce(
                if(lower(final_result) = 'withdrawn',
                    dated(code_presentation, date_unregistration), NULL),
                closes
            ) AS timestamp
        FROM (SELECT *, {_COURSE_ID}, rowid AS number FROM raw_studentInfo)
        LEFT JOIN raw_studentRegistration USING (code_module, code_presentation, id_student)
        LEFT JOIN courses USING (course_id)
        WHERE lower(final_result) IN ('pass', 'distinction', 'fail', 'withdrawn')
        ORDER BY number"""
    )
    job.summary.skip("student has no final result", job.size("raw_studentInfo") - len(results))
    job.add("outcomes", results)


def _add_assessments(job: ImportJob, title: str) -> None:
    questions = job.query(
        f"SELECT {_COURSE_ID}, id_assessment AS question_id, "
        f"{title} || ' ' || assessment_type AS text, "
        "dated(code_presentation, date) AS due FROM raw_assessments"
    )
    job.add("questions", questions)
    job.add("course_questions", questions)
    for reason, condition in {
        "result was carried over from an earlier presentation": "is_banked = 1",
        "result has no score": "score IS NULL",
        "result is for an unknown assessment": (
            "id_assessment NOT IN (SELECT id_assessment FROM raw_assessments)"
        ),
    }.items():
        dropped = job.value(f"DELETE FROM raw_studentAssessment WHERE {condition}")
        job.summary.skip(reason, dropped)
    _add_work(
        job,
        "answers",
        f"""SELECT id_student AS user_id, id_assessment AS question_id, {_COURSE_ID},
            (score >= {PASS_MARK})::TINYINT AS correct, score / {FULL_MARK} AS credit,
            score, assessment_type = 'Exam' AS is_exam,
            dated(code_presentation, date_submitted) AS timestamp
        FROM raw_studentAssessment JOIN raw_assessments USING (id_assessment)
        ORDER BY timestamp, user_id, question_id""",
    )


def _add_visits(job: ImportJob) -> None:
    merged = 0
    # A presentation at a time, which bounds the memory.
    courses = job.db.sql(f"SELECT DISTINCT {', '.join(_COURSE)} FROM raw_studentVle ORDER BY ALL")
    for module, presentation in courses.fetchall():
        merged += _add_work(
            job,
            "views",
            f"""SELECT id_student AS user_id, id_site AS video_id, {_COURSE_ID},
                dated(code_presentation, date) AS timestamp, sum(sum_click) AS clicks
            FROM raw_studentVle SEMI JOIN chosen USING (code_module, code_presentation)
            GROUP BY ALL ORDER BY timestamp, user_id, video_id""",
            chosen=pa.table(dict(zip(_COURSE, ([module], [presentation]), strict=True))),
        )
    job.summary.skip("row repeats a student, site and day", job.size("raw_studentVle") - merged)


def _add_work(job: ImportJob, table: str, sql: str, **tables: pa.Table) -> int:
    """Add learners' rows to a table and to what the indicators are made from."""
    rows = job.query(sql, **tables)
    kept = job.add(table, rows)
    wanted = job.columns("work")
    job.store("work", kept.select([name for name in wanted if name in kept.column_names]))
    return len(rows)


def _store(job: ImportJob, name: str) -> bool:
    """Copy a file's columns into the database, if the source has it."""
    if (path := find(job, name)) is None:
        return False
    texts, numeric = _FILES[name]
    optional = _OPTIONAL.get(name, ())
    required = [column for column in (*texts, *numeric) if column not in optional]
    for cells in job.table_batches(path, *required, optional=optional):
        columns = {column: cells.text(column) for column in texts}
        for column in numeric:
            values, stray = reading.try_numbers(cells, column)
            is_missing = pc.is_in(cells.text(column), pa.array(["?", "NA"]))
            cells.refuse(pc.and_not(stray, is_missing), column, "is not a number. Correct it.")
            if column == "score":
                outside = (values < 0) | (values > FULL_MARK)
                cells.refuse(outside, column, f"is not from 0 to {FULL_MARK}. Correct it.")
            columns[column] = pa.array(values, from_pandas=True)
        job.store(f"raw_{name}", pa.table(columns))
    return True
