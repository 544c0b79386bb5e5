"""A query: whom a call is about, and what they have done since training.

Python, the command and the server all ask for lists, plans and mastery with one.
"""

import datetime
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.base.messages import InputError, counted, first_few, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.network import Activity, only_activity
from data_pipeline.graph.timeline import Events
from data_pipeline.tables import reading
from data_pipeline.tables.dataset import Data, Dataset, Ids, id_index, load, text_array
from data_pipeline.tables.reading.cells import as_text
from data_pipeline.tables.schema import KIND_OF_COLUMN, TABLES, DateOrder, Kind

Time = str | int | float | datetime.date | np.datetime64
# Up to this many ids are found sooner one by one than by `get_indexer`.
_FEW_IDS = 30
_EARLIEST = np.datetime64("1971-01-01")


@dataclass(frozen=True)
class Query:
    """Learners by id, a history of new rows, or both."""

    # None asks about the learners of the history or, without one, about everyone.
    user_ids: pd.Index | None = None
    # The history's checked tables, by name.
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # The data that the tables come from. Without it they have no user_id, and are one learner's.
    dataset: Dataset | None = None
    # Gives a tracer its `views`, where the table leaves out those that a recommender holds.
    tracer_views: Callable[[], pd.DataFrame | None] | None = None

    @classmethod
    def of(
        cls,
        users: Ids | None = None,
        history: Data | None = None,
        dates: DateOrder | None = None,
        encoding: str | None = None,
        activity: Activity | None = None,
    ) -> "Query":
        """Read and check the arguments of a call such as `Recommender.recommend`."""
        user_ids = None if users is None else id_index(users)
        if history is None:
            return cls(user_ids)
        dataset = only_activity(load(history, dates, encoding, transcripts=False), activity)
        return cls(user_ids, dataset.tables, dataset)

    @classmethod
    def of_one(cls, user_id: str | None, tables: Mapping[str, pd.DataFrame]) -> "Query":
        """Ask about one learner, who may have no id. `tables` are checked, and have no user_id."""
        return cls(pd.Index(text_array([user_id]), copy=False), tables)

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that the history was read from."""
        return self.dataset.files if self.dataset else ()

    def has(self, table: str) -> bool:
        """Whether the history has rows of this table."""
        return len(self.tables.get(table, ())) > 0

    def with_tracer_views(self) -> "Query":
        """The query with the views that are for a tracer."""
        if self.tracer_views is None:
            return self
        views = self.tracer_views()
        return Query(self.user_ids, {} if views is None else {"views": views}, self.dataset)

    def with_other_learners(self, user_ids: pd.Index) -> pd.Index:
        """These learners, then the others in the history.

        Whether rows repeat stored ones is judged on the whole history, whoever is asked about.
        """
        return user_ids.append(self.dataset.ids["learner"]).unique() if self.dataset else user_ids

    def learners_of(self, rows: pd.DataFrame, user_ids: pd.Index) -> np.ndarray:
        """Whose each row of one of the history's tables is, as an index into these ids."""
        if self.dataset is None:
            return np.zeros(len(rows), np.intp)
        return positions(user_ids, rows["user_id"].array)

    def events(self, table: str, user_ids: pd.Index, item_ids: pd.Index) -> Events:
        """A table's rows as indices into these ids. Rows of other items are noted and left out."""
        rows, column = self.tables[table], TABLES[table].ids[1]
        named = rows[column].array
        item = platform_positions(item_ids, named, KIND_OF_COLUMN[column])
        learner = self.learners_of(rows, user_ids)
        if (is_unknown := item < 0).any():
            unknown = sorted(named[is_unknown].unique())
            warn(
                f"The model does not know {counted(len(unknown), KIND_OF_COLUMN[column])} in the "
                f"history ({first_few(unknown)}), so it leaves out "
                f"{counted(int(is_unknown.sum()), 'row')} of {table}."
            )
        timed = Dataset(self.tables, ids={})  # a clock needs no ids
        return Events(learner, item, timed.times(table), timed.clock(table)).take(~is_unknown)


def positions(known: pd.Index, ids: Sequence[Any] | pd.Index | pd.Categorical) -> np.ndarray:
    """Each id's index among the known ones, or -1."""
    if isinstance(ids, pd.Categorical):
        return positions(known, ids.categories)[ids.codes]
    if len(ids) > _FEW_IDS:
        return known.get_indexer(ids)
    return np.array([known.get_loc(one) if one in known else -1 for one in ids], np.intp)


def platform_positions(known: pd.Index, ids: pd.Index | pd.Categorical, kind: Kind) -> np.ndarray:
    """As `positions`, but an unknown id may be a platform's full form of a known one."""
    if isinstance(ids, pd.Categorical):
        return platform_positions(known, ids.categories, kind)[ids.codes]
    found = positions(known, ids)
    if len(unknown := np.flatnonzero(found < 0)):
        from data_pipeline.importers.platform_ids import short_forms

        given = ids[unknown].tolist()
        forms = short_forms(set(given), kind)
        for at, one in zip(unknown, given, strict=True):
            found[at] = next((known.get_loc(it) for it in forms.get(one, ()) if it in known), -1)
    return found


def time_of_asking(as_of: Time | None, dates: DateOrder | None = None) -> int:
    """`as_of` in Unix microseconds, read as a table's cell is. None is now."""
    if as_of is None:
        return time.time_ns() // 1_000
    name, text = parameter("as_of"), as_text([as_of])
    cells = reading.Cells.tidy(name, ["as_of"], [text], lambda: np.ones(1, int))
    try:
        read = reading.try_times(cells, "as_of", dates) if len(cells) else np.zeros(0)
    except InputError as error:
        raise InputError(str(error).replace(", row 1: as_of", ":")) from error
    # A number such as 2024 is a year to its writer, and not a second of 1970.
    if not len(read) or not read[0] >= _EARLIEST:
        raise InputError(
            f'{name}: "{as_of!s:.60}" is not a time. Write it like 2024-03-01 or 2024-03-01 14:05.'
        )
    return int(read.view(np.int64)[0])


def shard_slice(shard: str | None) -> slice:
    """The slice for shard I of N, written `I/N`. Shards may be counted from 0 or from 1."""
    if shard is None:
        return slice(None)
    match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", str(shard).strip())
    if match is None or int(match[1]) > int(match[2]):
        raise InputError(f'"{shard}" is not a shard. Write it like 2/8, from 1/8 to 8/8.')
    return slice((int(match[1]) - 1) % int(match[2]), None, int(match[2]))
