"""The best concepts of each row of scores."""

import numba
import numpy as np

from data_pipeline.messages import InputError

MAX_TOP = 1_000


def check_top(top: int) -> None:
    if not isinstance(top, int | np.integer) or not 1 <= top <= MAX_TOP:
        raise InputError(
            f"A list of {top} is out of range. Give a whole --top from 1 to {MAX_TOP:,}."
        )


def top_cells(scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Query, rank and concept of the best cells above minus infinity; ties go by concept."""
    best = _best(scores, min(top, scores.shape[1]))
    query, place = np.nonzero(best >= 0)
    return query, place + 1, best[query, place]


@numba.njit(cache=True, nogil=True)
def _best(scores: np.ndarray, top: int) -> np.ndarray:
    best = np.full((len(scores), top), -1, np.int32)
    kept = np.empty(top, scores.dtype)
    for query in range(len(scores)):
        row = scores[query]
        kept[:] = -np.inf
        least = kept[-1]
        for concept in range(len(row)):
            if row[concept] > least:
                place = top - 1
                while place and row[concept] > kept[place - 1]:
                    kept[place], best[query, place] = kept[place - 1], best[query, place - 1]
                    place -= 1
                kept[place], best[query, place] = row[concept], concept
                least = kept[-1]
    return best
