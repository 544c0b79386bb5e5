"""A table's cells before they are given a meaning, and where each row came from."""

import datetime
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.messages import InputError, counted, first_few

Column: TypeAlias = pa.Array | pa.ChunkedArray
# Above this a float no longer tells neighbouring whole numbers apart.
_EXACT = 2**53


@lru_cache(maxsize=4_096)
def header_key(name: str) -> str:
    """What is left of a header when case, spaces and punctuation do not count."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows under a header, less the empty ones. Columns from typed sources keep their type."""

    place: str  # the file or table, for messages
    header: tuple[str, ...]
    columns: dict[str, Column]  # by header; a blank or repeated one gets its column number
    find_lines: Callable[[], np.ndarray]
    has_semicolons: bool = False  # between cells, as where a comma is the decimal mark

    @classmethod
    def tidy(
        cls,
        place: str,
        header: Sequence[str],
        columns: Sequence[Column],
        find_lines: Callable[[], np.ndarray],
    ) -> "Cells":
        """Trim the cells, and drop empty rows and the headers that joining files repeats."""
        named: dict[str, Column] = {}
        filled, repeats, kept_header = [], [], []
        for number, (name, column) in enumerate(zip(header, columns, strict=True), 1):
            name = name.strip()
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            if is_text(column):
                column = pc.utf8_trim_whitespace(column).fill_null("")
                filled.append(pc.not_equal(column, ""))
                repeats.append(pc.equal(column, name))
            else:
                filled.append(pc.invert(pc.is_null(column, nan_is_null=True)))
            if name or pc.any(filled[-1]).as_py():
                kept_header.append(name)
                named[name if name and name not in named else f"{name} ({number})".strip()] = column
        keep = reduce(pc.or_, filled) if filled else pa.array([], pa.bool_())
        if len(repeats) == len(header) > 1:
            keep = pc.and_not(keep, reduce(pc.and_, repeats))
        cells = cls(place, tuple(kept_header), named, find_lines)
        return cells if keep.null_count == 0 and pc.all(keep).as_py() else cells.keep(keep)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @cached_property
    def lines(self) -> np.ndarray:
        """Each row's line in its file, from 1. Worked out only when a message needs it."""
        return self.find_lines()

    def keep(self, rows: Any) -> "Cells":
        """Only the marked rows."""
        rows = np.asarray(rows, bool)
        columns = {name: column.filter(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, find_lines=lambda: self.lines[rows])

    def renamed(self, names: Mapping[str, str]) -> "Cells":
        """Only the columns that `names` maps to, each under its key."""
        columns = {new: self.columns[old] for new, old in names.items()}
        return replace(self, header=tuple(names), columns=columns, find_lines=lambda: self.lines)

    def find(self, wanted: str) -> str | None:
        """The column that `wanted` names, however its header is spelt."""
        pairs = list(zip(self.columns, self.header, strict=True))
        found = [name for name, header in pairs if header == wanted] or [
            name for name, header in pairs if header_key(header) == header_key(wanted)
        ]
        if any(not self.text(name).equals(self.text(found[0])) for name in found[1:]):
            raise InputError(f"{self.place} has {len(found)} columns named {wanted}. Keep one.")
        return found[0] if found else None

    def require(self, *wanted: str, remedy: str = "Name the columns in a header row.") -> list[str]:
        """The columns that `wanted` names, all of which must be there."""
        found = {name: self.find(name) for name in wanted}
        if absent := [name for name, column in found.items() if column is None]:
            present = first_few((name[:40] for name in self.columns), 12) or "none"
            raise InputError(
                f"{self.place} has no column {' or '.join(absent)}; its columns are: {present}. "
                f"{remedy}"
            )
        return [str(found[name]) for name in wanted]

    def text(self, name: str) -> Column:
        """A column as text; a whole number has no `.0`."""
        column = self.columns[name]
        if is_text(column):
            return column
        if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
            return column.cast(pa.string()).fill_null("")
        values = pc.unique(column) if not pa.types.is_nested(column.type) else column
        texts = as_text(values.to_pylist())
        return texts if values is column else texts.take(pc.index_in(column, values))

    def refuse(self, rows: Any, name: str, problem: str) -> None:
        """Stop if any row is marked, with the first one's value in column `name`."""
        marked = np.flatnonzero(np.asarray(rows))
        if not len(marked):
            return
        value = self.text(name)[int(marked[0])].as_py()
        shown = value if len(value) <= 60 else value[:60] + "…"
        subject = f'{name} "{shown}"' if value else name
        others = f" There are {counted(len(marked), 'such row')}: {self.rows(marked)}."
        raise InputError(
            f"{self.place}, row {self.lines[marked[0]]}: {subject} {problem}"
            + (others if len(marked) > 1 else "")
        )

    def rows(self, positions: Any) -> str:
        """The line numbers of the first few of these rows."""
        return first_few(self.lines[np.asarray(positions)[:6]], 5)


def frame_cells(frame: pd.DataFrame, place: str) -> Cells:
    """The cells of a DataFrame, whose rows count from 1."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{place} is a {type(frame).__name__}. Give a pandas DataFrame.")
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [
        as_text(series) if _holds_objects(series) else pa.array(series, from_pandas=True)
        for _, series in frame.items()
    ]
    return Cells.tidy(
        place, list(map(str, frame.columns)), columns, lambda: np.arange(len(frame)) + 1
    )


def _holds_objects(series: pd.Series) -> bool:
    """Whether its values may be of mixed types, which Arrow does not take."""
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    return (series.cat.categories if is_categorical else series).dtype == object


def is_text(column: Column) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(values: Iterable[object]) -> pa.Array:
    """Python values, as a workbook or an object column holds them, as text."""
    return pa.array([cell_text(value) for value in values], pa.string())


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value)) if abs(float(value)) < _EXACT else f"{value:.16E}"
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
