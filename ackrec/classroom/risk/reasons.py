"""Why a learner is at risk, in facts that a teacher can look up."""

from typing import Any

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, UNDATED
from ackrec.classroom.risk.features import deadlines_met
from ackrec.classroom.risk.history import History
from data_pipeline.base.messages import counted

_MOST_FACTS = 3
_LONG_ABSENCE_DAYS = 7
_LOW_MARK = 0.5
_MARK_SHORTFALL = 0.08
_WORK_SHORTFALL = 0.6  # of what the middle learner has done


def reasons_at(history: History, time: int, features: pd.DataFrame, as_of: int) -> list[str]:
    """A reason for each row of `features`. `time` is before `as_of` if the course has ended."""
    deadlines, is_met = deadlines_met(history, time)
    dates = np.array([_date(deadline) for deadline in deadlines], object)
    usual = features.drop(columns="finished").dropna(axis=1, how="all").median().to_dict()
    last_active = history.last_time(history.events)
    passed = history.course.members["passed"].to_numpy(float, na_value=np.nan)
    reasons = []
    for row in features.itertuples():
        member, facts = row.Index, []
        if passed[member] == 1:
            reasons.append("has passed the course")
            continue
        if row.finished:
            reasons.append(f"has done nearly all that there is so far: {_work(row)}")
            continue
        if passed[member] == 0 and history.course.has_ended:
            facts.append("did not pass")
        facts += _absence(row, last_active[member], time, as_of)
        facts += _missed(dates[~is_met[member]])
        facts += _low_marks(row, usual)
        if row.has_begun:
            facts += _little_work(row, usual, is_current=time == as_of)
        reasons.append("; ".join(facts[:_MOST_FACTS] or _plain(row, last_active[member])))
    return reasons


def _date(time: int) -> str:
    day = pd.Timestamp(time, unit="us")
    return f"{day.day} {day.month_name()[:3]} {day.year}"


def _absence(row: Any, last_active: int, time: int, as_of: int) -> list[str]:
    if last_active == UNDATED:
        return [] if row.has_begun else ["no activity in the course"]
    days = (time - last_active) // DAY
    if days < _LONG_ABSENCE_DAYS:
        return []
    return [
        f"no activity for {days:,} days"
        if time == as_of
        else f"no activity since {_date(last_active)}"
    ]


def _missed(dates: np.ndarray) -> list[str]:
    if len(dates) > 2:
        return [f"missed {len(dates)} deadlines, the latest on {dates[-1]}"]
    return [f"missed the work due on {' and '.join(dates)}"] if len(dates) else []


def _mark(row: Any) -> str:
    return f"average mark {row.mark:.0%} over {counted(int(row.answers), 'answer')}"


def _low_marks(row: Any, usual: dict[str, float]) -> list[str]:
    if row.answers and (row.mark < _LOW_MARK or row.mark <= usual["mark"] - _MARK_SHORTFALL):
        return [f"{_mark(row)} (class median {usual['mark']:.0%})"]
    return []


def _little_work(row: Any, usual: dict[str, float], is_current: bool) -> list[str]:
    facts = {
        "answered": f"answered {counted(int(row.answered), 'question')}",
        "opened": f"opened {counted(int(row.opened), 'resource')}",
    }
    if is_current and row.idle_days < _LONG_ABSENCE_DAYS:
        facts = {
            "days_28": f"active on {counted(int(row.days_28), 'day')} in the last 4 weeks",
            **facts,
        }
    if row.missed:
        del facts["answered"]
    return [
        f"{fact} (class median {usual[name]:g})"
        for name, fact in facts.items()
        if getattr(row, name) <= _WORK_SHORTFALL * usual[name] and usual[name] >= 1
    ]


def _work(row: Any) -> str:
    parts = [f"opened {counted(int(row.opened), 'resource')}"] if row.opened else []
    if row.answered:
        parts.append(f"answered {counted(int(row.answered), 'question')}")
    return " and ".join(parts)


def _plain(row: Any, last_active: int) -> list[str]:
    """What there is to say of a learner who shows no sign of trouble."""
    facts = [f"last active on {_date(last_active)}"] if last_active > UNDATED else []
    facts.append(_work(row))
    return [*facts, _mark(row)] if row.answers else facts
