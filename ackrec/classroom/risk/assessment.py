"""Each learner's risk, its reason, and how far the method can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, NEVER, UNDATED
from ackrec.classroom.class_data import ClassData, Course
from ackrec.classroom.risk.earlier_courses import EarlierCourses
from ackrec.classroom.risk.earlier_weeks import EarlierWeeks
from ackrec.classroom.risk.features import features_at
from ackrec.classroom.risk.history import History
from ackrec.classroom.risk.method import Method, risk_by
from ackrec.classroom.risk.reasons import reasons_at
from ackrec.classroom.risk.snapshots import Snapshots

_DECIMALS = 6
_RECORD_COLUMNS = ("checked", "top_share", "overall_share", "auc")


@dataclass(frozen=True, eq=False)
class RiskAssessment:
    """Who needs help.

    Attributes:
        learners: user_id, course_id, risk, reason and change, for each learner who is still
            enrolled, with each course's highest risk first. `change` is the risk less that of a
            week earlier, and is missing for newcomers and where activity has no dates.
        methods: For each course_id, its `method`; `meaning`, `description` and `track_record` in
            words; and that record's `checked`, `top_share`, `overall_share` and `auc`.
    """

    learners: pd.DataFrame
    methods: pd.DataFrame


def assess_risk(
    data: ClassData,
    courses: Sequence[Course],
    finished: Mapping[Course, np.ndarray] | None = None,
) -> RiskAssessment:
    """Find the risk of each learner in some of the courses. An ended one is taken at its end.

    `finished` marks, for each course, the members who have reached its end.
    """
    snapshots = Snapshots(data)
    earlier_courses = EarlierCourses(snapshots)
    learners, methods = [], []
    for course in courses:
        history = snapshots.history(course)
        time = course.span.end if UNDATED < course.span.end < NEVER else data.as_of
        is_enrolled = history.left == NEVER
        now = features_at(history, time, is_enrolled)
        method = (
            earlier_courses.method("outcomes", history, time, now)
            or earlier_courses.method("stopped", history, time, now)
            or EarlierWeeks(snapshots, history, time).method(now)
        )
        has_failed = ~course.members["passed"].to_numpy(bool, na_value=True)
        is_done = finished[course] & ~has_failed if finished else np.zeros(history.size, bool)
        risk = _risk(method, history, now, data.as_of, is_done)
        before = _risk_a_week_before(method, history, time, is_done)[now.index]
        latest = now if time == data.as_of else features_at(history, data.as_of, is_enrolled)
        rows = {
            "user_id": course.members["user_id"].array[now.index],
            "course_id": course.course_id,
            "risk": risk,
            "reason": pd.array(reasons_at(history, data.as_of, latest, is_done), "str"),
            "change": (risk - before).round(_DECIMALS),
        }
        learners.append(pd.DataFrame(rows).take(np.argsort(-risk, kind="stable")))
        methods.append(_method_row(course, method))
    return RiskAssessment(pd.concat(learners, ignore_index=True), pd.DataFrame(methods))


def _risk(
    method: Method, history: History, features: pd.DataFrame, time: int, is_done: np.ndarray
) -> np.ndarray:
    """The method's risk, or none for whoever is known by then to have passed."""
    members = history.course.members
    has_passed = members["passed"].to_numpy(bool, na_value=False) & (members["graded"] <= time)
    risk = risk_by(method.model, features)
    if method.name != "outcomes" and is_done.any():
        # Going quiet is no trouble once the work is done. The rule still orders them by marks.
        at_rest = risk_by(None, features.assign(finished=1.0, idle_days=0.0))
        risk = np.where(is_done[features.index], at_rest, risk)
    return np.where(has_passed.to_numpy()[features.index], 0, risk.round(_DECIMALS))


def _risk_a_week_before(
    method: Method, history: History, time: int, is_done: np.ndarray
) -> np.ndarray:
    """By today's model, so that a change comes from what learners did."""
    risk = np.full(history.size, np.nan)
    before = time - 7 * DAY
    if history.is_dated and history.course.span.start <= before:
        features = features_at(history, before, history.is_enrolled(before))
        risk[features.index] = _risk(method, history, features, before, is_done)
    return risk


def _method_row(course: Course, method: Method) -> dict[str, object]:
    return {
        "course_id": course.course_id,
        "method": method.name,
        "meaning": method.meaning,
        "description": method.description,
        "track_record": method.track_record,
        **{name: getattr(method.record, name, np.nan) for name in _RECORD_COLUMNS},
    }
