"""Learners' rows in time order. Rows of one learner with an equal time are one moment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from data_pipeline.tables.schema import Clock


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs starts, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `range(start, start + length)` for each start and length."""
    offsets = offsets_of(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def select_runs(offsets: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of some runs, end to end, and each run's length. Run -1 is empty."""
    starts = offsets[runs]
    lengths = np.where(runs < 0, 0, offsets[runs + 1] - starts)
    return ranges(starts, lengths), lengths


def window_shifts(lengths: np.ndarray, window: int, rng: np.random.Generator) -> np.ndarray:
    """A random shift of each history's cuts into windows; zero where one window holds it all."""
    return np.where(lengths > window, rng.integers(window, size=len(lengths)), 0)


def opens_run(*keys: np.ndarray) -> np.ndarray:
    """Whether each row starts a run of equal keys. With (learner, time), a run is a moment."""
    opens = np.zeros(len(keys[0]), bool)
    opens[:1] = True
    for key in keys:
        opens[1:] |= key[1:] != key[:-1]
    return opens


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """For each row, the first row of its run of equal keys."""
    opens = opens_run(*keys)
    return np.flatnonzero(opens)[np.cumsum(opens) - 1]


@dataclass(frozen=True)
class Events:
    """Rows in any order."""

    learner: np.ndarray
    item: np.ndarray
    time: np.ndarray
    clock: Clock

    def take(self, rows: np.ndarray) -> "Events":
        """The rows that an index or a mask selects."""
        return Events(self.learner[rows], self.item[rows], self.time[rows], self.clock)

    def order(self, tie: np.ndarray) -> np.ndarray:
        """The rows by learner, time and then `tie`, a whole number of 32 bits for each row.

        The same as `np.lexsort`, which is several times slower on a log in order of time.
        """
        order = np.argsort(self.time, kind="stable")
        # Each row's place rides in the low bits, since sorting is quicker than `argsort`.
        packed = self.learner[order].astype(np.int64) << 32 | np.arange(len(order))
        packed.sort()
        order = order[packed & 0xFFFF_FFFF]
        moment = np.cumsum(opens_run(packed >> 32, self.time[order]))
        return order[np.argsort((moment << 32) + tie[order], kind="stable")]


@dataclass(frozen=True)
class Timeline:
    """Several histories end to end, each in time order."""

    offsets: np.ndarray  # (histories + 1,)
    item: np.ndarray  # (rows,)
    time: np.ndarray  # (rows,)

    @classmethod
    def of(cls, events: Events, learners: int, tie_order: np.ndarray | None = None) -> "Timeline":
        """Sort events. Inside a moment items go by `tie_order[item]`, never by row order."""
        tie = events.item if tie_order is None else tie_order[events.item]
        order = events.order(tie)
        offsets = offsets_of(np.bincount(events.learner, minlength=learners))
        return cls(offsets, events.item[order].astype(np.int32), events.time[order])

    @classmethod
    def empty(cls, histories: int) -> "Timeline":
        """Some histories with no rows."""
        return cls(np.zeros(histories + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owner(self) -> np.ndarray:
        """The history that each row is in."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    @cached_property
    def moment(self) -> np.ndarray:
        """Each row's moment, numbered through all the histories."""
        return np.add.accumulate(opens_run(self.owner, self.time), dtype=np.int32) - 1

    @cached_property
    def age(self) -> np.ndarray:
        """How many moments of its history come after each row."""
        if not len(self.item):
            return np.zeros(0, np.int32)
        return self.moment[self.offsets[1:] - 1].repeat(self.lengths) - self.moment

    def select(self, histories: np.ndarray, before: np.ndarray | None = None) -> "Timeline":
        """Copies of some histories (-1 gives an empty one), each cut off before a time."""
        if len(histories) == 1 and histories[0] >= 0:  # as for most requests, and much quicker
            start, end = self.offsets[histories[0]], self.offsets[histories[0] + 1]
            rows, offsets = np.arange(start, end), np.array([0, end - start], np.int64)
        else:
            rows, lengths = select_runs(self.offsets, histories)
            offsets = offsets_of(lengths)
        whole = Timeline(offsets, self.item[rows], self.time[rows])
        if before is None:
            return whole
        return whole.without(whole.time >= np.repeat(before, whole.lengths))

    def without(self, rows: np.ndarray) -> "Timeline":
        """The same histories, less the marked rows."""
        return Timeline(offsets_of(~rows)[self.offsets], self.item[~rows], self.time[~rows])

    def matrix(self, items: int, weights: np.ndarray | None = None) -> sparse.csr_array:
        """(histories, items): the sum of each item's row weights, by default its count."""
        weights = np.ones(len(self.item)) if weights is None else weights
        cells = weights.astype(np.float32), self.item, self.offsets
        summed = sparse.csr_array(cells, shape=(len(self), items), copy=True)
        summed.sum_duplicates()
        return summed
