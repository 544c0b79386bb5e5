"""What course exports say of their resources and questions, which the journal keeps."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from data_pipeline.base.messages import counted, first_few, log, printable, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.importers.finishing import UNORDERED
from data_pipeline.importers.job import ImportJob
from data_pipeline.tables.reading.timestamps import EARLIEST
from data_pipeline.tables.schema import MAX_CELL_BYTES

_TABLE = """CREATE TABLE outline (
    course_id VARCHAR, old_course_id VARCHAR, course_name VARCHAR,
    section VARCHAR, concept_id VARCHAR, concept_name VARCHAR,
    kind VARCHAR, item_id VARCHAR, name VARCHAR, text VARCHAR, position BIGINT, due TIMESTAMP,
    type VARCHAR, offered BOOLEAN, opens TIMESTAMP, closes TIMESTAMP,
    course_opens TIMESTAMP, course_closes TIMESTAMP, site VARCHAR
)"""
_MOST_REPEATS = 3
DATES = ("due", "opens", "closes", "course_opens", "course_closes")


@dataclass
class OutlineItem:
    """A resource or a question, in one course."""

    course_id: str
    course_name: str
    kind: str  # "view" or "answer", as in its events; "page" if logs record no view of it
    item_id: str
    name: str
    text: str = ""
    due: datetime | None = None
    section: str = ""
    concept_id: str | None = None
    concept_name: str = ""
    type: str = ""  # the platform's word for it, such as "html" or "quiz"
    offered: bool = True
    opens: datetime | None = None
    closes: datetime | None = None
    course_opens: datetime | None = None
    course_closes: datetime | None = None
    site: str | None = None  # the address of the site that it was exported from


def store(job: ImportJob, courses: Iterable[list[OutlineItem]]) -> None:
    """Make the table `outline` from each export's items, which are in the order of teaching."""
    job.db.execute(_TABLE)
    # Of two exports of one course, the one given last counts.
    for items in {items[0].course_id: items for items in courses if items}.values():
        positions: Counter[bool] = Counter()  # resources and questions are numbered apart
        rows = []
        for item in items:
            if len(item.text.encode()) > MAX_CELL_BYTES:
                warn(f"The text of {item.item_id} is over the limit of 10 MB, so it is left out.")
                item.text = ""
            is_question = item.kind == "answer"
            positions[is_question] += 1
            rows.append(vars(item) | {"position": positions[is_question]})
            job.summary.read[f"{'questions' if is_question else 'resources'} in exports"] += 1
            lacks_text = item.offered and not (is_question or item.text)
            job.summary.skip("resource's text: the export has none", lacks_text)
        job.store("outline", pa.Table.from_pylist(rows))
    for column in DATES:  # a placeholder, such as 1970
        job.db.execute(f"UPDATE outline SET {column} = NULL WHERE {column} < '{EARLIEST}'")


def boilerplate(texts: Iterable[str]) -> set[str]:
    """The texts that a course repeats throughout, such as a footer, and the empty one."""
    return {"", *(text for text, count in Counter(texts).items() if count > _MOST_REPEATS)}


def catalogue_tables() -> dict[str, str]:
    """A query for each table that the rows of `syllabus` give on any platform."""
    resources = "FROM syllabus WHERE kind <> 'answer'"
    questions = "FROM syllabus WHERE kind = 'answer'"
    is_offered = "bool_or(offered IS NOT false) OVER (PARTITION BY item_id)"
    return {
        "courses": in_order(
            "course_id, course_name AS name, course_opens AS opens, course_closes AS closes "
            "FROM syllabus"
        ),
        "videos": in_order(
            f"item_id AS video_id, name, if({is_offered}, NULL, false) AS offered {resources}"
        ),
        # What one course hides and another offers is closed in the first.
        "course_videos": in_order(
            f"""course_id, item_id AS video_id, position, concept_name AS unit, opens, if(
                {is_offered} AND NOT bool_or(offered) OVER (PARTITION BY item_id, course_id),
                '{EARLIEST}'::TIMESTAMP, closes
            ) AS closes {resources}"""
        ),
        # Runs of a course share their videos, and the last run's text is likely the newest.
        "transcripts": in_order(
            f"item_id AS video_id, text {resources} AND text <> '' QUALIFY row_number() OVER ("
            "PARTITION BY item_id ORDER BY course_id DESC, position) = 1"
        ),
        "questions": in_order(f"item_id AS question_id, text {questions}"),
        "course_questions": in_order(
            f"""course_id, item_id AS question_id, due, opens, closes,
                nullif(bool_or(offered) OVER (PARTITION BY item_id, course_id), true) AS offered
            {questions}"""
        ),
    }


def in_order(rows: str) -> str:
    """A query for some columns of `syllabus`, course by course in the order of teaching."""
    return f"SELECT {rows} ORDER BY course_id, kind = 'answer', position"


def add_links(job: ImportJob, links: str) -> None:
    """Fill `url` from a query for course_id, video_id and url. A video's own is its last run's."""
    job.db.execute(
        f"""CREATE OR REPLACE TABLE links AS FROM ({links}) WHERE url IS NOT NULL;
        ALTER TABLE videos ADD url VARCHAR;
        ALTER TABLE course_videos ADD url VARCHAR;
        UPDATE course_videos AS listed SET url = links.url FROM links
            WHERE (listed.course_id, listed.video_id) = (links.course_id, links.video_id);
        INSERT INTO videos BY NAME SELECT video_id, arg_max(url, coalesce(course_id, '')) AS url
            FROM links GROUP BY 1 ORDER BY 1"""
    )
    if not job.size("links"):
        log.info(f"Resources have no links. Add {parameter('site', 'https://learn.example.org')}.")


def report_unoffered(job: ImportJob) -> None:
    names = job.db.execute(
        "SELECT coalesce(arg_min(nullif(name, ''), rowid), video_id) FROM videos "
        "GROUP BY video_id HAVING NOT bool_and(offered) ORDER BY min(rowid)"
    ).fetchall()
    if names:
        examples = first_few(dict.fromkeys(printable(name[:40]) for (name,) in names))
        log.info(
            f"Not offered, as hidden or not teaching material: {counted(len(names), 'resource')} "
            f"({examples}). A value that you put under offered in videos.csv outranks this."
        )


def place_strays(job: ImportJob) -> None:
    """Keep the videos that only the logs put in a course from disturbing its exported order.

    One that some export has stays where the exports put it. The rest share the last place.
    """
    job.db.execute(
        f"""CREATE OR REPLACE TABLE ends AS SELECT course_id, max(position) AS last_position
            FROM syllabus WHERE kind <> 'answer' GROUP BY 1;
        DELETE FROM course_videos WHERE position = {UNORDERED}
            AND course_id IN (SELECT course_id FROM ends)
            AND video_id IN (SELECT item_id FROM syllabus WHERE kind <> 'answer');
        UPDATE course_videos SET position = last_position + 1 FROM ends
            WHERE position = {UNORDERED} AND course_videos.course_id = ends.course_id"""
    )
