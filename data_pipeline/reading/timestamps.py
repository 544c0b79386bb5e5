"""Times in the ways that platforms and spreadsheets write them. One with no zone is in UTC."""

import datetime
import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.reading.cells import Cells, Column
from data_pipeline.reading.numeric import try_numbers
from data_pipeline.schema import DateOrder

_NAT = np.iinfo(np.int64).min
_SECOND = 1_000_000
_HOUR = 3_600 * _SECOND
_DAY = 24 * _HOUR
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01 as a spreadsheet's day number
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# A time is cut at its first colon. Each half has few distinct values, and only those are parsed.
_BEFORE_COLON = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 年]+(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]+"
    r"(\d{1,4})[日.]?(?:(?:[t_, ]+| at )(\d{1,2}):)?",
    re.ASCII,
)
_AFTER_COLON = re.compile(
    r"([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?\s*"
    r"(?:z|utc|gmt)?\s*(?:([+-])([01]?\d)(?::?([0-5]\d))?)?"
)


def times(cells: Cells, column: str, dates: DateOrder | None = None) -> np.ndarray:
    """A column as `datetime64[us]` in UTC. A cell that is no time is refused with its row."""
    values = try_times(cells, column, dates)
    if np.isnat(values).any():
        empty = np.asarray(pc.equal(cells.text(column), ""))
        example = "Write it like 2024-03-01 14:05, or remove the row."
        cells.refuse(np.isnat(values) & ~empty, column, f"is not a time. {example}")
        cells.refuse(empty, column, f"is empty, though other rows have a time. {example}")
    return values


