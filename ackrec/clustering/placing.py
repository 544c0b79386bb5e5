"""Groups that have been found: what is stored, and how students are placed in them."""

import json
import os
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from ackrec.clustering.indicators import KnowsMastery, Source, read_indicators
from ackrec.clustering.methods import METHODS
from ackrec.settings import Settings
from data_pipeline.messages import InputError, counted, first_few, log
from data_pipeline.schema import DateOrder

GROUPS_FILE = "groups.json"
_FORMAT = 1
_FARTHEST = 1e100  # scaled; the square of more could overflow


class Indicator(Settings):
    """A column, scaled as (value - offset) / unit. A constant one has the unit 0."""

    name: str
    median: float  # fills empty cells
    offset: float
    unit: float = Field(ge=0)


class Group(Settings):
    description: str
    students: int
    centre: list[float]  # in the indicators' own units


class Groups(Settings):
    """All that placing a student takes. It holds no student's id or row."""

    format: int = _FORMAT
    method: str
    fuzzifier: float = Field(gt=1)
    id_column: str | None = None
    indicators: list[Indicator]
    groups: list[Group] = Field(min_length=2)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        widths = {len(group.centre) for group in self.groups}
        if self.method not in METHODS or widths != {len(self.indicators)}:
            raise ValueError("the method or the centres do not fit")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the folder that `ackrec cluster` wrote, or its groups.json."""
        file = Path(path) / GROUPS_FILE if Path(path).is_dir() else Path(path)
        if not file.is_file():
            raise InputError(f"{file} does not exist. Give a folder that `ackrec cluster` wrote.")
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] <= _FORMAT:
                return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{file} is damaged or holds no groups. Run `ackrec cluster` again."
            ) from error
        raise InputError(f"{file} was written by a newer ackrec. Upgrade ackrec.")

    @property
    def centres(self) -> pd.DataFrame:
        """cluster, each indicator in its own units, students and description."""
        own = ("cluster", "students", "description")
        names = [i.name + " (indicator)" * (i.name in own) for i in self.indicators]
        frame = pd.DataFrame([group.centre for group in self.groups], columns=names)
        frame.insert(0, "cluster", frame.index + 1)
        return frame.assign(
            students=[group.students for group in self.groups],
            description=[group.description for group in self.groups],
        )

    def place(
        self,
        source: Source,
        tracer: KnowsMastery | None = None,
        id_column: str | None = None,
        dates: DateOrder | None = None,
    ) -> pd.DataFrame:
        """Memberships of new students, by the stored scaling and centres."""
        notes: list[str] = []
        varying = [indicator for indicator in self.indicators if indicator.unit]
        names = [indicator.name for indicator in varying]
        table = read_indicators(
            source, notes, tracer, id_column or self.id_column, only=names, dates=dates
        )[names]
        for note in notes + filling_notes(table, varying):
            log.warning(note)
        centres = scaled(np.array([group.centre for group in self.groups]), self.indicators)
        points = scaled(table.to_numpy(), varying)
        shares = METHODS[self.method].memberships(points, centres, self.fuzzifier)
        return membership_table(table.index, shares)


def measure(table: pd.DataFrame, scaling: str) -> list[Indicator]:
    """The scaling of each column's given values: filled cells would shrink its spread."""
    indicators = []
    for name, column in table.items():
        # Divided by its largest value first, so that no unit is too large or too small to square.
        size = column.abs().max() or 1.0
        values = column.dropna().to_numpy() / size
        median, span = np.median(values), np.ptp(values)
        offset, unit = (
            (values.min(), span) if scaling == "min-max" else (values.mean(), values.std())
        )
        if span < 1e-13:
            offset, unit = median, 0.0
        indicators.append(
            Indicator(name=name, median=median * size, offset=offset * size, unit=unit * size)
        )
    return indicators


def rescaled(indicators: list[Indicator], units: np.ndarray) -> list[Indicator]:
    """The scaling that gives the points divided by `units`."""
    factors = iter(units.tolist())
    return [i.model_copy(update={"unit": i.unit and i.unit * next(factors)}) for i in indicators]


def scaled(values: np.ndarray, indicators: list[Indicator]) -> np.ndarray:
    """Rows in the indicators' own units as points: filled, scaled, less the constant columns."""
    columns = [
        (np.where(np.isnan(column), indicator.median, column) - indicator.offset) / indicator.unit
        for column, indicator in zip(values.T, indicators, strict=True)
        if indicator.unit
    ]
    return np.column_stack(columns).clip(-_FARTHEST, _FARTHEST)


def unscaled(point: np.ndarray, indicators: list[Indicator]) -> list[float]:
    values = iter(point)
    return [i.offset + i.unit * next(values) if i.unit else i.offset for i in indicators]


def standings(centres: np.ndarray, table: pd.DataFrame) -> pd.DataFrame:
    """Centres in the indicators' own units, as standard deviations from the students' mean."""
    standard = measure(table, "standard")
    return pd.DataFrame(scaled(centres, standard), columns=[i.name for i in standard if i.unit])


def filling_notes(table: pd.DataFrame, indicators: list[Indicator]) -> list[str]:
    """Which empty cells take their column's median."""
    empty = table.isna()
    filled = [
        f"{count:,} in {indicator.name} with {indicator.median:.4g}"
        for indicator, count in zip(indicators, empty.sum(), strict=True)
        if count
    ]
    notes = []
    if filled:
        cells = counted(int(empty.to_numpy().sum()), "empty cell")
        notes.append(f"Filled {cells} with the column's median: {first_few(filled, 12)}.")
    if len(blank := table.index[empty.all(axis=1)]):
        notes.append(
            f"Placed {counted(len(blank), 'student')} with no value at all by the medians alone: "
            f"{first_few(blank)}."
        )
    return notes


def membership_table(ids: pd.Index, shares: np.ndarray) -> pd.DataFrame:
    """user_id, cluster (from 1), and cluster_1, cluster_2, … which sum to 1."""
    columns = {f"cluster_{at + 1}": column for at, column in enumerate(shares.T)}
    return pd.DataFrame({"user_id": ids, "cluster": shares.argmax(axis=1) + 1, **columns})
