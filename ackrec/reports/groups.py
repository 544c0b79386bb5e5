"""The files of student groups, and the report for a teacher."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ackrec.classroom.clustering import Clustering
from ackrec.classroom.column_names import labels
from ackrec.classroom.descriptions import LITTLE_WORK
from ackrec.classroom.groups import GROUPS_FILE
from ackrec.reports.group_methods import add_methods
from ackrec.reports.page import Page
from ackrec.reports.tables import shown_text
from data_pipeline.base.messages import counted
from data_pipeline.base.output import whole_folder
from data_pipeline.tables.writing import sources_of

RESULT_TABLES = ("memberships", "centres", "metrics", "between", "students")
_METHODS_FILE = "methods.html"
_BETWEEN_LISTED, _NAMES_LISTED, _PROFILED = 12, 2_000, 12
_LONGEST_BAR = 2.0  # standard deviations


def write_groups(result: Clustering, out: str | os.PathLike[str], command: str = "") -> None:
    """Write the groups, their tables and their report, as `ackrec cluster` does.

    Args:
        result: The result of `cluster`.
        out: A new or empty folder, or one that an earlier call wrote.
        command: The command that the report shows as the way to repeat it.
    """
    with whole_folder(Path(out), "cluster", sources_of(result.memberships)) as staged:
        (staged / GROUPS_FILE).write_text(result.groups.model_dump_json(indent=1), encoding="utf-8")
        tables = {name: getattr(result, name) for name in RESULT_TABLES}
        # The tables in Markdown and LaTeX are those of the page on methods.
        _methods_page(result, command).write(staged, **tables)
        (staged / "report.html").rename(staged / _METHODS_FILE)
        _teachers_page(result, command).save(staged / "report.html")


def _teachers_page(result: Clustering, command: str) -> Page:
    page = Page("Student groups", _finding(result))
    _overview(page, result)
    page.section(
        "Who is in each group",
        '"High" and "low" compare a group with this class, and not with a pass mark. Each figure '
        "is the average of the marks that the group's students really have. A bar to the right is "
        "above the class average, and one to the left is below it.",
    )
    # A column that few students have is not work that each of the others owes.
    usually_empty = np.quantile(result.indicators.isna().to_numpy().sum(1), 0.25, method="higher")
    shown = result.students.assign(shown=_shown_names(result.students))
    cards = [
        _card(result, number, shown[shown["cluster"] == number], usually_empty)
        for number in result.centres["cluster"]
    ]
    page.template("group_cards.html", groups=cards)
    _between(page, result, shown)
    page.section("The groups side by side")
    _means(page, result)
    page.section("How the data was read")
    notes = [note for note in result.notes if note not in result.method_notes]
    page.bullets(notes or ["Every row and column was used as it is."])
    if command:
        page.text("This command made the report:")
        page.code(command)
    page.template("group_methods_link.html", file=_METHODS_FILE)
    return page


def _methods_page(result: Clustering, command: str) -> Page:
    about = f"{counted(result.indicators.shape[1], 'indicator')}, grouped by {result.groups.method}"
    page = Page("Student groups: methods", _finding(result), about=about)
    _overview(page, result)
    _means(page, result)
    add_methods(page, result, command)
    return page


def _finding(result: Clustering) -> str:
    silhouette = result.metrics.query("metric == 'silhouette'")["value"].iloc[0]
    finding = (
        f"{counted(len(result.students), 'student')} fall into {len(result.groups.groups)} groups"
        f"{_separation(silhouette)}."
    )
    if between := len(result.between):
        finding += f" {between:,} of them {'sits' if between == 1 else 'sit'} between two groups."
    if little := result.students["little_work"].sum():
        finding += f" {counted(little, 'student')} {LITTLE_WORK}."
    return finding


def _separation(silhouette: float) -> str:
    if np.isnan(silhouette):
        return ""
    if silhouette >= 0.5:
        return " that stand clearly apart"
    return " that shade into each other" if silhouette >= 0.25 else ", with no sharp borders"


def _overview(page: Page, result: Clustering) -> None:
    centres = result.centres
    overview = {
        "Group": centres["cluster"],
        "Compared with all students": centres["description"],
        "Students": centres["students"],
        "Share": centres["students"] / len(result.students),
    }
    page.table(pd.DataFrame(overview), "The groups", {"Share": ".0%"})


def _card(
    result: Clustering, number: int, members: pd.DataFrame, usually_empty: float
) -> dict[str, Any]:
    """A group's words, profile and students, for the template."""
    group = result.groups.groups[number - 1]
    listed = members[:_NAMES_LISTED].sort_values("shown", key=lambda names: names.str.casefold())
    students = [
        {
            "name": shown_text(student.shown),
            "remark": _remark(student, usually_empty, group.is_set_apart),
        }
        for student in listed.itertuples()
    ]
    return {
        "number": number,
        "size": counted(group.students, "student"),
        "description": shown_text(group.description[:1].upper() + group.description[1:]),
        "profile": [] if group.is_set_apart else _profile(result, number),
        "columns": result.profiles.z_scores.shape[1],
        "students": students,
        "unlisted": len(members) - len(listed),
    }


