"""When a course started and ended, by its dates or else by its activity."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import DAY, NEVER, UNDATED

QUIET_DAYS = 28  # a course with no closing date has ended after so long without activity
_FEWEST_QUIET_DAYS = 7
_EARLY_SHARE = 0.1  # of learners: those who look in before a course starts
_LATE_SHARE = 0.01  # of activity: visits after a course has ended
_GRADED_SHARE = 0.9


class CourseSpan(NamedTuple):
    """A course's place in time. `start` and `end` are UNDATED where nothing tells them.

    Attributes:
        end: When it ended, or NEVER if it has not.
        has_closed: Whether its closing date has passed, so that `end` is no guess.
    """

    start: int
    end: int
    is_running: bool
    has_closed: bool = False


def course_span(
    opens: int, closes: int, members: pd.DataFrame, times: np.ndarray, as_of: int
) -> CourseSpan:
    """Work out a course's span from its dates, its members and the times of their activity."""
    days = np.sort(pd.unique(times[times > UNDATED] // DAY))
    firsts = members["first_active"].to_numpy()
    firsts = firsts[(firsts > UNDATED) & (firsts < NEVER)]
    start = opens
    if opens == UNDATED and len(firsts):
        start = int(np.quantile(firsts, _EARLY_SHARE, method="lower"))
    has_begun = opens <= as_of and (opens > UNDATED or len(times) > 0)
    if closes != NEVER:
        if closes < as_of:
            return CourseSpan(start, closes, False, has_closed=True)
        return CourseSpan(start, NEVER, opens <= as_of)

    has_result = members["passed"].notna()
    if not len(days):
        is_over = has_begun and len(times) > 0 and bool(has_result.mean() >= _GRADED_SHARE)
        return CourseSpan(start, UNDATED if is_over else NEVER, has_begun and not is_over)

    last = max(int(times.max()), opens)
    quiet_days = QUIET_DAYS
    if has_result.any():
        # Results say that it may have ended, so a silence that is long for this course will do.
        longest_gap = np.diff(days[days >= start // DAY]).max(initial=0)
        quiet_days = int(np.clip(2 * longest_gap, _FEWEST_QUIET_DAYS, QUIET_DAYS))
    is_graded = (members["graded"] > UNDATED) & has_result
    stayed = is_graded[members["left"] == NEVER]
    if stayed.mean() >= _GRADED_SHARE and members["passed"].any():
        return CourseSpan(start, min(last, int(members["graded"][is_graded].max())), False)
    if as_of - last > quiet_days * DAY:
        end = np.quantile(times[times > UNDATED], 1 - _LATE_SHARE, method="higher")
        return CourseSpan(start, max(int(end), start), False)
    return CourseSpan(start, NEVER, has_begun)
