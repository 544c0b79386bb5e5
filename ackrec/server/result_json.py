"""A result's rows as JSON: as dicts, or for many rows straight as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from ackrec.results import QueryResult


def records(result: QueryResult) -> list[dict[str, Any]]:
    """Rows of plain values, with None for what is missing."""
    # Copies of one dict, filled by column, take half the time of a new one for each row.
    rows: list[dict[str, Any]] = []
    for user_id, length in zip(_values(result.user_ids.array), result.lengths, strict=True):
        blank = {"user_id": user_id} | dict.fromkeys(result.columns)
        rows += [blank.copy() for _ in range(length)]
    for name, column in result.columns.items():
        for row, value in zip(rows, _values(column), strict=True):
            row[name] = value
    return rows


def reply_text(result: QueryResult, others: Mapping[str, Any]) -> bytes:
    """The JSON of `{"items": records(result), **others}` for one learner, with no dict a row."""
    items: Any = b""
    if result.lengths.any():
        [user_id] = _values(result.user_ids.array)
        parts: list[Any] = [b'{"user_id":' + to_json(user_id)]
        for name, column in result.columns.items():
            parts += [b"," + to_json(name) + b":", _cells(column)]
        rows = pc.binary_join_element_wise(*parts, b"}", b"")
        items = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), b",")[0].as_buffer()
    return b"".join([b'{"items":[', items, b"],", to_json(others)[1:]])


def _values(column: Any) -> list[Any]:
    return pa.array(column).to_pylist()


def _cells(column: Any) -> pa.Array:
    """Each value's JSON, made once for equal numbers."""
    if isinstance(column, np.ndarray):
        coded = pa.array(column).dictionary_encode()
        return _cells(coded.dictionary).take(coded.indices)
    # An indented array has a line for each value, and no value holds a line break.
    return pc.split_pattern(pa.array([to_json(_values(column), indent=0)[2:-2]]), ",\n").values
