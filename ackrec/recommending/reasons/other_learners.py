"""What the stored learners did, for checking what a reason says of them."""

from functools import cached_property

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import Csr, binary, row_of
from data_pipeline.graph.targets import Target
from data_pipeline.graph.timeline import ranges

_MOMENTS_AHEAD = 5  # within which a learner "went on" to something
_ROWS_AHEAD = 64  # since pairs grow with the square of a moment
_POPULAR_ONE_IN = 5
# A hub's learners open it this often on average, and this many times as often as a typical item.
_HUB_VISITS = 3


class OtherLearners:
    """Facts about a target's columns, which are concepts or videos. Each is found on first use."""

    def __init__(self, network: Network, target: Target) -> None:
        self._network, self._target = network, target
        self._item_columns = target.item_columns(network)

    @cached_property
    def learners(self) -> np.ndarray:
        """(columns,): how many learners met each."""
        return self._target.popularity(self._network)

    @cached_property
    def is_popular(self) -> np.ndarray:
        """(columns,): in the top fifth of those that anyone met. A tie across that line is not."""
        met = np.sort(self.learners[self.learners > 0])[::-1]
        most_outside = met[len(met) // _POPULAR_ONE_IN] if len(met) else 0
        return self.learners > most_outside

    @cached_property
    def is_first(self) -> np.ndarray:
        """(columns,): whether any learner began with it."""
        activity = self._network.histories.activity
        starts = activity.offsets[:-1][activity.lengths > 0]
        ends = np.searchsorted(activity.moment, activity.moment[starts], "right")
        items = activity.item[ranges(starts, ends - starts)]
        openings = np.bincount(items, minlength=self._network.items)
        return openings @ self._item_columns > 0

    @cached_property
    def came_from_items(self) -> sparse.csr_array:
        """(columns, items): one where a learner went on from the item to the column."""
        network = self._network
        came_from = network.once("came from", lambda: _came_from(network))
        return binary(self._item_columns.T.tocsr() @ came_from)

    @cached_property
    def came_from_courses(self) -> sparse.csr_array:
        """(columns, courses): one where a learner went on to it from a course that lacks it."""
        came_from = binary(self.came_from_items @ self._network.item_courses)
        return binary(came_from > self._target.course_columns(self._network).T)

    def went_on(self, item: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Whether a learner went on from each item to its column."""
        # scipy would read through each whole row.
        pairs = column.astype(np.int64) * self._network.items + item
        return self._pairs[np.searchsorted(self._pairs, pairs)] == pairs

    def studied_both(self, item: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Whether a learner used each item and also met its column."""
        return _share_a_column(_item_learners(self._network), self._column_learners, item, column)

    @cached_property
    def _pairs(self) -> np.ndarray:
        """The cells of `came_from_items` in order, each as one number, and then a larger one."""
        cells = self.came_from_items
        pairs = row_of(cells).astype(np.int64) * self._network.items + cells.indices
        return np.append(pairs, np.iinfo(np.int64).max)

    @cached_property
    def _column_learners(self) -> sparse.csr_array:
        if self._target.by == "video":
            return _item_learners(self._network)
        return self._network.meetings.T.tocsr()


def share_a_learner(network: Network, course: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether a learner enrolled in or watched each course and also its other."""
    learners = network.relation("C", "U")
    return _share_a_column(learners, learners, course, other)


def hubs(network: Network) -> np.ndarray:
    """(items,): whether it is one, such as a home page, to which most learners keep returning.

    An item is compared with those of its course, or else with all that are in no course.
    """
    uses = _item_learners(network)
    learners, courses = np.diff(uses.indptr), network.item_courses
    course = np.full(network.items, -1)
    course[row_of(courses)] = courses.indices
    used = np.flatnonzero(learners)
    visits = uses.sum(axis=1)[used] / learners[used]
    peers = pd.DataFrame({"visits": visits, "learners": learners[used]}).groupby(course[used])
    is_revisited = visits >= _HUB_VISITS * peers["visits"].transform("median").to_numpy()
    is_common = 2 * learners[used] >= peers["learners"].transform("max").to_numpy()
    is_hub = np.zeros(network.items, bool)
    is_hub[used] = is_revisited & is_common
    return is_hub


def _item_learners(network: Network) -> sparse.csr_array:
    """(items, learners): how often each learner used each item."""

    def count() -> sparse.csr_array:
        activity = network.histories.activity
        cells = (
            np.ones(len(activity.item), np.float32),
            activity.item,
            activity.offsets.astype(np.int32),
        )
        # Transposing sorts each row, which makes adding up the repeats quick.
        uses = sparse.csr_array(cells, shape=(len(activity), network.items)).T.tocsr()
        uses.sum_duplicates()
        return uses

    return network.once("item learners", count)


def _came_from(network: Network) -> sparse.csr_array:
    """(items, items): one where a learner first used the row soon after using the column."""
    activity, items = network.histories.activity, network.items
    rows = len(activity.item)
    cells = np.ones(rows, bool), activity.item, np.arange(rows + 1)
    uses = sparse.csr_array(cells, shape=(rows, items)).tocsc()
    offsets, earlier = _earlier_items(
        uses.indptr, uses.indices, activity.item, activity.owner, activity.moment
    )
    return sparse.csr_array((np.ones(len(earlier), np.float32), earlier, offsets), (items, items))


@numba.njit(cache=True, nogil=True)
def _earlier_items(
    use_offsets: np.ndarray,
    use_rows: np.ndarray,
    item: np.ndarray,
    learner: np.ndarray,
    moment: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    items = len(use_offsets) - 1
    offsets, listed_for = np.zeros(items + 1, np.int64), np.full(items, -1)
    earlier = []
    for later in range(items):
        last_learner = -1
        for row in use_rows[use_offsets[later] : use_offsets[later + 1]]:
            if learner[row] == last_learner:
                continue
            last_learner = learner[row]
            for before in range(row - 1, max(row - 1 - _ROWS_AHEAD, -1), -1):
                gap = moment[row] - moment[before]
                if learner[before] != last_learner or gap > _MOMENTS_AHEAD:
                    break
                if gap and listed_for[item[before]] != later:
                    listed_for[item[before]] = later
                    earlier.append(item[before])
        offsets[later + 1] = len(earlier)
    return offsets, np.array(earlier)


def _share_a_column(
    left: sparse.csr_array, right: sparse.csr_array, left_rows: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    # One type of index, so that the loop compiles once.
    rows = left_rows.astype(np.int64), right_rows.astype(np.int64)
    return _rows_overlap(Csr.of(left), Csr.of(right), *rows)


@numba.njit(cache=True, nogil=True)
def _rows_overlap(
    left: Csr, right: Csr, left_rows: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    """Whether each pair of rows shares a column. Indices must be sorted."""
    overlap = np.zeros(len(left_rows), np.bool_)
    for pair in range(len(overlap)):
        at_left, left_end = left.indptr[left_rows[pair]], left.indptr[left_rows[pair] + 1]
        at_right, right_end = right.indptr[right_rows[pair]], right.indptr[right_rows[pair] + 1]
        while at_left < left_end and at_right < right_end and not overlap[pair]:
            difference = left.indices[at_left] - right.indices[at_right]
            overlap[pair] = difference == 0
            at_left += difference < 0
            at_right += difference > 0
    return overlap
