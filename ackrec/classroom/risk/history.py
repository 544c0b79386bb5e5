"""A course's activity in time order, from which its state at any earlier time is read."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, NEVER, UNDATED, times_of
from ackrec.classroom.class_data import Course
from ackrec.classroom.class_members import ITEM_COLUMNS

_FINISHED_SHARE = 0.9
_FEWEST_ITEMS = 5
_MOST_WORK_AFTER_FINISHING = 0.25
_SELF_PACED_DAYS = 42


class Rows(NamedTuple):
    """Events in time order. `value` is an answer's credit, and otherwise 1."""

    time: np.ndarray
    member: np.ndarray
    item: np.ndarray
    value: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Rows":
        return Rows(*(column[chosen] for column in self))

    def between(self, after: int, until: int) -> "Rows":
        return self.take(slice(*np.searchsorted(self.time, [after, until], "right")))

    def until(self, time: int) -> "Rows":
        return self.between(UNDATED - 1, time)

    def firsts(self, by: np.ndarray) -> "Rows":
        """Each member's first row for each value of `by`."""
        keys = by.astype(np.int64) * (int(self.member.max(initial=0)) + 1) + self.member
        return self.take(~pd.Index(keys).duplicated())


class History:
    """The events of one course.

    Attributes:
        events: Every view, click and answer.
        days: Each member's first event of each day.
        opened: Each member's first view or click of each item.
        answers: Every answer, with the dataset's index of its question.
        answered: Each member's first answer to each question.
    """

    def __init__(self, course: Course) -> None:
        self.course, self.size = course, len(course.members)
        self.joined, self.left = (course.members[name].to_numpy() for name in ("joined", "left"))
        views, clicks, self.answers = (_rows(course, table) for table in ITEM_COLUMNS)
        clicks = clicks._replace(item=clicks.item + views.item.max(initial=0) + 1)
        visits = _merged(views, clicks)
        self.events = _merged(visits, self.answers)
        dated = self.events.between(UNDATED, NEVER)
        self.days = dated.firsts(dated.time // DAY)
        self.is_dated = len(dated.time) > 0
        self.has_undated = len(dated.time) < len(self.events.time)
        self.opened = visits.firsts(visits.item)
        self.answered = self.answers.firsts(self.answers.item)

    def total(self, rows: Rows, weights: np.ndarray | None = None) -> np.ndarray:
        """Each member's number of rows, or the sum of their weights."""
        return np.bincount(rows.member, weights, self.size).astype(float)

    def last_time(self, rows: Rows) -> np.ndarray:
        """The time of each member's last row, or UNDATED."""
        last = np.full(self.size, UNDATED)
        np.maximum.at(last, rows.member, rows.time)
        return last

    def is_enrolled(self, time: int) -> np.ndarray:
        """Who is in the course at a time. With no date of joining, activity tells it."""
        return (self._arrivals <= time) & (time < self.left)

    def has_finished(self, time: int) -> np.ndarray:
        """Who has done nearly all that the class has, where learners leave off once they have."""
        rows = self.opened.until(time), self.answered.until(time)
        items = sum(np.count_nonzero(np.bincount(part.item)) for part in rows)
        needed = np.ceil(_FINISHED_SHARE * items)
        has_done = sum(map(self.total, rows)) >= needed
        if items < _FEWEST_ITEMS or not np.any(has_done) or not self.is_self_paced(time):
            return np.zeros(self.size, bool)
        done_at = np.maximum(*map(self.last_time, rows))
        days = self.days.until(time)
        days = days.take(has_done[days.member])
        share_after = np.mean(days.time > done_at[days.member]) if len(days.time) else 0
        return has_done & (share_after <= _MOST_WORK_AFTER_FINISHING)

    def is_self_paced(self, time: int) -> bool:
        """Whether learners have begun weeks apart, and not together."""
        firsts = self.course.members["first_active"].to_numpy()
        firsts = firsts[firsts <= time]
        if not len(firsts):
            return False
        return bool(np.ptp(np.quantile(firsts, [0.25, 0.75])) > _SELF_PACED_DAYS * DAY)

    @cached_property
    def _arrivals(self) -> np.ndarray:
        first = self.course.members["first_active"].to_numpy()
        is_told = self.joined > UNDATED
        if self.is_self_paced(NEVER - 1):
            return np.where(is_told, self.joined, first)
        # A class that begins together was enrolled together, if it has enrolments at all.
        return np.where(is_told | (first == NEVER).any(), self.joined, first)


def _rows(course: Course, table: str) -> Rows:
    if (rows := course.activity.get(table)) is None:
        return Rows(
            np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)
        )
    item = rows[ITEM_COLUMNS[table]].array.codes.astype(np.int32)
    value = rows["credit"].to_numpy(float) if table == "answers" else np.ones(len(rows), np.float32)
    found = Rows(times_of(rows), rows["member"].to_numpy(), item, value)
    clock = rows["order"] if "order" in rows and "timestamp" not in rows else found.time
    return found.take(np.argsort(np.asarray(clock), kind="stable"))


def _merged(first: Rows, second: Rows) -> Rows:
    if not len(second.time):
        return first
    joined = Rows(*map(np.concatenate, zip(first, second, strict=True)))
    return joined.take(np.argsort(joined.time, kind="stable"))
