"""A course's activity in time order, from which its state at any earlier time is read."""

from dataclasses import replace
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
_SELF_PACED_DAYS = 42  # between the first and third quartile of learners' first days
_BUSY_SHARE = 0.98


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
        return self.take(~pd.Series(keys, copy=False).duplicated().to_numpy())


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
        self.joined, self.left, self.first_active = (
            course.members[name].to_numpy() for name in ("joined", "left", "first_active")
        )
        views, clicks, self.answers = (_rows(course, table) for table in ITEM_COLUMNS)
        clicks = clicks._replace(item=clicks.item + views.item.max(initial=0) + 1)
        visits = _merged(views, clicks)
        self.events = _merged(visits, self.answers)
        dated = self.events.between(UNDATED, NEVER)
        self.days = dated.firsts(dated.time // DAY)
        self.is_dated = len(dated.time) > 0
        self.opened = visits.firsts(visits.item)
        self.answered = self.answers.firsts(self.answers.item)

    @cached_property
    def dated_part(self) -> "History":
        """The history of the tables that have times."""
        activity = self.course.activity
        dated = {table: rows for table, rows in activity.items() if "timestamp" in rows}
        return (
            self if len(dated) == len(activity) else History(replace(self.course, activity=dated))
        )

    @property
    def last_busy_time(self) -> int:
        """When an ended course's work ended, which may be long before its last visit."""
        times = self.days.until(self.course.span.end).time
        return int(times[int(_BUSY_SHARE * len(times))]) if len(times) else self.course.span.end

    def total(self, rows: Rows, weights: np.ndarray | None = None) -> np.ndarray:
        """Each member's number of rows, or the sum of their weights."""
        return np.bincount(rows.member, weights, self.size).astype(float)

    def last_time(self, rows: Rows) -> np.ndarray:
        """The time of each member's last row, or UNDATED."""
        last = np.full(self.size, UNDATED)
        np.maximum.at(last, rows.member, rows.time)
        return last

    def is_enrolled(self, time: int) -> np.ndarray:
        """Who was in the course at a time.

        With no date of joining, that is known only of those who had been active by then, unless
        some members have never been: then they came from a list, which is taken to be the class.
        """
        is_listed = (self.first_active == NEVER).any() and not self.is_self_paced(time)
        arrived = np.where((self.joined > UNDATED) | is_listed, self.joined, self.first_active)
        return (arrived <= time) & (time < self.left)

    def is_self_paced(self, time: int) -> bool:
        """Whether learners have begun weeks apart, and not together."""
        firsts = np.sort(self.first_active[self.first_active <= time])
        quarter = len(firsts) // 4
        return quarter > 1 and firsts[-quarter - 1] - firsts[quarter] > _SELF_PACED_DAYS * DAY

    def has_finished(self, time: int) -> np.ndarray:
        """Who has done nearly all of a self-paced course, if learners leave off once they have."""
        nobody = np.zeros(self.size, bool)
        if not self.is_self_paced(time):
            return nobody
        opened, answered = self.opened.until(time), self.answered.until(time)
        items = len(np.unique(opened.item)) + len(np.unique(answered.item))
        has_done = self.total(opened) + self.total(answered) >= _FINISHED_SHARE * items
        days = self.days.until(time)
        days = days.take(has_done[days.member])
        if items < _FEWEST_ITEMS or not len(days.time):
            return nobody
        done_at = np.maximum(self.last_time(opened), self.last_time(answered))
        share_after = np.mean(days.time > done_at[days.member])
        return has_done if share_after <= _MOST_WORK_AFTER_FINISHING else nobody

    def deadlines_met(self, time: int) -> tuple[np.ndarray, np.ndarray]:
        """The past days with a deadline, and (members, days): who has answered anything due then.

        A course in which nobody has answered may not record answers, and so has no deadlines.
        """
        answered, due = self.answered.until(time), self.course.due
        if not len(answered.time) or not len(due):
            return np.zeros(0, np.int64), np.zeros((self.size, 0), bool)
        due = due[due < time]
        days, day = np.unique(due.to_numpy() // DAY, return_inverse=True)
        place = due.index.get_indexer(answered.item)
        is_met = np.zeros((self.size, len(days)), bool)
        is_met[answered.member[place >= 0], day[place[place >= 0]]] = True
        return days * DAY, is_met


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
