"""The best concepts of each row of scores."""

import numba
import numpy as np

from data_pipeline.base.messages import InputError
from data_pipeline.base.parameters import parameter

MAX_TOP = 1_000
_CHUNK = 128
_LEAST_LANES, _LANES_PER_ROW = 128, 8


def check_top(top: int) -> None:
    """Refuse a list length that is out of range."""
    if not isinstance(top, int | np.integer) or not 1 <= top <= MAX_TOP:
        raise InputError(
            f"A list of {top} is out of range. "
            f"Give a whole {parameter('top')} from 1 to {MAX_TOP:,}."
        )


def top_cells(scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Query, rank and concept of the best cells above minus infinity; ties go by concept."""
    best = _best(scores, min(top, scores.shape[1]))
    query, place = np.nonzero(best >= 0)
    return query, place + 1, best[query, place]


def contenders(scores: np.ndarray, top: int, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Query and column of each cell above minus infinity that could be among its query's best.

    Each score may be off by its query's error. A few cells that could not are also given.
    """
    lanes = min(max(_LEAST_LANES, _LANES_PER_ROW * top), scores.shape[1])
    return _contenders(scores, min(top, lanes), errors, lanes)


def ranked_cells(
    query: np.ndarray, score: np.ndarray, tie: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """The places of each query's best among some cells, in order, and their ranks.

    `query` is sorted. Of equal scores, that with the lower `tie` comes first.
    """
    rank = np.arange(1, len(query) + 1) - query.searchsorted(query)
    return np.lexsort((tie, -score, query))[rank <= top], rank[rank <= top]


@numba.njit(cache=True, nogil=True)
def _contenders(
    scores: np.ndarray, top: int, errors: np.ndarray, lanes: int
) -> tuple[np.ndarray, np.ndarray]:
    # A lane is every so-manyth column. Their maxima are found in one vectorised pass, and the last
    # of the best `top` of those is a floor for the list.
    highest = np.full((len(scores), lanes), -np.inf, scores.dtype)
    for query in range(len(scores)):
        most = highest[query]
        for start in range(0, scores.shape[1], lanes):
            chunk = scores[query, start : start + lanes]
            for at in range(len(chunk)):
                most[at] = chunk[at] if chunk[at] > most[at] else most[at]
    queries, columns = [], []
    for query, last in enumerate(_best(highest, top)[:, -1]):
        floor = highest[query, last] - 2 * errors[query] if last >= 0 else -np.inf
        for lane in range(lanes):
            if highest[query, lane] >= floor:
                for column in range(lane, scores.shape[1], lanes):
                    if scores[query, column] >= floor and scores[query, column] > -np.inf:
                        queries.append(query)
                        columns.append(column)
    return np.array(queries), np.array(columns)


@numba.njit(cache=True, nogil=True)
def _best(scores: np.ndarray, top: int) -> np.ndarray:
    best = np.full((len(scores), top), -1, np.int32)
    kept = np.empty(top, scores.dtype)
    for query in range(len(scores)):
        row = scores[query]
        kept[:] = -np.inf
        for start in range(0, len(row), _CHUNK):
            # Most chunks hold nothing better, and a count with no branch is vectorised.
            chunk, least, better = row[start : start + _CHUNK], kept[-1], 0
            for at in range(len(chunk)):
                better += chunk[at] > least
            for at in range(len(chunk) if better else 0):
                if chunk[at] > kept[-1]:
                    place = top - 1
                    while place and chunk[at] > kept[place - 1]:
                        kept[place], best[query, place] = kept[place - 1], best[query, place - 1]
                        place -= 1
                    kept[place], best[query, place] = chunk[at], start + at
    return best
