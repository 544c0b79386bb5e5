"""A table of indicators: a student id and numeric columns."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ackrec.classroom.column_names import names_an_id
from ackrec.classroom.gradebook_cells import MarkColumn, read_marks, refuse_stray_words, word_notes
from ackrec.classroom.gradebook_columns import mark_columns
from ackrec.classroom.gradebook_rows import other_rows
from ackrec.classroom.student_names import is_name_column, student_names
from data_pipeline.base.messages import InputError, counted, first_few, unknown
from data_pipeline.base.parameters import parameter
from data_pipeline.tables import reading
from data_pipeline.tables.reading.cells import Cells


@dataclass(frozen=True)
class GradebookOptions:
    """What the user has said about a gradebook. `cluster` describes the fields."""

    id_column: str | None = None
    ignore: Collection[str] = ()
    keep: Collection[str] = ()
    missing: Collection[str] = ()
    excused: Collection[str] = ()
    only: Collection[str] | None = None  # the indicators; otherwise every column of marks is one


@dataclass(frozen=True)
class Gradebook:
    """Each student's indicators. All fields are indexed by user_id."""

    values: pd.DataFrame  # NaN where there is no value
    excused: pd.DataFrame  # True where none is owed
    names: pd.Series  # empty where unknown
    answers: pd.Series | None = None  # how many questions the student answered
    from_answers: tuple[str, ...] = ()  # the indicators that rest on those


def read_gradebook(
    table: str | os.PathLike[str] | pd.DataFrame,
    notes: list[str],
    options: GradebookOptions,
    encoding: str | None = None,
) -> Gradebook:
    """Read the students' marks and names, adding what is left out to `notes`."""
    cells = reading.read_cells(
        table, [options.id_column or "user_id", *(options.only or ())], encoding
    )
    if not len(cells):
        raise InputError(f"{cells.place} has no rows. Give a header, and a row for each student.")
    key = _id_column(cells, options.id_column)
    wanted = _wanted_columns(cells, key, options)
    columns = {
        name: read_marks(cells, name, options.missing, options.excused) for name in wanted.values()
    }
    names = student_names(cells)
    is_student = _student_rows(cells, other_rows(cells, key, columns, names), options.keep, notes)
    if not is_student.all():
        cells, names = cells.keep(is_student), names[is_student]
        columns = {name: column.keep(is_student) for name, column in columns.items()}

    is_guessed = options.id_column is None and not cells.find("user_id")
    if is_guessed:
        key = _guessed_id(cells, key, notes)
    ids = _student_ids(cells, key, is_guessed)
    if options.only is None:
        others = {name: column for name, column in columns.items() if name != key}
        wanted = {name: name for name in _indicators(cells, others, options.keep, notes)}
    remedy = f" To leave the column out, give {parameter('ignore')}." * (options.only is None)
    for name in wanted.values():
        refuse_stray_words(cells, name, columns[name], remedy)
    notes += word_notes(cells, {name: columns[name] for name in wanted.values()})
    return Gradebook(
        pd.DataFrame({name: columns[at].values for name, at in wanted.items()}, ids),
        pd.DataFrame({name: columns[at].is_excused for name, at in wanted.items()}, ids),
        names.set_axis(ids),
    )


def _id_column(cells: Cells, asked: str | None) -> str:
    if asked is not None:
        return cells.require(asked, remedy="Name the column that holds the student ids.")[0]
    if found := cells.find("user_id"):
        return found
    first, *others = cells.header
    if re.search(r"\d", first) and others and all(re.fullmatch(r"[\d.,%+-]*", h) for h in others):
        raise InputError(
            f"{cells.place} starts with a student ({first_few(cells.header)}), not with a header. "
            "Add a row that names the columns."
        )
    return next(iter(cells.columns))


def _wanted_columns(cells: Cells, key: str, options: GradebookOptions) -> dict[str, str]:
    """The columns that may be indicators, by the name that each would have."""
    if options.only is not None:
        remedy = "Give the indicators that the groups were made from."
        return dict(zip(options.only, cells.require(*options.only, remedy=remedy), strict=True))
    unwanted = [key, *cells.require(*options.ignore, remedy="Correct the name to ignore.")]
    return {name: name for name in cells.columns if name not in unwanted}


