"""Who is still active in a course, where the others stopped, and what is watched again."""

import numpy as np
import pandas as pd

from ackrec.classroom.class_content import ClassContent, Columns, oldest_first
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
_NEARLY_ALL = 0.9
_MOSTLY = 3  # questions for each resource
_COMMON_SHARE = 0.25  # of viewers; a resource that fewer open may be optional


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
    rest = np.where(_has_reached_the_end(course, content, last), FINISHED, rest)
    state = np.select(list(conditions.values()), list(conditions), rest)
    return pd.DataFrame({"state": state, "last_active": last})


def _has_reached_the_end(course: Course, content: ClassContent, last: np.ndarray) -> np.ndarray:
    """Who has no work due, and has seen the last resource and most others, or nearly all.

    `last` is the time of each member's last activity.
    """
    syllabus, size = content.syllabus(course.course_id), len(course.members)
    if "views" not in course.activity or not len(syllabus.videos):
        return np.zeros(size, bool)
    views = course.activity["views"]
    member, video = views["member"].to_numpy(np.int64), views["video_id"].array.codes
    is_listed = np.isin(video, syllabus.videos)
    seen = pd.unique((member * len(content.video_ids) + video)[is_listed])
    seen_by, seen_video = np.divmod(seen, len(content.video_ids))
    covered = np.bincount(seen_by, minlength=size) / len(syllabus.videos)
    has_seen_all = covered >= _NEARLY_ALL
    if syllabus.last_video is None:
        # A list from a log grows with the course, and whoever left before it last grew has stopped.
        first_opened = np.full(len(content.video_ids), NEVER)
        np.minimum.at(first_opened, video, times_of(views))
        viewers = np.bincount(seen_video, minlength=len(first_opened))
        is_common = viewers >= max(_COMMON_SHARE * viewers.max(), 1)
        has_seen_all &= last >= first_opened[is_common].max(initial=UNDATED)
    else:
        saw_last = np.bincount(member[video == syllabus.last_video], minlength=size) > 0
        has_seen_all |= saw_last & (covered > 0.5)
    if "answers" in course.activity:
        # A few resources do not make up a course that is mostly questions.
        answers = course.activity["answers"]
        if (questions := answers["question_id"].nunique()) > _MOSTLY * len(syllabus.videos):
            answered = answers.drop_duplicates(["member", "question_id"])["member"]
            has_seen_all &= np.bincount(answered, minlength=size) > questions / 2
    return has_seen_all & ~_has_work_due(course, last.max())


def _has_work_due(course: Course, latest: int) -> np.ndarray:
    """Who has yet to answer much that has a deadline. `latest` is the class's last activity."""
    size = len(course.members)
    if "answers" not in course.activity or not len(course.due):
        # Answers may go unrecorded, so only a deadline that is still to come tells.
        return np.full(size, not course.has_ended and (course.due.to_numpy() > latest).any())
    answered = course.activity["answers"].drop_duplicates(["member", "question_id"])
    is_due = np.isin(answered["question_id"].array.codes, course.due.index)
    return np.bincount(answered["member"], is_due, size) < _NEARLY_ALL * len(course.due)


def video_statistics(
    course: Course, states: pd.DataFrame, content: ClassContent
) -> tuple[np.ndarray, Columns]:
    """The resources' indices and their rows, by position and then as learners meet them."""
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

    by_member = np.argsort(pair_member, kind="stable")
    place = np.argsort(by_member) - np.searchsorted(pair_member[by_member], pair_member)
    usual_place = share(np.bincount(pair_video, place, size), viewers)
    position = np.full(size, np.inf)
    position[syllabus.videos] = syllabus.positions
    order = np.union1d(syllabus.videos, pair_video)
    order = order[np.lexsort([usual_place[order], position[order]])]
    number = np.zeros(size, np.int64)
    number[order] = np.arange(1, len(order) + 1)

    # The last that was new to them, since a home page or a forum is often opened last of all.
    latest = _latest_videos(pair_member, pair_video, first, order, len(states))
    state = states["state"].to_numpy()
    stopped = np.bincount(latest[np.isin(state, [STOPPED, LEFT]) & (latest >= 0)], minlength=size)
    if not (time > UNDATED).any():
        stopped = np.full(size, np.nan)
    columns = {
        "video_id": content.video_ids,
        "name": content.video_names,
        "position": number,
        "viewers": viewers,
        "share_reached": viewers / max(len(states), 1),
        "views": np.bincount(video, minlength=size),
        "stopped": stopped,
        "share_stopped": share(stopped, viewers),
        "latest": np.bincount(latest[latest >= 0], minlength=size),
        "rewatched": rewatched,
        "share_rewatched": share(rewatched, viewers),
    }
    return order, {name: values[order] for name, values in columns.items()}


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


def weekly_activity(course: Course, as_of: int) -> Columns:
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
    return {"week_ending": ends[::-1], "active": active[::-1]}
