"""What became of a course's members: 1 for trouble, 0 for none, and NaN where it is unknown."""

import numpy as np

from ackrec.classroom.class_cut import NEVER
from ackrec.classroom.risk.history import History

_LAST_PART = 0.25  # of a course
_LITTLE = 0.25  # of the usual number of active days


def failed(history: History) -> np.ndarray:
    """Who did not pass an ended course. Where it has results, a withdrawal counts as one."""
    passed = history.course.members["passed"].to_numpy(float, na_value=np.nan)
    if not np.any(passed == 1):
        return np.full(history.size, np.nan)
    return np.where(np.isnan(passed) & (history.left != NEVER), 1, 1 - passed)


def stopped(history: History) -> np.ndarray:
    """Who left an ended course, or did next to nothing in its last quarter."""
    start, end = history.course.span.start, history.last_busy_time
    days = history.total(history.days.between(end - int(_LAST_PART * (end - start)), NEVER))
    if not days.any():
        return np.full(history.size, np.nan)
    did_little = days < _LITTLE * np.median(days[days > 0])
    return (did_little | (history.left < end)).astype(float)


def went_quiet(history: History, time: int, until: int) -> np.ndarray:
    """Who did nothing between two times though they had work left, or withdrew.

    If nobody did anything, the course was on a break, which says nothing about them.
    """
    is_quiet = history.total(history.events.between(time, until)) == 0
    if is_quiet.all():
        return np.full(history.size, np.nan)
    return ((is_quiet | (history.left <= until)) & ~history.has_finished(time)).astype(float)
