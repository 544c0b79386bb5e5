"""Moodle's log report, as downloaded from Reports > Logs, with course backups."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import InputError
from data_pipeline.importers import (
    event_tables,
    log_events,
    moodle_backup,
    outlines,
    sites,
    teaching,
)
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.moodle_times import log_times
from data_pipeline.importers.sources import REPORT_NAMES, source_files
from data_pipeline.tables import reading

# Headers are translated, but the columns keep their distance from Description.
_BEFORE_DESCRIPTION = {"Description": 0, "Event context": 3, "Time": 6, "Course": 7}
_EVENTS = r"""
    WITH found AS (
        SELECT *,
            -- Of two courses, as when an old one is restored to a new one, the row is in the last.
            regexp_extract(description, '.*course with (?:the )?id ''(\d+)''', 1) AS named_course,
            description LIKE '% viewed the course with id %' AS is_visit,
            regexp_extract(
                description,
                '^The user with id ''(\d+)'' (viewed the ''\w+'' activity'
                '|has (?:started|submitted) the (?:attempt|submission) with id ''\d+'' for the \w+'
                '|(?:created|updated) an? [a-z ]+ submission .* in the assignment'
                ') with (?:the )?course module id ''(\d+)''',
                ['user_id', 'action', 'module']
            ) AS seen,
            regexp_extract(description, '^The user with id ''(\d+)'' completed the course ', 1)
                AS finisher,
            -- The first id is whoever made the change; the second is the learner.
            regexp_extract(
                description,
                '^The user with id ''-?\d+'' (un)?enrolled the user with id ''(\d+)''',
                ['un', 'user_id']
            ) AS change
        FROM report
    ), courses AS (
        -- A module's row names no course id; other rows of the same course do.
        -- Visits to its page decide, since rows of other kinds may name a second course.
        SELECT course, min(named_course) AS id FROM (
            SELECT course, named_course FROM found WHERE named_course <> ''
            QUALIFY is_visit = bool_or(is_visit) OVER (PARTITION BY course)
        ) GROUP BY course HAVING count(DISTINCT named_course) = 1
    ), titles AS (
        SELECT named_course AS id, mode(regexp_replace(context, '^[^:]*: ', '')) AS course_name
        FROM found WHERE is_visit GROUP BY 1
    ), events AS (
        SELECT row, timestamp, regexp_matches(seen.action, '^(has|created|updated)') AS is_work,
            CASE WHEN seen.module <> '' THEN 'view' WHEN finisher <> '' THEN 'pass'
                ELSE change.un || 'enrolment' END AS kind,
            seen.user_id || change.user_id || finisher AS user_id,
            CASE kind WHEN 'view' THEN seen.module ELSE named_course END AS item_id,
            CASE kind WHEN 'view' THEN courses.id ELSE named_course END AS course_id,
            CASE kind WHEN 'view' THEN context END AS name
        FROM found LEFT JOIN courses USING (course)
        WHERE seen.user_id || change.user_id || finisher NOT IN ('', '0')
    )
    SELECT kind, user_id, item_id, course_id, timestamp, name, course_name,
        row_number() OVER (PARTITION BY user_id, timestamp ORDER BY row) AS sequence,
        -- Identical views are separate events, but handing in once leaves several rows.
        if(is_work, 'work', (row_number() OVER (
            PARTITION BY user_id, timestamp, kind, item_id, is_work ORDER BY row
        ))::VARCHAR) AS event_id
    FROM events LEFT JOIN titles ON titles.id = course_id
