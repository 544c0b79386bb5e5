"""What a teacher's report may know at a time: the courses, their learners and their work."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ackrec.classroom.class_cut import NEVER, UNDATED, cut_at, times_of
from ackrec.classroom.class_dates import CourseSpan, course_span
from ackrec.classroom.class_members import ITEM_COLUMNS, PlacedRows, Placement
from ackrec.queries import Time, time_of_asking
from data_pipeline.base.messages import InputError, first_few, printable, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.dataset import Dataset, Ids, id_index
from data_pipeline.tables.schema import DateOrder

ONLY_COURSE = "all"  # the course_id of data that has no courses
_MOST_UNDATED = 200  # courses that are reported on unasked, though nothing shows that they run


@dataclass(frozen=True, eq=False)
class Course:
    """One course as it stood at a time. Times are Unix microseconds, UNDATED or NEVER.

    Attributes:
        members: Everyone who has been in it, by user_id: user_id, joined, left, first_active,
            passed (missing while unknown) and graded (the time of that result).
        activity: The course's rows of views, clicks and answers, where it has any. Each keeps its
            table's order and columns, and has `member`, a row number of `members`.
        due: When each of its questions that has a deadline is due, by index of question.
    """

    course_id: str
    name: str
    span: CourseSpan
    members: pd.DataFrame
    activity: dict[str, pd.DataFrame]
    due: pd.Series

    @property
    def has_ended(self) -> bool:
        return self.span.end != NEVER

    @cached_property
    def enrolled(self) -> pd.DataFrame:
        """The members who have not left."""
        return self.members[self.members["left"] == NEVER]


@dataclass(frozen=True, eq=False)
class ClassData:
    """A platform at a time, with nothing that is dated later.

    Attributes:
        as_of: The time, in Unix microseconds. A row at exactly this time is past.
        dataset: The tables, indexed anew. Results are in each course's `members`.
        courses: Every course that has had a learner, by course_id.
    """

    as_of: int
    dataset: Dataset
    courses: dict[str, Course]

    @classmethod
    def at(
        cls, dataset: Dataset, as_of: Time | None = None, dates: DateOrder | None = None
    ) -> "ClassData":
        """Cut a dataset at a time, which is now by default."""
        time = time_of_asking(as_of, dates)
        if dataset.tables.keys().isdisjoint({*ITEM_COLUMNS, "enrollments"}):
            dataset.require(*ITEM_COLUMNS, "enrollments", purpose="A class report")
        past = cut_at(dataset, time)
        return cls(time, past.without("outcomes"), _courses(past, time))

    def select(self, course_ids: Ids | None = None) -> list[Course]:
        """The named courses or "all", or else those that run. If none does, the last to run."""
        wanted = [] if course_ids is None else id_index(course_ids).tolist()
        wants_all = wanted == [ONLY_COURSE] and ONLY_COURSE not in self.courses
        if wanted and not wants_all:
            return [self._named(course_id) for course_id in wanted]
        peopled = [course for course in self.courses.values() if len(course.enrolled)]
        if not peopled:
            raise InputError(
                f"No course has a learner on {self._date}. Give another {parameter('as_of')}."
            )
        if wants_all:
            return peopled
        if running := [course for course in peopled if course.span.is_running]:
            _refuse_many_undated(running)
            return running
        ended = [course for course in peopled if course.has_ended]
        if not ended:
            warn(f"No course has begun by {self._date}, so the report is of all with learners.")
            return peopled
        last_start = max(ended, key=lambda course: course.span.end).span.start
        warn(
            f"No course is running on {self._date}, so the report is of the last to run. "
            f"For a time when it was running, give {parameter('as_of')}."
        )
        return [course for course in ended if course.span.end >= last_start]

    @property
    def _date(self) -> str:
        return str(np.datetime64(self.as_of, "us").astype("datetime64[D]"))

    def _named(self, course_id: str) -> Course:
        if course_id in self.courses:
            return self.courses[course_id]
        if course_id in self.dataset.ids["course"]:
            raise InputError(
                f'The course "{course_id}" has had no learner by {self._date}. '
                f"Give another course, or a later {parameter('as_of')}."
            )
        spellings = {course.name.casefold(): known for known, course in self.courses.items()}
        spellings |= {known.casefold(): known for known in self.courses}
        typed = course_id.casefold()
        near = [spelling for spelling in spellings if typed in spelling]
        near += difflib.get_close_matches(typed, spellings, n=10)
        choices = dict.fromkeys(spellings[spelling] for spelling in near)
        lead = "The nearest are" if choices else "The courses are"
        listed = _listed(self.courses[known] for known in choices or self.courses) or "none"
        raise InputError(f'Unknown course "{course_id}". {lead}: {listed}.')


def _refuse_many_undated(courses: list[Course]) -> None:
    undated = [course for course in courses if course.span.start == UNDATED]
    if len(undated) > _MOST_UNDATED:
        largest = sorted(undated, key=lambda course: -len(course.enrolled))
        raise InputError(
            f"{len(undated):,} courses have no dates to tell which are running. Name some with "
            f'{parameter("courses")}, or give it "{ONLY_COURSE}" for a page on each. '
            f"The largest are: {_listed(largest)}."
        )


def _listed(courses: Iterable[Course]) -> str:
    """With their names, as a teacher may not know a course by its id."""
    labels = (one.course_id + f" ({one.name})" * (one.name != one.course_id) for one in courses)
    return printable(first_few(labels, 5))


def _courses(dataset: Dataset, as_of: int) -> dict[str, Course]:
    course_ids, names = dataset.ids["course"].tolist(), dataset.names("course").tolist()
    opens, closes = _course_dates(dataset)
    placement = Placement(dataset, opens, closes)
    members, placed = placement.place()
    if not course_ids or (not len(members) and placement.tables):
        # Nothing ties the activity to a course.
        course_ids, names = [ONLY_COURSE], ["All learners"]
        placement = Placement(dataset.without("outcomes"), np.array([UNDATED]), np.array([NEVER]))
        members, placed = placement.place()
        opens, closes = placement.opens, placement.closes

    members = _with_results(members, placement)
    course_of, learner = np.divmod(members.index.to_numpy(), placement.learners)
    members.insert(0, "user_id", dataset.ids["learner"][learner])
    bounds = np.searchsorted(course_of, np.arange(len(course_ids) + 1))
    by_table = {
        table: _rows_by_course(dataset.tables[table], rows, members.index, course_of)
        for table, rows in placed.items()
    }
    deadlines, no_deadlines = _deadlines(dataset), pd.Series(dtype=np.int64)
    has_results = members["passed"].notna().any()
    courses = {}
    for index in np.unique(course_of):
        own = members.iloc[bounds[index] : bounds[index + 1]].reset_index(drop=True)
        activity = {table: rows[index] for table, rows in by_table.items() if index in rows}
        first_active, times = np.full(len(own), NEVER), [np.zeros(0, np.int64)]
        for rows in activity.values():
            times.append(times_of(rows))
            dated = np.where(times[-1] > UNDATED, times[-1], NEVER)
            np.minimum.at(first_active, rows["member"].to_numpy(), dated)
        own["first_active"] = first_active
        dates = int(opens[index]), int(closes[index])
        span = course_span(*dates, own, np.concatenate(times), as_of)
        if span.end == NEVER and has_results:
            # A result with no time is known only once its course has ended.
            own["passed"] = own["passed"].mask(own["graded"] == UNDATED)
            own["graded"] = own["graded"].where(own["passed"].notna(), NEVER)
        due = deadlines.get(index, no_deadlines)
        courses[course_ids[index]] = Course(
            course_ids[index], names[index], span, own, activity, due
        )
    return courses


def _course_dates(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """When each course opens and closes."""
    size = max(dataset.size("course"), 1)
    opens, closes = np.full(size, UNDATED), np.full(size, NEVER)
    rows, index = (
        dataset.tables.get("courses", pd.DataFrame()),
        dataset.indices("courses", "course_id"),
    )
    np.maximum.at(opens, index, times_of(rows, "opens"))
    np.minimum.at(closes, index, times_of(rows, "closes", NEVER))
    return opens, closes


def _with_results(members: pd.DataFrame, placement: Placement) -> pd.DataFrame:
    """Add each member's latest result, and its time."""
    rows = placement.dataset.tables.get("outcomes", pd.DataFrame({"passed": []}))
    results = pd.DataFrame(
        {"passed": rows["passed"].astype("boolean").array, "graded": times_of(rows)},
        index=placement.keys("outcomes"),
    )
    results = results.dropna().sort_values(["graded", "passed"])
    results = results[~results.index.duplicated(keep="last")]
    return members.assign(
        passed=results["passed"].reindex(members.index),
        graded=results["graded"].reindex(members.index, fill_value=NEVER),
    )


def _rows_by_course(
    table: pd.DataFrame, placed: PlacedRows, keys: pd.Index, course_of: np.ndarray
) -> dict[int, pd.DataFrame]:
    member = keys.get_indexer(placed.key)
    order = np.argsort(course_of[member] * len(table) + placed.row, kind="stable")
    row, member = placed.row[order], member[order]
    courses, firsts = np.unique(course_of, return_index=True)
    bounds = np.searchsorted(course_of[member], [*courses, NEVER])
    return {
        course: table.take(row[start:stop])
        .reset_index(drop=True)
        .assign(member=(member[start:stop] - first).astype(np.int32))
        for course, first, start, stop in zip(courses, firsts, bounds, bounds[1:], strict=False)
        if stop > start
    }


def _deadlines(dataset: Dataset) -> dict[int, pd.Series]:
    rows = dataset.tables.get("course_questions", pd.DataFrame())
    due = pd.DataFrame(
        {
            "course": dataset.indices("course_questions", "course_id"),
            "question": dataset.indices("course_questions", "question_id"),
            "due": times_of(rows, "due", NEVER),
        }
    )
    by_course = due[due["due"] != NEVER].groupby("course")
    return {course: own.groupby("question")["due"].max() for course, own in by_course}
