"""Open edX tracking logs, with course exports for what the logs lack."""

import json

from data_pipeline.base.messages import counted, log, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.importers import event_tables, log_events, olx, openedx_ids, outlines, sites
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.json_logs import TEXT, RecordFormat, read_records
from data_pipeline.importers.openedx_files import tracking_logs
from data_pipeline.importers.openedx_ids import course_family, course_run

_DETAIL = {
    **dict.fromkeys(("id", "module_id", "problem_id", "success", "user_id", "course_id"), TEXT),
    **dict.fromkeys(("grade", "max_grade"), "DOUBLE"),
}
_EVENTS = RecordFormat(
    "Open edX events",
    {
        **dict.fromkeys(("event_type", "event_source", "time", "event", "host"), TEXT),
        **dict.fromkeys(("name", "timestamp", "data"), TEXT),  # the newer spelling of those
        "context": dict.fromkeys(("user_id", "course_id", "event_source"), TEXT),
    },
    sign="event_type IS NOT NULL OR (name IS NOT NULL AND context IS NOT NULL)",
    kind="""CASE coalesce(event_type, name)
        WHEN 'play_video' THEN 'view'
        WHEN 'edx.video.played' THEN 'view'
        WHEN 'problem_check' THEN 'answer'
        WHEN 'edx.course.enrollment.activated' THEN 'enrolment'
        WHEN 'edx.course.enrollment.deactivated' THEN 'unenrolment'
        WHEN 'edx.course.grade.passed.first_time' THEN 'pass'
        WHEN 'edx.course.grade.now_passed' THEN 'pass'
        WHEN 'edx.certificate.created' THEN 'pass'
        WHEN 'edx.course.grade.now_failed' THEN 'fail'
    END""",
    rows=f"""
        SELECT line, kind, user_id, course_id, timestamp, host,
            CASE WHEN is_of_course THEN course_id ELSE {openedx_ids.block_name("item")} END
                AS item_id,
            (success = 'correct')::TINYINT AS correct,
            {event_tables.credit("share")} AS credit,
            CASE WHEN kind = 'answer' AND source <> 'server'
                    THEN 'problem_check from the browser, which doubles the server''s'
                WHEN coalesce(user_id, '') = '' THEN 'event has no user id'
                WHEN kind = 'answer' AND coalesce(success, '') NOT IN ('correct', 'incorrect')
                    THEN 'problem_check has no result'
            END AS skip
        FROM (
            SELECT line, kind, timestamp, source, host,
                kind NOT IN ('view', 'answer') AS is_of_course,
                -- The context of an enrolment or a result may be a member of staff.
                CASE WHEN is_of_course THEN detail.user_id ELSE context.user_id END AS given_id,
                if(suffix(given_id, '.0'), given_id[:-3], given_id) AS user_id,
                nullif(
                    CASE WHEN is_of_course THEN coalesce(detail.course_id, context.course_id)
                    ELSE context.course_id END, ''
                ) AS course_id,
                coalesce(detail.problem_id, detail.id, detail.module_id) AS item,
                CASE WHEN kind = 'answer' THEN detail.success END AS success,
                CASE WHEN kind = 'answer' THEN detail.grade / detail.max_grade END AS share
            FROM (
                SELECT line, kind, context, host, coalesce(time, timestamp) AS timestamp,
                    coalesce(event_source, context.event_source) AS source,
                    try(json_transform(
                        CASE WHEN coalesce(event, data) ^@ '{{' THEN coalesce(event, data) END,
                        '{json.dumps(_DETAIL)}'
                    )) AS detail
                FROM records
            )
        )""",
)
# Whether a row of `outline` describes the course `wanted`. Before 2018, Studio named every
# exported run "course".
_DESCRIBES = f"""{course_family("outline.course_id")} = {course_family("wanted")} AND (
    {course_run("outline.course_id")} = {course_run("wanted")}
    OR suffix(outline.course_id, '+course')
)"""
# The outline under the ids that the logs have for its courses. An export that names its run
# comes before one that does not, and dates hold only for the one run that they were set for.
_SYLLABUS = f"""CREATE OR REPLACE TABLE syllabus AS
    WITH matches AS (
        SELECT course_id, wanted, wanted ^@ 'ccx-v1:' AS is_custom,
            {course_run("course_id")} = {course_run("wanted")} AS is_named
        FROM (SELECT DISTINCT course_id FROM outline) AS outline
        JOIN (SELECT DISTINCT course_id AS wanted FROM events) ON {_DESCRIBES}
        QUALIFY is_named = max(is_named) OVER (PARTITION BY wanted)
    ), runs AS (
        SELECT *, NOT is_custom AND (
            is_named OR count(*) FILTER (NOT is_custom) OVER (PARTITION BY course_id) = 1
        ) AS has_dates
        FROM matches
    )
    SELECT outline.* REPLACE (
        coalesce(wanted, course_id) AS course_id,
        {", ".join(f"if(coalesce(has_dates, true), {d}, NULL) AS {d}" for d in outlines.DATES)}
    )
    FROM outline LEFT JOIN runs USING (course_id)"""
# A page gives way to any other block of its name, so that no id in the logs changes for it.
_SEPARATE_PAGES = f"""UPDATE syllabus
    SET item_id = {course_family("course_id")} || '/html/' || item_id
    WHERE kind = 'page' AND item_id IN (
        SELECT item_id FROM syllabus GROUP BY 1
        HAVING count(DISTINCT kind) > 1 OR count(DISTINCT {course_family("course_id")}) > 1
        UNION SELECT item_id FROM events
    )"""

# An unpublished video is listed only if the logs have a view of it, as in a preview.
_VIEWED_DRAFTS = """
    DELETE FROM syllabus WHERE kind = 'draft' AND item_id NOT IN (SELECT item_id FROM events);
    UPDATE syllabus SET kind = 'view' WHERE kind = 'draft'"""
