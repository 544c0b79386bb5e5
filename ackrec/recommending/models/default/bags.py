"""The nodes near a history, which the learners' side of the net is pooled from."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numba
import numpy as np
from scipy import sparse

from ackrec.recommending.models.default.candidates import dated_enrollments
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.metapaths import lacking
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import Csr, canonical, row_means, top_per_row
from data_pipeline.graph.targets import CONCEPTS, Target

Bag = tuple[np.ndarray, np.ndarray, np.ndarray]  # nodes, offsets, weights, as `pooled` takes them
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # of a timeline: offsets, items, ages

_NODES_PER_HOP = 32
_ROWS_READ = 50
# How an item's weight falls per moment, for the factors' bag and for the others.
_SHORT_DECAY, LONG_DECAY = 0.4, 0.8
_SHORT_MOMENTS = 5
# The first two bags of a history; each learner metapath adds one.
FACTOR_BAG, CONCEPT_BAG, METAPATH_BAGS = 0, 1, 2


class HistoryBags:
    """A history as weighted bags of nodes: its items, its concepts, and each metapath's middle."""

    def __init__(
        self, network: Network, metapaths: Sequence[str], target: Target = CONCEPTS
    ) -> None:
        """The bag of concepts holds the `target`'s columns."""
        self.network = network
        # The rows of `_bags` are items with the short decay, items with the long, and courses.
        none = sparse.csr_array((network.courses, network.items))
        items = sparse.eye_array(network.items)
        columns = target.item_columns(network)
        concepts = sparse.vstack([row_means(columns), none @ columns])
        long = [concepts, *(middle_nodes(network, metapath) for metapath in metapaths)]
        self.widths = [network.items, *(bag.shape[1] for bag in long)]
        self._bags = Csr.of(canonical(sparse.block_diag([items, sparse.hstack(long)])))
        self._starts = np.cumsum([0, *self.widths])
        self._bag_of_node = np.arange(len(self.widths), dtype=np.int32).repeat(self.widths)
        self._decayed = np.array([[_SHORT_DECAY], [LONG_DECAY]]) ** np.arange(_ROWS_READ)

    def __call__(self, histories: Histories, watched: np.ndarray) -> sparse.csr_array:
        """The (queries, nodes of all bags) weights. Only `watched` items have trained factors."""
        offsets, nodes, weights = self._weights(histories, watched)
        bags = sparse.csr_array((weights, nodes, offsets), (len(histories), self._starts[-1]))
        bags.sort_indices()
        return bags

    def split(self, bags: sparse.csr_array | Csr) -> list[Bag]:
        """Each bag's part of the weights."""
        cells = Csr.of(bags)
        nodes, offsets, weights, ends = _split(cells, self._bag_of_node, self._starts)
        runs = map(slice, [0, *ends.tolist()], ends.tolist())
        return [(nodes[run], its, weights[run]) for run, its in zip(runs, offsets, strict=True)]

    def each(self, histories: Histories, watched: np.ndarray) -> list[Bag]:
        """The weights already split, with each history's nodes in no set order."""
        return self.split(self._weights(histories, watched))

    def _weights(self, histories: Histories, watched: np.ndarray) -> Csr:
        activity, enrolled = histories.activity, dated_enrollments(self.network, histories)
        if len(watched) != self.network.items:  # compiled code trusts it, and it comes from a file
            raise ValueError("The stored arrays do not fit the stored tables.")
        cells = _row_weights(
            (activity.offsets, activity.item, activity.age),
            (enrolled.offsets, enrolled.item, LONG_DECAY**enrolled.age),
            watched,
            self._decayed,
        )
        rows = sparse.csr_array(cells, shape=(len(histories), len(self._bags.indptr) - 1))
        rows.sum_duplicates()
        return Csr(*_product(Csr.of(rows), self._bags, len(self._bag_of_node)))


