"""Following every path from one history after another. Compiled, since it is all loops.

Sparse matrices come as (indptr, indices[, data]) and timelines as (offsets, item, …). A `tally`
holds the concepts that one history has reached:

    place    (concepts,) a concept's row below, or UNREACHED or MET
    concept  (rows,) and `count` (1,), how many rows are in use
    value    (rows, paths) the evidence so far
    largest  (rows, paths) its largest single part
    origin   (rows, paths, 2) the item and the course that this part came from
"""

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
_inlined = numba.njit(cache=True, nogil=True, inline="always")


@_inlined
def _add(tally: tuple, concept: int, path: int, amount: float, item: int, course: int) -> None:
    place, concepts, count, value, largest, origin = tally
    row = place[concept]
    if row == _UNREACHED:
        row = place[concept] = count[0]
        concepts[row] = concept
        count[0] += 1
        for each in range(value.shape[1]):
            value[row, each] = largest[row, each] = 0
    if row >= 0:
        value[row, path] += amount
        if amount > largest[row, path]:
            largest[row, path], origin[row, path, 0], origin[row, path, 1] = amount, item, course


@_compiled
def _route(
    tally: tuple, catalogue: tuple, path: int, course: int, start: int, way: int, weight: float
) -> int:
    """Walk a syllabus from beside slot `start`. Each video with something new is a stop."""
    (carried_at, carried), (slots_at, slot_video) = catalogue[0], catalogue[1]
    place, value, origin = tally[0], tally[3], tally[5]
    source = slot_video[start] if start >= slots_at[course] else -1
    stops, slot = 0, start + way
    while slots_at[course] <= slot < slots_at[course + 1] and stops < _STOPS:
        video, is_stop = slot_video[slot], False
        for cell in range(carried_at[video], carried_at[video + 1]):
            row = place[carried[cell]]
            is_passed = row >= 0 and value[row, path] > 0 and origin[row, path, 1] == course
            if row != _MET and not is_passed:
                _add(tally, carried[cell], path, weight / (1 + stops) ** 2, source, course)
                is_stop = True
        stops += is_stop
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
    slots_at = catalogue[1][0]
    (in_at, in_slot, slot_course), (taught_at, taught) = catalogue[2], catalogue[3]
    courses = len(slots_at) - 1
    affinity, furthest = np.zeros(courses), np.full(courses, -1)
    for row in range(len(items)):
        for cell in range(in_at[items[row]], in_at[items[row] + 1]):
            course = slot_course[in_slot[cell]]
            affinity[course] += 0.9 ** ages[row] + 0.01
            furthest[course] = max(furthest[course], in_slot[cell])
    for row in range(len(enrolled)):
        is_begun = affinity[enrolled[row]] > 0
        affinity[enrolled[row]] += 1 if is_begun else 3 * 0.5 ** (len(enrolled) - 1 - row)

    # Courses share videos, so each view is placed in the course that the learner is most in.
    is_anchored = np.zeros(courses, np.bool_)
    anchors, later, moves = 0, -1, 0
    for row in range(len(items) - 1, -1, -1):
        slot, is_covered = -1, False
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
            habits[4] = np.log1p(_route(tally, catalogue, SYLLABUS, course, slot, 1, 1.0)) / 3
            habits[5] = np.log1p(_route(tally, catalogue, SKIPPED, course, slot, -1, 1.0)) / 3
            habits[6] = (slot + 1 - slots_at[course]) / (slots_at[course + 1] - slots_at[course])
            if furthest[course] > slot:
                _route(tally, catalogue, FURTHEST, course, furthest[course], 1, 1.0)
        else:
            _route(tally, catalogue, RESUME, course, slot, 1, 0.7 ** ages[row] + 0.3 / anchors)
        anchors += 1
    habits[7] = anchors / 4

    total = affinity.sum()
    for _ in range(min(_COURSES_OPENED, courses)):
        course = affinity.argmax()
        weight, affinity[course] = affinity[course] / max(total, 1e-9), 0
        if weight > 0:
            _route(tally, catalogue, COURSE, course, slots_at[course] - 1, 1, weight)
            for cell in range(taught_at[course], taught_at[course + 1]):
                _add(tally, taught[cell], COURSE, weight * 0.002, -1, course)


@_compiled
def _follow_walks(tally: tuple, walks: tuple, items: np.ndarray, ages: np.ndarray) -> None:
    cells_at, concepts, shares, first_row, decays = walks
    oldest = max(len(items) - _ROWS_WALKED, 0)
    for walk in range(len(decays)):
        total = 0.0
        for row in range(oldest, len(items)):
            total += decays[walk] ** ages[row]
        for row in range(len(items) - 1, oldest - 1, -1):
            weight = decays[walk] ** ages[row]
            if weight < _LEAST_WEIGHT:
                break
            source, weight = first_row[walk] + items[row], weight / total
            for cell in range(cells_at[source], cells_at[source + 1]):
                _add(tally, concepts[cell], _ROUTES + walk, weight * shares[cell], items[row], -1)


@_compiled
def follow_paths(
    activity: tuple,
    enrollments: tuple,
    catalogue: tuple,
    walks: tuple,
    in_use: np.ndarray,
    out: tuple,
) -> None:
    """Fill `out`, which is zeros in the layout of `evidence.Evidence`."""
    candidates, shares, masses, habits, origins = out
    (rows_at, all_items, all_ages), (carried_at, carried) = activity, catalogue[0]
    concepts, (_, wanted, paths) = catalogue[4], shares.shape
    place, reached = np.full(concepts, _UNREACHED, np.int32), np.empty(concepts, np.int32)
    count = np.zeros(1, np.int32)
    value, largest = (
        np.empty((concepts, paths), np.float32),
        np.empty((concepts, paths), np.float32),
    )
    origin = np.empty((concepts, paths, 2), np.int32)
    tally = place, reached, count, value, largest, origin
    merit = np.empty(concepts, np.float32)

    for query in range(len(candidates)):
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

        # Met concepts never enter the tally, so shares are among those still to meet.
        for row in range(count[0]):
            for path in range(paths):
                masses[query, path] += value[row, path] * in_use[path]
        scale = in_use / (masses[query] + np.float32(1e-12))
        for row in range(count[0]):
            merit[row] = 0
            for path in range(paths):
                value[row, path] *= scale[path]
                merit[row] += np.sqrt(value[row, path])
        least = _nth_largest(merit[: count[0]], wanted)
        taken = 0
        for is_tied in (False, True):
            for row in range(count[0]):
                if taken < wanted and (merit[row] == least if is_tied else merit[row] > least):
                    candidates[query, taken] = reached[row]
                    for path in range(paths):
                        shares[query, taken, path] = value[row, path]
                        if len(origins) and value[row, path] > 0:
                            origins[query, taken, path, 0] = origin[row, path, 0]
                            origins[query, taken, path, 1] = origin[row, path, 1]
                    taken += 1

        for row in range(count[0]):
            place[reached[row]] = _UNREACHED
        count[0] = 0
        for item in items:
            for cell in range(carried_at[item], carried_at[item + 1]):
                place[carried[cell]] = _UNREACHED


@_compiled
def _nth_largest(values: np.ndarray, nth: int) -> float:
    return 0.0 if len(values) <= nth else np.partition(values, len(values) - nth)[len(values) - nth]
