"""Whom a call is about: ids and new activity in, histories out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from data_pipeline.dataset import Dataset
from data_pipeline.histories import Histories
from data_pipeline.messages import counted, first_few, log
from data_pipeline.network import Network, activity_of, events_of
from data_pipeline.schema import Clock, Kind
from data_pipeline.timeline import Events, Timeline, new_rows

Ids = Iterable[str | int] | str | int


@dataclass(frozen=True)
class Roster:
    """Some learners, and all that is known of each."""

    ids: pd.Index
    histories: Histories


def id_index(ids: Ids) -> pd.Index:
    """Distinct ids as text, in the order given. The integer 7 means "7"."""
    listed = [ids] if isinstance(ids, str | int | np.integer) else ids
    return pd.Index(list(dict.fromkeys(str(one).strip() for one in listed)), dtype="str")


def roster_of(network: Network, users: Ids | None, history: Dataset | None) -> Roster:
    """The named learners; else those in `history`, whose rows add to the network's; else all."""
    known = network.dataset.ids["learner"]
    ids = id_index(users) if users is not None else history.ids["learner"] if history else known
    held = network.histories.select(known.get_indexer(ids))
    if history is None:
        return Roster(ids, held)

    def indices(kind: Kind) -> np.ndarray:
        return network.dataset.ids[kind].get_indexer(history.ids[kind])

    def added(timeline: Timeline, clock: Clock, given: Events, item: np.ndarray) -> Events:
        query = ids.get_indexer(history.ids["learner"])[given.learner]
        usable = (query >= 0) & (item >= 0)
        new = Events(query[usable], item[usable], given.time[usable], given.clock)
        rows, times = new_rows(Events(timeline.owner, timeline.item, timeline.time, clock), new)
        return Events(
            np.concatenate([timeline.owner, new.learner[rows]]),
            np.concatenate([timeline.item, new.item[rows]]),
            np.concatenate([timeline.time, times]),
            clock,
        )

    video, concept, course = indices("video"), indices("concept"), indices("course")
    _report_unknown(history, "views", "video", video)
    _report_unknown(history, "clicks", "concept", concept)
    _report_unknown(history, "enrollments", "course", course)
    items = np.concatenate([video, np.where(concept < 0, -1, concept + network.videos)])
    acted, enrolled = activity_of(history), events_of(history, "enrollments", "course_id")
    activity = added(held.activity, network.clock, acted, items[acted.item])
    clock: Clock = "timestamp" if network.enrollments_dated else "row"
    enrollments = added(held.enrollments, clock, enrolled, course[enrolled.item])
    return Roster(
        ids,
        Histories(
            held.learner,
            Timeline.of(activity, len(ids), network.tie_order),
            Timeline.of(enrollments, len(ids)),
        ),
    )


def _report_unknown(history: Dataset, table: str, kind: Kind, indices: np.ndarray) -> None:
    named = history.indices(table, f"{kind}_id")
    rows = named[indices[named] < 0]
    if len(rows):
        ids = history.ids[kind][np.unique(rows)]
        log.warning(
            f"The model does not know {counted(len(ids), kind)} in the history "
            f"({first_few(ids)}), so it leaves out {counted(len(rows), 'row')} of {table}."
        )
