"""The order of a plan: a depth-first walk that puts missing prerequisites first."""

from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from ackrec.planning.levels import MasteryLevels

# The weakest concept is taken up whenever fewer than one step in this many is a review.
_REVIEW_EVERY = 3
_OPEN, _ON_THE_WAY, _DONE = 0, 1, 2


class ConceptLists(NamedTuple):
    """Lists of concepts, end to end."""

    offsets: np.ndarray  # (lists + 1,)
    concept: np.ndarray


class StepOrder(NamedTuple):
    """One entry per step, by query. A missing index is -1."""

    query: np.ndarray
    step: np.ndarray
    concept: np.ndarray
    is_met: np.ndarray
    percent: np.ndarray  # the learner's mastery, if they have answered on the concept
    target: np.ndarray  # the place in `targets`, if this step is one
    needed_for: np.ndarray  # the concept whose prerequisite this step is
    root: np.ndarray  # the concept that this chain of prerequisites leads to
    cycle: np.ndarray  # a prerequisite that cannot come first, as it needs this concept


def order_steps(
    prerequisites: ConceptLists,
    targets: ConceptLists,
    met: sparse.csr_array,
    mastery: sparse.csr_array,
    levels: MasteryLevels,
    length: int,
    with_reviews: bool,
    barred: np.ndarray | None = None,
) -> StepOrder:
    """Order up to `length` steps for each row of `met` and `mastery`: (queries, concepts).

    `prerequisites` lists each concept's, and `targets` the concepts that each query aims for, best
    first. Without `with_reviews`, only a weak prerequisite is reviewed. A concept that is marked
    in `barred`, which is (queries or 1, concepts), is no step, though its prerequisites may be.
    """

    def as_int64(*arrays: np.ndarray) -> ConceptLists:
        return ConceptLists(*(array.astype(np.int64, copy=False) for array in arrays))

    steps = _walk(
        as_int64(*prerequisites),
        as_int64(*targets),
        as_int64(met.indptr, met.indices),
        as_int64(mastery.indptr, mastery.indices),
        mastery.data.astype(np.float64, copy=False),
        (levels.weak, levels.mastered),
        min(length, met.shape[1]),
        _REVIEW_EVERY if with_reviews else 0,
        np.zeros((1, met.shape[1]), bool) if barred is None else barred,
    )
    return StepOrder(*steps.T)


@numba.njit(cache=True, nogil=True)
def _walk(
    prerequisites: ConceptLists,
    targets: ConceptLists,
    met: ConceptLists,
    practised: ConceptLists,
    mastery: np.ndarray,
    levels: tuple[float, float],
    length: int,
    review_every: int,
    barred: np.ndarray,
) -> np.ndarray:
    concepts, queries = len(prerequisites.offsets) - 1, len(targets.offsets) - 1
    weak, mastered = levels
    steps, count = np.empty((queries * length, 9), np.int32), 0
    # Each of these holds for the query whose number stands in `*_by`, so none is ever cleared.
    met_by, rated_by = np.full(concepts, -1), np.full(concepts, -1)
    state_by, state = np.full(concepts, -1), np.zeros(concepts, np.int8)
    level = np.zeros(concepts)
    # The chain from a root down to the concept in hand.
    chain, cursor = np.empty(concepts, np.int64), np.empty(concepts, np.int64)
    cycle = np.empty(concepts, np.int64)
    for query in range(queries):
        is_barred = barred[query % len(barred)]
        for cell in range(met.offsets[query], met.offsets[query + 1]):
            concept = met.concept[cell]
            met_by[concept], state_by[concept], state[concept] = query, query, _DONE
        rated = practised.concept[practised.offsets[query] : practised.offsets[query + 1]]
        for place, concept in enumerate(rated):
            rated_by[concept], state_by[concept] = query, query
            level[concept] = mastery[practised.offsets[query] + place]
            enough = weak if met_by[concept] == query else mastered
            state[concept] = _DONE if level[concept] >= enough else _OPEN

        placed, reviews, target = 0, 0, targets.offsets[query]
        while placed < length:
            has_target, root = target < targets.offsets[query + 1], -1
            if review_every and (reviews * review_every < placed or not has_target):
                for concept in rated:
                    is_weak = met_by[concept] == query and state[concept] == _OPEN
                    if (
                        is_weak
                        and not is_barred[concept]
                        and (root < 0 or level[concept] < level[root])
                    ):
                        root = concept
            target_taken = -1
            if root < 0:
                if not has_target:
                    break
                root, target_taken, target = targets.concept[target], target, target + 1
                if state_by[root] == query and state[root] != _OPEN:
                    continue

            depth = 0
            chain[0], cursor[0], cycle[0] = root, prerequisites.offsets[root], -1
            state_by[root], state[root] = query, _ON_THE_WAY
            while depth >= 0 and placed < length:
                concept = chain[depth]
                if cursor[depth] < prerequisites.offsets[concept + 1]:
                    prerequisite = prerequisites.concept[cursor[depth]]
                    cursor[depth] += 1
                    if state_by[prerequisite] != query or state[prerequisite] == _OPEN:
                        depth += 1
                        chain[depth], cycle[depth] = prerequisite, -1
                        cursor[depth] = prerequisites.offsets[prerequisite]
                        state_by[prerequisite], state[prerequisite] = query, _ON_THE_WAY
                    elif state[prerequisite] == _ON_THE_WAY:
                        cycle[depth] = prerequisite
                    continue
                state[concept] = _DONE
                if is_barred[concept]:
                    depth -= 1
                    continue
                placed += 1
                reviews += met_by[concept] == query
                row = steps[count]
                row[0], row[1], row[2], row[3] = query, placed, concept, met_by[concept] == query
                row[4] = int(100 * level[concept]) if rated_by[concept] == query else -1
                row[5] = -1 if depth else target_taken
                row[6] = chain[depth - 1] if depth else -1
                row[7] = root if depth > 1 else -1
                row[8] = cycle[depth]
                count, depth = count + 1, depth - 1
    return steps[:count]
