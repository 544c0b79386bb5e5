"""What is known of each member of a course at a time, from activity and marks alone."""

import numpy as np
import pandas as pd

from ackrec.classroom.class_content import Columns
from ackrec.classroom.class_cut import DAY, NEVER, UNDATED
from ackrec.classroom.risk.history import History, Rows

# These also come as a rank in class, which means the same in courses of any size and pace.
_RANKED = (
    *("idle_days", "days", "days_7", "days_14", "days_28", "events", "events_14"),
    *("opened", "coverage", "coverage_14", "mark", "recent_mark", "earned", "delay"),
)
RANKS = tuple(f"{name}_rank" for name in _RANKED)
_WINDOWS = (7, 14, 28)  # days
_HALF_LIFE_DAYS = 21
_MOST_DELAY_DAYS = 14
_LEAST_SPREAD = 0.05  # of a question's marks
_LEAST_WORK = 0.5  # pieces: keeps work that few have done yet from counting in full as missed


def features_at(history: History, time: int, in_class: np.ndarray) -> pd.DataFrame:
    """A row for each member who is marked in `in_class`, indexed by member.

    What cannot be known is NaN, as is every count of something that the course has none of.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            **_activity(history, time),
            **_resources(history, time, in_class),
            **_marks(history, time),
            **_work_handed_in(history, time, in_class),
            **_deadlines(history, time, in_class),
            "finished": history.has_finished(time),
        }
        own = {name: values[in_class] for name, values in columns.items()}
        own |= {rank: _ranks(own[name]) for name, rank in zip(_RANKED, RANKS, strict=True)}
    values = np.column_stack(list(own.values()))
    return pd.DataFrame(values, np.flatnonzero(in_class), list(own), copy=False)


def _ranks(values: np.ndarray) -> np.ndarray:
    """The share of known values that are lower, with a tie counting half."""
    known = np.sort(values[~np.isnan(values)])
    lower, not_higher = known.searchsorted(values), known.searchsorted(values, "right")
    return np.where(np.isnan(values), np.nan, (lower + not_higher) / (2 * len(known)))


def _only_if(is_known: bool, columns: Columns) -> Columns:
    return columns if is_known else {name: values * np.nan for name, values in columns.items()}


def _days_before(time: int, times: np.ndarray) -> np.ndarray:
    return np.where((times > UNDATED) & (times <= time), (time - times) / DAY, np.nan)


def _activity(history: History, time: int) -> Columns:
    """How lately, how often and how much each member has worked."""
    events, days = history.events.until(time), history.days.until(time)
    amount, active_days = history.total(events), history.total(days)
    age = _days_before(time, np.full(history.size, history.course.span.start))
    since_first = _days_before(time, history.first_active)
    # Whoever has never come has been away for as long as they could have come.
    away = np.fmin(_days_before(time, history.joined), np.nan_to_num(age))
    idle = np.where(amount > 0, _days_before(time, history.last_time(events)), away)
    weeks = days.firsts((time - days.time) // (7 * DAY))
    dated = {
        "age": age,
        "idle_days": idle,
        "days_since_first": since_first,
        "days": active_days,
        "day_share": active_days / (since_first + 1),
        "week_share": history.total(weeks) / (since_first // 7 + 1),
        "weeks_of_8": history.total(weeks.between(time - 56 * DAY, time)),
        "events_a_day": amount / active_days.clip(1),
    }
    for window in _WINDOWS:
        dated[f"days_{window}"] = history.total(days.between(time - window * DAY, time))
        dated[f"events_{window}"] = history.total(events.between(time - window * DAY, time))
    dated["trend"] = (dated["days_14"] + 1) / (dated["days_28"] - dated["days_14"] + 1)
    return {"has_begun": amount > 0, "events": amount, **_only_if(history.is_dated, dated)}


def _uptake(rows: Rows, in_class: np.ndarray, items: int = 0) -> np.ndarray:
    """For each item, the share of the class that has a row for it."""
    return np.bincount(rows.item, in_class[rows.member], items) / max(in_class.sum(), 1)


def _coverage(history: History, rows: Rows, weights: np.ndarray) -> np.ndarray:
    """The weighted share of items for which each member has a row."""
    return history.total(rows, weights[rows.item]) / weights.sum()


def _item_means(rows: Rows, values: np.ndarray) -> np.ndarray:
    return np.bincount(rows.item, values) / np.bincount(rows.item)


def _resources(history: History, time: int, in_class: np.ndarray) -> Columns:
    """How much each member has opened of what the class has, and of what it opened lately."""
    opened = history.opened.until(time)
    lately = opened.between(time - 14 * DAY, time)
    uptake = _uptake(opened, in_class)
    columns = {
        "opened": history.total(opened),
        "opened_14": history.total(lately),
        "coverage": _coverage(history, opened, uptake),
        "core_coverage": _coverage(history, opened, uptake**4),
        "coverage_14": _coverage(history, opened, _uptake(lately, in_class, len(uptake))),
    }
    return _only_if(len(opened.time) > 0, columns)


def _marks(history: History, time: int) -> Columns:
    """Each member's marks, as they are and against others' on the same questions."""
    answers = history.answers.until(time)
    count = history.total(answers)
    gap = answers.value - _item_means(answers, answers.value)[answers.item]
    spread = np.sqrt(_item_means(answers, gap**2))[answers.item]
    standard = gap / (spread + _LEAST_SPREAD)
    last = history.last_time(answers)
    recency = 0.5 ** ((last[answers.member] - answers.time) / DAY / _HALF_LIFE_DAYS)
    columns = {
        "answers": count,
        "mark": history.total(answers, answers.value) / count,
        "standard_mark": history.total(answers, standard) / (count + 1),
        "recent_mark": history.total(answers, standard * recency) / history.total(answers, recency),
        "days_since_answer": _days_before(time, last),
    }
    return _only_if(len(answers.time) > 0, columns)


def _work_handed_in(history: History, time: int, in_class: np.ndarray) -> Columns:
    """How far each member keeps up with the questions that most of the class has answered."""
    answered = history.answered.until(time)
    count, expected = history.total(answered), _uptake(answered, in_class) ** 2
    days_ago = _days_before(time, answered.time)
    usual_days_ago = _item_means(answered, days_ago)
    delay = (usual_days_ago[answered.item] - days_ago).clip(-_MOST_DELAY_DAYS, _MOST_DELAY_DAYS)
    lately_expected = np.nan_to_num(expected * 0.5 ** (usual_days_ago / _HALF_LIFE_DAYS))
    behind = expected.sum() - history.total(answered, expected[answered.item])
    earned = history.total(answered, expected[answered.item] * answered.value)
    columns = {
        "answered": count,
        "work_done": _coverage(history, answered, expected),
        "recent_work_done": _coverage(history, answered, lately_expected),
        "work_behind": behind,
        "work_missing": behind / (expected.sum() + _LEAST_WORK),
        "earned": earned / expected.sum(),
        "delay": history.total(answered, delay) / count,
    }
    return _only_if(len(answered.time) > 0, columns)


def _deadlines(history: History, time: int, in_class: np.ndarray) -> Columns:
    """Missed deadlines, each weighted by the share of the class that met it."""
    deadlines, is_met = history.deadlines_met(time)
    share_met = is_met[in_class].sum(axis=0) / max(in_class.sum(), 1)
    missed = ~is_met * share_met  # (members, deadlines)
    answered = history.answered.between(UNDATED, time)
    due = history.course.due.reindex(answered.item, fill_value=NEVER).to_numpy()
    late = history.total(answered, answered.time > due)
    columns = {
        "missed": missed.sum(axis=1),
        "missed_share": missed.sum(axis=1) / (share_met.sum() + _LEAST_WORK),
        "missed_last": missed[:, -1:].sum(axis=1),
        "late_share": late / history.total(answered, due < time),
    }
    return _only_if(len(deadlines) > 0, columns)
