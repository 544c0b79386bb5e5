"""Splitting activity by time into a training network and held-out queries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd
from scipy import sparse

from data_pipeline.base.messages import InputError, unknown
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import binary
from data_pipeline.graph.targets import CONCEPTS, Target
from data_pipeline.tables.schema import TABLES

# How many steps ahead each split's positives lie; None is all the rest.
HORIZONS: dict[str, int | None] = {"last": 1, "period": None, "replay": 1}
_TEST_SHARE = 0.2
_QUERIES_PER_BLOCK = 512
_SAMPLE_SEED = 0

Cutoff = str | datetime | None


class NothingHeldOut(InputError):
    """The data has no positive for this split."""


@dataclass(frozen=True)
class HeldOutQueries:
    """Held-out queries: a learner, a time, and what they went on to meet."""

    learner: np.ndarray  # (queries,)
    before: np.ndarray  # (queries,) the history is the learner's rows before this time
    positives: sparse.csr_array  # (queries, columns)
    whole_histories: Histories  # futures included: never handed to a model
    target: Target = CONCEPTS

    def __len__(self) -> int:
        return len(self.learner)

    def histories(self, rows: slice = slice(None)) -> Histories:
        return self.whole_histories.select(self.learner[rows], self.before[rows])

    def blocks(self, size: int) -> Iterator[tuple[slice, Histories]]:
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            yield rows, self.histories(rows)

    def select(self, rows: np.ndarray) -> "HeldOutQueries":
        return replace(
            self,
            learner=self.learner[rows],
            before=self.before[rows],
            positives=self.positives[rows],
        )

    def sample(self, most: int) -> "HeldOutQueries":
        """Keep up to `most` queries, in their order. The draw depends only on their number."""
        drawn = np.random.default_rng(_SAMPLE_SEED).permutation(len(self))[:most]
        return self.select(np.sort(drawn))

    def leaving(self, network: Network) -> "HeldOutQueries":
        """Keep the positives outside the learner's courses so far, and the queries with any."""
        target = replace(self.target, other_courses=True)
        blocks = [
            self.positives[rows] > target.ruled_out(network, histories)
            for rows, histories in self.blocks(_QUERIES_PER_BLOCK)
        ]
        outside = binary(sparse.vstack([self.positives[:0], *blocks]))
        leaving = replace(self, positives=outside, target=target)
        return leaving.select(np.flatnonzero(np.diff(outside.indptr)))


@dataclass(frozen=True)
class Split:
    """The training network, and the queries held out of it."""

    kind: str
    cutoff: pd.Timestamp | None
    train: Network
    queries: HeldOutQueries
    left_out: tuple[str, ...]  # tables that could not be cut
    skipped_learners: int  # those with activity and no query


