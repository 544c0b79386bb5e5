"""Learning the risk from courses that have ended, at the same point of each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, UNDATED
from ackrec.classroom.class_data import Course
from ackrec.classroom.risk import labels
from ackrec.classroom.risk.features import RANKS, features_at
from ackrec.classroom.risk.history import History
from ackrec.classroom.risk.method import WITH_RULE, Method, risk_by
from ackrec.classroom.risk.model import Examples, RiskModel, are_enough, count_learners
from ackrec.classroom.risk.snapshots import Snapshots
from ackrec.classroom.risk.track_record import TrackRecord
from data_pipeline.base.messages import counted

Source = Literal["outcomes", "stopped"]

# Courses that are nearest the same one of these weeks share a model.
_WEEKS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96])
_MOST_TIMES_OF_WEEK = 3
_MOST_COURSES = 40
_MOST_LEARNERS = 60_000
_SHORTEST_COURSE = 0.75  # of the weeks that have gone by
_COURSES_THAT_NEED_NO_RANKS = 5
_HELD_OUT_SHARE = 0.25
_COMPARABLE_WHEN_UNDATED = (*RANKS, "standard_mark")
# Each teacher marks in their own way, so only a mark's place in its class carries over.
_RAW_MARKS = ("mark", "earned")
_ACTIVITY_RANKS = tuple(rank for rank in RANKS if rank.removesuffix("_rank") not in _RAW_MARKS)
_YEAR, _SEASON = 365 * DAY + DAY // 4, 45 * DAY
_FEWEST_COURSES_OF_A_SEASON = 3
_TROUBLE = {
    "outcomes": "failed or withdrew",
    "stopped": "withdrew or did next to nothing in the last quarter of the course",
}
_MEANING = {
    "outcomes": "The risk is the chance of failing or withdrawing.",
    "stopped": "The risk is the chance of stopping before the end.",
}


class _Task(NamedTuple):
    """All that a model depends on. `step` indexes _WEEKS, and is None for undated activity."""

    source: Source
    course_ids: tuple[str, ...]
    of_other_seasons: frozenset[str]
    step: int | None
    time_of_week: int
    columns: tuple[str, ...]
    rule_share: float


class EarlierCourses:
    """Learns from the results of ended courses, or from who stopped in them."""

    def __init__(self, snapshots: Snapshots) -> None:
        self.snapshots = snapshots
        ended = [course for course in snapshots.data.courses.values() if course.has_ended]
        self.ended = sorted(ended, key=lambda course: course.span.end, reverse=True)
        # Work has a weekly rhythm, so the same time of week compares best. But each such time
        # takes a model of its own.
        running = (course for course in snapshots.data.courses.values() if course.span.is_running)
        times_of_week = {_weeks_run(course, snapshots.data.as_of)[1] for course in running}
        self.keeps_time_of_week = len(times_of_week) <= _MOST_TIMES_OF_WEEK
        self._methods: dict[_Task, Method | None] = {}

    def method(
        self, source: Source, history: History, time: int, features: pd.DataFrame
    ) -> Method | None:
        """The method for a course with these features now. None if the past is too little."""
        course, step, time_of_week = history.course, None, 0
        if history.is_dated or not len(history.events.time):
            weeks, time_of_week = _weeks_run(course, time)
            time_of_week = time_of_week if self.keeps_time_of_week else 0
            step = int(np.abs(_WEEKS - weeks).argmin())
        if source == "stopped" and (step is None or history.is_self_paced(time)):
            return None
        if not (past := self._comparable(source, course, step)):
            return None

        columns = features.columns[features.notna().any()].drop(list(_RAW_MARKS), errors="ignore")
        if step is None:
            columns = columns.intersection(_COMPARABLE_WHEN_UNDATED)
        elif len(past) >= _COURSES_THAT_NEED_NO_RANKS:
            # Ranks hide that a whole class is doing well, which many courses can teach.
            columns = columns.drop(list(_ACTIVITY_RANKS), errors="ignore")
        past_marks = (self._history(other, step).answers.time for other in past)
        has_new_marks = len(history.answers.time) > 0 and not any(map(len, past_marks))
        course_ids = tuple(other.course_id for other in past)
        others = frozenset() if step is None else _of_other_seasons(course, past)
        read = (*columns, "is_other_season")
        task = _Task(
            source, course_ids, others, step, time_of_week, read, WITH_RULE * has_new_marks
        )
        if task not in self._methods:
            self._methods[task] = self._learn(task, past)
        return self._methods[task]

    def _history(self, course: Course, step: int | None) -> History:
        history = self.snapshots.history(course)
        return history if step is None else history.dated_part

    def _comparable(self, source: Source, course: Course, step: int | None) -> list[Course]:
        """The latest other courses to have ended, of those that lasted long enough."""
        past = [other for other in self.ended if other is not course and other.activity]
        if source == "outcomes":
            past = [other for other in past if other.members["passed"].any()]
        if step is not None:
            past = [other for other in past if min(other.span.start, other.span.end) > UNDATED]
            shortest = _SHORTEST_COURSE * _WEEKS[step] * 7 * DAY
            lasting = [other for other in past if other.span.end - other.span.start >= shortest]
            past = lasting or (past if source == "outcomes" else [])
        chosen: list[Course] = []
        for other in past:
            if sum(len(one.members) for one in chosen) >= _MOST_LEARNERS:
                break
            # Where each learner has their own pace, the course's last quarter is nobody's.
            if source == "outcomes" or not self._history(other, step).is_self_paced(other.span.end):
                chosen.append(other)
            if len(chosen) == _MOST_COURSES:
                break
        return chosen

    def _examples(self, task: _Task, course: Course, reach: int = 1) -> list[Examples]:
        """A course at the task's week, and at `reach` more of _WEEKS on each side."""
        history = self._history(course, task.step)
        fates = labels.failed(history) if task.source == "outcomes" else labels.stopped(history)
        if task.step is None:
            everyone = np.ones(history.size, bool)
            each = [features_at(history, self.snapshots.data.as_of, everyone)]
        else:
            weeks = _WEEKS[max(task.step - reach, 0) : task.step + reach + 1]
            times = np.minimum(
                course.span.start + weeks * 7 * DAY + task.time_of_week, course.span.end
            )
            each = [self.snapshots.at(course, int(time)) for time in np.unique(times)]
        is_other_season = float(course.course_id in task.of_other_seasons)
        each = [features.assign(is_other_season=is_other_season) for features in each]
        return [Examples.known(course.course_id, features, fates) for features in each]

    def _learn(self, task: _Task, past: Sequence[Course]) -> Method | None:
        examples = [part for course in past for part in self._examples(task, course)]
        if not are_enough(examples):
            return None
        description = (
            f"It is learned from which of {counted(count_learners(examples), 'learner')} in "
            f"{counted(len(past), 'ended course')} {_TROUBLE[task.source]}, by their activity and "
            f"marks{'' if task.step is None else ' at about this point of the course'}."
        )
        model = RiskModel(examples, task.columns, task.rule_share)
        method = Method(task.source, model, _MEANING[task.source], description)
        if task.step is None:
            return replace(
                method,
                meaning="The activity has no dates, so the risk only orders the learners.",
                track_record="Without dates, it cannot be tried on an earlier week.",
            )
        return self._with_record(method, task, past, examples)

    def _with_record(
        self, method: Method, task: _Task, past: Sequence[Course], examples: list[Examples]
    ) -> Method:
        """Try the method on the latest courses, or else on each half of the learners in turn."""
        assert task.step is not None
        tests = [self._examples(task, course, reach=0)[0] for course in past]
        sizes = np.cumsum([len(test.labels) for test in tests])
        latest = tests[: np.searchsorted(sizes, _HELD_OUT_SHARE * sizes[-1]) + 1]
        latest_ids = {test.course_id for test in latest}
        older = [part for part in examples if part.course_id not in latest_ids]
        when = f"in week {_WEEKS[task.step] + 1}"
        if are_enough(older):
            rounds = [(older, latest)]
            which = "course" if len(latest) == 1 else f"{len(latest)} courses"
            trial = f"the last {which} to end, {when}, having learned only from the others"
        else:
            rounds = [(_half(examples, 1 - side), _half(tests, side)) for side in (0, 1)]
            trial = f"each half of those learners, {when}, having learned only from the other half"
        ranked = []
        for seen, unseen in rounds:
            if are_enough(seen):
                model = RiskModel(seen, task.columns, task.rule_share)
                ranked += [(test, risk_by(model, test.features)) for test in unseen]
        if (record := TrackRecord.of(ranked)) is None:
            return method
        words = record.in_words(f"The method was tried on {trial}.", _TROUBLE[task.source])
        return replace(method, track_record=words, record=record)


def _weeks_run(course: Course, time: int) -> tuple[int, int]:
    """The whole weeks for which a course has run, and the time since."""
    has_begun = UNDATED < course.span.start < time
    return divmod(time - course.span.start, 7 * DAY) if has_begun else (0, 0)


def _of_other_seasons(course: Course, past: Sequence[Course]) -> frozenset[str]:
    """The past courses that began at another time of year, if both kinds are many enough.

    An autumn intake and a spring intake may differ in how many of them pass.
    """
    others = frozenset(
        other.course_id
        for other in past
        if _SEASON < (course.span.start - other.span.start) % _YEAR < _YEAR - _SEASON
    )
    are_many = min(len(others), len(past) - len(others)) >= _FEWEST_COURSES_OF_A_SEASON
    return others if are_many and course.span.start > UNDATED else frozenset()


def _half(examples: Sequence[Examples], side: int) -> list[Examples]:
    return [part.where(part.features.index.to_numpy() % 2 == side) for part in examples]
