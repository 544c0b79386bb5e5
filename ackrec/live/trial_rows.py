"""What a store and a data folder hold about the learners of a holdout."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Select, exists, func, select

from ackrec.live.store import Store
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.learner_ids import resolve_aliases
from data_pipeline.tables.schema import TABLES
from data_pipeline.tables.store import schema

_ROWS_PER_READ = 100_000
_SECOND = 1_000_000
_ACTIVITY = {"view": "views", "click": "clicks", "answer": "answers"}
_EVENT_TYPES = {"timestamp": "int64", "correct": "float64", "credit": "float64"}


@dataclass(frozen=True)
class TrialRows:
    """Times are Unix microseconds, and `learner` is a row of `assigned`.

    Attributes:
        assigned: user_id, held_out, share and timestamp, at each learner's first exposure.
        events: learner, kind, item_id, timestamp and credit, from the learner's assignment on.
        syllabi: course_id and video_id.
        exposure: By held_out and section, the `items` shown, and the `clicks` on them.
        crossed: How many learners were in both groups, under ids that were joined later.
        late: How many events are dated before their learner's assignment, and arrived after it.
    """

    assigned: pd.DataFrame
    events: pd.DataFrame
    syllabi: pd.DataFrame
    exposure: pd.DataFrame
    crossed: int
    late: int


def read_trial(store: Store, dataset: Dataset | None) -> TrialRows:
    """Read the assignments, and the events of the store and of the data since then."""
    with store.database.explained(), store.database.engine.connect() as connection:
        learners = LearnerIds(store, connection)
        every = _frame(
            connection, select(*schema.assignments.c["user_id", "held_out", "share", "timestamp"])
        )
        every = every.assign(user_id=learners.resolved(every["user_id"])).sort_values("timestamp")
        assigned = every.drop_duplicates("user_id", ignore_index=True)
        crossed = int((every.groupby("user_id")["held_out"].nunique() > 1).sum())
        parts, late = _stored_events(connection, learners, assigned)
        syllabi = _syllabi(connection, dataset)
        exposure = _exposure(connection)
    for kind, table in _ACTIVITY.items():
        if dataset is not None and dataset.has(table) and dataset.clock(table) == "timestamp":
            parts.append(_since_assignment(_folder_events(dataset, table, kind), assigned))
    events = pd.concat(parts, ignore_index=True)
    return TrialRows(assigned, events, syllabi, exposure, crossed, late)


class LearnerIds:
    """The id that each of a store's ids leads to."""

    def __init__(self, store: Store, connection: Connection) -> None:
        self._store, self._connection = store, connection
        pairs = connection.execute(select(*schema.aliases.c["alias", "user_id"]))
        self._aliases = resolve_aliases(
            ((row.alias, row.user_id) for row in pairs), store.database.place
        )

    def resolved(self, user_ids: pd.Series) -> pd.Series:
        codes, distinct = pd.factorize(user_ids)
        local = (self._store.identities.local_id(self._connection, one) for one in distinct)
        ids = pd.array([self._aliases.get(one, one) for one in local], "str")
        return pd.Series(ids.take(codes), user_ids.index)


def _frame(connection: Connection, query: Select) -> pd.DataFrame:
    result = connection.execute(query)
    return pd.DataFrame(result.all(), columns=list(result.keys()))


def _stored_events(
    connection: Connection, learners: LearnerIds, assigned: pd.DataFrame
) -> tuple[list[pd.DataFrame], int]:
    """The events in parts, of which there is at least one, and how many are `late`."""
    events = schema.events.c
    query = select(*events["kind", "user_id", "item_id", "received", *_EVENT_TYPES]).where(
        events.kind.in_(_ACTIVITY), ~exists().where(schema.voided.c.event_id == events.event_id)
    )
    parts, late = [], 0
    for rows in pd.read_sql(query, connection, chunksize=_ROWS_PER_READ):
        rows = rows.astype(_EVENT_TYPES)
        rows["user_id"] = learners.resolved(rows["user_id"])
        rows["credit"] = rows["credit"].fillna(rows["correct"])
        _, since = _assignments(rows["user_id"], assigned)
        late += int(((rows["timestamp"] < since) & (rows["received"] >= since)).sum())
        parts.append(_since_assignment(rows, assigned))
    return parts, late


def _folder_events(dataset: Dataset, table: str, kind: str) -> pd.DataFrame:
    rows = dataset.tables[table]
    return pd.DataFrame(
        {
            "kind": kind,
            "user_id": rows["user_id"],
            "item_id": rows[TABLES[table].ids[1]],
            "timestamp": dataset.times(table),
            "credit": rows.get("credit", rows.get("correct", np.nan)),
        }
    )


def _assignments(user_ids: pd.Series, assigned: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each id's row of `assigned`, and the time from which their events count."""
    learner = pd.Index(assigned["user_id"]).get_indexer(user_ids)
    # Logs round their times down to the second.
    since = assigned["timestamp"].to_numpy(np.int64) // _SECOND * _SECOND
    # The last entry is for learners who were never assigned.
    return learner, np.append(since, np.iinfo(np.int64).max)[learner]


def _since_assignment(events: pd.DataFrame, assigned: pd.DataFrame) -> pd.DataFrame:
    learner, since = _assignments(events["user_id"], assigned)
    is_since = events["timestamp"].to_numpy() >= since
    kept = events.assign(learner=learner).loc[is_since]
    return kept[["learner", "kind", "item_id", "timestamp", "credit"]].astype({"item_id": "str"})


def _syllabi(connection: Connection, dataset: Dataset | None) -> pd.DataFrame:
    """The data's offered videos by course or, without those, all that the store has heard of."""
    if dataset is not None and dataset.has("course_videos"):
        rows = dataset.tables["course_videos"][["course_id", "video_id"]]
        videos = dataset.tables.get("videos", pd.DataFrame())
        if "offered" in videos:
            withheld = videos.loc[~videos["offered"].fillna(True), "video_id"]
            rows = rows[~rows["video_id"].isin(withheld)]
    else:
        events, shown = schema.events.c, schema.shown.c
        viewed = select(events.course_id, events.item_id).where(events.kind == "view")
        known = select(shown.course_id, shown.video_id).union(viewed).subquery()
        rows = _frame(connection, select(known))
    return rows.dropna().astype("str").drop_duplicates()


def _exposure(connection: Connection) -> pd.DataFrame:
    counts = []
    for name, table in {"items": schema.shown, "clicks": schema.clicked}.items():
        keys = table.c["held_out", "section"]
        query = select(*keys, func.count().label(name)).where(table.c.held_out.is_not(None))
        counts.append(_frame(connection, query.group_by(*keys)))
    merged = counts[0].merge(counts[1], how="outer", on=["held_out", "section"])
    return merged.fillna(0).astype({"held_out": bool, "items": int, "clicks": int})