# A problem that its course's export lacks was deleted, or is for staff.
_STRAY_PROBLEMS = """UPDATE course_questions AS listed SET offered = false
    WHERE course_id IN (SELECT course_id FROM syllabus) AND NOT EXISTS (
        FROM syllabus WHERE (course_id, item_id) = (listed.course_id, listed.question_id)
    )"""
# The site of a course is the host that most of its events name. Previews have one of their own.
_HOSTS = r"""FROM (
        SELECT course_id, host, count(*) AS events FROM rows
        WHERE kind IN ('view', 'answer') GROUP BY ALL
    ) WHERE regexp_full_match(host, '[\w-]+(\.[\w-]+)+(:\d+)?')
        AND NOT regexp_matches(host, '(?i)^(preview|studio|cms)[.-]')"""


def read(job: ImportJob) -> None:
    exports = [olx.read_outlines(export, job.encoding) for export in job.structure]
    outlines.store(job, [course for export in exports for course in export])
    if chosen := job.selection.courses:
        job.value(
            "DELETE FROM outline WHERE NOT EXISTS "
            f"(FROM (SELECT unnest(?::VARCHAR[]) AS wanted) WHERE {_DESCRIBES})",
            list(chosen),
        )
    if not job.sources:
        described = f"SELECT count(*) FROM outline, (SELECT ? AS wanted) WHERE {_DESCRIBES}"
        job.selection.courses_seen.update(one for one in chosen if job.value(described, one))
        job.selection.courses_seen.update(
            item.course_id for export in exports for course in export for item in course
        )
    job.db.execute("CREATE TABLE hosts (course_id VARCHAR, host VARCHAR, events BIGINT)")
    for rows in read_records(job, tracking_logs(job), _EVENTS):
        job.store("hosts", job.query(_HOSTS, rows=rows))
        log_events.add(job, rows.drop_columns("host"))


def derive(job: ImportJob) -> None:
    job.db.execute(_SYLLABUS)
    job.db.execute(_VIEWED_DRAFTS)
    openedx_ids.separate_namesakes(job, "item_id", ("events", "syllabus"), "kind <> 'page'")
    job.db.execute(_SEPARATE_PAGES)
    openedx_ids.separate_namesakes(job, "concept_id", ("syllabus",))
    if job.size("syllabus"):
        _warn_of_strays(job)
        event_tables.derive(job, _exported_tables())
        outlines.place_strays(job)
        job.db.execute(_STRAY_PROBLEMS)
        outlines.report_unoffered(job)
    else:
        log.info(
            "The logs hold no titles, order or concepts. "
            f"A course export adds them: {parameter('structure', 'course.tar.gz')}."
        )
        event_tables.derive(job)
    _add_links(job)


def _add_links(job: ImportJob) -> None:
    pages = "SELECT item_id FROM syllabus WHERE kind = 'page'"
    block_type = f"if(video_id IN ({pages}), 'html', 'video')"
    outlines.add_links(job, _links(job.site, "course_videos", "video_id", block_type))
    if job.size("syllabus"):  # only an export's subsections are ever listed by their problems
        links = _links(job.site, "course_questions", "question_id", "'problem'")
        job.db.execute(
            f"""ALTER TABLE course_questions ADD url VARCHAR;
            UPDATE course_questions AS listed SET url = links.url FROM ({links}) AS links
            WHERE (listed.course_id, listed.question_id) = (links.course_id, links.question_id)"""
        )


def _links(site: str | None, table: str, column: str, block_type: str) -> str:
    """A query for the address at which each course shows the blocks in a table's id `column`."""
    key = openedx_ids.block_key("course_id", "type", f"split_part({column}, '/', -1)")
    return rf"""
        WITH sites AS (
            SELECT course_id, 'https://' || arg_max(host, (events, host)) AS site
            FROM (SELECT course_id, host, sum(events) AS events FROM hosts GROUP BY ALL) GROUP BY 1
        ), only_site AS (
            SELECT min(site) FROM sites HAVING min(site) = max(site)
        ), blocks AS (
            SELECT DISTINCT course_id, {column}, {block_type} AS type
            FROM {table} WHERE NOT regexp_matches(course_id || {column}, '[\pZ\pC?#%\\]')
        )
        SELECT course_id, {column},
            coalesce({sites.literal(site)}, site, (FROM only_site))
                || '/courses/' || course_id || '/jump_to/' || {key} AS url
        FROM blocks LEFT JOIN sites USING (course_id)"""


def _exported_tables() -> dict[str, str]:
    # No log shows that a page was read, so a subsection of pages alone could never be met.
    logged = "FROM syllabus WHERE kind <> 'page' AND concept_id IS NOT NULL"
    subsections = {
        "concepts": f"concept_id, concept_name AS name, section AS description {logged}",
        "course_concepts": f"course_id, concept_id {logged}",
        "video_concepts": f"item_id AS video_id, concept_id {logged} AND kind = 'view'",
        "question_concepts": f"item_id AS question_id, concept_id {logged} AND kind = 'answer'",
    }
    queries = {name: outlines.in_order(rows) for name, rows in subsections.items()}
    return outlines.catalogue_tables() | queries


def _warn_of_strays(job: ImportJob) -> None:
    outside = job.value(
        "SELECT count(*) FROM events WHERE kind IN ('view', 'answer') "
        "AND item_id NOT IN (SELECT item_id FROM syllabus)"
    )
    if outside:
        warn(
            f"{counted(outside, 'event')} on videos or problems that no course export has: those "
            f"are kept, but share no concept with others. Give {parameter('structure')} an export "
            "of each course."
        )
