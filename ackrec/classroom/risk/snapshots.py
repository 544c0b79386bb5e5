"""A platform's courses at earlier times."""

from functools import lru_cache

import pandas as pd

from ackrec.classroom.class_data import ClassData, Course
from ackrec.classroom.risk.features import features_at
from ackrec.classroom.risk.history import History

_KEPT = 128


class Snapshots:
    """The features of those who were enrolled at a time, from dated activity alone.

    Undated rows may be from any time, so at an earlier one they would give the future away.
    """

    def __init__(self, data: ClassData) -> None:
        self.data = data
        self._histories: dict[str, History] = {}
        self.at = lru_cache(_KEPT)(self._at)

    def history(self, course: Course) -> History:
        if course.course_id not in self._histories:
            self._histories[course.course_id] = History(course)
        return self._histories[course.course_id]

    def _at(self, course: Course, time: int) -> pd.DataFrame:
        history = self.history(course).dated_part
        return features_at(history, time, history.is_enrolled(time))
