"""The search for each history's candidates. It is all loops, so it is compiled.

numba's cache watches only this file. After changing `kernel_types`, delete `__pycache__`.
A cache that names a class which has since been renamed fails with an AttributeError.
"""

from typing import Any

import numba
import numpy as np

from ackrec.recommending.models.default.kernel_types import (
    ABSENT,
    Accumulator,
    Candidates,
    CatalogueArrays,
    HistoryArrays,
    Readings,
    SourceArrays,
)
from data_pipeline.graph.relations import Csr

# Marks in `Accumulator.place_of`. Place 0 takes the evidence for met concepts, and is never read.
_UNREACHED, _MET = -1, 0
_ITEMS_READ = 50  # the latest of a history
_LEAST_WEIGHT = 0.03
_VIDEOS_READ = 24  # from one place in a syllabus
_MOVES_READ = 20
_COURSES_RESUMED = 3
_COURSES_STARTED = 6
_CLEARED_AT_ONCE = 256  # places

# `Accumulator.place_of`, `Readings.entries`, and (1,) how many of those are used.
Work = tuple[np.ndarray, np.ndarray, np.ndarray]

_compiled = numba.njit(cache=True, nogil=True)
# Typed once, where a literal argument would compile a copy for each of its values.
_index: Any = np.int64
# An unsigned index is not checked for being negative, which halves the time of a tight loop.
_unsigned: Any = np.uint64


def most_readings(sources: int) -> int:
    """How many readings one history can lead to."""
    walks = 3 + _COURSES_RESUMED + _COURSES_STARTED
    return walks * _VIDEOS_READ + _COURSES_STARTED + sources * _ITEMS_READ


@numba.njit(inline="always")
def _fill(
    entry: Any, source: int, offsets: np.ndarray, row: int, weight: float, item: int, course: int
) -> None:
    """Make an entry the reading of one row of the matrix that has these offsets."""
    entry.start, entry.end, entry.weight = offsets[row], offsets[row + 1], weight
    entry.source, entry.item, entry.course = source, item, course


@_compiled
def _read_syllabus(
    found: Work,
    source: int,
    catalogue: CatalogueArrays,
    course: int,
    start: int,
    direction: int,
    weight: float,
) -> int:
    """Read the videos after or before slot `start` that have an unmet concept, and count them.

    The count is a feature of the learner, so it is made even if the source is ABSENT.
    """
    (place_of, entries, used), (offsets, concepts, _) = found, catalogue.taught
    slot_video = catalogue.slot_video
    first, end = catalogue.course_offsets[course], catalogue.course_offsets[course + 1]
    origin = _index(slot_video[start] if start >= first else ABSENT)
    videos, slot, is_ordered = 0, start + direction, catalogue.is_ordered[course]
    while is_ordered and first <= slot < end and videos < _VIDEOS_READ:
        video = _index(slot_video[slot])
        for cell in range(offsets[video], offsets[video + 1]):
            if place_of[concepts[cell]] != _MET:
                videos += 1
                if source != ABSENT:
                    share = weight / videos**2
                    _fill(entries[used[0]], source, offsets, video, share, origin, course)
                    used[0] += 1
                break
        slot += direction
    return videos


