"""Learning the risk from who went quiet in earlier weeks, with the rule as the last resort."""

from dataclasses import replace

import pandas as pd

from ackrec.classroom.class_cut import DAY, UNDATED
from ackrec.classroom.class_data import Course
from ackrec.classroom.risk import labels
from ackrec.classroom.risk.history import History
from ackrec.classroom.risk.method import WITH_RULE, Method, risk_by
from ackrec.classroom.risk.model import Examples, RiskModel, are_enough, count_learners
from ackrec.classroom.risk.rule import RULE
from ackrec.classroom.risk.snapshots import Snapshots
from ackrec.classroom.risk.track_record import TrackRecord
from data_pipeline.base.messages import counted

_WEEK = 7 * DAY
_QUIET_WEEKS, _QUIET_WEEKS_IF_SELF_PACED = 2, 4
_SNAPSHOTS = 6
_RULE_MEANING = "The risk orders the learners, and is not a chance."


class EarlierWeeks:
    """The earlier weeks of one course, up to a time.

    Attributes:
        weeks: For how many weeks a learner does nothing, to count as having gone quiet.
    """

    def __init__(self, snapshots: Snapshots, history: History, time: int) -> None:
        self.snapshots, self.history, self.time = snapshots, history.dated_part, time
        self.course: Course = history.course
        self.weeks = _QUIET_WEEKS_IF_SELF_PACED if history.is_self_paced(time) else _QUIET_WEEKS

    def method(self, features: pd.DataFrame) -> Method:
        """The method for a course with these features now: a model if it can be, or the rule."""
        if not self.history.is_dated:
            reason = "The activity has no dates" if self.course.activity else "There is no activity"
            description = (
                f"{reason}, so the risk follows a rule. It {RULE}, as far as these are known."
            )
            return Method("rule", None, _RULE_MEANING, description)
        columns = features.columns[features.notna().any()].drop("age", errors="ignore")
        examples = self._examples_known_at(self.time)
        if not are_enough(examples):
            description = (
                f"There is too little past to learn from, so the risk follows a rule. It {RULE}."
            )
            return self._with_record(Method("rule", None, _RULE_MEANING, description), None)

        method = Method(
            "earlier weeks",
            RiskModel(examples, columns, WITH_RULE),
            f"The risk is a rough chance of doing nothing in the next {self.weeks} weeks.",
            "No earlier course can be compared. Half of the risk is learned from which of "
            f"{counted(count_learners(examples), 'learner')} went quiet in earlier weeks of this "
            f"one. Half follows a rule, and {RULE}.",
        )
        known_then = self._examples_known_at(self.time - self.weeks * _WEEK)
        model_then = RiskModel(known_then, columns, WITH_RULE) if are_enough(known_then) else None
        return self._with_record(method, model_then)

    def _examples_at(self, time: int) -> Examples:
        fates = labels.went_quiet(self.history, time, time + self.weeks * _WEEK)
        return Examples.known(self.course.course_id, self.snapshots.at(self.course, time), fates)

    def _is_under_way(self, time: int) -> bool:
        return UNDATED < self.course.span.start < time

    def _examples_known_at(self, time: int) -> list[Examples]:
        latest, step = time - self.weeks * _WEEK, self.weeks * _WEEK // 2
        times = range(latest, latest - _SNAPSHOTS * step, -step)
        return [self._examples_at(earlier) for earlier in times if self._is_under_way(earlier)]

    def _with_record(self, method: Method, model_then: RiskModel | None) -> Method:
        """Compare what the method would have said some weeks ago with what has happened since."""
        then = self.time - self.weeks * _WEEK
        if not self._is_under_way(then):
            return method
        test = self._examples_at(then)
        if (record := TrackRecord.of([(test, risk_by(model_then, test.features))])) is None:
            return method
        trial = f"The method was tried as of {self.weeks} weeks earlier, on what was known then."
        if method.model is not None and model_then is None:
            trial += " That was too little to learn from, so it followed the rule alone."
        words = record.in_words(trial, f"withdrew or did nothing in those {self.weeks} weeks")
        return replace(method, track_record=words, record=record)
