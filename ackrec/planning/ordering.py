"""The order of a plan: a depth-first walk that puts what is missing before what needs it."""

from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from ackrec.planning.levels import Levels

# The weakest concept is taken up whenever fewer than one step in this many is a review.
_REVIEW_EVERY = 3
_OPEN, _ON_THE_WAY, _DONE = 0, 1, 2


class Order(NamedTuple):
    """One entry per step, by query. A missing index is -1."""

    query: np.ndarray
    step: np.ndarray
    concept: np.ndarray
    is_met: np.ndarray
    percent: np.ndarray  # the learner's mastery, if they have answered on the concept
    wish: np.ndarray  # the wish that this step is
    needed_for: np.ndarray  # the concept whose prerequisite this step is
    aim: np.ndarray  # the concept at the end of that chain
    circle: np.ndarray  # a prerequisite that cannot come first, as it needs this concept


def ordered(
    needs: tuple[np.ndarray, np.ndarray],
    wishes: tuple[np.ndarray, np.ndarray],
    met: sparse.csr_array,
    mastery: sparse.csr_array,
    levels: Levels,
    length: int,
    with_reviews: bool,
) -> Order:
    """Up to `length` steps for each row of `met` and `mastery`, which are (queries, concepts).

    `needs` lists each concept's prerequisites and `wishes` each query's concepts, best first,
    both as offsets and entries. Without `with_reviews`, only a weak prerequisite is reviewed.
    """

    def wide(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(array.astype(np.int64, copy=False) for array in arrays)

    steps = _walk(
        wide(*needs),
        wide(*wishes),
        wide(met.indptr, met.indices),
        (*wide(mastery.indptr, mastery.indices), mastery.data.astype(np.float64, copy=False)),
        (levels.weak, levels.mastered),
        min(length, met.shape[1]),
        _REVIEW_EVERY if with_reviews else 0,
    )
    return Order(*steps.T)


@numba.njit(cache=True, nogil=True)
def _walk(
    needs: tuple,
    wishes: tuple,
    met: tuple,
    mastery: tuple,
    levels: tuple,
    length: int,
    review_every: int,
) -> np.ndarray:
    concepts, queries = len(needs[0]) - 1, len(wishes[0]) - 1
    weak, mastered = levels
    steps, count = np.empty((queries * length, 9), np.int32), 0
    # Each of these holds for the query whose number stands in `*_by`, so none is ever cleared.
    met_by, rated_by = np.full(concepts, -1), np.full(concepts, -1)
    state_by, state = np.full(concepts, -1), np.zeros(concepts, np.int8)
    level = np.zeros(concepts)
    # The chain from an aim down to the concept in hand.
    chain, cursor = np.empty(concepts, np.int64), np.empty(concepts, np.int64)
    circle = np.empty(concepts, np.int64)
    for query in range(queries):
        for cell in range(met[0][query], met[0][query + 1]):
            concept = met[1][cell]
            met_by[concept], state_by[concept], state[concept] = query, query, _DONE
        rated = mastery[1][mastery[0][query] : mastery[0][query + 1]]
        for place, concept in enumerate(rated):
            rated_by[concept], state_by[concept] = query, query
            level[concept] = mastery[2][mastery[0][query] + place]
            enough = weak if met_by[concept] == query else mastered
            state[concept] = _DONE if level[concept] >= enough else _OPEN

        placed, reviews, wish = 0, 0, wishes[0][query]
        while placed < length:
            has_wish, aim = wish < wishes[0][query + 1], -1
            if review_every and (reviews * review_every < placed or not has_wish):
                for concept in rated:
                    is_weak = met_by[concept] == query and state[concept] == _OPEN
                    if is_weak and (aim < 0 or level[concept] < level[aim]):
                        aim = concept
            granted = -1
            if aim < 0:
                if not has_wish:
                    break
                aim, granted, wish = wishes[1][wish], wish, wish + 1
                if state_by[aim] == query and state[aim] != _OPEN:
                    continue

            depth = 0
            chain[0], cursor[0], circle[0] = aim, needs[0][aim], -1
            state_by[aim], state[aim] = query, _ON_THE_WAY
            while depth >= 0 and placed < length:
                concept = chain[depth]
                if cursor[depth] < needs[0][concept + 1]:
                    need = needs[1][cursor[depth]]
                    cursor[depth] += 1
                    if state_by[need] != query or state[need] == _OPEN:
                        depth += 1
                        chain[depth], cursor[depth], circle[depth] = need, needs[0][need], -1
                        state_by[need], state[need] = query, _ON_THE_WAY
                    elif state[need] == _ON_THE_WAY:
                        circle[depth] = need
                    continue
                state[concept], placed = _DONE, placed + 1
                reviews += met_by[concept] == query
                row = steps[count]
                row[0], row[1], row[2], row[3] = query, placed, concept, met_by[concept] == query
                row[4] = int(100 * level[concept]) if rated_by[concept] == query else -1
                row[5] = -1 if depth else granted
                row[6] = chain[depth - 1] if depth else -1
                row[7] = aim if depth > 1 else -1
                row[8] = circle[depth]
                count, depth = count + 1, depth - 1
    return steps[:count]
