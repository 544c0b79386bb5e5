"""Of the things that a row is linked to, the one that means the most to its learner."""

import numba
import numpy as np
from scipy import sparse

from data_pipeline.graph.relations import Csr
from data_pipeline.graph.timeline import Timeline


def strongest(
    links: sparse.csr_array, linked: np.ndarray, weights: np.ndarray, query: np.ndarray
) -> np.ndarray:
    """Of the columns in each `links[linked]`, the largest in `weights[query]`; -1 if none is."""
    weights = np.ascontiguousarray(weights, np.float32)
    return _strongest(Csr.of(links), np.array([linked, query], np.int64), weights)


def met_most_lately(
    links: sparse.csr_array,
    linked: np.ndarray,
    activity: Timeline,
    item_concepts: sparse.csr_array,
    query: np.ndarray,
) -> np.ndarray:
    """As `strongest`, where each use of an item weighs on its concepts, and a later one more."""
    uses = activity.offsets, activity.item, 1 / np.square(activity.age + 1, dtype=np.float32)
    cells = np.array([linked, query], np.int64)
    return _met_most_lately(Csr.of(links), cells, uses, Csr.of(item_concepts), links.shape[1])


@numba.njit(inline="always")
def _largest(offsets: np.ndarray, columns: np.ndarray, row: int, weights: np.ndarray) -> int:
    """The first of a row's columns with the largest weight above zero. Row -1 has none."""
    best, most = -1, np.float32(0)
    for cell in range(offsets[row], offsets[row + 1] if row >= 0 else 0):
        if weights[columns[cell]] > most:
            best, most = columns[cell], weights[columns[cell]]
    return best


@numba.njit(cache=True, nogil=True)
def _strongest(links: Csr, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    found = np.empty(cells.shape[1], np.int64)
    for at in range(len(found)):
        found[at] = _largest(links.indptr, links.indices, cells[0, at], weights[cells[1, at]])
    return found


@numba.njit(cache=True, nogil=True)
def _met_most_lately(
    links: Csr,
    cells: np.ndarray,
    uses: tuple[np.ndarray, np.ndarray, np.ndarray],
    taught: Csr,
    concepts: int,
) -> np.ndarray:
    offsets, items, recency = uses
    found, weights = np.empty(cells.shape[1], np.int64), np.zeros(concepts, np.float32)
    in_hand = -1
    for at in range(len(found)):
        if cells[1, at] != in_hand:
            in_hand, weights[:] = cells[1, at], 0
            for use in range(offsets[in_hand], offsets[in_hand + 1]):
                for cell in range(taught.indptr[items[use]], taught.indptr[items[use] + 1]):
                    weights[taught.indices[cell]] += recency[use] * taught.data[cell]
        found[at] = _largest(links.indptr, links.indices, cells[0, at], weights)
    return found
