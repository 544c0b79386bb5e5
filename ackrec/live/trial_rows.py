"""What a store and a data folder hold about the learners of a holdout."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Select, exists, func, select

from ackrec.live.identities import account_parts
from ackrec.live.store import Store
from ackrec.live.trial_items import common_ids
from data_pipeline.importers.xapi_statements import QUESTION
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.learner_ids import resolve_aliases
from data_pipeline.tables.schema import KIND_OF_COLUMN, TABLES
from data_pipeline.tables.store import schema

_ROWS_PER_READ = 100_000
_SECOND, _MINUTE = 1_000_000, 60_000_000
_NEVER = np.iinfo(np.int64).max
_ACTIVITY = {"view": "views", "click": "clicks", "answer": "answers"}
_RESULTS = ("pass", "fail")
_ITEM_KINDS = {kind: KIND_OF_COLUMN[TABLES[table].ids[1]] for kind, table in _ACTIVITY.items()}
_EVENT_TYPES = {
    **dict.fromkeys(("kind", "user_id", "item_id", "course_id", "site"), "str"),
    **dict.fromkeys(("timestamp", "received"), "int64"),
    **dict.fromkeys(("correct", "credit", "sequence"), "float64"),
}
_KEPT = ["learner", "kind", "item_id", "timestamp", "credit", "is_part", "is_late"]


@dataclass(frozen=True)
class TrialRows:
    """Times are Unix microseconds, and `learner` is a row of `assigned`.

    Attributes:
        assigned: user_id, held_out, share and timestamp, at each learner's first exposure.
        events: learner, kind, item_id, timestamp and credit, of the activity that counts.
        passed: The learners who passed a course since then. None if no result is recorded.
        syllabi: course_id and video_id.
        exposure: By held_out and section, the `items` shown, and the `clicks` on them.
        crossed: How many learners were in both groups, under ids that were joined later.
        late: How many events are dated before their learner's assignment, and arrived after it.
        counts_late: Whether `events` are the late ones, since there is no other activity.
    """

    assigned: pd.DataFrame
    events: pd.DataFrame
    passed: set[int] | None
    syllabi: pd.DataFrame
    exposure: pd.DataFrame
    crossed: int
    late: int
    counts_late: bool


def read_trial(store: Store, dataset: Dataset | None) -> TrialRows:
    """Read the assignments, and the events of the store and of the data since then."""
    with store.database.explained(), store.database.engine.connect() as connection:
        learners = LearnerIds(store, connection, dataset.aliases if dataset else None)
        every = _frame(
            connection, select(*schema.assignments.c["user_id", "held_out", "share", "timestamp"])
        )
        every = every.assign(user_id=learners.resolved(every["user_id"])).sort_values("timestamp")
        assigned = every.drop_duplicates("user_id", ignore_index=True)
        crossed = int((every.groupby("user_id")["held_out"].nunique() > 1).sum())
        parts = chain(_stored_events(connection), _folder_events(dataset))
        rows = pd.concat(
            [_of_trial(part, learners, assigned, dataset) for part in parts], ignore_index=True
        )
        is_result = rows["kind"].isin(_RESULTS)
        results, events = rows[is_result], _whole_answers(rows[~is_result])
        late = int(events["is_late"].sum())
        counts_late = 0 < late == len(events)
        if not counts_late:
            events, results = events[~events["is_late"]], results[~results["is_late"]]
        passed = _passed(results, dataset, learners, assigned)
        syllabi = _syllabi(connection, dataset, events)
        exposure = _exposure(connection)
    return TrialRows(assigned, events, passed, syllabi, exposure, crossed, late, counts_late)


class LearnerIds:
    """The id that each of a store's ids leads to. A data folder's `aliases` overrule its own."""

    def __init__(
        self, store: Store, connection: Connection, aliases: Mapping[str, str] | None = None
    ) -> None:
        self._store, self._connection = store, connection
        given = {self._local(alias): self._local(one) for alias, one in (aliases or {}).items()}
        owners = set(given.values())
        stored = {
            alias: user_id
            for alias, user_id in connection.execute(select(*schema.aliases.c["alias", "user_id"]))
            # The folder may have the same pair the other way round.
            if not (alias in owners and user_id in given)
        }
        self._aliases = resolve_aliases((stored | given).items(), store.database.place)

    def resolved(self, user_ids: pd.Series) -> pd.Series:
        codes, distinct = pd.factorize(user_ids)
        ids = pd.array([self._aliases.get(one, one) for one in map(self._local, distinct)], "str")
        return pd.Series(ids.take(codes), user_ids.index)

    def _local(self, user_id: str) -> str:
        return self._store.identities.local_id(self._connection, user_id)


def _frame(connection: Connection, query: Select) -> pd.DataFrame:
    result = connection.execute(query)
    return pd.DataFrame(result.all(), columns=list(result.keys()))


def _stored_events(connection: Connection) -> Iterator[pd.DataFrame]:
    """The events in parts, of which there is at least one."""
    events = schema.events.c
    query = select(*events[tuple(_EVENT_TYPES)]).where(
        events.kind.in_([*_ACTIVITY, *_RESULTS]),
        ~exists().where(schema.voided.c.event_id == events.event_id),
    )
    for part in pd.read_sql(query, connection, chunksize=_ROWS_PER_READ):
        rows = part.astype(_EVENT_TYPES)
        yield rows.assign(
            credit=rows["credit"].fillna(rows["correct"]), is_part=rows["sequence"] == QUESTION
        )


def _folder_events(dataset: Dataset | None) -> Iterator[pd.DataFrame]:
    for kind, table in _ACTIVITY.items():
        if dataset is not None and dataset.has(table) and dataset.clock(table) == "timestamp":
            rows = dataset.tables[table]
            columns = {
                "user_id": rows["user_id"],
                "item_id": rows[TABLES[table].ids[1]],
                "timestamp": dataset.times(table),
                "credit": rows.get("credit", rows.get("correct", np.nan)),
            }
            yield pd.DataFrame(columns).assign(kind=kind, is_part=False, received=0)


def _assignments(user_ids: pd.Series, assigned: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each id's row of `assigned`, and the time of that assignment."""
    learner = pd.Index(assigned["user_id"]).get_indexer(user_ids)
    return learner, np.append(assigned["timestamp"].to_numpy(np.int64), _NEVER)[learner]