def _student_rows(
    cells: Cells, others: dict[int, str], keep: Collection[str], notes: list[str]
) -> np.ndarray:
    for name in keep:
        if name not in others.values() and not cells.find(name):
            raise unknown("column or left-out row", name, [*cells.columns, *others.values()])
    left_out = {row: label for row, label in others.items() if label not in keep}
    if left_out:
        quoted = first_few((f'"{label}"' for label in left_out.values()), 30)
        notes.append(
            f"Left out {counted(len(left_out), 'row')} holding no student: {quoted}. If one is a "
            f"student, name it with {parameter('keep')}."
        )
    return ~np.isin(np.arange(len(cells)), list(left_out))


def _guessed_id(cells: Cells, first: str, notes: list[str]) -> str:
    """The first column, unless it holds names that students share and another will serve."""
    if is_name_column(first) and not _tells_apart(cells, first):
        other = _other_id(cells, first)
        is_worded = reading.try_numbers(cells, first)[1].mean() > 0.5
        if other and is_worded and (names_an_id(other) or "@" in cells.shown(other, 0)):
            notes.append(f'"{first}" does not tell students apart, so "{other}" is the student id.')
            return other
    _refuse_marks_as_ids(cells, first)
    notes.append(f'There is no user_id column, so the first, "{first}", is the student id.')
    return first


def _refuse_marks_as_ids(cells: Cells, key: str) -> None:
    if names_an_id(key):
        return
    column = read_marks(cells, key, (), ())
    is_number = np.isfinite(column.values)
    is_mark = np.nan_to_num(column.values) % 1 != 0
    is_mark |= is_number & np.asarray(pc.ends_with(cells.text(key), "%"))
    if is_number.sum() > column.is_stray.sum() and is_mark.any():
        cells.refuse(
            is_mark,
            key,
            "looks like a mark, but with no user_id column the first is the student id. Add a "
            f"user_id column, or name the id column with {_id_option(cells, key)}.",
        )


def _tells_apart(cells: Cells, name: str) -> bool:
    return len(set(cells.text(name).to_pylist()) - {""}) == len(cells)


def _other_id(cells: Cells, key: str) -> str | None:
    """A column that tells all students apart: an id if there is one, else an address or text."""
    others = [name for name in cells.columns if name != key]
    others.sort(key=lambda name: (not names_an_id(name), "@" not in cells.shown(name, 0)))
    for name in others:
        if _tells_apart(cells, name) and (
            names_an_id(name) or reading.try_numbers(cells, name)[1].all()
        ):
            return name
    return None


def _id_option(cells: Cells, key: str) -> str:
    """Name the id parameter, with a column that would serve if there is one."""
    if other := _other_id(cells, key):
        return f"{parameter('id_column', other)}, which differs in every row"
    return parameter("id_column")


def _student_ids(cells: Cells, key: str, is_guessed: bool) -> pd.Index:
    ids = pd.Index(reading.ids(cells, key), name="user_id")
    repeated = ids[ids.duplicated()].unique()
    if len(repeated):
        others = f" Also repeated: {first_few(repeated[1:])}." if len(repeated) > 1 else ""
        raise InputError(
            f"{cells.place}, rows {cells.rows(np.flatnonzero(ids == repeated[0]))}: {key} "
            f'"{repeated[0]}" is repeated.{others} Keep one row for each student, or name the id '
            f"column with {_id_option(cells, key) if is_guessed else parameter('id_column')}."
        )
    return ids


def _indicators(
    cells: Cells, columns: dict[str, MarkColumn], keep: Collection[str], notes: list[str]
) -> list[str]:
    kept = [found for name in keep if (found := cells.find(name))]
    if found_marks := mark_columns(cells, columns, kept, notes):
        return found_marks
    raise InputError(
        f"{cells.place} has no numeric column of marks beside the student id; its columns are: "
        f"{first_few(cells.columns, 12)}. Add one for each indicator, such as a score, and write "
        f"letter grades as numbers. Name a column of numbers that was left out with "
        f"{parameter('keep')}."
    )
