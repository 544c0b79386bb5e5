"""Steps, the targets of training: moments after the first at which new concepts are met."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from data_pipeline.base.threads import in_threads
from data_pipeline.graph.relations import binary, row_of
from data_pipeline.graph.timeline import Timeline, offsets_of, opens_run, ranges

_ROWS_PER_BLOCK = 200_000


@dataclass(frozen=True)
class Steps:
    """Every step of every learner, by learner and then by time."""

    learner: np.ndarray  # (steps,)
    time: np.ndarray  # (steps,)
    previous_time: np.ndarray  # (steps,) when the learner last met something new
    remaining: np.ndarray  # (steps,) how many of the learner's steps follow
    new: sparse.csr_array  # (steps, concepts)
    first: sparse.csr_array  # (learners, concepts) met before any step

    @classmethod
    def of(cls, activity: Timeline, item_concepts: sparse.csr_array) -> "Steps":
        """Find the steps, a block of learners at a time, since every row has several concepts."""
        firsts = np.unique(np.append(0, activity.owner[_ROWS_PER_BLOCK::_ROWS_PER_BLOCK]))
        learners = np.split(np.arange(len(activity)), firsts[1:])
        blocks = list(in_threads(lambda its: cls._among(its, activity, item_concepts), learners))
        columns = zip(*(vars(block).values() for block in blocks), strict=True)
        joined: list[Any] = [
            sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
            for parts in columns
        ]
        return cls(*joined)

    @classmethod
    def _among(
        cls, learners: np.ndarray, everyone: Timeline, item_concepts: sparse.csr_array
    ) -> "Steps":
        activity = everyone.select(learners)
        concepts = item_concepts.shape[1]
        met = item_concepts[activity.item]  # (rows, concepts)
        row = row_of(met)
        pairs = activity.owner[row].astype(np.int64) * concepts + met.indices
        firsts = np.sort(np.unique(pairs, return_index=True)[1])
        row, concept = row[firsts], met.indices[firsts]
        opens = np.flatnonzero(opens_run(activity.moment[row]))
        learner, time = activity.owner[row[opens]], activity.time[row[opens]]
        cells = np.ones(len(row)), concept, np.append(opens, len(row))
        new = binary(sparse.csr_array(cells, shape=(len(opens), concepts)))
        is_first = opens_run(learner)
        steps, starts = np.flatnonzero(~is_first), np.flatnonzero(is_first)
        began = sparse.csr_array(
            (np.ones(len(starts)), (learner[starts], starts)), shape=(len(activity), len(opens))
        )
        remaining = np.searchsorted(learner, learner[steps], side="right") - steps - 1
        return cls(
            learners[learner[steps]].astype(np.int32),
            time[steps],
            time[steps - 1],
            remaining,
            new[steps],
            binary(began @ new),
        )

    def __len__(self) -> int:
        return len(self.learner)

    def keep(self, cells: np.ndarray) -> "Steps":
        """Keep the marked cells of `new`, and the steps that still have one."""
        new = self.new.copy()
        new.data *= cells
        new.eliminate_zeros()
        kept = np.flatnonzero(np.diff(new.indptr))
        learner = self.learner[kept]
        remaining = np.searchsorted(learner, learner, side="right") - np.arange(len(kept)) - 1
        times = self.time[kept], self.previous_time[kept]
        return Steps(learner, *times, remaining, new[kept], self.first)

    def positives(self, steps: np.ndarray, horizon: int | None = 1) -> sparse.csr_array:
        """The concepts new in `horizon` steps from each of `steps` on; None is all the rest."""
        ahead = self.remaining[steps] + 1
        ahead = ahead if horizon is None else np.minimum(ahead, horizon)
        starts = self.new.indptr[steps]
        lengths = self.new.indptr[steps + ahead] - starts
        concept = self.new.indices[ranges(starts, lengths)]
        cells = np.ones(len(concept)), concept, offsets_of(lengths)
        return binary(sparse.csr_array(cells, shape=(len(steps), self.new.shape[1])))
