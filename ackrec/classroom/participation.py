"""Who is still active in a course, where the others stopped, and what is watched again."""

import numpy as np
import pandas as pd

from ackrec.classroom.class_content import ClassContent, oldest_first
from ackrec.classroom.class_cut import DAY, NEVER, UNDATED, times_of
from ackrec.classroom.class_data import Course
from ackrec.classroom.hard_concepts import share

QUIET_DAYS = 14  # without activity, after which a learner has stopped
STATES = ACTIVE, FINISHED, STOPPED, LEFT, NOT_STARTED, STARTED = (
    "active",
    "finished",
    "stopped",
    "left",
    "not started",
    "started",  # with undated activity, so perhaps active and perhaps not
)
_RETURN_GAP = DAY // 24  # a player logs each pause, so views closer than this are one
_WEEK = 7 * DAY
_MOST_WEEKS = 52


def learner_states(course: Course, content: ClassContent) -> pd.DataFrame:
    """Each member's `state`, one of STATES, and `last_active`, which may be UNDATED."""
    members = course.members
    last, has_started = np.full(len(members), UNDATED), np.zeros(len(members), bool)
    for rows in course.activity.values():
        np.maximum.at(last, rows["member"].to_numpy(), times_of(rows))
        has_started[rows["member"].to_numpy()] = True
    # Counted back from the class's last activity: a holiday or an old export stops nobody.
    latest = last.max(initial=UNDATED)
    if course.span.end > UNDATED:
        latest = min(latest, course.span.end)
    is_recent = last >= latest - QUIET_DAYS * DAY
    has_passed = members["passed"].fillna(False).to_numpy(bool)
    conditions = {
        FINISHED: has_passed,
        LEFT: members["left"].to_numpy() != NEVER,
        NOT_STARTED: ~has_started,
        ACTIVE: is_recent & (last > UNDATED),
    }
    rest = np.where(last > UNDATED, STOPPED, STARTED)
    rest = np.where(_has_reached_the_end(course, content), FINISHED, rest)
    state = np.select(list(conditions.values()), list(conditions), rest)
    return pd.DataFrame({"state": state, "last_active": last})


def _has_reached_the_end(course: Course, content: ClassContent) -> np.ndarray:
    """Who has seen the syllabus's last resource and most others, or nearly all of them."""
    syllabus, size = content.syllabus(course.course_id), len(course.members)
    if "views" not in course.activity or not len(syllabus):
        return np.zeros(size, bool)
    views = course.activity["views"]
    member, video = views["member"].to_numpy(np.int64), views["video_id"].array.codes
    seen = pd.unique((member * len(content.video_ids) + video)[np.isin(video, syllabus)])
    covered = np.bincount(seen // len(content.video_ids), minlength=size) / len(syllabus)
    saw_last = np.bincount(member[video == syllabus[-1]], minlength=size) > 0
    return (covered >= 0.9) | (saw_last & (covered > 0.5) & content.has_positions)


def video_statistics(course: Course, states: pd.DataFrame, content: ClassContent) -> pd.DataFrame:
    """A row for each resource, by index, in the syllabus's order or else as learners meet them."""
    size, syllabus = len(content.video_ids), content.syllabus(course.course_id)
    member = video = time = np.zeros(0, np.int64)
    if "views" in course.activity:
        views = oldest_first(course.activity["views"])
        member, video = views["member"].to_numpy(np.int64), views["video_id"].array.codes
        time = times_of(views)
    pair, keys = pd.factorize(member * size + video)  # in order of first view
    pair_member, pair_video = np.divmod(keys, max(size, 1))
    first, last = np.full(len(keys), NEVER), np.full(len(keys), UNDATED)
    np.minimum.at(first, pair, time)
    np.maximum.at(last, pair, time)
    came_back = np.where(last > UNDATED, last - first >= _RETURN_GAP, np.bincount(pair) > 1)
    viewers = np.bincount(pair_video, minlength=size)
    rewatched = np.bincount(pair_video[came_back], minlength=size)

    place = pd.Series(pair_member).groupby(pair_member).cumcount()
    usual_place = share(np.bincount(pair_video, place, size), viewers)
    placed = syllabus if content.has_positions else syllabus[:0]
    others = np.setdiff1d(np.union1d(syllabus, pair_video), placed)
    order = np.concatenate([placed, others[np.argsort(usual_place[others], kind="stable")]])

    # The last that was new to them, since a home page or a forum is often opened last of all.
    latest = _latest_videos(pair_member, pair_video, first, order, len(states))
    state = states["state"].to_numpy()
    stopped = np.bincount(latest[np.isin(state, [STOPPED, LEFT]) & (latest >= 0)], minlength=size)
    if not (time > UNDATED).any():
        stopped = np.full(size, np.nan)
    columns = {
        "video_id": content.video_ids,
        "name": content.video_names,
        "viewers": viewers,
        "share_reached": viewers / max(len(states), 1),
        "views": np.bincount(video, minlength=size),
        "stopped": stopped,
        "share_stopped": share(stopped, viewers),
        "latest": np.bincount(latest[latest >= 0], minlength=size),
        "rewatched": rewatched,
        "share_rewatched": share(rewatched, viewers),
    }
    rows = pd.DataFrame({name: values[order] for name, values in columns.items()}, order)
    rows.insert(2, "position", np.arange(1, len(rows) + 1))
    return rows.astype({"stopped": "Int64"})


def _latest_videos(
    member: np.ndarray, video: np.ndarray, time: np.ndarray, order: np.ndarray, members: int
) -> np.ndarray:
    """Each member's last video, or -1. Of several at one time, the furthest on in `order`."""
    last_row = np.full(members, -1)
    np.maximum.at(last_row, member, np.arange(len(member)))
    is_last = np.where(
        time > UNDATED, time == time[last_row[member]], np.arange(len(member)) == last_row[member]
    )
    furthest = np.full(members, -1)
    np.maximum.at(furthest, member[is_last], pd.Index(order).get_indexer(video[is_last]))
    return np.append(order, -1)[furthest]


def weekly_activity(course: Course, as_of: int) -> pd.DataFrame:
    """How many learners were active in each week, counted back from the course's end or `as_of`."""
    end = course.span.end if UNDATED < course.span.end < NEVER else as_of
    keys, size = [np.zeros(0, np.int64)], len(course.members)
    for rows in course.activity.values():
        weeks_ago = (end - times_of(rows)) // _WEEK
        is_shown = (weeks_ago >= 0) & (weeks_ago < _MOST_WEEKS)
        keys.append(pd.unique(weeks_ago[is_shown] * size + rows["member"].to_numpy()[is_shown]))
    active = np.bincount(np.unique(np.concatenate(keys)) // size)
    if course.span.start > UNDATED:
        active = active[: max((end - course.span.start) // _WEEK + 1, 1)]
    ends = (end - _WEEK * np.arange(len(active))).astype("datetime64[us]")
    return pd.DataFrame({"week_ending": ends[::-1], "active": active[::-1]})
