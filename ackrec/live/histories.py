"""A learner's stored events as the history of a query, less those that the models already hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ackrec.live.identities import account_parts, stored_id
from ackrec.live.records import Event, StoredLearner, now
from ackrec.queries import Query, platform_positions, positions
from ackrec.recommending.recommender import Recommender
from data_pipeline.base.messages import warn
from data_pipeline.graph.timeline import offsets_of
from data_pipeline.importers.xapi_statements import QUESTION
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.schema import KIND_OF_COLUMN, TABLES
from data_pipeline.tables.store.schema import EVENT_TABLES, POSTED

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

STORE_DOWN = "The store is unavailable, so this leaves out the learner's latest events."
_SECOND, _MINUTE = 1_000_000, 60_000_000
_NO_TIME = np.iinfo(np.int64).min  # NaT
_COURSE_FAMILY = re.compile(r"(?:.*:)?([^+/]*)[+/]([^+/]*)")
# An event as another source would know it: its item, its time, and whether it was right.
_Row = tuple[str, int, int | None]
_derived: WeakKeyDictionary[Dataset, dict[str, Any]] = WeakKeyDictionary()


def with_stored(
    query: Query, learner: StoredLearner, recommender: Recommender, tracer: "Tracer | None"
) -> Query:
    """One learner's query, under the id that the models know, and with their stored events."""
    if not learner.is_complete:
        warn(STORE_DOWN)
    datasets = _datasets(recommender, tracer)
    user_id = _known_id(learner, dict.fromkeys(datasets.values()))
    by_table = defaultdict(list)
    for event in counted_events(learner.events):
        by_table[EVENT_TABLES.get(event.kind.removeprefix("un"))].append(event)
    tables = dict(query.tables)
    for table, dataset in datasets.items():
        if events := _with_known_ids(by_table[table], dataset, table, learner, table == "answers"):
            held = _held_rows(dataset, table, user_id)
            if table == "enrollments":
                rows = _enrollments(events, held, tables.get(table))
            else:
                rows = _activity(events, held, tables.get(table), dataset, table)
            if rows is not None:
                tables[table] = _joined(rows, tables.get(table))
    merged = Query.of_one(user_id, tables)
    if tracer is None or not tracer.reads_views:
        return merged
    views = by_table["views"], query.tables.get("views"), tracer.dataset, learner, user_id
    return replace(merged, tracer_views=partial(_tracer_views, *views))


def _tracer_views(
    events: list[Event],
    posted: pd.DataFrame | None,
    dataset: Dataset,
    learner: StoredLearner,
    user_id: str,
) -> pd.DataFrame | None:
    """The views that a tracer lacks. It need not have been trained when the recommender was."""
    events = _with_known_ids(events, dataset, "views", learner, keeps_new=True)
    rows = _activity(events, _held_rows(dataset, "views", user_id), posted, dataset, "views")
    return posted if rows is None else _joined(rows, posted)


def counted_events(events: Iterable[Event]) -> list[Event]:
    """One learner's stored events in order of time, with each once, as `import store` counts."""
    whole: dict[object, Event] = {}
    questions: dict[tuple[str, int], list[Event]] = defaultdict(list)
    for event in sorted(events, key=attrgetter("timestamp", "item_id")):
        if event.sequence == QUESTION:
            questions[event.item_id, event.timestamp].append(event)
        else:
            identity = event.event_id or (event.item_id, event.timestamp, event.correct)
            whole.setdefault((event.kind, identity), event)
    counted = list(whole.values())
    if questions:  # of Open edX's problems, which count once however many they have
        answered = {(one.item_id, one.timestamp) for one in counted if one.kind == "answer"}
        counted += [
            min(parts, key=attrgetter("correct"))
            for problem, parts in questions.items()
            if problem not in answered
        ]
        counted.sort(key=attrgetter("timestamp"))
    return counted


def _known_id(learner: StoredLearner, datasets: Iterable[Dataset]) -> str:
    for dataset in datasets:
        for one in learner.ids:
            if one in dataset.ids["learner"]:
                return one
            if address := _addresses(dataset).get(one):
                return address
    return learner.user_id


