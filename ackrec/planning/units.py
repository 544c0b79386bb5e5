"""Units of several parts, which a plan finishes once it or the learner has begun them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.recommending.videos import given_units
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.targets import VIDEOS
from data_pipeline.graph.timeline import Timeline, offsets_of, opens_run, ranges, select_runs


class BegunParts(NamedTuple):
    """The parts of the units that learners have begun: by query, the latest unit first."""

    query: np.ndarray
    slot: np.ndarray
    is_current: np.ndarray  # whether the learner's last view in the course is in this unit


class Units:
    """Consecutive videos of a course with one `unit`, or else with just the same concepts.

    A video with no concept is no part, and does not end a unit. A *slot* is a row of
    `network.syllabi`.
    """

    def __init__(self, network: Network) -> None:
        self.network, syllabi, carries = network, network.syllabi, network.relation("V", "K")
        names = given_units(network)
        starts, concepts = carries.indptr.tolist(), carries.indices.tolist()
        is_tagged = np.diff(carries.indptr)[syllabi.item] > 0
        slot = np.flatnonzero(is_tagged & network.is_ordered[syllabi.owner])
        labels = [
            name or tuple(concepts[starts[video] : starts[video + 1]])
            for name, video in zip(names[slot], syllabi.item[slot].tolist(), strict=True)
        ]
        label = pd.factorize(pd.Series(labels, dtype=object))[0]
        run = np.cumsum(opens_run(syllabi.owner[slot], label)) - 1
        sizes = np.bincount(run)
        self._slots, sizes = slot[sizes[run] > 1], sizes[sizes > 1]
        self._offsets = offsets_of(sizes)
        self._unit = np.repeat(np.arange(len(sizes)), sizes)
        # For each slot, and then for no slot: its place in `_slots`, or -1.
        self._part = np.full(len(syllabi.item) + 1, -1)
        self._part[self._slots] = np.arange(len(self._slots))
        self._is_viewed = VIDEOS.popularity(network)[syllabi.item] > 0  # by slot
        cells = np.ones(len(syllabi.item)), (syllabi.item, np.arange(len(syllabi.item)))
        self._item_slots = sparse.csr_array(cells, shape=(network.items, len(syllabi.item)))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def parts_after(self, slot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The later parts of each slot's unit, as an index into `slot` and the part's own slot."""
        given = np.flatnonzero(self._part[slot] >= 0)
        part = self._part[slot[given]]
        lengths = self._offsets[self._unit[part] + 1] - part - 1
        return np.repeat(given, lengths), self._slots[ranges(part + 1, lengths)]

    def video_before(self, slot: np.ndarray) -> np.ndarray:
        """The video of the part before each of these parts, or -1 for a unit's first."""
        part = self._part[slot]
        is_opening = part == self._offsets[self._unit[part]]
        return np.where(is_opening, -1, self.network.syllabi.item[self._slots[part - 1]])

    def begun(self, activity: Timeline) -> BegunParts:
        """The parts, watched or not, of each unit in which a history has a view.

        A part before the latest view is taken as read if nobody is known to have viewed it, since
        logs may hold no view of a page.
        """
        viewed = self._item_slots[activity.item]
        query, slot = activity.owner[row_of(viewed)][::-1], viewed.indices[::-1]  # latest first
        course = self.network.syllabi.owner[slot]
        is_current = is_first(query, course)
        kept = np.flatnonzero(self._part[slot] >= 0)
        unit = self._unit[self._part[slot[kept]]]
        is_latest = is_first(query[kept], unit)
        kept, unit = kept[is_latest], unit[is_latest]
        parts, lengths = select_runs(self._offsets, unit)
        kept, parts = np.repeat(kept, lengths), self._slots[parts]
        is_due = self._is_viewed[parts] | (parts > slot[kept])
        kept = kept[is_due]
        return BegunParts(query[kept], parts[is_due], is_current[kept])


def is_first(query: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Whether each (query, index) pair has not come before."""
    return ~pd.Index((query.astype(np.int64) << 32) + index).duplicated()
