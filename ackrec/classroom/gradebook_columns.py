"""Telling a gradebook's marks from its other columns, such as phone numbers, times and sections."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow.compute as pc

from ackrec.classroom.column_names import names_a_detail, names_a_measure, names_an_id
from ackrec.classroom.gradebook_cells import MarkColumn
from data_pipeline.base.messages import counted, first_few
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.reading.cells import Cells

_TEXT, _NOTHING, _IDS = "text", "nothing", "ids"
_COPIES = "copies of other columns"
_SERIALS = "numbers like ids, dates or phone numbers"
_DETAILS = "details such as a section or an age"
_MOST_CODES = 8
_JUDGED_ROWS = 5_000


def mark_columns(
    cells: Cells, columns: Mapping[str, MarkColumn], keep: Collection[str], notes: list[str]
) -> list[str]:
    """Name the columns that hold marks or counts, and add to `notes` what the others hold."""
    kinds = {name: _plain_kind(cells, name, columns) for name in columns if name not in keep}
    numeric = {name: column.values for name, column in columns.items() if not kinds.get(name)}
    kinds |= {name: kind for name, kind in _unrelated(numeric).items() if name not in keep}
    left_out = defaultdict(list)
    for name, kind in kinds.items():
        if kind:
            left_out[kind].append(name)
    for kind, found in left_out.items():
        remedy = f" If one holds marks, name it with {parameter('keep')}."
        notes.append(
            f"Left out {counted(len(found), 'column')} holding {kind}: {first_few(found, 30)}."
            + remedy * (kind not in (_TEXT, _NOTHING))
        )
    return [name for name in columns if not kinds.get(name)]


def _plain_kind(cells: Cells, name: str, columns: Mapping[str, MarkColumn]) -> str | None:
    """What a column holds, if it can be seen on its own not to hold marks."""
    column = columns[name]
    given = column.values[np.isfinite(column.values)]
    if names_an_id(name):
        return _IDS
    if not len(given):
        return _TEXT if column.is_stray.any() else _NOTHING
    # Many cells with the same word do not make a column of marks a text column.
    if column.is_stray.sum() > len(given):
        words = pc.unique(cells.text(name).filter(column.is_stray))
        if len(np.unique(given)) <= len(words):
            return _TEXT
    # Canvas writes each total twice, with and without the marks that students cannot see yet.
    if name.replace("Unposted ", "") in columns.keys() - {name}:
        return _COPIES
    if given.min() == given.max() and not column.is_stray.any():
        return None
    if names_a_detail(name):
        return _DETAILS
    return _SERIALS if _is_serial(given, names_a_measure(name)) else None


def _is_serial(given: np.ndarray, is_named_as_mark: bool) -> bool:
    """Whether numbers are too long, too close together or too regular to be marks."""
    low, high = given.min(), given.max()
    if low < 0:
        return False
    is_narrow = high - low < 0.1 * low
    if not _are_whole(given):
        # A spreadsheet writes a time as days since 1900, and a program as seconds since 1970.
        return is_narrow and (low >= 1e9 or (40_000 <= low < 60_000 and not is_named_as_mark))
    if is_named_as_mark:
        return is_narrow and low >= 1e7
    # A common factor shows marks in a small unit.
    is_long = np.quantile(given, 0.2) >= 1e5 and np.gcd.reduce(given.astype(np.int64)) < 10
    is_even_width = np.quantile(given, 0.2) >= 1e7 or len(str(int(low))) == len(str(int(high)))
    is_running = high - low == len(given) - 1 == len(np.unique(given)) - 1
    counts_rows = is_running and len(given) > _MOST_CODES and (low <= 1 or low >= 100)
    return (is_narrow and low >= 1_000) or (is_long and is_even_width) or counts_rows


def _unrelated(numeric: Mapping[str, np.ndarray]) -> dict[str, str]:
    """The columns that look like codes or labels, and do not rise or fall with any mark."""
    step = 1 + len(next(iter(numeric.values()), ())) // _JUDGED_ROWS
    sample = {name: values[::step] for name, values in numeric.items()}
    suspects = {
        name: kind
        for name, values in sample.items()
        if not names_a_measure(name) and (kind := _label_kind(values[np.isfinite(values)]))
    }
    # Three columns on one short scale are a rubric.
    scales = Counter(np.nanmax(sample[name]) for name in suspects)
    suspects = {name: k for name, k in suspects.items() if scales[np.nanmax(sample[name])] < 3}
    marks = [values for name, values in sample.items() if name not in suspects]
    return {
        name: kind
        for name, kind in suspects.items()
        if _is_unrelated(sample[name], marks)  # also false where there is no mark to go by
    }


def _label_kind(given: np.ndarray) -> str | None:
    if len(given) <= _MOST_CODES or not _are_whole(given) or given.min() < 1:
        return None
    distinct = len(np.unique(given))
    if 1 < distinct <= min(_MOST_CODES, len(given) // 3):
        return _DETAILS
    is_even_width = len(str(int(given.min()))) == len(str(int(given.max())))
    is_label = given.min() > 100 and is_even_width and np.gcd.reduce(given.astype(np.int64)) < 10
    return _SERIALS if is_label else None


def _is_unrelated(values: np.ndarray, marks: list[np.ndarray]) -> bool:
    verdicts = []
    for other in marks:
        both = np.isfinite(values) & np.isfinite(other)
        if both.sum() > _MOST_CODES and np.ptp(values[both]) and np.ptp(other[both]):
            correlation = np.corrcoef(values[both], other[both] / np.abs(other[both]).max())[0, 1]
            # Three standard errors, within what is weak and what is plain in any class.
            verdicts.append(abs(correlation) < np.clip(3 / np.sqrt(both.sum()), 0.15, 0.75))
    return bool(verdicts) and all(verdicts)


def _are_whole(given: np.ndarray) -> bool:
    return bool((given % 1 == 0).all() and np.abs(given).max() < 1e18)