def try_times(cells: Cells, column: str, dates: DateOrder | None = None) -> np.ndarray:
    """A column as `datetime64[us]` in UTC, NaT where a cell is no time."""
    given = cells.columns[column]
    if pa.types.is_timestamp(given.type) or pa.types.is_date(given.type):
        return np.array(given.cast(pa.timestamp("us"), safe=False))
    if pa.types.is_integer(given.type) or pa.types.is_floating(given.type):
        return _from_numbers(np.asarray(given).astype(float)).view("datetime64[us]")
    text = cells.text(column)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so a few rows go first.
            text[:100].cast(pa.timestamp("us", zone))
            return np.array(text.cast(pa.timestamp("us", zone)))
    numeric = np.asarray(pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?$"))
    micros = np.full(len(text), _NAT)
    if numeric.any():
        micros[numeric] = _from_numbers(try_numbers(cells.keep(numeric), column)[0])
    if not numeric.all():
        micros[~numeric] = _from_text(cells.keep(~numeric), column, dates)
    return micros.view("datetime64[us]")


def _from_numbers(values: np.ndarray) -> np.ndarray:
    known = np.isfinite(values) & (np.abs(values) < 9e18)
    micros, values = np.full(len(values), _NAT), values[known]
    if not len(values):
        return micros
    low, high = values.min(), values.max()
    if low >= 20_000 and high < 80_000:  # spreadsheet days, from 1954 to 2119
        seconds = (values - _SPREADSHEET_EPOCH) * 86_400
        # Days with eight decimals or fewer are too coarse to mean a part of a second.
        coarse = np.array_equal(values, values.round(8))
        micros[known] = (seconds.round(0 if coarse else 3) * 1_000).round().astype(np.int64) * 1_000
        return micros
    for digits, form in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
        if low >= 1970 * 10 ** (digits - 4) and high < 2100 * 10 ** (digits - 4):
            with suppress(pa.ArrowInvalid):
                text = pa.array(values).cast(pa.int64()).cast(pa.string())
                micros[known] = pc.strptime(text, form, "us").cast(pa.int64())
                return micros
    # Unix seconds, or thousandths of them up to three times over. Small numbers count from some
    # other start, and share one unit so that they keep their order.
    steps = np.digitize(values, [1e11, 1e14, 1e17])
    if (values / 1000.0**steps).max() > 5e9 or low < 1e8:
        steps[:] = steps.max()
    micros[known] = (values * 1000.0 ** (2 - steps)).round()
    return micros


def _from_text(cells: Cells, column: str, dates: DateOrder | None) -> np.ndarray:
    text = pc.replace_substring(pc.ascii_lower(cells.text(column)), ":", ":\0", max_replacements=1)
    halves = pc.split_pattern(
        pc.binary_join_element_wise(text, _same(text, ""), _same(text, "\0")), "\0"
    )
    starts, start_of = _distinct(pc.list_element(halves, 0))
    ends, end_of = _distinct(pc.list_element(halves, 1))
    day_first, month_first, hours = np.array([_day_and_hour(start) for start in starts])[start_of].T
    rest, half_day = np.array([_rest_of_hour(end) for end in ends])[end_of].T
    has_clock = hours >= 0
    broken = (has_clock & (rest == _NAT)) | ((half_day >= 0) & (hours > 12))
    hours = np.where(half_day >= 0, hours % 12 + half_day, hours)
    days = _settle(cells, column, day_first, month_first, dates)
    clock = np.where(has_clock & ~broken, hours * _HOUR + rest, 0)
    return np.where(broken | (days == _NAT), _NAT, days * _DAY + clock)


def _settle(
    cells: Cells,
    column: str,
    day_first: np.ndarray,
    month_first: np.ndarray,
    dates: DateOrder | None,
) -> np.ndarray:
    """The one order of day and month that fits the whole column."""
    only_day = (day_first != _NAT) & (month_first == _NAT)
    only_month = (month_first != _NAT) & (day_first == _NAT)
    if dates is None and not only_day.any() and not only_month.any():
        cells.refuse(
            day_first != month_first,
            column,
            "could be day-first or month-first, and no row settles it. Add --dates day-first or "
            "--dates month-first (dates= in Python).",
        )
    order = dates or ("day-first" if only_day.sum() >= only_month.sum() else "month-first")
    cells.refuse(
        only_month if order == "day-first" else only_day,
        column,
        f"is not {order}, as " + ("--dates says." if dates else "other rows are.") + " Correct it.",
    )
    return day_first if order == "day-first" else month_first


def _day_and_hour(start: str) -> tuple[int, int, int]:
    """Days since 1970 if read day-first and if read month-first, and the hour (-1 for none)."""
    found = _BEFORE_COLON.fullmatch(unicodedata.normalize("NFKC", start))
    if not found or int(found[4] or 0) > 23:
        return _NAT, _NAT, -1
    a, b, c = found.groups()[:3]
    if a.isdigit() and len(a) == 4:
        readings = (_day(a, b, c),) * 2
    elif a.isdigit() and b.isdigit():
        readings = (_day(c, b, a), _day(c, a, b))
    else:
        readings = (_day(c, b, a) if a.isdigit() else _day(c, a, b),) * 2
    return readings[0], readings[1], int(found[4] or -1)


def _day(year: str, month: str, day: str) -> int:
    try:
        century = {2: 1900 if int(year) >= 69 else 2000, 4: 0}[len(year)]
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return datetime.date(century + int(year), number, int(day)).toordinal() - _EPOCH
    except (KeyError, ValueError):
        return _NAT


def _rest_of_hour(end: str) -> tuple[int, int]:
    """Microseconds past the hour, less the zone's lead; and 0 for am, 12 for pm, else -1."""
    found = _AFTER_COLON.fullmatch(unicodedata.normalize("NFKC", end))
    if not found:
        return _NAT, -1
    minute, second, fraction, half, sign, zone_hours, zone_minutes = found.groups("")
    lead = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    seconds = (int(minute) - lead) * 60 + int(second or 0)
    return seconds * _SECOND + int(fraction[:6].ljust(6, "0")), {"a": 0, "p": 12, "": -1}[half]


def _distinct(text: Column) -> tuple[list[str], np.ndarray]:
    values = pc.unique(text)
    return values.to_pylist(), np.asarray(pc.index_in(text, values))


def _same(text: Column, value: str) -> pa.Scalar:
    return pa.scalar(value, text.type)
