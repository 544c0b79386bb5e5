"""The tables of a data folder, declared once."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast, get_args

Kind = Literal["learner", "course", "video", "teacher", "concept", "question"]
Clock = Literal["timestamp", "order", "row"]
DateOrder = Literal["day-first", "month-first", "year-first"]

ValueType = Literal[
    "label",  # checked as an id is, but not indexed
    "text",
    "number",
    "share",  # a number from 0 to 1
    "position",  # a number that puts rows in order, and so is never empty
    "time",
    "end",  # a time at which something ends, so that a date alone includes its day
    "link",  # an http or https address, or ""
    "flag",  # true, false or empty
    "mark",  # `correct` and `credit`, which are read together
]
KINDS: tuple[Kind, ...] = get_args(Kind)

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet", ".csv.gz", ".tsv.gz", ".jsonl.gz")
VECTORS_FILE = "concept_vectors.txt"
CAPTIONS_FOLDER = "captions"
JOURNAL_FOLDER = ".ackrec-journal"
CONCEPTS_RECORD = ".ackrec-concepts.json"  # what `ackrec concepts` last wrote in the folder
EDITS_FILE = "concept_edits.csv"
CONCEPT_TABLES = (
    "concepts",
    "video_concepts",
    "question_concepts",
    "course_concepts",
    "prerequisites",
)
CATALOGUE_COLUMNS = ("url", "offered", "opens", "closes")  # where a thing is, and when
CLASS_TABLES = ("outcomes", "learners")  # for a teacher's reports; no model reads them

MAX_ID_CHARACTERS = 1_000
MAX_CELL_BYTES = 10_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """A table of a data folder.

    Attributes:
        name: The name of its file, without the extension.
        types: For each column, the kind of id or the type of value that it holds.
        required: The columns besides the ids that it must have.
        references: The tables that should know the ids which they share with it.
        unique_by: The columns that identify a row, if these are not its ids.
    """

    name: str
    types: Mapping[str, Kind | ValueType]
    required: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    unique_by: tuple[str, ...] = ()

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(column for column in self.types if self.types[column] in KINDS)

    @cached_property
    def optional(self) -> tuple[str, ...]:
        return tuple(column for column in self.types if column not in self.ids + self.required)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.ids + self.required + self.optional

    @property
    def key(self) -> tuple[str, ...]:
        """The columns that identify a row, in a table that does not hold events."""
        return self.unique_by or self.ids

    @property
    def holds_events(self) -> bool:
        """Whether its rows are things that learners did, one after another."""
        return "timestamp" in self.optional and self.name not in CLASS_TABLES


_Types = dict[str, Kind | ValueType]
_USER: _Types = {"user_id": "learner"}
_COURSE: _Types = {"course_id": "course"}
_VIDEO: _Types = {"video_id": "video"}
_TEACHER: _Types = {"teacher_id": "teacher"}
_CONCEPT: _Types = {"concept_id": "concept"}
_QUESTION: _Types = {"question_id": "question"}
_WHEN: _Types = {"timestamp": "time", "order": "position"}
_NAMED: _Types = {"name": "text", "description": "text"}
_DATES: _Types = {"opens": "time", "closes": "end"}

_DECLARED = (
    Table(
        "views",
        _USER | _VIDEO | _WHEN,
        references=("video_concepts", "course_videos", "videos", "enrollments"),
    ),
    Table("clicks", _USER | _CONCEPT | _WHEN, references=("enrollments", "concepts")),
    Table("enrollments", _USER | _COURSE | _WHEN | {"left": "time"}, references=("courses",)),
    Table(
        "answers",
        {**_USER, **_QUESTION, "correct": "mark", **_WHEN, "credit": "mark"},
        required=("correct",),
        references=("question_concepts", "questions", "folds", "views"),
    ),
    Table("concepts", _CONCEPT | _NAMED | {"aliases": "text"}),
    Table("courses", _COURSE | _NAMED | _DATES),
    Table("videos", _VIDEO | _NAMED | {"url": "link", "offered": "flag"}),
    Table(
        "transcripts",
        {**_VIDEO, "text": "text", "start": "number"},
        required=("text",),
        references=("videos",),
    ),
    Table("teachers", _TEACHER | _NAMED),
    Table("questions", {**_QUESTION, "text": "text", "bloom": "text"}),
    Table(
        "course_videos",
        {**_COURSE, **_VIDEO, "position": "position", "url": "link", **_DATES, "unit": "text"},
        references=("courses",),
    ),
    Table(
        "course_questions",
        {**_COURSE, **_QUESTION, "due": "end", "url": "link", **_DATES, "offered": "flag"},
        references=("courses",),
    ),
    Table("video_concepts", _VIDEO | _CONCEPT, references=("concepts", "videos")),
    Table("course_concepts", _COURSE | _CONCEPT, references=("concepts",)),
    Table("course_teachers", _COURSE | _TEACHER, references=("courses", "teachers")),
    Table("question_concepts", _QUESTION | _CONCEPT, references=("concepts",)),
    Table(
        "prerequisites",
        {"prerequisite_id": "concept", **_CONCEPT, "confidence": "share"},
        references=("concepts",),
    ),
    Table("concept_links", {**_CONCEPT, "related_id": "concept"}),
    Table(
        "outcomes",
        {**_USER, **_COURSE, "passed": "flag", "timestamp": "time"},
        required=("passed",),
        references=("courses",),
    ),
    Table("learners", {**_USER, "name": "text"}, required=("name",)),
    Table("folds", {**_USER, "fold": "label"}, required=("fold",)),
    Table("user_aliases", {**_USER, "alias": "label"}, required=("alias",), unique_by=("alias",)),
)
TABLES: dict[str, Table] = {table.name: table for table in _DECLARED}
KIND_OF_COLUMN: dict[str, Kind] = {
    column: cast(Kind, table.types[column]) for table in _DECLARED for column in table.ids
}
