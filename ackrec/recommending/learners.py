"""The histories of a query's learners: the stored rows, merged with the query's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ackrec.queries import Query, platform_positions, positions, shard_slice
from ackrec.recommending.catalogue import NEVER
from data_pipeline.base.messages import counted, log, warn
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import ACTIVITY_TABLES, Network
from data_pipeline.graph.overlap import joined, repeated_rows
from data_pipeline.graph.timeline import Events, Timeline, offsets_of
from data_pipeline.tables.schema import Clock


@dataclass(frozen=True)
class LearnerHistories:
    """A batch of learners, with a history for each."""

    user_ids: pd.Index
    histories: Histories

    def __len__(self) -> int:
        return len(self.histories)

    @classmethod
    def of(cls, network: Network, query: Query, time: int | None = None) -> "LearnerHistories":
        """Look up the query's learners, and add its rows to their stored ones.

        An enrolment that ended by `time`, in Unix microseconds, is left out.
        """
        stored_ids, user_ids = network.dataset.ids["learner"], query.user_ids
        if user_ids is None:
            user_ids = query.dataset.ids["learner"] if query.dataset else stored_ids
        everyone = query.with_other_learners(user_ids)
        stored = network.histories.select(positions(stored_ids, everyone))
        enrollments = _merged_enrollments(network, stored.enrollments, query, everyone)
        if time is not None:
            enrollments = _not_left(network, enrollments, stored.learner, query, everyone, time)
        merged = Histories(
            stored.learner,
            _merged_activity(network, stored.activity, query, everyone),
            enrollments,
        )
        if len(everyone) > len(user_ids):
            merged = merged.select(np.arange(len(user_ids)))
        return cls(user_ids, merged)

    @classmethod
    def concatenate(cls, batches: Sequence["LearnerHistories"]) -> "LearnerHistories":
        """Make one batch of several. A learner may then be in it twice."""
        if len(batches) == 1:
            return batches[0]
        histories = Histories(
            np.concatenate([batch.histories.learner for batch in batches]),
            _concatenated([batch.histories.activity for batch in batches]),
            _concatenated([batch.histories.enrollments for batch in batches]),
        )
        return cls(batches[0].user_ids.append([batch.user_ids for batch in batches[1:]]), histories)

    def shard(self, shard: str | None) -> "LearnerHistories":
        """Keep one shard of the learners, such as "2/8". None keeps all."""
        if shard is None:
            return self
        kept = np.arange(len(self))[shard_slice(shard)]
        log.info(f"Shard {shard} has {len(kept):,} of {counted(len(self), 'learner')}.")
        return LearnerHistories(self.user_ids[kept], self.histories.select(kept))


def _merged_activity(
    network: Network, stored: Timeline, query: Query, user_ids: pd.Index
) -> Timeline:
    if not any(map(query.has, ACTIVITY_TABLES)):
        return stored
    events, ids = Events(stored.owner, stored.item, stored.time, network.clock), network.dataset.ids
    is_click, new = network.is_click(events.item), []
    if query.has("views"):
        views = query.events("views", user_ids, ids["video"])
        new.append(views.take(~repeated_rows(events.take(~is_click), views, "views")))
    if query.has("clicks"):
        clicks = query.events("clicks", user_ids, ids["concept"])
        clicks = replace(clicks, item=network.item_of_concept(clicks.item))
        new.append(clicks.take(~repeated_rows(events.take(is_click), clicks, "clicks")))
    if [rows.clock for rows in new] == ["timestamp", "timestamp"]:
        new = [joined(*new)]
    elif len(new) == 2:
        warn(
            "The views and the clicks in the history share no clock, so the views are added "
            "first. To set their order, give both a timestamp."
        )
    for rows in new:
        events = joined(events, rows)
    return Timeline.of(events, len(stored), network.tie_order)


def _merged_enrollments(
    network: Network, stored: Timeline, query: Query, user_ids: pd.Index
) -> Timeline:
    if not query.has("enrollments"):
        return stored
    clock: Clock = "timestamp" if network.enrollments_dated else "row"
    events = Events(stored.owner, stored.item, stored.time, clock)
    given = query.events("enrollments", user_ids, network.dataset.ids["course"])
    new = given.take(~repeated_rows(events, given, "enrollments"))
    return Timeline.of(joined(events, new), len(stored))


def _not_left(
    network: Network,
    enrollments: Timeline,
    learner: np.ndarray,
    query: Query,
    user_ids: pd.Index,
    time: int,
) -> Timeline:
    """Drop each course that the learner left by `time`. A query's own rows outweigh stored ones."""
    dataset, given = network.dataset, query.tables.get("enrollments", ())
    if "left" not in dataset.tables.get("enrollments", ()) and "left" not in given:
        return enrollments

    def pairs(who: np.ndarray, course: np.ndarray) -> np.ndarray:
        return who.astype(np.int64) * network.courses + course

    def stored_ends() -> tuple[np.ndarray, np.ndarray]:
        keys = pairs(*(dataset.indices("enrollments", name) for name in ("user_id", "course_id")))
        ends = _ends(dataset.tables.get("enrollments", pd.DataFrame()), keys)
        # The last entry is found for a pair that is beyond all the others.
        return np.append(ends.index, NEVER), np.append(ends, NEVER)

    owner, course = enrollments.owner, enrollments.item
    keys, stored = network.once("ends of enrollments", stored_ends)
    at = keys.searchsorted(asked := pairs(learner[owner], course))
    ends = np.where(keys[at] == asked, stored[at], NEVER)
    if len(given):
        rows = query.tables["enrollments"]
        named = platform_positions(dataset.ids["course"], rows["course_id"].array, "course")
        is_known = named >= 0
        new = _ends(rows[is_known], pairs(query.learners_of(rows, user_ids), named)[is_known])
        at = new.index.get_indexer(pairs(owner, course))
        ends[at >= 0] = new.to_numpy()[at[at >= 0]]
    return enrollments.without(ends <= time)


def _ends(rows: pd.DataFrame, keys: np.ndarray) -> pd.Series:
    """For each key, when its last enrolment ends."""
    left = rows["left"].to_numpy() if "left" in rows else np.full(len(rows), "NaT", "M8[us]")
    return pd.Series(np.where(np.isnat(left), NEVER, left.view(np.int64))).groupby(keys).max()


def _concatenated(timelines: Sequence[Timeline]) -> Timeline:
    return Timeline(
        offsets_of(np.concatenate([timeline.lengths for timeline in timelines])),
        np.concatenate([timeline.item for timeline in timelines]),
        np.concatenate([timeline.time for timeline in timelines]),
    )
