"""Following every path from one history after another. Compiled, since it is all loops.

Sparse matrices come as (indptr, indices, data) and timelines as (offsets, item, …). A `tally`
holds the concepts that one history has reached:

    place    (concepts,) a concept's row below, or UNREACHED or MET
    reached  (rows,) each row's concept, and `count` (1,), how many rows are in use
    value    (rows, paths) the evidence so far
    largest  (rows, paths) its largest single part
    origin   (rows, paths, 2) the item and the course that this part came from
"""

from typing import Any

import numba
import numpy as np

from ackrec.recommending.models.default.paths import (
    COURSE,
    FURTHEST,
    RESUME,
    ROUTES,
    SKIPPED,
    SYLLABUS,
)

HABITS = 12
_ROUTES = len(ROUTES)
_UNREACHED, _MET = -1, -2
_ROWS_WALKED = 50
_LEAST_WEIGHT = 0.03
_STOPS = 24  # along one route
_COURSES_RESUMED = 3
_COURSES_OPENED = 6

_compiled = numba.njit(cache=True, nogil=True)
# Typed once, where a literal argument would compile a copy for each of its values.
_index: Any = np.int64


@_compiled
def _spread(
    tally: tuple, matrix: tuple, source: int, path: int, weight: float, item: int, course: int
) -> None:
    """Add one row of a matrix to a path's evidence."""
    place, reached, count, value, largest, origin = tally
    cells_at, concepts, amounts = matrix
    for cell in range(cells_at[source], cells_at[source + 1]):
        row = place[concepts[cell]]
        if row == _UNREACHED:
            row = place[concepts[cell]] = count[0]
            reached[row] = concepts[cell]
            count[0] += 1
            for each in range(value.shape[1]):
                value[row, each] = largest[row, each] = 0
        if row >= 0:
            amount = weight * amounts[cell]
            value[row, path] += amount
            if amount > largest[row, path]:
                largest[row, path] = amount
                origin[row, path, 0], origin[row, path, 1] = item, course


@_compiled
def _route(
    tally: tuple, catalogue: tuple, path: int, course: int, start: int, way: int, weight: float
) -> int:
    """Walk a syllabus from beside slot `start`. Each video with an unmet concept is a stop."""
    carries, (slots_at, slot_video, is_ordered) = catalogue[0], catalogue[1]
    place, carried_at, carried = tally[0], carries[0], carries[1]
    source = _index(slot_video[start] if start >= slots_at[course] else -1)
    stops, slot = 0, start + way
    while is_ordered[course] and slots_at[course] <= slot < slots_at[course + 1] and stops < _STOPS:
        video = _index(slot_video[slot])
        for cell in range(carried_at[video], carried_at[video + 1]):
            if place[carried[cell]] != _MET:
                stops += 1
                _spread(tally, carries, video, path, weight / stops**2, source, course)
                break
        slot += way
    return stops


@_compiled
def _follow_syllabi(
    tally: tuple,
    catalogue: tuple,
    items: np.ndarray,
    ages: np.ndarray,
    enrolled: np.ndarray,
    habits: np.ndarray,
) -> None:
    slots_at, (in_at, in_slot, slot_course) = catalogue[1][0], catalogue[2]
    courses, onward, back, none = len(slots_at) - 1, _index(1), _index(-1), _index(-1)
    affinity, furthest = np.zeros(courses), np.full(courses, none)
    for row in range(len(items)):
        recency = 0.9 ** ages[row] + 0.01
        for cell in range(in_at[items[row]], in_at[items[row] + 1]):
            course = slot_course[in_slot[cell]]
            affinity[course] += recency
            furthest[course] = max(furthest[course], in_slot[cell])
    for row in range(len(enrolled)):
        is_begun = affinity[enrolled[row]] > 0
        affinity[enrolled[row]] += 1 if is_begun else 3 * 0.5 ** (len(enrolled) - 1 - row)

    # Courses share videos, so each view is placed in the course that the learner is most in.
    is_anchored = np.zeros(courses, np.bool_)
    anchors, later, moves = 0, none, 0
    for row in range(len(items) - 1, -1, -1):
        slot, is_covered = none, False
        for cell in range(in_at[items[row]], in_at[items[row] + 1]):
            course = slot_course[in_slot[cell]]
            is_covered |= is_anchored[course]
            if slot < 0 or affinity[course] > affinity[slot_course[slot]]:
                slot = in_slot[cell]
        if slot < 0:
            continue
        course = slot_course[slot]
        if later >= 0 and moves < 20:
            is_same = slot_course[later] == course
            habits[0] += 0.5 ** (moves + 1) * (is_same and later == slot + 1)
            habits[1] += 0.1 * 0.9**moves * (is_same and later == slot + 1)
            habits[2] += 0.3 * 0.7**moves * (is_same and later < slot)
            habits[3] += 0.3 * 0.7**moves * (not is_same)
            moves += 1
        later = slot
        if is_covered or anchors > _COURSES_RESUMED:
            continue
        is_anchored[course] = True
        if anchors == 0:
            ahead = _route(tally, catalogue, _index(SYLLABUS), course, slot, onward, 1.0)
            behind = _route(tally, catalogue, _index(SKIPPED), course, slot, back, 1.0)
            habits[4], habits[5] = np.log1p(ahead) / 3, np.log1p(behind) / 3
            habits[6] = (slot + 1 - slots_at[course]) / (slots_at[course + 1] - slots_at[course])
            if furthest[course] > slot:
                _route(tally, catalogue, _index(FURTHEST), course, furthest[course], onward, 1.0)
        else:
            weight = 0.7 ** ages[row] + 0.3 / anchors
            _route(tally, catalogue, _index(RESUME), course, slot, onward, weight)
        anchors += 1
    habits[7] = anchors / 4

    total = affinity.sum()
    for _ in range(min(_COURSES_OPENED, courses)):
        course = _index(affinity.argmax())
        weight, affinity[course] = affinity[course] / max(total, 1e-9), 0
        if weight > 0:
            _route(tally, catalogue, _index(COURSE), course, slots_at[course] - 1, onward, weight)
            _spread(tally, catalogue[3], course, _index(COURSE), weight * 0.002, none, course)