def prepare(recommender: Recommender, tracer: "Tracer | None") -> None:
    """Make the indexes that `with_stored` needs, so that no request waits for them."""
    for table, dataset in _datasets(recommender, tracer).items():
        _by_learner(dataset, table)
        _addresses(dataset)
    if tracer is not None and tracer.reads_views:
        _by_learner(tracer.dataset, "views")


def _datasets(recommender: Recommender, tracer: "Tracer | None") -> dict[str, Dataset]:
    """The data of the model that reads each table."""
    datasets = dict.fromkeys(("views", "clicks", "enrollments"), recommender.dataset)
    return datasets if tracer is None else datasets | {"answers": tracer.dataset}


def _addresses(dataset: Dataset) -> dict[str, str]:
    """The learners whose id is an e-mail address, by the hash that the store has for it."""
    derived = _derived.setdefault(dataset, {})
    if "addresses" not in derived:
        ids = dataset.ids["learner"]
        derived["addresses"] = {stored_id(one): one for one in ids[ids.str.contains("@")]}
    return derived["addresses"]


def _by_learner(dataset: Dataset, table: str) -> tuple[np.ndarray, np.ndarray]:
    """The table's rows grouped by learner, and where each learner's begin."""
    derived = _derived.setdefault(dataset, {})
    if table not in derived:
        owner = dataset.indices(table, "user_id")
        lengths = np.bincount(owner, minlength=dataset.size("learner"))
        derived[table] = np.argsort(owner, kind="stable").astype(np.int32), offsets_of(lengths)
    return derived[table]


def _with_known_ids(
    events: list[Event], dataset: Dataset, table: str, learner: StoredLearner, keeps_new: bool
) -> list[Event]:
    """The events under the data's ids. Only a tracer has a use for an item that is new."""
    if not events:
        return events
    known = dataset.ids[KIND_OF_COLUMN[TABLES[table].ids[1]]]
    is_home = account_parts(learner.user_id)[0] is None
    place = attrgetter("item_id", "course_id", "site")
    forms = {one: item_forms(*one, is_home) for one in set(map(place, events))}
    every = list({form for some in forms.values() for form in some})
    held = {form for form, at in zip(every, positions(known, every), strict=True) if at >= 0}
    ids = {one: next(filter(held.__contains__, some), None) for one, some in forms.items()}
    renamed = []
    for event in events:
        item_id = ids[place(event)] or (forms[place(event)][-1] if keeps_new else None)
        if item_id is not None:
            renamed.append(event if item_id == event.item_id else event._replace(item_id=item_id))
    return renamed


def item_forms(item_id: str, course_id: str | None, site: str | None, is_home: bool) -> list[str]:
    """The ids that an import may have written for an LMS's item, the most specific first."""
    if not site or "://" in item_id:
        return [item_id]
    family = _COURSE_FAMILY.match(course_id or "")
    names = [f"{family[1]}+{family[2]}/{item_id}", item_id] if family else [item_id]
    return [f"{site}|{name}" for name in names] + (names if is_home else [])


def _held_rows(dataset: Dataset, table: str, user_id: str) -> dict[str, list]:
    """The columns of the learner's rows in a model's table. Times are microseconds."""
    [learner] = positions(dataset.ids["learner"], [user_id])
    if learner < 0 or not dataset.has(table):
        return {}
    order, offsets = _by_learner(dataset, table)
    rows, frame = order[offsets[learner] : offsets[learner + 1]], dataset.tables[table]
    items = frame[TABLES[table].ids[1]].array
    held = {"item": items.categories.array.take(items.codes[rows]).tolist()}
    for column in {"timestamp", "left", "correct"}.intersection(frame.columns):
        held[column] = frame[column].to_numpy()[rows].astype(np.int64).tolist()
    return held


