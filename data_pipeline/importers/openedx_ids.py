"""Open edX's keys as the ids of a data folder, for its tracking logs and its xAPI alike.

Most functions take an SQL expression and return one.
"""

from data_pipeline.base.messages import counted, log
from data_pipeline.importers.job import ImportJob

COURSE_KEY = r"(?:course|ccx)-v1:[^/?#]+|[^/?#:]+/[^/?#:]+/[^/?#:]+"
BLOCK_KEY = r"(?:ccx-)?block-v1:[^?#]*\+type@[^/?#]+|i4x://[^?#]+"


def block_name(key: str) -> str:
    """The name that a block has in every run of its course."""
    last_part = (
        f"CASE WHEN {key} ^@ 'block-v1:' OR {key} ^@ 'ccx-block-v1:' "
        f"THEN split_part({key}, '@', -1) "
        f"WHEN {key} ^@ 'i4x:' THEN split_part({key}, '/', -1) ELSE {key} END"
    )
    return (
        f"CASE WHEN contains({key}, 'i4x-') "
        f"THEN regexp_replace({last_part}, '^i4x-.+?-video-', '') ELSE {last_part} END"
    )


def block_key(course: str, kind: str, name: str) -> str:
    """The full key of a block in one run of its course."""
    return (
        f"CASE WHEN contains({course}, '-v1:') "
        f"THEN regexp_replace(replace({course}, 'ccx-v1:', 'ccx-course-v1:'), 'course-v1:', "
        f"'block-v1:') || '+type@' || {kind} || '+block@' || {name} "
        f"ELSE 'i4x://' || nullif(regexp_extract({course}, '^[^/]+/[^/]+/'), '') "
        f"|| {kind} || '/' || {name} END"
    )


def course_of_block(key: str) -> str:
    """The course key within a block's key, or NULL. Ralph wraps it in `course-v1:` twice."""
    run = rf"regexp_extract({key}, 'block-v1:(?:course-v1:)?([^:]+?)(-course-v1:)?\+type@', 1)"
    return (
        f"CASE WHEN {key} ^@ 'ccx-' THEN 'ccx-v1:' WHEN contains({run}, '/') THEN '' "
        f"ELSE 'course-v1:' END || nullif({run}, '')"
    )


def course_family(key: str) -> str:
    """`Org+Course`, which the runs of a course share."""
    return _leading_parts(key, r"[^:+]*\+[^+]*")


def course_run(key: str) -> str:
    """`Org+Course+Run`, however the key is spelled. A custom course (CCX) has its original's."""
    return _leading_parts(key, r"[^:+]*\+[^+]*\+[^+]*")


def separate_namesakes(
    job: ImportJob, column: str, tables: tuple[str, ...], condition: str = "true"
) -> None:
    """Put `Org+Course/` before a name that several courses use, in rows that meet `condition`.

    Studio's hashes are unique, but two courses may each call a block `intro`.
    """
    family = course_family("course_id")
    named = " UNION ".join(
        f"SELECT DISTINCT {column} AS name, course_id FROM {table} "
        f"WHERE kind IN ('view', 'answer') AND {condition}"
        for table in tables
    )
    job.db.execute(
        f"CREATE OR REPLACE TABLE namesakes AS SELECT name FROM ({named}) "
        r"WHERE NOT regexp_full_match(name, '(.*\|)?[0-9a-f]{32}') "
        f"GROUP BY name HAVING count(DISTINCT nullif({family}, '')) > 1"
    )
    if count := job.size("namesakes"):
        log.info(
            f"Different courses use the same name for {counted(count, 'block')}. "
            "Those are written as Org+Course/name."
        )
        for table in tables:
            job.db.execute(
                f"UPDATE {table} SET {column} = {family} || '/' || {column} "
                f"WHERE {column} IN (FROM namesakes) AND course_id IS NOT NULL AND {condition}"
            )


def _leading_parts(key: str, pattern: str) -> str:
    without_site = f"split_part({key}, '|', -1)"
    return f"regexp_extract(replace({without_site}, '/', '+'), '{pattern}')"