@_compiled
def _follow_walks(tally: tuple, walks: tuple, items: np.ndarray, ages: np.ndarray) -> None:
    tables, first_row, decays = walks
    oldest = max(len(items) - _ROWS_WALKED, 0)
    for walk in range(len(decays)):
        total = 0.0
        for row in range(oldest, len(items)):
            total += decays[walk] ** ages[row]
        for row in range(len(items) - 1, oldest - 1, -1):
            weight, item = decays[walk] ** ages[row], _index(items[row])
            if weight < _LEAST_WEIGHT:
                break
            source = first_row[walk] + item
            _spread(tally, tables, source, _ROUTES + walk, weight / total, item, _index(-1))


@_compiled
def _keep_best(tally: tuple, in_use: np.ndarray, out: tuple, query: int) -> None:
    """Write out the concepts with the most evidence, as shares of each path's whole."""
    reached, rows, value, origin = tally[1], tally[2][0], tally[3], tally[5]
    candidates, shares, masses, _, origins = out
    wanted, paths = shares.shape[1:]
    # Met concepts never enter the tally, so shares are among those still to meet.
    scale, merit = np.zeros(paths, np.float32), np.zeros(rows, np.float32)
    for row in range(rows):
        for path in range(paths):
            scale[path] += value[row, path]
    for path in range(paths):
        masses[query, path] = scale[path] * in_use[path]
        scale[path] = in_use[path] / (scale[path] + 1e-12)
    for row in range(rows):
        for path in range(paths):
            value[row, path] *= scale[path]
            merit[row] += np.sqrt(value[row, path])

    # Bisect for the merit that `wanted` concepts exceed. Near ties at that edge go by arrival.
    low, high = np.float32(0), np.float32(paths)
    for _ in range(16):
        middle, above = np.float32((low + high) / 2), 0
        for row in range(rows):
            above += merit[row] > middle
        low, high = (middle, high) if above > wanted else (low, middle)
    taken = 0
    for is_edge in range(2):
        for row in range(rows):
            if taken < wanted and (low < merit[row] <= high if is_edge else merit[row] > high):
                candidates[query, taken] = reached[row]
                for path in range(paths):
                    shares[query, taken, path] = value[row, path]
                    if len(origins) and value[row, path] > 0:
                        origins[query, taken, path, 0] = origin[row, path, 0]
                        origins[query, taken, path, 1] = origin[row, path, 1]
                taken += 1


@_compiled
def follow_paths(
    activity: tuple,
    enrollments: tuple,
    catalogue: tuple,
    walks: tuple,
    in_use: np.ndarray,
    out: tuple,
) -> None:
    """Fill `out`, which is blank in the layout of `evidence.Evidence`."""
    (rows_at, all_items, all_ages), (carried_at, carried, _) = activity, catalogue[0]
    concepts, paths, habits = catalogue[4], len(in_use), out[3]
    place, reached = np.full(concepts, _UNREACHED, np.int32), np.empty(concepts, np.int32)
    count = np.zeros(1, np.int32)
    value = np.empty((concepts, paths), np.float32)
    largest = np.empty((concepts, paths), np.float32)
    tally = place, reached, count, value, largest, np.empty((concepts, paths, 2), np.int32)

    for query in range(len(habits)):
        items = all_items[rows_at[query] : rows_at[query + 1]]
        ages = all_ages[rows_at[query] : rows_at[query + 1]]
        met, idle = 0, 0
        for row in range(len(items)):
            for cell in range(carried_at[items[row]], carried_at[items[row] + 1]):
                if place[carried[cell]] != _MET:
                    place[carried[cell]], met, idle = _MET, met + 1, ages[row]
        habits[query, 8], habits[query, 9] = np.log1p(len(items)) / 3, np.log1p(met) / 3
        habits[query, 10], habits[query, 11] = np.log1p(idle), met / (1 + len(items)) / 3

        enrolled = enrollments[1][enrollments[0][query] : enrollments[0][query + 1]]
        _follow_syllabi(tally, catalogue, items, ages, enrolled, habits[query])
        _follow_walks(tally, walks, items, ages)
        _keep_best(tally, in_use, out, query)

        for row in range(count[0]):
            place[reached[row]] = _UNREACHED
        count[0] = 0
        for item in items:
            for cell in range(carried_at[item], carried_at[item + 1]):
                place[carried[cell]] = _UNREACHED