"""
# Each module's type, in Moodle's own word for it whatever the language of the log.
_MODULE_TYPES = r"""
    SELECT DISTINCT found.module AS item_id,
        CASE WHEN found.verb = 'deleted' THEN 'deleted'
            ELSE regexp_replace(found.type, '^assignment$', 'assign') END AS type
    FROM (
        SELECT regexp_extract(
            description,
            '^The user with id ''\d+'' (viewed|deleted|has|created|updated) (?:.* )?the '
            '''?(\w+)(?:'' activity)? with (?:the )?course module id ''(\d+)''',
            ['verb', 'type', 'module']
        ) AS found
        FROM report
        WHERE regexp_matches(
            description, ''' (viewed|deleted) the ''\w+'' activity| the (quiz|assignment) with '
        )
    ) WHERE found.module <> ''
"""
# A backup knows more than the log, which puts the translated type before a title.
_MODULES = """CREATE OR REPLACE TABLE modules AS
    SELECT item_id AS video_id, arg_min(type, rank) AS type, arg_min(title, rank) AS title,
        bool_or(is_deleted) AS is_deleted
    FROM (
        SELECT item_id, type, name AS title, 1 AS rank FROM syllabus WHERE kind <> 'answer'
        UNION ALL BY NAME
        SELECT item_id, nullif(type, 'deleted') AS type, type = 'deleted' AS is_deleted, 2 AS rank
        FROM module_types
        UNION ALL BY NAME
        SELECT video_id AS item_id, regexp_replace(name, '^[^:：]*[:：]', '') AS title, 3 AS rank
        FROM videos
    ) WHERE item_id IN (SELECT video_id FROM videos UNION SELECT video_id FROM views) GROUP BY 1"""


def read(job: ImportJob) -> None:
    courses = [items for backup in job.structure for items in moodle_backup.read_outlines(backup)]
    job.selection.courses_seen.update(item.course_id for items in courses for item in items)
    outlines.store(job, courses)
    if chosen := job.selection.courses:
        job.value("DELETE FROM outline WHERE NOT list_contains(?, course_id)", list(chosen))
    job.db.execute("CREATE TABLE module_types (item_id VARCHAR, type VARCHAR)")
    for backup in job.structure if job.sources else ():
        if len(completions := moodle_backup.read_completions(backup)):
            log_events.add(job, completions)
    for path in source_files(job, REPORT_NAMES):
        given = reading.read_cells(path, _BEFORE_DESCRIPTION, job.encoding)
        cells = _columns(given, path)
        job.summary.read["rows of the log report"] += len(cells)
        times = log_times(cells, "Time", job.dates, is_english=bool(given.find("Event context")))
        unreadable = np.isnat(times)
        cells, times = job.skip_rows(cells, unreadable, "time is unreadable"), times[~unreadable]
        is_oldest_first = len(times) and times[0] < times[-1]
        report = {
            "row": np.arange(len(cells)) * (1 if is_oldest_first else -1),
            "timestamp": times,
            "description": pc.replace_substring(cells.text("Description"), "\u00a0", " "),
            "context": cells.text("Event context"),
            "course": cells.text("Course") if "Course" in cells.columns else [""] * len(cells),
        }
        if len(cells):
            events = job.query(_EVENTS, report=pa.table(report))
            job.store("module_types", job.query(_MODULE_TYPES, report=pa.table(report)))
            job.summary.skip("another kind of event", len(cells) - len(events))
            log_events.add(job, job.in_utc(events))


def derive(job: ImportJob) -> None:
    job.db.execute("CREATE OR REPLACE TABLE syllabus AS FROM outline")
    event_tables.derive(job, outlines.catalogue_tables() if job.size("syllabus") else None)
    outlines.place_strays(job)
    job.db.execute(_MODULES)
    _mark_paperwork(job)
    outlines.report_unoffered(job)
    outlines.add_links(job, _links(job.site))


def _mark_paperwork(job: ImportJob) -> None:
    modules = job.db.execute("FROM modules ORDER BY video_id").fetchall()
    unoffered = [
        video_id
        for video_id, kind, title, is_deleted in modules
        if is_deleted or kind in teaching.MOODLE_TYPES or teaching.is_paperwork(title or "", kind)
    ]
    job.db.execute("ALTER TABLE videos ADD IF NOT EXISTS offered BOOLEAN")
    job.value(
        "INSERT INTO videos BY NAME SELECT unnest(?::VARCHAR[]) AS video_id, false AS offered",
        unoffered,
    )


def _links(site: str | None) -> str:
    """A query for each module's address. A label or a summary is a place on the course's page."""
    return rf"""
        SELECT course_id, video_id, coalesce(
                {sites.literal(site)}, site, (SELECT mode(site) FROM syllabus)
            ) || CASE WHEN type = 'section' THEN '/course/view.php?id=' || url_encode(course_id)
                WHEN NOT regexp_full_match(video_id || type, '\w+') THEN NULL
                WHEN type = 'label'
                    THEN '/course/view.php?id=' || url_encode(course_id) || '#module-' || video_id
                ELSE '/mod/' || type || '/view.php?id=' || video_id
            END AS url
        FROM modules LEFT JOIN (SELECT DISTINCT course_id, video_id FROM course_videos)
            USING (video_id)
        LEFT JOIN (SELECT DISTINCT course_id, site FROM syllabus) USING (course_id)"""


def _columns(cells: reading.Cells, path: Path) -> reading.Cells:
    names = list(cells.columns)
    described = [
        at
        for at, name in enumerate(names)
        if cells.find("Description") == name
        or pc.any(pc.starts_with(cells.text(name), "The user with id '")).as_py()
    ]
    found = {
        wanted: cells.find(wanted) or (names[at - back] if at >= back else None)
        for at in described[:1]
        for wanted, back in _BEFORE_DESCRIPTION.items()
    }
    if cells.find("Description") and not cells.find("Course") and cells.find("Time"):
        found["Course"] = None
    if not found or not found["Time"] or not found["Event context"]:
        raise InputError(
            f"{path} is not a Moodle log report: it lacks Time, Event context or Description. "
            "Download it from Reports > Logs."
        )
    return cells.renamed({wanted: name for wanted, name in found.items() if name})
