"""Scaling indicators from their own units to the points that are clustered, and back."""

import numpy as np
import pandas as pd
from pydantic import Field

from ackrec.settings import Settings
from data_pipeline.base.messages import counted, first_few

_LARGEST_SCALED = 1e100  # scaled; the square of more could overflow


class Indicator(Settings):
    """A column, scaled as (value - offset) / unit. A constant one has the unit 0."""

    name: str
    median: float  # fills empty cells, for stored groups that have no rules for missing work
    offset: float
    unit: float = Field(ge=0)


def fit_scaling(table: pd.DataFrame, scaling: str) -> list[Indicator]:
    """Fit each column's scaling to its given values, since filled cells shrink its spread."""
    indicators = []
    for name, column in table.items():
        # Divided by its largest value first, so that no unit is too large or too small to square.
        size = column.abs().max() or 1.0
        values = column.dropna().to_numpy() / size
        # Work that is marked for completion has one value, and varies only in who has it.
        if np.ptp(values) == 0 and 2 * len(values) >= len(column):
            values = column.fillna(0).to_numpy() / size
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
    """Turn rows into points: fill empty cells, scale, and drop the constant columns."""
    columns = [
        (np.where(np.isnan(column), indicator.median, column) - indicator.offset) / indicator.unit
        for column, indicator in zip(values.T, indicators, strict=True)
        if indicator.unit
    ]
    return np.column_stack(columns).clip(-_LARGEST_SCALED, _LARGEST_SCALED)


def unscaled(point: np.ndarray, indicators: list[Indicator]) -> list[float]:
    values = iter(point)
    return [i.offset + i.unit * next(values) if i.unit else i.offset for i in indicators]


def imputation_notes(table: pd.DataFrame, indicators: list[Indicator]) -> list[str]:
    """Say which empty cells take their column's median."""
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