@_compiled
def _course_affinities(
    catalogue: CatalogueArrays, items: np.ndarray, ages: np.ndarray, enrolled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each course, how active the learner has lately been in it, and their furthest slot."""
    courses = len(catalogue.is_ordered)
    affinity, furthest = np.zeros(courses), np.full(courses, _index(ABSENT))
    for row, item in enumerate(items):
        recency = 0.9 ** ages[row] + 0.01
        for cell in range(catalogue.item_offsets[item], catalogue.item_offsets[item + 1]):
            slot = catalogue.item_slots[cell]
            course = catalogue.slot_course[slot]
            affinity[course] += recency
            furthest[course] = max(furthest[course], slot)
    for row, course in enumerate(enrolled):
        is_begun = affinity[course] > 0
        affinity[course] += 1 if is_begun else 3 * 0.5 ** (len(enrolled) - 1 - row)
    return affinity, furthest


@_compiled
def _read_syllabi(
    found: Work,
    sources: SourceArrays,
    catalogue: CatalogueArrays,
    items: np.ndarray,
    ages: np.ndarray,
    enrolled: np.ndarray,
    features: Any,
) -> None:
    """Read the syllabi for their sources, and fill in the features that describe their use."""
    uses, slot_course = sources.syllabus, catalogue.slot_course
    onward, back, absent = _index(1), _index(-1), _index(ABSENT)
    affinity, furthest = _course_affinities(catalogue, items, ages, enrolled)

    # From the latest view backwards. The first one seen in a course is where the learner stopped.
    is_seen = np.zeros(len(affinity), np.bool_)
    courses_seen, later_slot, moves = 0, absent, 0
    for row in range(len(items) - 1, -1, -1):
        # Courses share videos, so each view is placed in the course with the highest affinity.
        item, slot, is_in_seen_course = items[row], absent, False
        for cell in range(catalogue.item_offsets[item], catalogue.item_offsets[item + 1]):
            course = slot_course[catalogue.item_slots[cell]]
            is_in_seen_course |= is_seen[course]
            if slot == ABSENT or affinity[course] > affinity[slot_course[slot]]:
                slot = catalogue.item_slots[cell]
        if slot == ABSENT:
            continue
        course = slot_course[slot]
        if later_slot != ABSENT and moves < _MOVES_READ:
            is_same_course = slot_course[later_slot] == course
            is_in_order = is_same_course and later_slot == slot + 1
            features.latest_moves_in_order += 0.5 ** (moves + 1) * is_in_order
            features.moves_in_order += 0.1 * 0.9**moves * is_in_order
            features.moves_back += 0.3 * 0.7**moves * (is_same_course and later_slot < slot)
            features.moves_between_courses += 0.3 * 0.7**moves * (not is_same_course)
            moves += 1
        later_slot = slot
        if is_in_seen_course or courses_seen > _COURSES_RESUMED:
            continue
        is_seen[course] = True
        if courses_seen == 0:
            ahead = _read_syllabus(found, uses.ahead, catalogue, course, slot, onward, 1.0)
            behind = _read_syllabus(found, uses.behind, catalogue, course, slot, back, 1.0)
            first, end = catalogue.course_offsets[course], catalogue.course_offsets[course + 1]
            features.videos_ahead = np.log1p(ahead) / 3
            features.videos_skipped = np.log1p(behind) / 3
            features.course_progress = (slot + 1 - first) / (end - first)
            if furthest[course] > slot:
                reached = furthest[course]
                _read_syllabus(found, uses.furthest, catalogue, course, reached, onward, 1.0)
        elif uses.resume != ABSENT:
            weight = sources.decay[uses.resume] ** ages[row] + 0.3 / courses_seen
            _read_syllabus(found, uses.resume, catalogue, course, slot, onward, weight)
        courses_seen += 1
    features.courses_resumed = courses_seen / 4

    if uses.start != ABSENT:
        _read_course_starts(found, uses.start, catalogue, affinity)


@_compiled
def _read_course_starts(
    found: Work, source: int, catalogue: CatalogueArrays, affinity: np.ndarray
) -> None:
    """Read the first unmet videos of the learner's main courses."""
    (_, entries, used), own = found, np.flatnonzero(affinity)
    left, offsets = affinity[own], catalogue.taught.indptr
    total = max(left.sum(), 1e-9)
    for _ in range(min(_COURSES_STARTED, len(own))):
        at = left.argmax()
        course, weight, left[at] = _index(own[at]), left[at] / total, 0
        if weight > 0:
            before_first = catalogue.course_offsets[course] - 1
            _read_syllabus(found, source, catalogue, course, before_first, _index(1), weight)
            # A little for all its concepts, since the course may have no order or no videos.
            row = catalogue.items + course
            _fill(entries[used[0]], source, offsets, row, weight * 0.002, ABSENT, course)
            used[0] += 1


@_compiled
def _read_tables(
    found: Work, sources: SourceArrays, weights: np.ndarray, items: np.ndarray, ages: np.ndarray
) -> None:
    """For each source that has a table, read the weighted mean of the latest items' rows.

    `weights` is (sources, ages).
    """
    (_, entries, used), offsets = found, sources.tables.indptr
    oldest = max(len(items) - _ITEMS_READ, 0)
    for source, first_row in enumerate(sources.first_row):
        if first_row == ABSENT:
            continue
        total = 0.0
        for row in range(oldest, len(items)):
            total += weights[source, ages[row]]
        for row in range(len(items) - 1, oldest - 1, -1):
            weight, item = weights[source, ages[row]], items[row]
            if weight < _LEAST_WEIGHT:
                break
            _fill(entries[used[0]], source, offsets, first_row + item, weight / total, item, ABSENT)
            used[0] += 1


@_compiled
def _add_up(found: Accumulator, places: int, entries: np.ndarray, matrix: Csr) -> int:
    """Add some readings of a matrix to the evidence. Returns how many places are then in use."""
    place_of, concept_of, evidence = found.place_of, found.concept_of, found.evidence
    concepts, amounts = matrix.indices, matrix.data
    # The innermost loop has no branch, since none could be predicted. So new places start clear.
    cleared = places
    for entry in entries:
        needed = places + entry.end - entry.start
        if needed > cleared:
            until = min(max(needed, cleared + _CLEARED_AT_ONCE), evidence.shape[1])
            for source in range(len(evidence)):
                for place in range(_unsigned(cleared), _unsigned(until)):
                    evidence[source, place] = 0
            cleared = until
        source, weight = _unsigned(entry.source), entry.weight
        for cell in range(_unsigned(entry.start), _unsigned(entry.end)):
            concept = np.uint32(concepts[cell])
            known = place_of[concept]
            is_new = known < 0
            place = known + is_new * (places - _UNREACHED)
            place_of[concept], concept_of[_unsigned(places)] = place, concept
            places += is_new
            evidence[source, _unsigned(place)] += weight * amounts[cell]
    return places


@_compiled
def _keep_best(
    found: Accumulator, places: int, is_used: np.ndarray, out: Candidates, query: int
) -> None:
    """Write out the concepts with the most evidence, as shares of each source's total."""
    evidence, merit, best = found.evidence, found.merit[1:places], found.best
    shares, (wanted, sources) = out.shares[query], out.shares.shape[1:]
    # Met concepts are left out, so shares are among those still to meet.
    totals = out.totals[query]
    for place in range(_unsigned(1), _unsigned(places)):
        for source in range(sources):
            totals[source] += evidence[source, place]
    merit[:] = 0
    for source in range(sources):
        scale, row = np.float32(is_used[source] / (totals[source] + 1e-12)), evidence[source, 1:]
        if totals[source] > 0:
            for at in range(len(merit)):
                row[at] *= scale
                merit[at] += np.sqrt(row[at])
        totals[source] *= is_used[source]

    # Bisect for the merit that `wanted` concepts exceed. Near ties at that edge go by arrival.
    low, high = np.float32(0), np.float32(sources)
    for _ in range(16):
        middle, above = np.float32((low + high) / 2), np.int32(0)
        for at in range(len(merit)):
            above = np.int32(above + (merit[at] > middle))
        low, high = (middle, high) if above > wanted else (low, middle)
    taken = 0
    for least, most in ((high, np.float32(np.inf)), (low, high)):
        for at in range(len(merit) if taken < wanted else 0):
            best[_unsigned(taken)] = at + 1
            taken += (least < merit[at]) & (merit[at] <= most)
    for at in range(min(taken, wanted)):
        place = _unsigned(best[at])
        out.concepts[query, at] = found.concept_of[place]
        for source in range(sources):
            shares[at, source] = evidence[source, place]


@_compiled
def _mark(place_of: np.ndarray, matrix: Csr, rows: np.ndarray, mark: int) -> tuple[int, int]:
    """Mark the concepts of some rows. Returns how many changed, and the last row to change one."""
    offsets, concepts, changed, last = matrix.indptr, matrix.indices, 0, -1
    for at, row in enumerate(rows):
        before = changed
        for cell in range(_unsigned(offsets[row]), _unsigned(offsets[row + 1])):
            changed += place_of[np.uint32(concepts[cell])] != mark
            place_of[np.uint32(concepts[cell])] = mark
        last = at if changed > before else last
    return changed, last


@_compiled
def find_candidates(
    histories: HistoryArrays,
    catalogue: CatalogueArrays,
    sources: SourceArrays,
    out: Candidates,
    named_features: np.ndarray,
    readings: Readings,
) -> None:
    """Fill `out`, which is all zeros, and `readings`.

    `named_features` is `out.learner_features`, viewed as one `LEARNER_FEATURES` record per query.
    """
    room, (entries, runs) = catalogue.concepts + 2, readings
    found = Accumulator(
        place_of=np.full(catalogue.concepts, _UNREACHED, np.int32),
        concept_of=np.empty(room, np.int32),
        evidence=np.empty((len(sources.decay), room), np.float32),
        merit=np.empty(room, np.float32),
        best=np.empty(room, np.int32),
    )
    place_of, concept_of, used = found.place_of, found.concept_of, np.zeros(1, np.int64)
    work, met_mark, no_mark = (place_of, entries, used), _index(_MET), _index(_UNREACHED)
    found.evidence[:, _MET], runs[0] = 0, 0
    weights = np.empty((len(sources.decay), _ITEMS_READ))
    for source, age in np.ndindex(weights.shape):
        weights[source, age] = sources.decay[source] ** age

    for query in range(len(named_features)):
        rows = slice(histories.offsets[query], histories.offsets[query + 1])
        items, ages, features = histories.items[rows], histories.ages[rows], named_features[query]
        met, newest = _mark(place_of, catalogue.taught, items, met_mark)
        features.history_length = np.log1p(len(items)) / 3
        features.concepts_met = np.log1p(met) / 3
        features.moments_since_new_concept = np.log1p(_index(ages[newest]) if met else 0)
        features.concepts_per_item = met / (1 + len(items)) / 3
        cells = slice(histories.ruled_out.indptr[query], histories.ruled_out.indptr[query + 1])
        ruled_out = histories.ruled_out.indices[cells]
        for concept in ruled_out:
            place_of[concept] = _MET

        rows = slice(histories.enrollment_offsets[query], histories.enrollment_offsets[query + 1])
        _read_syllabi(work, sources, catalogue, items, ages, histories.enrolled[rows], features)
        first, middle = runs[2 * query], used[0]
        _read_tables(work, sources, weights, items, ages)
        runs[2 * query + 1], runs[2 * query + 2] = middle, used[0]
        places = _add_up(found, _index(1), entries[first:middle], catalogue.taught)
        places = _add_up(found, places, entries[middle : used[0]], sources.tables)
        _keep_best(found, places, sources.is_used, out, query)

        # Clear only what this history touched.
        for place in range(_unsigned(1), _unsigned(places)):
            place_of[np.uint32(concept_of[place])] = _UNREACHED
        for concept in ruled_out:
            place_of[concept] = _UNREACHED
        _mark(place_of, catalogue.taught, items, no_mark)


@_compiled
def find_origins(
    readings: Readings, matrices: tuple[Csr, Csr], cells: tuple[np.ndarray, np.ndarray, np.ndarray]
) -> np.ndarray:
    """(2, cells): the item and course that gave the most to each (query, concept, source).

    `matrices` are those of the readings' two runs, with sorted indices. A source may be ABSENT.
    """
    (entries, runs), (queries, concepts, sources) = readings, cells
    origins = np.full((2, len(queries)), ABSENT)
    for run, (_, columns, amounts) in enumerate(matrices):
        for at in range(len(queries)):
            largest, start, source = np.float32(0), 2 * queries[at] + run, sources[at]
            for number in range(_unsigned(runs[start]), _unsigned(runs[start + 1])):
                entry = entries[number]
                if entry.source != source:
                    continue
                cell, size = entry.start, entry.end - entry.start
                while size > 1:  # a bisection, which needs no branch
                    cell += (size // 2) * (columns[cell + size // 2] <= concepts[at])
                    size -= size // 2
                is_there = size > 0 and columns[cell] == concepts[at]
                if is_there and entry.weight * amounts[cell] > largest:
                    largest = np.float32(entry.weight * amounts[cell])
                    origins[0, at], origins[1, at] = entry.item, entry.course
    return origins
