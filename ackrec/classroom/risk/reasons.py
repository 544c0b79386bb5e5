"""Why a learner is at risk, in facts that a teacher can look up."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, UNDATED
from ackrec.classroom.risk.history import History
from data_pipeline.base.messages import counted

_MOST_FACTS = 3
_LONG_ABSENCE_DAYS = 7
_LOW_MARK = 0.5
_MARK_SHORTFALL = 0.08
_WORK_SHORTFALL = 0.6  # of what the middle learner has done
_COMPARED = ("mark", "answered", "opened", "days_28")


class _Row(NamedTuple):
    """One member's features, with zero for what is unknown."""

    member: int
    mark: float
    answered: float
    opened: float
    days_28: float
    answers: float
    has_begun: float
    finished: float


def reasons_at(
    history: History, time: int, features: pd.DataFrame, is_done: np.ndarray
) -> list[str]:
    """A reason for each row of the features at a time, which is the report's.

    `is_done` marks the members who have reached the course's end.
    """
    facts = _Facts(history, time, features, is_done)
    values = np.nan_to_num(features.to_numpy()[:, features.columns.get_indexer(_Row._fields[1:])])
    rows = map(_Row, features.index, *values.T.tolist())
    return ["; ".join(facts.about(row)[:_MOST_FACTS]) for row in rows]


class _Facts:
    """Words what is true of a course's members."""

    def __init__(
        self, history: History, time: int, features: pd.DataFrame, is_done: np.ndarray
    ) -> None:
        self.time, self.is_done = time, is_done
        deadlines, self.is_met = history.deadlines_met(time)
        self.deadlines = np.array([_date(deadline) for deadline in deadlines], object)
        self.usual = {name: _median(features[name].to_numpy()) for name in _COMPARED}
        self.last_active = history.last_time(history.events)
        self.has_ended, self.end = history.course.has_ended, history.course.span.end
        self.passed = history.course.members["passed"].to_numpy(float, na_value=np.nan)
        tables = history.course.activity
        self.item = "resource" if "clicks" not in tables else "concept"
        if {"views", "clicks"} <= tables.keys():
            self.item = "item"

    def about(self, row: _Row) -> list[str]:
        """The signs of trouble, gravest first, or else what the learner has done."""
        if self.passed[row.member] == 1:
            return ["has passed the course"]
        if self.is_done[row.member]:
            return ["has reached the end", self._work(row), *self._low_marks(row)]
        if row.finished:
            return ["has done nearly everything so far", self._work(row)]
        signs = ["did not pass"] if self.passed[row.member] == 0 and self.has_ended else []
        signs += self._absence(row) + self._missed(row) + self._low_marks(row)
        return signs + self._little_work(row) or self._plain(row)

    def _absence(self, row: _Row) -> list[str]:
        last = self.last_active[row.member]
        if last == UNDATED:
            return [] if row.has_begun else ["no activity in the course"]
        if (min(self.time, self.end) - last) // DAY < _LONG_ABSENCE_DAYS:
            return []
        if self.has_ended:
            return [f"no activity after {_date(last)}"]
        return [f"no activity for {(self.time - last) // DAY} days"]

    def _missed(self, row: _Row) -> list[str]:
        dates = self.deadlines[~self.is_met[row.member]]
        if len(dates) > 2:
            return [f"missed the work due on {len(dates)} dates, the latest {dates[-1]}"]
        return [f"missed the work due on {' and '.join(dates)}"] if len(dates) else []

    def _low_marks(self, row: _Row) -> list[str]:
        is_low = row.mark < _LOW_MARK or row.mark <= self.usual["mark"] - _MARK_SHORTFALL
        if row.answers and is_low:
            return [f"{_mark(row)} (class median {self.usual['mark']:.0%})"]
        return []

    def _little_work(self, row: _Row) -> list[str]:
        if not row.has_begun:
            return []
        facts = {}
        if not self.has_ended and row.days_28:
            facts["days_28"] = f"active on {counted(int(row.days_28), 'day')} in the last 4 weeks"
        if self.is_met[row.member].all():
            facts["answered"] = f"answered {counted(int(row.answered), 'question')}"
        facts["opened"] = f"opened {counted(int(row.opened), self.item)}"
        return [
            f"{fact} (class median {self.usual[name]:g})"
            for name, fact in facts.items()
            if getattr(row, name) <= _WORK_SHORTFALL * self.usual[name] and self.usual[name] >= 1
        ]

    def _work(self, row: _Row) -> str:
        parts = [f"opened {counted(int(row.opened), self.item)}"] if row.opened else []
        if row.answered:
            parts.append(f"answered {counted(int(row.answered), 'question')}")
        return " and ".join(parts)

    def _plain(self, row: _Row) -> list[str]:
        last = self.last_active[row.member]
        facts = [
            f"last active on {_date(last)}" if last > UNDATED else "",
            self._work(row),
            f"average mark {row.mark:.0%}" if row.answers else "",
        ]
        return [fact for fact in facts if fact]


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _date(time: int) -> str:
    day = pd.Timestamp(time, unit="us")
    return f"{day.day} {day.month_name()[:3]} {day.year}"


def _mark(row: _Row) -> str:
    return f"average mark {row.mark:.0%} over {counted(int(row.answers), 'answer')}"
