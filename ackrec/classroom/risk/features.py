"""What is known of each member of a course at a time, from activity and marks alone."""

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, NEVER, UNDATED
from ackrec.classroom.risk.history import History, Rows

_WINDOWS = (7, 14, 28)  # days
_PASSING_CREDIT = 0.5
_MARK_HALF_LIFE_DAYS = 21
# These also come as a rank in class, which means the same in courses of any size and pace.
_RANKED = (
    "idle_days",
    "days",
    "days_7",
    "days_14",
    "days_28",
    "events",
    "events_14",
    "opened",
    "coverage",
    "coverage_14",
    "mark",
    "recent_mark",
    "earned",
    "delay",
)

Columns = dict[str, np.ndarray]


def features_at(history: History, time: int, in_class: np.ndarray) -> pd.DataFrame:
    """A row for each member who is marked in `in_class`. What cannot be known is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            **_activity(history, time),
            **_resources(history, time, in_class),
            **_marks(history, time, in_class),
            **_deadlines(history, time, in_class),
            "finished": history.has_finished(time).astype(float),
        }
    own = pd.DataFrame(columns)[in_class]
    ranked = own[list(_RANKED)]
    ranks = (ranked.rank() - 0.5) / ranked.count()
    return pd.concat([own, ranks.add_suffix("_rank")], axis=1)


def _activity(history: History, time: int) -> Columns:
    """How lately, how often and how much each member has worked."""
    events, days = history.events.until(time), history.days.until(time)
    start = history.course.span.start
    age = max((time - start) / DAY, 0) if start > UNDATED else np.nan
    first = history.course.members["first_active"].to_numpy()
    has_begun = first <= time
    joined = np.where(history.joined > UNDATED, (time - history.joined) / DAY, np.nan)
    # Whoever has never come has been away for as long as they could have come.
    away = np.maximum(np.fmin(joined, age), 0)
    idle = np.where(has_begun, (time - history.last_time(events)) / DAY, away)
    unknown = 0.0 if history.is_dated or not len(events.time) else np.nan
    columns = {
        "age": np.full(history.size, age),
        "has_begun": (history.total(events) > 0).astype(float),
        "idle_days": idle + unknown,
        "days_since_first": np.where(has_begun, (time - first) / DAY, np.nan),
        "days_since_joining": joined,
        "events": history.total(events),
        "days": history.total(days) + unknown,
    }
    for window in _WINDOWS:
        after = time - window * DAY
        columns[f"days_{window}"] = history.total(days.between(after, time)) + unknown
        columns[f"events_{window}"] = history.total(events.between(after, time)) + unknown
    weeks = days.firsts((time - days.time) // (7 * DAY))
    recent_weeks = weeks.between(time - 56 * DAY, time)
    columns["weeks_of_8"] = history.total(recent_weeks) + unknown
    columns["week_share"] = history.total(weeks) / np.ceil(columns["days_since_first"] / 7 + 1e-9)
    columns["day_share"] = columns["days"] / (columns["days_since_first"] + 1)
    columns["trend"] = (columns["days_14"] + 1) / (columns["days_28"] - columns["days_14"] + 1)
    columns["events_a_day"] = columns["events"] / columns["days"].clip(1)
    return columns


def _uptake(rows: Rows, in_class: np.ndarray) -> np.ndarray:
    """For each item, the share of the class that has a row for it."""
    return np.bincount(rows.item, in_class[rows.member]) / max(in_class.sum(), 1)


def _coverage(history: History, rows: Rows, weights: np.ndarray) -> np.ndarray:
    """The weighted share of items for which each member has a row."""
    return history.total(rows, weights[rows.item]) / weights.sum()


def _resources(history: History, time: int, in_class: np.ndarray) -> Columns:
    """How much each member has opened of what the class has, and of what it opened lately."""
    opened = history.opened.until(time)
    uptake = _uptake(opened, in_class)
    lately = opened.between(time - 14 * DAY, time)
    recent_uptake = np.bincount(lately.item, in_class[lately.member], len(uptake))
    return {
        "opened": history.total(opened),
        "opened_14": history.total(lately),
        "coverage": _coverage(history, opened, uptake),
        "core_coverage": _coverage(history, opened, uptake**4),
        "coverage_14": _coverage(history, opened, recent_uptake),
    }


def _marks(history: History, time: int, in_class: np.ndarray) -> Columns:
    """Each member's marks, as they are and against others' on the same questions."""
    answers, answered = history.answers.until(time), history.answered.until(time)
    count, question = history.total(answers), answers.item
    tries = np.bincount(question)
    gap = answers.value - (np.bincount(question, answers.value) / tries)[question]
    standard = gap / (np.sqrt(np.bincount(question, gap**2) / tries)[question] + 0.05)
    days_before_last = (history.last_time(answers)[answers.member] - answers.time) / DAY
    recency = 0.5 ** (days_before_last / _MARK_HALF_LIFE_DAYS)
    lowest = np.full(history.size, np.nan)
    np.fmin.at(lowest, answers.member, answers.value)
    # Marks that differ between learners are those that decide results.
    spread = np.sqrt(np.bincount(question, gap**2) / tries)

    uptake = _uptake(answered, in_class)
    days_ago = np.where(answered.time > UNDATED, (time - answered.time) / DAY, np.nan)
    usual_days_ago = np.bincount(answered.item, days_ago) / np.bincount(answered.item)
    delay = (usual_days_ago[answered.item] - days_ago).clip(-14, 14)
    expected = uptake**2
    lately_expected = np.nan_to_num(expected * 0.5 ** (usual_days_ago / _MARK_HALF_LIFE_DAYS))
    last_answer = history.last_time(answers)
    return {
        "answers": count,
        "answered": history.total(answered),
        "mark": history.total(answers, answers.value) / count,
        "lowest_mark": lowest,
        "low_mark_share": history.total(answers, answers.value < _PASSING_CREDIT) / count,
        "mark_gap": history.total(answers, gap) / count,
        "standard_mark": history.total(answers, standard) / (count + 1),
        "recent_mark": history.total(answers, standard * recency) / history.total(answers, recency),
        "mark_spread": history.total(answers, spread[question]) / count,
        "work_done": _coverage(history, answered, expected),
        "recent_work_done": _coverage(history, answered, lately_expected),
        "work_behind": expected.sum() - history.total(answered, expected[answered.item]),
        "earned": history.total(answered, expected[answered.item] * answered.value)
        / expected.sum(),
        "delay": history.total(answered, delay) / history.total(answered),
        "days_since_answer": np.where(last_answer > UNDATED, (time - last_answer) / DAY, np.nan),
    }


def deadlines_met(history: History, time: int) -> tuple[np.ndarray, np.ndarray]:
    """The past deadlines, and (members, deadlines): who has answered anything that was due then.

    A course in which nobody has answered may not record answers, and so has no deadlines.
    """
    answered, due = history.answered.until(time), history.course.due
    due = due[(due < time) & (len(answered.time) > 0)]
    _, first, deadline = np.unique(due.to_numpy() // DAY, return_index=True, return_inverse=True)
    place = due.index.get_indexer(answered.item)
    is_met = np.zeros((history.size, len(first)), bool)
    is_met[answered.member[place >= 0], deadline[place[place >= 0]]] = True
    return due.to_numpy()[first], is_met


def _deadlines(history: History, time: int, in_class: np.ndarray) -> Columns:
    """Missed deadlines, each weighted by the share of the class that met it."""
    deadlines, is_met = deadlines_met(history, time)
    share_met = is_met[in_class].sum(axis=0) / max(in_class.sum(), 1)
    missed = ~is_met * share_met
    answered = history.answered.until(time)
    due = history.course.due.reindex(answered.item, fill_value=NEVER).to_numpy()
    was_due = (due < time) & (answered.time > UNDATED)
    return {
        "missed": missed.sum(axis=1),
        "missed_share": missed.sum(axis=1) / share_met.sum(),
        "missed_last": missed[:, -1] if len(deadlines) else np.full(history.size, np.nan),
        "late_share": history.total(answered, was_due & (answered.time > due))
        / history.total(answered, was_due),
    }
