"""One course's part of a class report, and how its pages write names and figures."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ackrec.classroom.class_report import ClassReport

_TABLES = ("learners", "concepts", "questions", "videos", "mastery", "weeks")


@dataclass(frozen=True, eq=False)
class CourseTables:
    """A course's rows of each table. `summary` is its row of `courses`.

    `learners` also has `label`: the name, with the id where the name would not tell who it is.
    """

    as_of: pd.Timestamp
    summary: dict[str, Any]
    learners: pd.DataFrame
    concepts: pd.DataFrame
    questions: pd.DataFrame
    videos: pd.DataFrame
    mastery: pd.DataFrame
    weeks: pd.DataFrame


def by_course(report: ClassReport) -> list[CourseTables]:
    # Without their `attrs`, which pandas would copy at every step of every page.
    tables = {name: pd.DataFrame(dict(getattr(report, name).items())) for name in _TABLES}
    tables["learners"] = tables["learners"].assign(label=_labels(report.learners))
    rows = {name: table.groupby("course_id").indices for name, table in tables.items()}
    return [
        CourseTables(
            report.as_of,
            summary,
            **{name: tables[name].take(rows[name].get(summary["course_id"], [])) for name in rows},
        )
        for summary in report.courses.to_dict("records")
    ]


def _labels(learners: pd.DataFrame) -> pd.Series:
    names, user_ids = learners["name"], learners["user_id"]
    is_shared = learners.duplicated(["course_id", "name"], keep=False)
    return names.mask(is_shared, names + " (" + user_ids + ")").mask(names == "", user_ids)


def day(time: pd.Timestamp) -> str:
    return f"{time.day} {time:%B %Y}"


def percent(share: float) -> str:
    return "–" if pd.isna(share) else f"{share:.0%}"
