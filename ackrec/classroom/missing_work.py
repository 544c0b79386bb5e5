"""What stands in for an empty cell, and who has handed in too little to be grouped by marks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from ackrec.classroom.column_names import names_a_lapse, names_a_total, names_conduct
from ackrec.classroom.gradebook import Gradebook
from ackrec.classroom.scaling import fit_scaling
from ackrec.settings import Settings
from data_pipeline.base.messages import counted, first_few

_RELATED, _SAMPLED = 5, 20_000
_ENOUGH_ANSWERS = 10
_LOWEST_Z = -3.0  # or a zero among marks that lie close together would outweigh every other column


class ColumnEstimate(Settings):
    """How to fill a column's empty cells."""

    mean: float
    spread: float = Field(gt=0)
    floor: float  # what no work is worth
    is_work: bool  # something to hand in, unlike a total or attendance
    is_lapse: bool  # such as absences, where an empty cell means none
    related: dict[int, float]  # its strongest correlations, by the other column's position


@dataclass(frozen=True)
class Assessment:
    """The students of a gradebook, as `MissingWork` sees them."""

    trusted: pd.DataFrame  # the values, less those that rest on too few answers
    filled: np.ndarray  # (students, columns)
    did_little: np.ndarray  # (students,)


class MissingWork(Settings):
    """The rules for empty cells, fitted to a class. The columns are the indicators that vary."""

    columns: dict[str, ColumnEstimate]
    usual_marks: float = Field(gt=0)  # how many a student who keeps up has
    fewest_answers: float
    marks_are_usual: bool  # false where most students take part without handing anything in

    @classmethod
    def fit(cls, book: Gradebook, names: list[str]) -> Self:
        fewest = 0.0
        if book.answers is not None and book.answers.any():
            fewest = min(_ENOUGH_ANSWERS, book.answers[book.answers > 0].median() / 2)
        table = book.values[names]
        values, scaling = table.to_numpy(), fit_scaling(table, "standard")
        means, spreads = np.array([(column.offset, column.unit) for column in scaling]).T
        lowest = np.fmin(np.nanmin(values, axis=0), np.maximum(0, means + _LOWEST_Z * spreads))
        marks = [name for name in names if not names_conduct(name)]
        work = [name for name in marks if not names_a_total(name)] or marks or names
        # In the order of the ids, so that the order of the rows changes nothing.
        sample = values[table.index.argsort()[:: 1 + len(values) // _SAMPLED]]
        related = _related((sample - means) / spreads)
        columns = {
            name: ColumnEstimate(
                mean=means[at],
                spread=spreads[at],
                floor=lowest[at],
                is_work=name in work,
                is_lapse=names_a_lapse(name),
                related=related[at],
            )
            for at, name in enumerate(names)
        }
        has_marks = table[work].fillna(0).any(axis=1)
        done = (table[work].notna() | book.excused[work]).sum(axis=1)
        return cls(
            columns=columns,
            usual_marks=done[has_marks].quantile(0.75, interpolation="lower"),
            fewest_answers=fewest,
            marks_are_usual=2 * has_marks.sum() >= table.fillna(0).any(axis=1).sum(),
        )

    def assess(self, book: Gradebook) -> Assessment:
        """Fill the empty cells, and find the students with under half of the usual marks."""
        trusted = book.values.copy()
        if book.answers is not None:
            from_answers = [name for name in book.from_answers if name in trusted]
            trusted.loc[book.answers < self.fewest_answers, from_answers] = np.nan
        names, columns = list(self.columns), list(self.columns.values())
        values, excused = trusted[names].to_numpy(), book.excused[names].to_numpy()
        is_work = np.array([column.is_work for column in columns])
        is_lapse = np.array([column.is_lapse for column in columns])
        is_empty, is_something = np.isnan(values), np.nan_to_num(values) != 0

        done = (~is_empty | excused)[:, is_work].sum(axis=1)
        # One or two zeros may be real marks.
        has_none = ~is_something[:, is_work].any(axis=1) & (
            is_empty[:, is_work].any(axis=1) | (self._columns_without_zeros() >= 3)
        )
        shortfall = np.where(has_none, 1, 1 - done / self.usual_marks)
        did_little = shortfall > 0.5
        if not self.marks_are_usual:
            did_little &= ~is_something[:, ~is_work & ~is_lapse].any(axis=1)

        # A stray gap says little. With half of the work missing, each gap counts as no work.
        pull = np.clip(2 * shortfall, 0, 1)[:, None] ** 2 * (~excused | has_none[:, None])
        pull[:, is_lapse] = 1
        floors = np.array([column.floor for column in columns])
        filled = np.where(is_empty, (1 - pull) * self._estimates(values) + pull * floors, values)
        return Assessment(trusted, filled, did_little)

    def _columns_without_zeros(self) -> int:
        """How many columns of work have marks well above zero, as flags and counts do not."""
        return sum(c.is_work and c.mean > 1.5 * c.spread for c in self.columns.values())

    def _estimates(self, values: np.ndarray) -> np.ndarray:
        """Predict each cell from the student's values in the columns most like its own."""
        columns = self.columns.values()
        means, spreads = np.array([(column.mean, column.spread) for column in columns]).T
        correlations = sparse.dok_array((len(columns), len(columns)))
        for at, column in enumerate(columns):
            for other, correlation in column.related.items():
                correlations[other, at] = correlation
        weights = correlations.tocsr().power(2)
        z_scores = (values - means) / spreads
        predicted = np.nan_to_num(z_scores) @ weights.multiply(correlations)
        return means + spreads * predicted / np.maximum(~np.isnan(z_scores) @ weights, 1e-9)


def _related(z_scores: np.ndarray) -> list[dict[int, float]]:
    """Each column's strongest correlations, over the students who have both values."""
    given, values = (~np.isnan(z_scores)).astype(float), np.nan_to_num(z_scores)
    squares = (values**2).T @ given
    correlations = values.T @ values / np.maximum(np.sqrt(squares * squares.T), 1e-9)
    correlations[given.T @ given < 3] = 0
    np.fill_diagonal(correlations, 0)
    strongest = np.argsort(-np.abs(correlations).round(9), axis=1, kind="stable")[:, :_RELATED]
    return [
        {int(other): float(row[other]) for other in others if row[other]}
        for row, others in zip(correlations, strongest, strict=True)
    ]


def missing_work_notes(book: Gradebook, assessment: Assessment) -> list[str]:
    """Say who handed in little or nothing, and which of the others' cells were filled."""
    notes, little = [], assessment.did_little
    if little.any():
        who = book.names.where(book.names != "", book.names.index)[little]
        notes.append(
            f"{counted(len(who), 'student')} handed in little or nothing: {first_few(who, 12)}."
        )
    empty = assessment.trusted[~little].isna().sum()
    if empty.any():
        places = first_few((f"{n:,} in {name}" for name, n in empty.items() if n), 12)
        notes.append(
            f"Filled {counted(int(empty.sum()), 'empty cell')} from the student's other marks, "
            f"only to choose their group: {places}. The more work a student is missing, the nearer "
            "to zero it counts, unless it is excused."
        )
    return notes
