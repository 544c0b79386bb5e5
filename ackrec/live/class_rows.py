"""All that a server knows of its learners, as one dataset for a class report."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sqlalchemy import exists, select

from ackrec.live.histories import item_forms
from ackrec.live.identities import account_parts, stored_id
from ackrec.live.store import Store
from ackrec.live.trial_rows import LearnerIds
from data_pipeline.importers.xapi_statements import QUESTION
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.schema import KIND_OF_COLUMN, TABLES, Kind
from data_pipeline.tables.store import schema

_ROWS_PER_READ = 20_000
_TEXTS = ("kind", "user_id", "item_id", "event_id", "course_id", "site", "name")
_TYPES = dict.fromkeys(_TEXTS, "str") | {"timestamp": "int64"}
_TYPES |= dict.fromkeys(("correct", "credit", "sequence"), "float64")
_NAME_COLUMNS = {"video": "name", "question": "text"}
_PLACE = ["item_id", "course_id", "site", "is_home"]


def combined(datasets: Sequence[Dataset]) -> Dataset:
    """Each table from the first dataset that has it, and the concepts of all of them."""
    tables = {
        name: rows for one in reversed(datasets) for name, rows in one.tables.items() if len(rows)
    }
    if concepts := [one.tables["concepts"] for one in datasets if one.has("concepts")]:
        tables["concepts"] = _appended(*concepts).drop_duplicates("concept_id")
    return Dataset.from_checked(tables)


def with_stored_events(dataset: Dataset, store: Store) -> Dataset:
    """Add the store's events that the dataset lacks, and leave out the forgotten learners."""
    columns = schema.events.c
    is_voided = exists().where(schema.voided.c.event_id == columns.event_id)
    query = select(*columns[tuple(_TYPES)]).where(~is_voided)
    with store.database.engine.connect() as connection:
        parts = pd.read_sql(query, connection, chunksize=_ROWS_PER_READ)
        events = pd.concat([part.astype(_TYPES) for part in parts], ignore_index=True)
        events["user_id"] = LearnerIds(store, connection).resolved(events["user_id"])
        forgotten = store.identities.forgotten(connection, dataset.ids["learner"])
    events = _under_known_ids(_each_once(events), dataset)

    tables = dict(dataset.tables)
    for kind, table in schema.EVENT_TABLES.items():
        own = events[events["kind"].isin([kind, f"un{kind}"])]
        if len(own):
            _add_events(tables, table, own, dataset)
    for name, rows in tables.items():
        if forgotten and "user_id" in rows:
            tables[name] = rows[~rows["user_id"].isin(forgotten)]
    return Dataset.from_checked(tables)


def _each_once(events: pd.DataFrame) -> pd.DataFrame:
    """As `counted_events`, for all learners at once."""
    events = events.assign(is_part=events["sequence"] == QUESTION)
    events = events.sort_values(["timestamp", "is_part", "correct"], ignore_index=True)
    same = ["kind", "user_id", "item_id", "timestamp"]
    is_repeat = events.duplicated([*same, "correct"]) | (
        events["is_part"] & events.duplicated(same)
    )
    has_id = events["event_id"].notna() & ~events["is_part"]
    return events[~(is_repeat | (has_id & events.duplicated(["kind", "user_id", "event_id"])))]


def _under_known_ids(events: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """With learners and courses as the dataset writes them, and `is_home`."""
    learners = dataset.ids["learner"]
    addresses = {stored_id(one): one for one in learners[learners.str.contains("@")]}
    is_home = {one: account_parts(one)[0] is None for one in events["user_id"].unique()}
    events = events.fillna({"course_id": "", "site": "", "name": ""}).assign(
        is_home=events["user_id"].map(is_home).astype(bool),
        user_id=events["user_id"].map(lambda one: addresses.get(one, one)).astype("str"),
    )
    courses = events.assign(item_id=events["course_id"], course_id="")
    known = _item_ids(courses, dataset, "course").where(events["course_id"] != "", "")
    return events.assign(known_course=known)


def _item_ids(events: pd.DataFrame, dataset: Dataset, kind: Kind) -> pd.Series:
    """The dataset's id of each event's item, or else the one that an import would write."""
    known, ids = set(dataset.ids[kind]), []
    for place in events[_PLACE].drop_duplicates().itertuples(index=False):
        forms = item_forms(*place)
        ids.append(next(filter(known.__contains__, forms), forms[-1]))
    place_of_event = events.groupby(_PLACE, sort=False).ngroup().to_numpy()
    return pd.Series(pd.array(ids, "str").take(place_of_event), events.index)


def _add_events(
    tables: dict[str, pd.DataFrame], table: str, events: pd.DataFrame, dataset: Dataset
) -> None:
    column = TABLES[table].ids[1]
    kind = KIND_OF_COLUMN[column]
    times = events["timestamp"].astype("datetime64[us]")
    items = _item_ids(events, dataset, kind)
    rows = pd.DataFrame({"user_id": events["user_id"], column: items, "timestamp": times})
    held = tables.get(table)
    if table == "enrollments":
        rows["left"] = times.where(events["kind"] == "unenrolment")
    elif held is not None and "timestamp" in held:
        rows = rows[~_is_held(rows, held, column)]
    if table == "answers":
        rows = rows.assign(
            correct=events["correct"].astype("int8"),
            credit=events["credit"].fillna(events["correct"]),
        )
        if held is not None and "credit" not in held:
            held = held.assign(credit=held["correct"].astype(float))
    tables[table] = _appended(held, rows)

    if kind in _NAME_COLUMNS:
        # A statement says where its item is, which keeps it off the pages of other courses.
        listing = f"course_{kind}s"
        places = pd.DataFrame({"course_id": events["known_course"], column: items})
        is_listed = items.isin(dataset.ids[kind][dataset.named(listing, column)])
        places = places[(places["course_id"] != "") & ~is_listed].drop_duplicates()
        names = pd.DataFrame({column: items, _NAME_COLUMNS[kind]: events["name"]})
        names = names[events["name"] != ""].drop_duplicates(column, keep="last")
        for name, new in {listing: places, f"{kind}s": names}.items():
            if len(new):
                tables[name] = _appended(tables.get(name), new)


def _is_held(rows: pd.DataFrame, held: pd.DataFrame, column: str) -> np.ndarray:
    """Times are equal within a second, or a minute if the held one is whole, as Moodle's are."""
    held = held[held["timestamp"] >= rows["timestamp"].min().floor("min")]

    def keys(frame: pd.DataFrame, unit: str) -> pd.MultiIndex:
        ids = frame["user_id"].astype("str"), frame[column].astype("str")
        return pd.MultiIndex.from_arrays([*ids, frame["timestamp"].dt.floor(unit)])

    known = keys(held, "s")
    return keys(rows, "s").isin(known) | keys(rows, "min").isin(known)


def _appended(*parts: pd.DataFrame | None) -> pd.DataFrame:
    """The rows of all, with "" for a text that a part lacks."""
    given = [part for part in parts if part is not None]
    columns = {}
    for name in given[0].select_dtypes(["category"]).columns:
        # Joined as categories, since a table of views is large as text.
        each = [pd.Categorical(part[name]) for part in given]
        columns[name] = pd.api.types.union_categoricals(each, ignore_order=True)
    rows = pd.concat([part.drop(columns=list(columns)) for part in given], ignore_index=True)
    return rows.fillna(dict.fromkeys(rows.select_dtypes(["str"]).columns, "")).assign(**columns)
