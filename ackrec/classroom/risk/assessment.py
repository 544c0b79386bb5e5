"""Each learner's risk, its reason, and how far the method can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, NEVER, UNDATED
from ackrec.classroom.class_data import ClassData, Course
from ackrec.classroom.risk.features import features_at
from ackrec.classroom.risk.history import History
from ackrec.classroom.risk.reasons import reasons_at
from ackrec.classroom.risk.rule import RULE, rule_risk


@dataclass(frozen=True, eq=False)
class RiskAssessment:
    learners: pd.DataFrame
    methods: pd.DataFrame


def assess_risk(data: ClassData, courses: Sequence[Course]) -> RiskAssessment:
    learners, methods = [], []
    for course in courses:
        history = History(course)
        time = course.span.end if UNDATED < course.span.end < NEVER else data.as_of
        now = features_at(history, time, history.left == NEVER)
        before = features_at(history, time - 7 * DAY, history.is_enrolled(time - 7 * DAY))
        risk = pd.Series(rule_risk(now), now.index)
        change = risk - pd.Series(rule_risk(before), before.index).reindex(now.index)
        rows = {
            "user_id": course.enrolled["user_id"],
            "course_id": course.course_id,
            "risk": risk,
            "reason": reasons_at(history, time, now, data.as_of),
            "change": change if history.is_dated else np.nan,
        }
        learners.append(pd.DataFrame(rows).sort_values("risk", ascending=False, kind="stable"))
        methods.append(
            {
                "course_id": course.course_id,
                "method": "rule",
                "meaning": "The risk orders learners, and is not a chance.",
                "description": RULE,
                "track_record": "There is too little past to tell how well this works.",
            }
        )
    return RiskAssessment(pd.concat(learners, ignore_index=True), pd.DataFrame(methods))