def _is_since(times: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Logs round their times down to the second, and Moodle's to the minute."""
    unit = np.where(times % _MINUTE == 0, _MINUTE, _SECOND)
    return times >= start // unit * unit


def _of_trial(
    rows: pd.DataFrame, learners: LearnerIds, assigned: pd.DataFrame, dataset: Dataset | None
) -> pd.DataFrame:
    """The events that are dated after their learner's assignment, or arrived after it."""
    learner, start = _assignments(learners.resolved(rows["user_id"]), assigned)
    is_since = _is_since(rows["timestamp"].to_numpy(), start)
    is_kept = is_since | (rows["received"].to_numpy() >= start)
    is_home = np.array([account_parts(one)[0] is None for one in assigned["user_id"]], bool)
    rows = rows.assign(learner=learner, is_late=~is_since)[is_kept].astype({"item_id": "str"})
    rows["is_home"] = is_home[rows["learner"]]
    for kind, item_kind in _ITEM_KINDS.items():
        is_kind = rows["kind"] == kind
        rows.loc[is_kind, "item_id"] = common_ids(rows[is_kind], item_kind, dataset)
    return rows[_KEPT]


def _whole_answers(events: pd.DataFrame) -> pd.DataFrame:
    """Open edX's problem is one answer, with its own mark or else the mean of its questions'."""
    same = ["learner", "kind", "item_id", "timestamp", "is_late"]
    whole = events[~events["is_part"]].drop(columns="is_part")
    problems = events[events["is_part"]].groupby(same, as_index=False)["credit"].mean()
    answered = pd.MultiIndex.from_frame(whole.loc[whole["kind"] == "answer", same])
    lacking = problems[~pd.MultiIndex.from_frame(problems[same]).isin(answered)]
    return pd.concat([whole, lacking], ignore_index=True)


def _passed(
    results: pd.DataFrame, dataset: Dataset | None, learners: LearnerIds, assigned: pd.DataFrame
) -> set[int] | None:
    """Those whose latest stored result in a course is a pass, or who have one in `outcomes`."""
    latest = results.sort_values(["timestamp", "kind"]).groupby(["learner", "item_id"]).tail(1)
    passed = set(latest.loc[latest["kind"] == "pass", "learner"])
    if dataset is None or not dataset.has("outcomes"):
        return passed if len(results) else None
    outcomes = dataset.tables["outcomes"]
    learner, start = _assignments(learners.resolved(outcomes["user_id"]), assigned)
    counts = outcomes["passed"].to_numpy(bool) & (learner >= 0)
    if "timestamp" in outcomes:
        times = outcomes["timestamp"].to_numpy("datetime64[us]")
        counts &= np.isnat(times) | _is_since(times.view(np.int64), start)
    return passed | set(learner[counts])


def _syllabi(connection: Connection, dataset: Dataset | None, events: pd.DataFrame) -> pd.DataFrame:
    """The data's offered videos by course or, without those, all that the store has heard of."""
    if dataset is not None and dataset.has("course_videos"):
        rows = dataset.tables["course_videos"][["course_id", "video_id"]]
        videos = dataset.tables.get("videos", pd.DataFrame())
        if "offered" in videos:
            withheld = videos.loc[~videos["offered"].fillna(True), "video_id"]
            rows = rows[~rows["video_id"].isin(withheld)]
        return _under_common_ids(rows, dataset)
    stored, shown = schema.events.c, schema.shown.c
    viewed = select(stored.course_id, stored.item_id.label("video_id")).where(stored.kind == "view")
    placed = _under_common_ids(_frame(connection, viewed.distinct()), dataset)
    listed = _frame(connection, select(shown.course_id, shown.video_id).distinct())
    rows = pd.concat([placed, _under_common_ids(listed, dataset)]).drop_duplicates()
    views = events.loc[events["kind"] == "view", "item_id"]
    if views.isin(placed["video_id"]).mean() > 0.5:
        return rows
    # Only the lists say where a video belongs, and to count just those would favour one group.
    return pd.DataFrame(
        {"course_id": "", "video_id": pd.concat([rows["video_id"], views]).unique()}
    )


def _under_common_ids(syllabi: pd.DataFrame, dataset: Dataset | None) -> pd.DataFrame:
    rows = syllabi.dropna().astype("str")
    ids = common_ids(pd.DataFrame({"item_id": rows["video_id"]}), "video", dataset)
    return rows.assign(video_id=ids).drop_duplicates()


def _exposure(connection: Connection) -> pd.DataFrame:
    counts = []
    for name, table in {"items": schema.shown, "clicks": schema.clicked}.items():
        keys = table.c["held_out", "section"]
        query = select(*keys, func.count().label(name)).where(table.c.held_out.is_not(None))
        counts.append(_frame(connection, query.group_by(*keys)))
    merged = counts[0].merge(counts[1], how="outer", on=["held_out", "section"])
    return merged.fillna(0).astype({"held_out": bool, "items": int, "clicks": int})
