"""The sample platform's links, due dates, withdrawals and learners' names.

Its courses never close, so that it has something to recommend on any day.
"""

import numpy as np
import pandas as pd

_SITE = "https://example.org/videos/"
_FIRST_DUE = np.datetime64("2024-02-04T23:59:59", "us")
_WEEKS = 44  # over which a course's questions fall due
_SHARE_WITHDRAWING = 0.4  # of those who give up a course for another


def course_questions(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Each concept's questions, due on a Sunday in the order of teaching."""
    concepts = tables["course_concepts"]
    by_course = concepts.groupby("course_id")["concept_id"]
    weeks = by_course.cumcount() * _WEEKS // by_course.transform("size")
    dated = concepts.assign(due=_FIRST_DUE + weeks.to_numpy() * np.timedelta64(7, "D"))
    return dated.merge(tables["question_concepts"])[["course_id", "question_id", "due"]]


def withdrawals(tables: dict[str, pd.DataFrame], random: np.random.Generator) -> pd.Series:
    """When each enrolment was ended, if the learner stopped early and went on to another course."""
    syllabus = tables["course_videos"]
    length = syllabus.groupby("course_id")["position"].transform("max")
    views = tables["views"]
    videos = views["video_id"].to_numpy()  # a video's index is its row of the syllabus
    last_views = views.assign(
        course_id=syllabus["course_id"].to_numpy()[videos],
        is_early=(syllabus["position"] < length / 2).to_numpy()[videos],
    ).drop_duplicates(["user_id", "course_id"], keep="last")
    goes_on = last_views.duplicated("user_id", keep="last")
    chosen = random.random(len(last_views)) < _SHARE_WITHDRAWING
    leavers = last_views[goes_on & last_views["is_early"] & chosen]
    enrolled = tables["enrollments"][["user_id", "course_id"]]
    return enrolled.merge(leavers, how="left")["timestamp"] + np.timedelta64(2, "D")


def links(video_ids: pd.Series) -> pd.Series:
    return _SITE + video_ids


def learners(user_ids: pd.Index) -> pd.DataFrame:
    """`u001` is "Student 001"."""
    return pd.DataFrame({"user_id": user_ids, "name": "Student " + user_ids.str[1:]})
