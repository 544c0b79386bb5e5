"""From the scores of members, such as a concept's videos, to one for each group."""

import numba
import numpy as np
from scipy import sparse


def group_maxima(groups: sparse.csr_array, scores: np.ndarray, if_empty: np.ndarray) -> np.ndarray:
    """(queries, groups) from (groups, members) and (queries, members). `if_empty` is per query."""
    return _maxima(groups.indptr, groups.indices, scores, if_empty)


def group_sums(groups: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """`values @ groups.T` for groups of ones, without the two transposed copies."""
    return _sums(groups.indptr, groups.indices, values)


@numba.njit(cache=True, nogil=True)
def _maxima(
    starts: np.ndarray, members: np.ndarray, scores: np.ndarray, if_empty: np.ndarray
) -> np.ndarray:
    maxima = np.empty((len(scores), len(starts) - 1), scores.dtype)
    for query, row in enumerate(scores):
        for group in range(len(starts) - 1):
            start, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
            best = row[np.uint64(members[start])] if start < end else if_empty[query]
            for at in range(start + np.uint64(1), end):
                best = np.maximum(best, row[np.uint64(members[at])])
            maxima[query, group] = best
    return maxima


@numba.njit(cache=True, nogil=True)
def _sums(starts: np.ndarray, members: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.empty((len(values), len(starts) - 1))
    for query, row in enumerate(values):
        for group in range(len(starts) - 1):
            total = 0.0
            for at in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
                total += row[np.uint64(members[at])]
            sums[query, group] = total
    return sums