def middle_nodes(network: Network, metapath: str) -> sparse.csr_array:
    """(items + courses, nodes): the nodes at the middle of a learner metapath, from each."""
    letters = metapath.split("-")[1 : metapath.count("-") // 2 + 1]
    items = {
        "K": network.item_concepts,
        "V": sparse.eye_array(network.items, network.videos),
        "C": sparse.vstack([network.relation("V", "C"), network.relation("K", "C")]),
    }[letters[0]]
    courses = sparse.eye_array(network.courses, items.shape[1]) * (letters[0] == "C")
    factors = [sparse.vstack([items, courses])]
    factors += [row_means(network.relation(*pair)) for pair in pairwise(letters)]
    return row_means(reduce(lambda a, b: top_per_row(a @ b, _NODES_PER_HOP), factors))


def learner_metapath_lacking(network: Network, metapath: str) -> str | None:
    """Why the model cannot use a learner metapath; None if it can."""
    if "U" in metapath[1:-1]:
        return "it passes through other learners, which only ackrec-paper can do"
    if middle_nodes(network, metapath).nnz and (metapath[2] != "V" or network.dataset.has("views")):
        return None
    return lacking(network, metapath) or "it rests on undated enrollments alone"


@numba.njit(cache=True, nogil=True)
def _row_weights(
    activity: Rows, enrolled: Rows, watched: np.ndarray, decayed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, indices and offsets of each history's rows of `_bags`, with repeats.

    `decayed` is (2, ages), and `enrolled` has weights in place of ages.
    """
    (offsets, items, ages), (course_offsets, courses, course_weights) = activity, enrolled
    most = 2 * min(len(items), _ROWS_READ * len(offsets)) + len(courses)
    weights, rows = np.empty(most, np.float32), np.empty(most, np.int32)
    starts, used = np.zeros(len(offsets), np.int32), 0
    for query in range(len(offsets) - 1):
        first, end = max(offsets[query], offsets[query + 1] - _ROWS_READ), offsets[query + 1]
        for is_long in range(2):
            total = 0.0
            for at in range(first, end):
                total += decayed[is_long, ages[at]]
            for at in range(first, end):
                share = 0.5 if is_long else (ages[at] < _SHORT_MOMENTS) * watched[items[at]]
                weights[used] = decayed[is_long, ages[at]] / np.sqrt(total) * share
                rows[used], used = items[at] + is_long * len(watched), used + 1
        first, end = course_offsets[query], course_offsets[query + 1]
        total = course_weights[first:end].sum()
        for at in range(first, end):
            weights[used] = course_weights[at] / np.sqrt(total) / 2
            rows[used], used = courses[at] + 2 * len(watched), used + 1
        starts[query + 1] = used
    return weights[:used], rows[:used], starts


@numba.njit(cache=True, nogil=True)
def _product(left: Csr, right: Csr, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `left @ right`, unsorted. For one history, SciPy's takes ten times as long."""
    most = 1
    for row in left.indices:
        most += right.indptr[row + 1] - right.indptr[row]
    columns, values = np.empty(most, np.int32), np.empty(most, np.float32)
    offsets, sums, used = np.zeros(len(left.indptr), np.int32), np.zeros(width, np.float32), 0
    for query in range(len(offsets) - 1):
        for cell in range(left.indptr[query], left.indptr[query + 1]):
            row, weight = left.indices[cell], left.data[cell]
            for at in range(np.uint64(right.indptr[row]), np.uint64(right.indptr[row + 1])):
                # No cell is negative, so a column is new when its sum leaves zero.
                column, amount = np.uint32(right.indices[at]), weight * right.data[at]
                columns[np.uint64(used)] = column
                used += (sums[column] == 0) & (amount > 0)
                sums[column] += amount
        for at in range(np.uint64(offsets[query]), np.uint64(used)):
            values[at], sums[np.uint32(columns[at])] = sums[np.uint32(columns[at])], 0
        offsets[query + 1] = used
    return offsets, columns[:used].copy(), values[:used].copy()


@numba.njit(cache=True, nogil=True)
def _split(
    cells: Csr, bag_of_node: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The nodes and weights bag by bag, their (bags, queries) offsets, and where each bag ends."""
    sizes = np.zeros(len(starts) - 1, np.int64)
    for node in cells.indices:
        sizes[bag_of_node[node]] += 1
    firsts = sizes.cumsum() - sizes
    ends, offsets = firsts.copy(), np.empty((len(sizes), len(cells.indptr) - 1), np.int64)
    nodes, weights = np.empty(len(cells.indices), np.int64), np.empty_like(cells.data)
    for query in range(offsets.shape[1]):
        for bag in range(len(sizes)):
            offsets[bag, query] = ends[bag] - firsts[bag]
        for cell in range(cells.indptr[query], cells.indptr[query + 1]):
            bag = bag_of_node[cells.indices[cell]]
            nodes[ends[bag]], weights[ends[bag]] = (
                cells.indices[cell] - starts[bag],
                cells.data[cell],
            )
            ends[bag] += 1
    return nodes, offsets, weights, ends
