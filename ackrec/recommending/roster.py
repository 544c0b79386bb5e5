"""Whom a call is about: ids and new activity in, histories out."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from data_pipeline.dataset import Dataset, Ids, id_index
from data_pipeline.histories import Histories
from data_pipeline.messages import InputError, counted, first_few, log
from data_pipeline.network import Network, activity_of, events_of
from data_pipeline.schema import Clock, Kind
from data_pipeline.timeline import Events, Timeline, new_rows


@dataclass(frozen=True)
class Roster:
    """Some learners, and all that is known of each."""

    ids: pd.Index
    histories: Histories

    def shard(self, text: str | None) -> "Roster":
        """One share of the learners; all of them if none is named."""
        if text is None:
            return self
        kept = np.arange(len(self.ids))[shard_of(text)]
        log.info(f"Shard {text} has {len(kept):,} of {counted(len(self.ids), 'learner')}.")
        return Roster(self.ids[kept], self.histories.select(kept))


def shard_of(text: str | None) -> slice:
    """Share I of N, written `I/N`. Shares may be counted from 0 or from 1."""
    if text is None:
        return slice(None)
    match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", str(text).strip())
    if match is None or int(match[1]) > int(match[2]):
        raise InputError(f'"{text}" is not a shard. Write it like 2/8, from 1/8 to 8/8.')
    return slice((int(match[1]) - 1) % int(match[2]), None, int(match[2]))


def roster_of(network: Network, users: Ids | None, history: Dataset | None) -> Roster:
    """The named learners; else those in `history`, whose rows add to the network's; else all."""
    known = network.dataset.ids["learner"]
    ids = id_index(users) if users is not None else history.ids["learner"] if history else known
    held = network.histories.select(known.get_indexer(ids))
    if history is None:
        return Roster(ids, held)

    asked = ids.get_indexer(history.ids["learner"])

    def indices(table: str, kind: Kind) -> np.ndarray:
        named = history.indices(table, f"{kind}_id")
        found = network.dataset.ids[kind].get_indexer(history.ids[kind])
        report_unknown(table, kind, history.ids[kind][named[found[named] < 0]])
        return found

    def translated(given: Events, items: np.ndarray) -> Events:
        return Events(asked[given.learner], items[given.item], given.time, given.clock)

    video, concept = indices("views", "video"), indices("clicks", "concept")
    items = np.concatenate([video, clicked_items(network, concept)])
    acted = with_activity(network, held, translated(activity_of(history), items))
    enrolled = events_of(history, "enrollments", "course_id")
    course = indices("enrollments", "course")
    return Roster(ids, with_enrollments(network, acted, translated(enrolled, course)))


def clicked_items(network: Network, concept: np.ndarray) -> np.ndarray:
    """The items that clicks on these concepts are; -1 stays -1."""
    return np.where(concept < 0, -1, concept + network.videos)


def with_activity(network: Network, held: Histories, given: Events) -> Histories:
    """Add views and clicks. A row whose query or item is -1 is left out."""
    return replace(held, activity=_added(held.activity, network.clock, given, network.tie_order))


def with_enrollments(network: Network, held: Histories, given: Events) -> Histories:
    """Add enrolments. A row whose query or course is -1 is left out."""
    clock: Clock = "timestamp" if network.enrollments_dated else "row"
    return replace(held, enrollments=_added(held.enrollments, clock, given))


def _added(
    timeline: Timeline, clock: Clock, given: Events, tie_order: np.ndarray | None = None
) -> Timeline:
    usable = (given.learner >= 0) & (given.item >= 0)
    new = Events(given.learner[usable], given.item[usable], given.time[usable], given.clock)
    rows, times = new_rows(Events(timeline.owner, timeline.item, timeline.time, clock), new)
    events = Events(
        np.concatenate([timeline.owner, new.learner[rows]]),
        np.concatenate([timeline.item, new.item[rows]]),
        np.concatenate([timeline.time, times]),
        clock,
    )
    return Timeline.of(events, len(timeline), tie_order)


def report_unknown(table: str, kind: Kind, strangers: pd.Index) -> None:
    """Say which ids of a history the model lacks. `strangers` has one entry per row."""
    if len(strangers):
        ids = strangers.unique().sort_values()
        log.warning(
            f"The model does not know {counted(len(ids), kind)} in the history "
            f"({first_few(ids)}), so it leaves out {counted(len(strangers), 'row')} of {table}."
        )
