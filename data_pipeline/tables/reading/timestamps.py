"""Times in the ways that platforms and spreadsheets write them. One with no zone is in UTC."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.parameters import parameter
from data_pipeline.tables.reading.cells import Cells, Column
from data_pipeline.tables.reading.numeric import is_numeric, try_numbers
from data_pipeline.tables.reading.written_times import Readings, readings
from data_pipeline.tables.schema import DateOrder

EARLIEST = np.datetime64("1990-01-01", "us")
_NAT = np.datetime64("NaT", "us")
_LAST_DAY = np.datetime64("9999-12-31", "us")
SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
# A number's size alone gives its unit. Each unit holds from its number up to the next one.
_UNITS = {
    -np.inf: "s",
    20_000: "day",
    80_000: "s",
    1970_01_01: "%Y%m%d",
    2100_01_01: "s",
    1e11: "ms",
    1990_01_01_00_00: "%Y%m%d%H%M",
    2100_01_01_00_00: "ms",
    1970_01_01_00_00_00: "%Y%m%d%H%M%S",
    2100_01_01_00_00_00: "ms",
    1e14: "us",
    1e17: "ns",
}
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
# The first and last second of 9999-12-31, which systems write for "never", in each unit.
_NEVER = (
    *(2_958_465, 9999_12_31, 9999_12_31_00_00_00, 9999_12_31_23_59_59),
    *(253_402_214_400, 253_402_300_799, 253_402_214_400_000, 253_402_300_799_000),
)
_EXAMPLE = "Write it like 2024-03-01 14:05, or remove the row."
_AS_ORDER = "If the numbers only give the order of the rows, name the column order."


def latest_plausible() -> np.datetime64:
    """A year from now."""
    return np.datetime64("now", "us") + np.timedelta64(365, "D")


def is_plausible(values: np.ndarray) -> np.ndarray:
    """Which times a learner could have acted at: from 1990 to a year from now."""
    return (values >= EARLIEST) & (values <= latest_plausible())


def times(cells: Cells, column: str, dates: DateOrder | None = None) -> np.ndarray:
    """A column as `datetime64[us]` in UTC. A cell that is no time is refused with its row."""
    values = optional_times(cells, column, dates)
    cells.refuse(np.isnat(values), column, f"is empty, though other rows have a time. {_EXAMPLE}")
    return values


def optional_times(cells: Cells, column: str, dates: DateOrder | None = None) -> np.ndarray:
    """As `times`, but an empty cell is NaT."""
    values, numbers = _read(cells, column, dates)
    if numbers is not None:
        _check_units(cells, column, values, numbers)
    if np.isnat(values).any() and not _is_time(cells.columns[column]):
        text = cells.text(column)
        values[np.asarray(pc.starts_with(text, "0000-00-00"))] = 0  # MySQL's "no date"
        is_filled = np.asarray(pc.not_equal(text, ""))
        cells.refuse(np.isnat(values) & is_filled, column, f"is not a time. {_EXAMPLE}")
    return values


def try_times(cells: Cells, column: str, dates: DateOrder | None = None) -> np.ndarray:
    """A column as `datetime64[us]` in UTC, NaT where a cell is no time."""
    return _read(cells, column, dates)[0]


def _read(
    cells: Cells, column: str, dates: DateOrder | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The times and, if any cell holds a number, the numbers (NaN for other cells)."""
    given = cells.columns[column]
    if not (_is_time(given) or is_numeric(given)):
        given = cast_times(cells.text(column))
    if _is_time(given):
        return np.array(given.cast(pa.timestamp("us"), safe=False)), None
    if is_numeric(given):
        numbers = np.asarray(given).astype(float)
        return from_numbers(numbers), numbers
    is_number = np.asarray(pc.match_substring_regex(given, r"^-?\d+([.,]\d+)?$"))
    if not is_number.any():
        return settle(cells, column, readings(given), dates), None
    numbers = np.full(len(given), np.nan)
    numbers[is_number] = try_numbers(cells.keep(is_number), column)[0]
    values = from_numbers(numbers)
    if not is_number.all():
        values[~is_number] = try_times(cells.keep(~is_number), column, dates)
    return values, numbers


def _is_time(column: Column) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def cast_times(text: Column) -> Column:
    """The text as ISO times or as whole numbers, if it is that throughout; else unchanged."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.int64()):
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so a few rows go first.
            text[:100].cast(kind)
            return text.cast(kind)
    return text


def from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Each number as a time in the unit that its own size gives, NaT if that is none."""
    units = list(_UNITS.values())
    ends = np.array([numbers.min(initial=np.inf), numbers.max(initial=0)])
    if 0 < ends[0] <= ends[1] < 9e18 and not np.isin(ends, _NEVER).any():
        low, high = _unit_of(ends)
        if low == high:
            return _in_unit(numbers, units[low])
    values = np.full(len(numbers), _NAT)
    unit_of = np.where((numbers > -1e12) & (numbers < 9e18), _unit_of(numbers), -1)
    for index, unit in enumerate(units):
        if (rows := unit_of == index).any():
            values[rows] = _in_unit(numbers[rows], unit)
    values[np.isin(numbers, _NEVER)] = _LAST_DAY
    return values