def _activity(
    events: list[Event],
    held: dict[str, list],
    posted: pd.DataFrame | None,
    dataset: Dataset,
    table: str,
) -> pd.DataFrame | None:
    """The views, clicks or answers that neither the model nor the request has."""
    column = TABLES[table].ids[1]
    statements = [event for event in events if event.site != POSTED]
    if 0 < len(statements) < len(events):
        rows = [(one.item_id, one.timestamp, one.correct) for one in statements]
        events = statements + _lacking([one for one in events if one.site == POSTED], rows)
    events = _lacking(events, _as_rows(held))
    if posted is not None and "timestamp" in posted:
        kind, given = KIND_OF_COLUMN[column], pd.Index(posted[column])
        at = platform_positions(dataset.ids[kind], given, kind)
        items = np.where(at < 0, given, dataset.ids[kind].array.take(at, allow_fill=True))
        times = posted["timestamp"].to_numpy().view(np.int64)
        sent = {"item": items, "timestamp": times, "correct": posted.get("correct")}
        events = _lacking(events, _as_rows(sent))
    if not events:
        return None
    columns = {
        column: pd.array([event.item_id for event in events], "str"),
        "timestamp": np.array([event.timestamp for event in events], "datetime64[us]"),
    }
    if table == "answers":
        columns["correct"] = np.array([event.correct for event in events], np.int8)
        if any(event.credit not in (None, event.correct) for event in events):
            marks = [event.correct if event.credit is None else event.credit for event in events]
            columns["credit"] = np.array(marks, float)
    return pd.DataFrame(columns, copy=False)


def _as_rows(columns: dict) -> list[_Row]:
    if "timestamp" not in columns:
        return []
    correct = columns.get("correct")
    correct = [None] * len(columns["item"]) if correct is None else correct
    return list(zip(columns["item"], columns["timestamp"], correct, strict=True))


def _lacking(events: list[Event], held: Sequence[_Row]) -> list[Event]:
    """The events that are not among the held rows, each of which stands for one event.

    As when a folder's sources are merged, times are equal within a second, or within a minute if
    the held one is a whole minute, which is all that Moodle's log gives.
    """
    if not held:
        return events
    unmatched = Counter((item, time // _SECOND, correct) for item, time, correct in held)
    for unit in (_SECOND, _MINUTE):
        rest = []
        for event in events:
            key = event.item_id, event.timestamp // unit * (unit // _SECOND), event.correct
            if unmatched.get(key):
                unmatched[key] -= 1
            else:
                rest.append(event)
        events = rest
    return events


def _enrollments(
    events: list[Event], held: dict[str, list], posted: pd.DataFrame | None
) -> pd.DataFrame | None:
    """A row for each course whose latest change is news to the model."""
    courses, time_now = held.get("item", []), now()
    unknown = [_NO_TIME] * len(courses)
    changed: dict[str, int] = {}
    is_enrolled = set()
    times = held.get("timestamp", unknown), held.get("left", unknown)
    for course, joined, left in zip(courses, *times, strict=True):
        has_left = _NO_TIME < left <= time_now
        changed[course] = max(changed.get(course, _NO_TIME), left if has_left else joined)
        if not has_left:
            is_enrolled.add(course)
    latest = {one.item_id: one for one in sorted(events, key=attrgetter("timestamp", "kind"))}
    rows = []
    for course, event in latest.items():
        leaves = event.kind == "unenrolment"
        is_news = event.timestamp > changed.get(course, _NO_TIME)
        is_posted = posted is not None and course in set(posted["course_id"])
        if is_news and not is_posted and (leaves or course not in is_enrolled):
            # A withdrawal may be dated ahead, and the learner is enrolled until then.
            rows.append(
                (course, min(event.timestamp, time_now), event.timestamp if leaves else None)
            )
    if not rows:
        return None
    course_ids, since, until = zip(*rows, strict=True)
    columns = {
        "course_id": pd.array(course_ids, "str"),
        "timestamp": np.array(since, "datetime64[us]"),
    }
    if any(until):
        columns["left"] = np.array(until, "datetime64[us]")
    return pd.DataFrame(columns, copy=False)


def _joined(stored: pd.DataFrame, posted: pd.DataFrame | None) -> pd.DataFrame:
    """Both. Posted rows with no time have only just happened, in the order given."""
    if posted is None:
        return stored
    if "timestamp" not in posted:
        order = (
            posted["order"].rank(method="dense") if "order" in posted else np.arange(len(posted))
        )
        start = max(now(), stored["timestamp"].to_numpy().view(np.int64).max())
        times = start + _SECOND * (np.asarray(order, np.int64) + 1)
        posted = posted.drop(columns="order", errors="ignore")
        posted = posted.assign(timestamp=times.view("datetime64[us]"))
    rows = pd.concat([stored, posted], ignore_index=True)
    if "credit" in rows:
        rows["credit"] = rows["credit"].fillna(rows["correct"])
    return rows
