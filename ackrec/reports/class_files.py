"""The files of a class report: its tables, and a page for each course."""

import hashlib
import os
import re
from collections import Counter
from pathlib import Path

from ackrec.classroom.class_report import ClassReport
from ackrec.reports.class_page import course_page, index_page
from ackrec.reports.class_tables import CourseTables, by_course
from data_pipeline.base.messages import InputError, without_repeats
from data_pipeline.base.output import check_folder, whole_folder
from data_pipeline.tables.formulas import escape_formulas
from data_pipeline.tables.reading import table_of
from data_pipeline.tables.schema import CAPTIONS_FOLDER
from data_pipeline.tables.writing import write_csv

_TABLES = ("learners", "concepts", "questions", "videos", "mastery")
_LONGEST_STEM = 60


def write_class_report(report: ClassReport, folder: str | os.PathLike[str]) -> None:
    """Write the tables and the pages, as `ackrec class` does.

    With several courses, report.html is an index of their pages, each of which stands alone.

    Args:
        report: The result of `class_report`.
        folder: A new or empty folder, or one that an earlier call wrote.
    """
    check_class_folder(Path(folder))
    with whole_folder(Path(folder), "class", report.input_files) as staged:
        write_class_files(report, staged)


def check_class_folder(folder: Path) -> None:
    """Refuse a folder with other files, or one that a data folder would read as its own part."""
    check_folder(folder, "class")
    real = folder.resolve()
    # A folder with a table's name is read as that table's parts.
    is_part = real.name == CAPTIONS_FOLDER or table_of(real.parent / f"{real.stem}.csv")
    if is_part and any(table_of(path) for path in real.parent.glob("*") if path.is_file()):
        raise InputError(
            f"{folder} would be read as a part of the data folder that holds it. "
            "Choose another name."
        )


def write_class_files(report: ClassReport, staged: Path) -> None:
    """Write into a folder from `whole_folder`."""
    with without_repeats():
        for name in _TABLES:
            # Not `write_result`, which guards these names, as a data folder has them too.
            write_csv(escape_formulas(getattr(report, name)), staged / f"{name}.csv")
    courses = by_course(report)
    if len(courses) == 1:
        course_page(courses[0]).save(staged / "report.html")
        return
    files = _file_names(courses)
    for course, file in zip(courses, files, strict=True):
        course_page(course).save(staged / file)
    index_page(courses, files).save(staged / "report.html")


def _file_names(courses: list[CourseTables]) -> list[str]:
    """Names that differ on every file system, and need no quoting in a link."""
    ids = [course.summary["course_id"] for course in courses]
    spellings, names = Counter(one.lower() for one in ids), []
    for course_id in ids:
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", course_id)[:_LONGEST_STEM]
        if stem != course_id or spellings[course_id.lower()] > 1:
            stem += "." + hashlib.sha256(course_id.encode()).hexdigest()[:10]
        names.append(f"course-{stem}.html")
    return names
