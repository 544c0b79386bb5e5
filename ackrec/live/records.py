"""What goes into the store and comes out of it. Times are Unix microseconds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from data_pipeline.tables.store.schema import POSTED

ItemKind = Literal["video", "concept"]


def now() -> int:
    return time.time_ns() // 1_000


class Event(NamedTuple):
    """Something that a learner did, as the importers of logs hold it."""

    kind: str  # view, click, answer, enrolment, unenrolment or void
    user_id: str
    item_id: str  # the video, concept, question, course or voided statement
    timestamp: int
    correct: int | None = None
    credit: float | None = None
    event_id: str | None = None
    course_id: str | None = None
    site: str | None = POSTED  # for a statement, the LMS whose ids it holds, if any
    sequence: int | None = None
    name: str | None = None
    course_name: str | None = None


class Receipt(NamedTuple):
    """What became of a batch of events."""

    stored: int
    repeated: int
    forgotten: int


class ListItem(NamedTuple):
    """An item that a learner was shown, or clicked."""

    course_id: str | None
    section: str  # the part of the learner's page, or "list" for the API
    rank: int
    video_id: str | None
    concept_id: str | None


@dataclass(frozen=True)
class StoredLearner:
    """What the store knows of one learner, under all of their ids.

    Attributes:
        user_id: The id that their aliases lead to.
        ids: That id, and then the aliases.
        events: Their events that are not voided.
        goals: The concept that they aim for, by course.
        dismissed: What they marked "not for me", as (kind, id).
        held_out: Their group, or None if no holdout runs or they were forgotten.
        new_share: The holdout's share, if their group is yet to be recorded.
        is_complete: False if the store could not be read.
    """

    user_id: str
    ids: Sequence[str]
    events: Sequence[Event] = ()
    goals: dict[str, str] = field(default_factory=dict)
    dismissed: frozenset[tuple[ItemKind, str]] = frozenset()
    held_out: bool | None = None
    new_share: float | None = None
    is_complete: bool = True


class Exposure(NamedTuple):
    """One list or page as a learner got it."""

    learner: StoredLearner
    items: Sequence[ListItem]
    timestamp: int