def _unit_of(numbers: np.ndarray) -> np.ndarray:
    return np.digitize(numbers, list(_UNITS)) - 1


def _in_unit(numbers: np.ndarray, unit: str) -> np.ndarray:
    if unit in _MICROSECONDS:
        return (numbers * _MICROSECONDS[unit]).round().astype(np.int64).view("datetime64[us]")
    if unit == "day":
        # Days with eight decimals or fewer are too coarse to mean a part of a second.
        seconds = numbers * 86_400
        milliseconds = np.where(numbers == numbers.round(8), seconds.round(), seconds) * 1_000
        values = SPREADSHEET_EPOCH + milliseconds.round().astype("timedelta64[ms]")
        return np.where(is_plausible(values), values, _NAT)
    codes, distinct = pd.factorize(numbers.astype(np.int64))
    parsed = pd.to_datetime(distinct.astype(str), format=unit, errors="coerce")
    return parsed.to_numpy("datetime64[us]")[codes]


def _check_units(cells: Cells, column: str, values: np.ndarray, numbers: np.ndarray) -> None:
    """Refuse numbers that may count from some other start than the rest of their column."""
    is_dated = is_plausible(values)
    if is_dated.all():
        return
    is_number = ~np.isnan(numbers)
    cells.refuse(
        np.isnat(values) & (numbers >= 20_000) & (numbers < 80_000),
        column,
        f"could be a spreadsheet's day number or a count of seconds. {_AS_ORDER} Otherwise write "
        "times like 2024-03-01 14:05.",
    )
    is_undated = is_number & ~is_dated
    if not is_dated.any() or not is_undated.any():
        return
    unit_of = _unit_of(numbers)
    is_other_unit = is_number & (unit_of != np.bincount(unit_of[is_dated]).argmax())
    is_placeholder = (numbers <= 0) | (values > latest_plausible())
    if (is_undated & ~is_placeholder).any() or (is_dated & is_other_unit).any():
        cells.refuse(
            is_undated | is_other_unit,
            column,
            f"is not a time in the unit of the other rows. Correct or remove it. {_AS_ORDER}",
        )


def settle(cells: Cells, column: str, possible: Readings, dates: DateOrder | None) -> np.ndarray:
    """The times in the one order of day, month and year that fits the whole column."""
    order = dates or _only_order(cells, column, possible)
    fits_another = np.any([~np.isnat(values) for values in possible.values()], axis=0)
    reason = f"{parameter('dates')} says" if dates else "other rows are"
    is_misfit = np.isnat(possible[order]) & fits_another
    cells.refuse(is_misfit, column, f"is not {order}, as {reason}. Correct it.")
    return possible[order]


def _only_order(cells: Cells, column: str, possible: Readings) -> DateOrder:
    first, *rest = (values.view(np.int64) for values in possible.values())
    if all(np.array_equal(first, other) for other in rest):
        return next(iter(possible))
    read = {order: np.count_nonzero(~np.isnat(values)) for order, values in possible.items()}
    usual = [order for order in possible if order != "year-first"]
    most = max((read[order] for order in usual), default=0)
    orders: list[DateOrder] = [order for order in usual if read[order] == most]
    if read.get("year-first", -1) >= most and (
        not orders or _may_be_year_first(possible["year-first"], possible[orders[0]])
    ):
        orders.append("year-first")
    differs = np.zeros(len(cells), bool)
    for order in orders[1:]:
        # NaT is neither earlier nor later, so a row that only one order reads does not count.
        one, other = possible[orders[0]], possible[order]
        differs |= (one < other) | (one > other)
    if differs.any():
        row = differs.argmax()
        shown = {order: possible[order][row].astype("datetime64[D]") for order in orders}
        named = [f"{order} ({day})" for order, day in shown.items() if not np.isnat(day)]
        cells.refuse(
            differs,
            column,
            f"could be {' or '.join(named)}, and no row settles it. Add "
            f"{' or '.join(parameter('dates', order) for order in orders)}.",
        )
    return orders[0]


def _may_be_year_first(year_first: np.ndarray, year_last: np.ndarray) -> bool:
    """Whether the rare order is as likely as the usual one.

    Days that are mistaken for years scatter a table over more years than it covers.
    """
    rare, usual = _years(year_first), _years(year_last)
    if len(rare) != len(usual) or not len(rare):
        return len(rare) < len(usual)
    is_usual_worse = rare[-1] > usual[-1] or not is_plausible(usual).all()
    return bool(is_plausible(rare).all() and is_usual_worse)


def _years(values: np.ndarray) -> np.ndarray:
    days = pd.unique(values[~np.isnat(values)].astype("datetime64[D]").view(np.int64))
    return np.unique(days.view("datetime64[D]").astype("datetime64[Y]"))
