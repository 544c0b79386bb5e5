"""The sources of candidates. To add or drop one, change `SOURCES` and nothing else.

A model file holds the list that it was trained with, so no change here affects a stored model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from importlib.resources import files
from string import Formatter
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import TypeAdapter

from ackrec.recommending.models.default import counts, departures
from data_pipeline.base.messages import InputError

Table = TypeVar("Table")


class Syllabus(Enum):
    """Ways to read the syllabi in place of a counted table. One source at most may use each."""

    AHEAD = "ahead"  # onward from the last video
    FURTHEST = "furthest"  # onward from the furthest video reached in the same course
    BEHIND = "behind"  # back from the last video
    RESUME = "resume"  # onward from the last video of each earlier course
    START = "start"  # from the start of each of the learner's courses


@dataclass(frozen=True)
class Source(Generic[Table]):
    """One way to find concepts to recommend, given a learner's history.

    Attributes:
        name: What `explain` shows in its `path` column, and what the setting `without` takes.
        table: A function that counts an (items, concepts) table, whose rows are summed over the
            history; or a way to read the syllabi. In a stored list, a function is replaced by
            the number of its table.
        decay: What an item's weight is multiplied by for each moment since. With 0, only the last
            moment counts. Of the ways to read the syllabi, only `RESUME` uses it.
        wording: A custom source's templates, of which the first whose fields are known is the
            reason shown. With none, the reason comes from the catalogue, by the source's name.
        initial_weight: Its weight in the score before any training, above 0.
    """

    name: str
    table: Table | Syllabus
    decay: float
    wording: tuple[str, ...] = ()
    initial_weight: float = 0.5


# The initial weights make an untrained model follow the syllabus, and the others break its ties.
SOURCES: tuple[Source[counts.CountTable], ...] = (
    Source("syllabus", Syllabus.AHEAD, 0.0, initial_weight=12.0),
    Source("furthest", Syllabus.FURTHEST, 0.0),
    Source("skipped", Syllabus.BEHIND, 0.0),
    Source("resume", Syllabus.RESUME, 0.7),
    Source("course", Syllabus.START, 0.0),
    Source("next", counts.next_concepts, 0.0, initial_weight=2.0),
    Source("recent", counts.next_concepts, 0.7),
    Source("later", counts.later_concepts, 0.5),
    Source("together", counts.cooccurrence, 0.6),
    Source("history", counts.cooccurrence, 0.97),
    Source("switch", counts.course_switches, 0.5),
    Source("prerequisite", counts.dependent_concepts, 0.7),
    Source("related", counts.linked_concepts, 0.7),
)
# What leads out of a learner's courses. Their tables are (items, videos).
OTHER_COURSE_SOURCES: tuple[Source[departures.DepartureTable], ...] = (
    Source("next", departures.entered_next, 0.0, initial_weight=2.0),
    Source("later", departures.entered_later, 0.7, initial_weight=1.0),
    Source("history", departures.entered_later, 0.97),
    Source("switch", departures.entered_from_course, 0.5, initial_weight=1.0),
    Source("shared-learners", departures.shared_learners, 0.97, initial_weight=1.0),
    Source("teacher", departures.shared_teachers, 0.9),
    Source("shared-concepts", departures.shared_concepts, 0.9),
)
# These count between any columns, and so between videos too.
_OF_ANY_COLUMNS = (
    counts.next_concepts,
    counts.later_concepts,
    counts.cooccurrence,
    counts.course_switches,
)
# The other parts of a score. Every concept has them, whether or not it is a candidate.
DENSE_PARTS = ("profile", "network", "popularity")

StoredSources = Sequence[Source[int]]
_JSON = TypeAdapter(list[Source[int]])
_ARRAY = "sources"
_FIELDS = {"item", "previous", "course", None}  # None follows the last field of a template


def video_sources() -> list[Source[counts.CountTable]]:
    """Today's `SOURCES` for ranking videos. Those that lead only to concepts find nothing."""
    return [
        source
        if isinstance(source.table, Syllabus) or source.table in _OF_ANY_COLUMNS
        else replace(source, table=counts.nothing)
        for source in SOURCES
    ]


def store_sources(
    learned: dict[str, np.ndarray], sources: Sequence[Source] | None = None
) -> list[Any]:
    """Put some sources, by default today's `SOURCES`, among a model's arrays, as JSON.

    Returns:
        The functions that count their tables, each once, in the order of the tables' numbers.
    """
    tables: list[Any] = []
    stored: list[Source] = []
    for source in sources or SOURCES:
        _check(source)
        if isinstance(source.table, Syllabus):
            stored.append(source)
            continue
        if source.table not in tables:
            tables.append(source.table)
        stored.append(replace(source, table=tables.index(source.table)))  # type: ignore[arg-type]
    learned[_ARRAY] = np.frombuffer(_JSON.dump_json(stored), np.uint8)
    return tables


def _check(source: Source) -> None:
    fields = {field for text in source.wording for _, field, _, _ in Formatter().parse(text)}
    faults = {
        "needs a name of its own": score_parts().count(source.name) > 1,
        "needs an initial_weight above 0": not source.initial_weight > 0,
        "needs a decay from 0 to 1": not 0 <= source.decay <= 1,
        "may use only {item}, {previous} and {course} in its wording": fields - _FIELDS,
    }
    for fault, is_present in faults.items():
        if is_present:
            raise InputError(f'The source "{source.name}" {fault}.')


def stored_sources(learned: dict[str, np.ndarray]) -> StoredSources:
    """The sources that a model was trained with."""
    if _ARRAY in learned:
        return _JSON.validate_json(learned[_ARRAY].tobytes())
    return _format_2_sources()


def custom_wording(sources: Sequence[Source]) -> dict[str, tuple[str, ...]]:
    """The templates of the sources that have their own.

    Older files hold English templates for the built-in sources too, which the catalogue replaces.
    """
    built_in = {source.name: source.wording for source in _format_2_sources()}
    return {
        source.name: source.wording
        for source in sources
        if source.wording and source.wording != built_in.get(source.name)
    }


def _format_2_sources() -> StoredSources:
    """Files of formats 1 and 2 hold no list. All were trained with this, which never changes."""
    return _JSON.validate_json((files(__package__) / "format_2_sources.json").read_bytes())


def all_parts() -> tuple[str, ...]:
    """The names of the parts of any kind of list's scores, with today's sources."""
    return tuple(dict.fromkeys([*score_parts(), *score_parts(OTHER_COURSE_SOURCES)]))


def score_parts(sources: Sequence[Source] | None = None) -> tuple[str, ...]:
    """The names of the parts that a score is the sum of, by default with today's `SOURCES`."""
    return (*(source.name for source in sources or SOURCES), *DENSE_PARTS)