def split_network(
    network: Network,
    kind: str = "last",
    cutoff: Cutoff = None,
    trust_undated: bool = False,
    target: Target = CONCEPTS,
) -> Split:
    """Hold out the positives of a `last`, `period` or `replay` split, among a target's steps."""
    if kind not in HORIZONS:
        raise unknown("split", kind, HORIZONS)
    dataset = network.dataset
    cuttable, left_out, whole_histories = _usable(network, trust_undated)
    # A period's positives are judged by the courses that the learner had at the cutoff.
    stepped = Target(target.by) if kind == "period" else target
    steps = stepped.steps(network, whole_histories.enrollments)
    wanted = f"a new {target.by}" + " outside their own courses" * target.other_courses
    if not len(steps):
        raise NothingHeldOut(
            f"The data is too small to evaluate: no learner meets {wanted} after their first "
            "moment. Add more activity."
        )
    moment = None
    if kind == "last":
        if cutoff is not None:
            raise InputError(
                f"The split last takes no cutoff. Add {parameter('split', 'period')} or replay."
            )
        held = np.flatnonzero(steps.remaining == 0)
        before = steps.time[held]
        cut = np.full(network.learners, _never(steps.time))
        cut[steps.learner[held]] = before
    else:
        at = _cutoff_time(network, kind, cutoff, Target(target.by))
        moment, cut = pd.Timestamp(at, unit="us"), np.full(network.learners, at)
        is_held = steps.time >= at
        held = np.flatnonzero(is_held & (steps.previous_time < at) if kind == "period" else is_held)
        before = np.full(len(held), at) if kind == "period" else steps.time[held]

    positives = steps.positives(held, HORIZONS[kind])
    queries = HeldOutQueries(steps.learner[held], before, positives, whole_histories, stepped)
    if stepped != target:
        queries = queries.leaving(network)
    if not len(queries):
        raise NothingHeldOut(
            f"No learner meets {target.by}s both before and after {moment}"
            + ", the later outside their own courses" * target.other_courses
            + f". Choose another {parameter('cutoff')}, or {parameter('split', 'last')}."
        )
    dataset = dataset.without(*left_out)
    earlier = {n: dataset.times(n) < cut[dataset.indices(n, "user_id")] for n in cuttable}
    dataset = dataset.keep(earlier)
    if network.clock == "timestamp":
        dataset = dataset.without_withdrawals_from(cut)
    skipped = np.count_nonzero(whole_histories.activity.lengths) - len(np.unique(queries.learner))
    return Split(kind, moment, Network(dataset), queries, left_out, int(skipped))


def why_not_replay(
    network: Network, target: Target = CONCEPTS, trust_undated: bool = False
) -> str | None:
    """Why a replay at the default cutoff would say nothing of this data; None if it would."""
    if network.clock != "timestamp":
        return "the activity has no timestamps"
    times = Target(target.by).steps(network).time
    if not len(times):
        return "the data has no step"
    at = _cutoff_time(network, "replay", None, Target(target.by))
    if np.mean(times < at) < 0.5:
        return "so many steps share a time that fewer than half would be left to train on"
    steps = target.steps(network, _usable(network, trust_undated)[2].enrollments)
    if len(np.unique(steps.learner[steps.time >= at])) < 2:
        return "fewer than two learners would be tested"
    return None


def _usable(network: Network, trust_undated: bool) -> tuple[list[str], tuple[str, ...], Histories]:
    """The tables of events that can be cut, those that are left out, and the histories without."""
    dataset, histories = network.dataset, network.histories
    timed = [name for name in dataset.tables if TABLES[name].holds_events and dataset.has(name)]
    cuttable = [name for name in timed if network.shares_clock(name)]
    left_out = () if trust_undated else tuple(name for name in timed if name not in cuttable)
    if "enrollments" in left_out:
        histories = histories.without_enrollments()
    return cuttable, left_out, histories


def _never(times: np.ndarray) -> float:
    return np.inf if times.dtype.kind == "f" else np.iinfo(np.int64).max


def _cutoff_time(network: Network, kind: str, cutoff: Cutoff, target: Target) -> int:
    if network.clock != "timestamp":
        raise InputError(
            f"The split {kind} cuts by date, and the activity has no timestamp column. Add one, "
            f"or use {parameter('split', 'last')}."
        )
    times = target.steps(network).time
    if cutoff is None:
        return int(np.sort(times)[int(len(times) * (1 - _TEST_SHARE))])
    parsed = pd.to_datetime(cutoff, format="ISO8601", utc=True, errors="coerce")
    if pd.isna(parsed):
        raise InputError(f'The cutoff "{cutoff}" is not a time. Write it like 2024-03-01 14:05.')
    at = int(parsed.tz_localize(None).to_datetime64().astype("datetime64[us]").view(np.int64))
    activity = network.histories.activity
    meets = np.diff(target.item_columns(network).indptr)[activity.item] > 0
    first, last = int(activity.time[meets].min()), int(times.max())
    if not first < at <= last:
        raise InputError(
            f"The cutoff {cutoff} is outside the data. Choose a time after "
            f"{pd.Timestamp(first, unit='us')} and up to {pd.Timestamp(last, unit='us')}."
        )
    return at
