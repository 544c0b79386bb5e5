"""Checking a column of ids, texts, positions or marks, and giving it its type."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import InputError, counted
from data_pipeline.tables.reading.cells import (
    Cells,
    by_row,
    chunks,
    dictionary_values,
    encoded,
    is_encoded,
    text_bytes,
)
from data_pipeline.tables.reading.numeric import try_numbers
from data_pipeline.tables.schema import MAX_CELL_BYTES, MAX_ID_CHARACTERS

_MARK_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "correct", "right"), "1"),
    # DataShop counts asking for a hint as an error.
    **dict.fromkeys(("false", "f", "no", "n", "incorrect", "wrong", "hint"), "0"),
}
_FLAG_WORDS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "pass", "passed", "distinction"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "fail", "failed", "withdrawn"), False),
    # As spreadsheets in other languages save a truth value.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "是"), True),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar", "否"), False),
}
_LINK = r"^(https?://[^\s/?#\\\x00-\x1f]+([/?#][^\x00-\x1f]*)?)?$"
_MARK_REMEDY = "Write 1 for right, 0 for wrong, or the share of the full mark, such as 0.75."


def ids(cells: Cells, column: str) -> pd.api.extensions.ExtensionArray:
    """A column of ids, none of them missing, too long or rounded: `str`, unless it is encoded."""
    given = cells.columns[column]
    if pa.types.is_nested(given.type):
        cells.refuse(pc.is_valid(given), column, "holds several values. Give each its own row.")
    text = dictionary_values(encoded(given)) if is_encoded(given) else cells.text(column)
    if not all(map(_are_plain, chunks(text))):
        _check_ids(cells, column)
    return pd.arrays.ArrowExtensionArray(given) if is_encoded(given) else pd.array(text, "str")


def _are_plain(texts: pa.Array) -> bool:
    """Whether the bytes alone rule out every fault. A rounded number has a plus sign."""
    offsets, data = text_bytes(texts)
    lengths = np.diff(offsets)
    are_sized = lengths.min(initial=1) > 0 and lengths.max(initial=0) <= MAX_ID_CHARACTERS
    return are_sized and b"+" not in data.tobytes()


def _check_ids(cells: Cells, column: str) -> None:
    text = cells.text(column)
    distinct = pc.unique(text)
    lengths = np.asarray(pc.utf8_length(distinct))
    if (lengths == 0).any():
        empty = np.flatnonzero(pc.equal(text, ""))
        raise InputError(
            f"{cells.place}, row{'s' * (len(empty) > 1)} {cells.rows(empty)}: {column} is empty in "
            f"{counted(len(empty), 'row')}. Fill it in, or remove such rows."
        )
    faults = {
        f"is longer than the limit of {MAX_ID_CHARACTERS:,} characters. Use a shorter id.": (
            lengths > MAX_ID_CHARACTERS
        ),
        "was rounded to a number, so different ids may have merged. Export the column as text.": (
            np.asarray(pc.match_substring_regex(distinct, r"^\d[.,]\d+E\+\d\d$"))
        ),
    }
    for problem, marked in faults.items():
        if marked.any():
            cells.refuse(pc.is_in(text, distinct.filter(marked)), column, problem)


def texts(cells: Cells, column: str) -> pd.api.extensions.ExtensionArray:
    """A column as `str`, with "" for an empty cell."""
    text = cells.text(column)
    too_long = pc.greater(pc.binary_length(text), MAX_CELL_BYTES)
    cells.refuse(too_long, column, "is longer than the limit of 10 MB. Shorten it.")
    return pd.array(text, "str")


def links(cells: Cells, column: str) -> pd.api.extensions.ExtensionArray:
    """A column of web addresses as `str`, with "" for an empty cell."""
    is_link = pc.match_substring_regex(cells.text(column), _LINK, ignore_case=True)
    problem = "is not an http or https address. Write it in full, or leave it empty."
    cells.refuse(pc.invert(is_link), column, problem)
    return texts(cells, column)


def flags(cells: Cells, column: str) -> pd.api.extensions.ExtensionArray:
    """A column of true and false as `boolean`, with NA for an empty cell."""
    text = pd.Series(pd.array(cells.text(column), "str")).str.lower()
    values = text.str.replace(r"^([01])[.,]0+$", r"\1", regex=True).map(_FLAG_WORDS)
    cells.refuse(values.isna() & (text != ""), column, "is neither true nor false. Write one.")
    return pd.array(values, "boolean")


def positions(cells: Cells, column: str) -> np.ndarray:
    """A column of numbers that put rows in order: integers, if all are whole."""
    values, stray = try_numbers(cells, column)
    cells.refuse(stray, column, "is not a number. Correct it, or remove the row.")
    cells.refuse(np.isnan(values), column, "is empty, though other rows have one. Fill it in.")
    if (values % 1 != 0).any():
        return values
    if np.abs(values).max(initial=0) < 2**53:
        return values.astype(np.int64)
    try:  # nanoseconds, say, which floats would merge
        return np.array(cells.text(column).cast(pa.int64()))
    except pa.ArrowInvalid:
        return values


def marks(cells: Cells, correct: str | None, credit: str | None) -> dict[str, np.ndarray]:
    """The column `correct`, and `credit` if it says more. Each fills the other's empty cells."""
    name = str(correct or credit)
    column, shares = _shares(cells, name)
    if np.isin(shares, (0, 1)).all() and not (correct and credit):
        return {"correct": by_row(column, shares.astype(np.int8))}
    result = share = by_row(column, shares)
    if correct and credit:
        share = by_row(*_shares(cells, credit))
        result = np.where(np.isnan(result), share, result)
        share = np.where(np.isnan(share), result, share)
    cells.refuse(np.isnan(result), name, f"is empty. {_MARK_REMEDY}")
    is_right = (result == 1).astype(np.int8)
    if np.array_equal(share, is_right):
        return {"correct": is_right}
    return {"correct": is_right, "credit": share}


def _shares(cells: Cells, name: str) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The encoded column, and its dictionary values as numbers from 0 to 1, or NaN if empty."""
    given = cells.columns[name]
    column = encoded(given if is_encoded(given) else cells.text(name))
    shares = np.array(list(map(_share, dictionary_values(column).to_pylist())), float)
    is_stray = (shares < 0) | (shares > 1)
    if is_stray.any():
        cells.refuse(by_row(column, is_stray), name, f"is not a mark from 0 to 1. {_MARK_REMEDY}")
    return column, shares


def _share(text: str) -> float:
    """NaN for an empty cell, and infinity for one that holds no number."""
    number = _MARK_WORDS.get(text.lower(), text).replace(",", ".")
    try:
        value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        return np.inf if text else np.nan
    return np.inf if np.isnan(value) else value
