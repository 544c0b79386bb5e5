"""Groups that have been found: what is stored, and how students are placed in them."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError, model_validator

from ackrec.classroom.descriptions import LITTLE_WORK
from ackrec.classroom.gradebook import GradebookOptions
from ackrec.classroom.indicators import IndicatorData, MasteryModel, read_indicators
from ackrec.classroom.methods import METHODS
from ackrec.classroom.missing_work import Assessment, MissingWork, missing_work_notes
from ackrec.classroom.scaling import Indicator, imputation_notes, scaled
from ackrec.settings import Settings
from data_pipeline.base.messages import InputError, warn
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from, sources_of

GROUPS_FILE = "groups.json"
_FORMAT = 2
_WEAK_SHARE = 2 / 3  # of the best group's marks


class StudentGroup(Settings):
    description: str
    students: int
    centre: list[float]  # in the indicators' own units
    is_set_apart: bool = False  # only for students who handed in little or nothing


class Groups(Settings):
    """The scaling and centres with which students are placed. It holds no student's data."""

    format: int = _FORMAT
    method: str
    fuzzifier: float = Field(gt=1)
    id_column: str | None = None
    indicators: list[Indicator]
    groups: list[StudentGroup] = Field(min_length=2)
    missing_work: MissingWork | None = None  # format 1 has none, and fills in the medians
    little_work_cluster: int = Field(1, ge=1)  # takes those who handed in little or nothing
    missing_words: tuple[str, ...] = ()
    excused_words: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        widths = {len(group.centre) for group in self.groups}
        if self.method not in METHODS or widths != {len(self.indicators)}:
            raise ValueError("the method or the centres do not fit")
        if self.missing_work is not None:
            columns = self.missing_work.columns
            related = {at for column in columns.values() for at in column.related}
            if (
                list(columns) != [indicator.name for indicator in self._varying]
                or not related <= set(range(len(columns)))
                or self.little_work_cluster > len(self.groups)
            ):
                raise ValueError("the rules for missing work do not fit")
        return self

    @property
    def _varying(self) -> list[Indicator]:
        return [indicator for indicator in self.indicators if indicator.unit]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the groups at `path`: a folder that `ackrec cluster` wrote, or its groups.json."""
        file = Path(path) / GROUPS_FILE if Path(path).is_dir() else Path(path)
        if not file.is_file():
            raise InputError(f"{file} does not exist. Give a folder that `ackrec cluster` wrote.")
        damaged = InputError(f"{file} is damaged or holds no groups. Run `ackrec cluster` again.")
        try:
            stored = json.loads(file.read_bytes())
            is_newer = stored["format"] > _FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise damaged from error
        if is_newer:
            raise InputError(f"{file} was written by a newer ackrec. Upgrade ackrec.")
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise damaged from error

    @property
    def centres(self) -> pd.DataFrame:
        """The centres that students are placed by, with each group's size and description."""
        centres = [group.centre for group in self.groups]
        return self.table(pd.DataFrame(centres, columns=[i.name for i in self.indicators]))

    def table(self, values: pd.DataFrame) -> pd.DataFrame:
        """Put each group's number before its row of `values`, and its size and words after."""
        own = ("cluster", "students", "description", "little_work")
        names = [name + " (indicator)" * (name in own) for name in values]
        frame = pd.DataFrame(values.to_numpy(), columns=names)
        frame.insert(0, "cluster", frame.index + 1)
        return frame.assign(
            students=[group.students for group in self.groups],
            description=[group.description for group in self.groups],
        )

    def place(
        self,
        source: IndicatorData,
        tracer: MasteryModel | None = None,
        id_column: str | None = None,
        dates: DateOrder | None = None,
        encoding: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Place new students in the groups, which stay as they are.

        The arguments are those of `cluster`. `source` must give the indicators of the groups.

        Returns:
            Each student's `cluster`, and their membership of every group.
        """
        METHODS[self.method].check_installed()
        notes: list[str] = []
        names = [indicator.name for indicator in self._varying]
        options = GradebookOptions(
            id_column or self.id_column,
            keep=as_list(keep),
            missing=self.missing_words,
            excused=self.excused_words,
            only=names,
        )
        book = read_indicators(source, notes, options, tracer, dates, encoding)
        table = book.values[names]
        if self.missing_work is None:
            assessment = Assessment(table, table.to_numpy(), np.zeros(len(table), bool))
            notes += imputation_notes(table, self._varying)
        else:
            assessment = self.missing_work.assess(book)
            notes += missing_work_notes(book, assessment)
        shares, did_little = self.shares(assessment), assessment.did_little[:, None]
        if did_little.any() and not self._has_place_for_little_work():
            shares = np.hstack([shares * ~did_little, did_little])
            notes.append(
                f"No group is weak, so those with little work get a new one, {shares.shape[1]}."
            )
        for note in notes:
            warn(note)
        return made_from(membership_table(table.index, shares), *sources_of(book.values))

    def _has_place_for_little_work(self) -> bool:
        """Whether `little_work_cluster` holds such students already, or has poor marks."""
        assert self.missing_work is not None
        at = self.little_work_cluster - 1
        if self.groups[at].description.endswith(LITTLE_WORK):
            return True
        work = {name for name, column in self.missing_work.columns.items() if column.is_work}
        is_work = [indicator.name in work for indicator in self.indicators]
        marks = np.array([group.centre for group in self.groups])[:, is_work]
        return bool(np.mean(marks[at] / np.fmax(marks.max(axis=0), 1e-9)) <= _WEAK_SHARE)

    def shares(self, assessment: Assessment) -> np.ndarray:
        """Each student's membership of each group, (students, groups)."""
        by_marks = [at for at, group in enumerate(self.groups) if not group.is_set_apart]
        centres = scaled(np.array([self.groups[at].centre for at in by_marks]), self.indicators)
        points = scaled(assessment.filled, self._varying)
        shares = np.zeros((len(points), len(self.groups)))
        shares[:, by_marks] = METHODS[self.method].memberships(points, centres, self.fuzzifier)
        shares[assessment.did_little] = np.arange(len(self.groups)) + 1 == self.little_work_cluster
        return shares


def as_list(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def membership_table(ids: pd.Index, shares: np.ndarray) -> pd.DataFrame:
    """Tabulate each student's `cluster`, from 1, and the memberships, which sum to 1."""
    columns = {f"cluster_{at + 1}": column for at, column in enumerate(shares.T)}
    return pd.DataFrame({"user_id": ids, "cluster": shares.argmax(axis=1) + 1, **columns})
