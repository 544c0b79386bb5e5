"""The class report: who needs help, hard concepts, bad questions, and where learners stop."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ackrec.classroom import participation
from ackrec.classroom.class_content import ClassContent, Columns, oldest_first
from ackrec.classroom.class_cut import NEVER, UNDATED
from ackrec.classroom.class_data import ClassData, Course
from ackrec.classroom.hard_concepts import NO_MASTERY, concept_statistics, learner_mastery
from ackrec.classroom.item_analysis import WRONG_KEY, item_statistics
from ackrec.classroom.risk import assess_risk
from ackrec.queries import Time, time_of_asking
from data_pipeline.base.messages import InputError
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.dataset import Data, Ids, load
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

_NO_QUESTIONS = item_statistics(
    pd.DataFrame(columns=["member", "question", "correct", "credit"], dtype="int64")
)


@dataclass(frozen=True, eq=False)
class ClassReport:
    """The result of `class_report`. Every table has the column course_id.

    Attributes:
        as_of: The time of the report, in UTC.
        courses: A row per course: its dates, how many learners are in each state, and how the
            risks were made.
        learners: Everyone still enrolled, by course and then by falling risk.
        concepts: Each course's concepts, the hardest first.
        questions: Each course's questions, the flagged first.
        videos: Each course's resources, in its order.
        mastery: Each enrolled learner's mastery of each concept that they have answered on.
        weeks: How many learners were active in each of the last 52 weeks.
        input_files: The files that it was made from.
    """

    as_of: pd.Timestamp
    courses: pd.DataFrame
    learners: pd.DataFrame
    concepts: pd.DataFrame
    questions: pd.DataFrame
    videos: pd.DataFrame
    mastery: pd.DataFrame
    weeks: pd.DataFrame
    input_files: tuple[Path, ...] = ()


def class_report(
    data: Data,
    courses: Ids | None = None,
    as_of: Time | None = None,
    tracer: "Tracer | str | os.PathLike[str] | None" = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> ClassReport:
    """Find who needs help, the hard concepts, the doubtful questions, and where learners stop.

    Args:
        data: A data folder, DataFrames by table name, or a `Dataset`.
        courses: The courses' ids, or "all". By default, those that are running.
        as_of: The time of the report, by default now. Nothing dated later is used.
        tracer: A tracer or its file, to estimate mastery. Without one, answers are counted.
        dates: How to read a date such as 01/02/2024.
        encoding: The encoding of files that are not Unicode.

    Returns:
        The tables, which `write_class_report` writes with a page for each course.
    """
    time_of_asking(as_of, dates)  # a mistyped time is refused before the data is read
    if isinstance(tracer, str | os.PathLike):
        from ackrec.tracing.tracer import Tracer

        tracer = Tracer.load(tracer)
    past = ClassData.at(
        load(data, dates, encoding, transcripts=False, class_tables=True), as_of, dates
    )
    selected = past.select(courses)
    if empty := [course.course_id for course in selected if not len(course.enrolled)]:
        raise InputError(
            f'Everyone has left the course "{empty[0]}". Give an earlier {parameter("as_of")}.'
        )
    return report_on(past, selected, tracer)


def report_on(data: ClassData, courses: Sequence[Course], tracer: "Tracer | None") -> ClassReport:
    """The report on some courses of data that is already cut."""
    content = ClassContent(data.dataset)
    states = {course: participation.learner_states(course, content) for course in courses}
    finished = {
        course: rows["state"].to_numpy() == participation.FINISHED
        for course, rows in states.items()
    }
    risks = assess_risk(data, courses, finished)
    parts: dict[str, list[Columns]] = defaultdict(list)
    for course in courses:
        own = _course_tables(course, states[course], content, data.as_of, tracer)
        for name, columns in own.items():
            parts[name].append(columns)
    course_ids = [course.course_id for course in courses]
    tables = {name: _joined(each, course_ids) for name, each in parts.items()}
    tables["videos"] = tables["videos"].astype({"stopped": "Int64"})
    tables["courses"] = tables["courses"].merge(risks.methods, on="course_id")
    learners = risks.learners.merge(tables["learners"], on=["user_id", "course_id"])
    learners.insert(5, "name", _learner_names(data, learners["user_id"]))
    tables["learners"] = learners
    files = (*data.dataset.files, *(tracer.sources if tracer else ()))
    return ClassReport(
        pd.Timestamp(data.as_of, unit="us"),
        **{name: made_from(rows, *files) for name, rows in tables.items()},
        input_files=files,
    )


def _course_tables(
    course: Course, states: pd.DataFrame, content: ClassContent, as_of: int, tracer: "Tracer | None"
) -> dict[str, Columns]:
    if "answers" in course.activity:
        answers = oldest_first(course.activity["answers"])
        answers = answers.assign(question=answers["question_id"].array.codes.astype(np.int64))
        questions = item_statistics(answers)
        mastery = learner_mastery(course, answers, content, tracer)
    else:
        questions, mastery = _NO_QUESTIONS, NO_MASTERY
    viewed, videos = participation.video_statistics(course, states, content)
    user_ids = course.members["user_id"].to_numpy(object)
    member = mastery["member"].to_numpy()
    is_enrolled = course.members["left"].to_numpy()[member] == NEVER
    return {
        "courses": _summary(course, states, content, tracer is not None),
        "learners": {
            "user_id": user_ids,
            "state": states["state"].to_numpy(object),
            "last_active": _as_times(states["last_active"].to_numpy()),
        },
        "concepts": concept_statistics(mastery, questions, viewed, videos, content),
        "questions": _question_rows(questions, course, content),
        "videos": videos,
        "mastery": {
            "user_id": user_ids[member[is_enrolled]],
            "concept_id": content.concept_ids[mastery["concept"].to_numpy()[is_enrolled]],
            "mastery": mastery["mastery"].to_numpy()[is_enrolled],
            "answers": mastery["answers"].to_numpy()[is_enrolled],
        },
        "weeks": participation.weekly_activity(course, as_of),
    }


def _summary(
    course: Course, states: pd.DataFrame, content: ClassContent, is_traced: bool
) -> Columns:
    counts = Counter(states["state"].tolist())
    last = states["last_active"].to_numpy().max()
    start, end, last_active = _as_times(np.array([course.span.start, course.span.end, last]))
    summary = {
        "course_id": course.course_id,
        "name": course.name,
        "enrolled": len(course.enrolled),
        **{state.replace(" ", "_"): counts[state] for state in participation.STATES},
        "start": start,
        "end": end,
        "has_closed": course.span.has_closed,
        "last_active": last_active,
        "has_question_tags": content.has_question_tags,
        "has_prerequisites": content.prerequisites.nnz > 0,
        "is_traced": is_traced,
    }
    return {name: np.array([value]) for name, value in summary.items()}


def _question_rows(questions: pd.DataFrame, course: Course, content: ClassContent) -> Columns:
    """With ids and texts, with the course's unanswered questions, and the flagged first."""
    unanswered = np.setdiff1d(content.listed_questions(course.course_id), questions.index)
    if len(unanswered):
        questions = questions.reindex([*questions.index, *unanswered])
        questions = questions.fillna({"answers": 0, "attempts": 0, "flag": "", "remark": ""})
        questions = questions.astype({"answers": "int64", "attempts": "int64"})
    rows = {
        "question_id": content.question_ids[questions.index],
        **{name: questions[name].to_numpy() for name in questions if name != "key_evidence"},
        "text": content.question_texts[questions.index],
    }
    keys = rows["mean_mark"], rows["remark"] == "", rows["flag"] == "", rows["flag"] != WRONG_KEY
    order = np.lexsort(keys)
    return {name: values[order] for name, values in rows.items()}


def _learner_names(data: ClassData, user_ids: pd.Series) -> pd.Series:
    names = data.dataset.texts("learner", "name")
    return pd.Series(names[data.dataset.ids["learner"].get_indexer(user_ids)], dtype="str")


def _as_times(times: np.ndarray) -> np.ndarray:
    is_known = (times > UNDATED) & (times < NEVER)
    return np.where(is_known, times.astype("datetime64[us]"), np.datetime64("NaT"))


def _joined(parts: list[Columns], course_ids: list[str]) -> pd.DataFrame:
    """One table of each course's part. A frame for each part would take most of the time."""
    rows = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    sizes = [len(next(iter(part.values()))) for part in parts]
    rows["course_id"] = np.repeat(np.array(course_ids, object), sizes)
    return rows.astype(dict.fromkeys(rows.columns[rows.dtypes == "object"], "str"))
