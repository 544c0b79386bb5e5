"""The answer to a query: rows for each learner, and notes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache, wraps
from typing import Any, ParamSpec

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.internals import create_dataframe_from_blocks

from data_pipeline.base.memory import memory_guard
from data_pipeline.base.messages import collected_notes, counted, first_few, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.dataset import TEXT, text_array

Arguments = ParamSpec("Arguments")
# A result this small takes a few megabytes, and a guard would be a good part of its time.
_FEW_CELLS = 200_000
_FEW_TEXTS = 64


@dataclass(frozen=True)
class QueryResult:
    """Lists, plans or mastery, with each learner's rows together and in the order asked."""

    user_ids: pd.Index
    lengths: np.ndarray  # (learners,) how many rows each has
    columns: Mapping[str, Any]  # each column but user_id, as an array; text has the dtype `str`
    # Each note, with a (learners,) mask of those that it is about. "{learners}" names them.
    learner_notes: Mapping[str, np.ndarray]

    def frame(self) -> pd.DataFrame:
        """The rows as a DataFrame, with user_id first."""
        user_id = take_texts(self.user_ids, np.arange(len(self.lengths)).repeat(self.lengths))
        columns = {"user_id": user_id, **self.columns}
        names, places = _layout(tuple(columns))
        # The constructor's checks would take a tenth of the time of one list.
        blocks = [
            (column[None] if isinstance(column, np.ndarray) else column, place)
            for column, place in zip(columns.values(), places, strict=True)
        ]
        return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(user_id)), names.view())

    def warn(self, learners: slice = slice(None)) -> None:
        """Give the notes that are about any of these learners."""
        for note, is_about in self.learner_notes.items():
            if np.count_nonzero(is_about[learners]):
                user_ids = self.user_ids[learners][is_about[learners]]
                # A request over HTTP may give no id.
                named = "" if user_ids.hasnans else f" ({first_few(user_ids[:4])})"
                warn(note.replace("{learners}", counted(len(user_ids), "learner") + named))


@lru_cache
def _layout(names: tuple[str, ...]) -> tuple[pd.Index, list[np.ndarray]]:
    """A frame's column labels, and the place of each as an array of one."""
    return pd.Index(names), list(np.arange(len(names))[:, None])


class Texts:
    """Ids or names that the columns of many results are taken from."""

    def __init__(self, texts: pd.Index) -> None:
        self.all = texts

    def take(self, indices: np.ndarray) -> Any:
        """As `take_texts`, and twice as quick for a few."""
        if len(indices) > _FEW_TEXTS:
            return take_texts(self.all, indices)
        return text_array(self._objects[indices].tolist())

    @cached_property
    def _objects(self) -> np.ndarray:
        return np.append(self.all.to_numpy(object, na_value=None), np.array([None]))


def take_texts(texts: Any, indices: np.ndarray) -> Any:
    """A column from the indices into an Index or array of text. -1 gives a missing value."""
    cells = pa.array(getattr(texts, "array", texts))
    taken = pc.call_function("take", [cells, pa.array(indices, mask=indices < 0)])
    return pd.arrays.ArrowStringArray(taken, dtype=TEXT)


def joined_texts(columns: Sequence[Any]) -> Any:
    """Some columns of text, end to end."""
    if len(columns) == 1:
        return columns[0]
    joined = pd.concat(map(pd.Series, [text_array([]), *columns]), ignore_index=True)
    return joined.array


def result_guard(
    job: str, learners: int, cells_each: int, remedy: str | None = None
) -> AbstractContextManager[None]:
    """Refuse a `job`, such as "A list of 10", whose result does not fit in memory."""
    # The guard limits the whole process, which one request to a server must not do.
    if learners == 1 or learners * cells_each <= _FEW_CELLS:
        return nullcontext()
    remedy = remedy or (
        f"Lower {parameter('top')}, or take the learners in parts with {parameter('shard')}."
    )
    return memory_guard(f"{job} for each of {learners:,} learners", remedy, (learners, cells_each))


def with_notes(function: Callable[Arguments, pd.DataFrame]) -> Callable[Arguments, pd.DataFrame]:
    """Keep a function's warnings in its frame's `attrs["notes"]`, besides logging them."""

    @wraps(function)
    def noted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> pd.DataFrame:
        try:
            with collected_notes() as notes:
                frame = function(*args, **kwargs)
        finally:
            for note in notes:
                warn(note)
        frame.attrs["notes"] = notes
        return frame

    return noted