def _shown_names(students: pd.DataFrame) -> pd.Series:
    """Each student's name; with the id where two share it, and the id alone where there is none."""
    names, ids = students["name"], students["user_id"].astype("str")
    return names.where(~names.duplicated(keep=False), names + " (" + ids + ")").where(
        names != "", ids
    )


def _remark(student: Any, usually_empty: float, is_set_apart: bool) -> str:
    if student.little_work and not is_set_apart:
        return LITTLE_WORK
    remarks = []
    if student.missing > usually_empty:
        remarks.append(f"{student.missing} missing")
    if student.excused:
        remarks.append(f"{student.excused} excused")
    return ", ".join(remarks)


def _profile(result: Clustering, number: int) -> list[dict[str, Any]]:
    """A group's bars, in the order of the columns: of many, its highest and its lowest."""
    profiles = result.profiles
    z_scores = profiles.z_scores.loc[number]
    ranked = z_scores.fillna(0).sort_values(kind="stable").index
    shown = {*ranked[: _PROFILED // 2], *ranked[-_PROFILED // 2 :]}
    overall = result.indicators.mean()
    return [
        {
            "label": shown_text(label),
            "mean": _figure(profiles.means.at[number, name]),
            "overall": _figure(overall[name]),
            "missing": _share(profiles.missing.at[number, name]),
            "bar": round(50 * np.clip(np.nan_to_num(z_scores[name]) / _LONGEST_BAR, -1, 1), 1),
        }
        for name, label in zip(z_scores.index, labels(z_scores.index), strict=True)
        if name in shown
    ]


def _figure(value: float) -> str:
    if 1_000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return shown_text(value, ".1f" if 2 <= abs(value) < 1_000 else ".2g")


def _share(share: float) -> str:
    """A percentage that is 0 or 100 only if it is exactly so; empty for none."""
    if not share > 0:
        return ""
    if share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _means(page: Page, result: Clustering) -> None:
    def cells(means: pd.Series, missing: pd.Series) -> list[str]:
        return [
            "all missing"
            if share == 1
            else _figure(mean) + f" ({_share(share)} missing)" * bool(share > 0)
            for mean, share in zip(means, missing, strict=True)
        ]

    profiles, everyone = result.profiles, result.indicators
    table = {"Column": labels(everyone.columns)}
    for number, means in profiles.means.iterrows():
        table[f"Group {number}"] = cells(means, profiles.missing.loc[number])
    table["Everyone"] = cells(everyone.mean(), everyone.isna().mean())
    page.table(pd.DataFrame(table), "The average of each group's students")


def _between(page: Page, result: Clustering, students: pd.DataFrame) -> None:
    if result.between.empty:
        return
    page.section(
        "Students between groups",
        "These students fit a second group about as well as their own, so treat neither "
        "description as theirs.",
    )
    listed = result.between.head(_BETWEEN_LISTED)
    names = students[students["user_id"].isin(listed["user_id"])].set_index("user_id")["shown"]
    table = {
        "Student": names[listed["user_id"]].array,
        "Group": listed["cluster"],
        "Also fits": listed["second_cluster"],
    }
    caption = f"The closest {len(listed)} of {len(result.between):,}; between.csv lists them all"
    page.table(
        pd.DataFrame(table), caption if len(listed) < len(result.between) else "Closest first"
    )
