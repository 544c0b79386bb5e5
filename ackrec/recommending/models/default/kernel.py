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
    Origins,
    SourceArrays,
)
from data_pipeline.graph.relations import Csr

_UNREACHED, _MET = -1, -2  # marks in `Accumulator.row_of`
_ITEMS_READ = 50  # the latest of a history
_LEAST_WEIGHT = 0.03
_VIDEOS_READ = 24  # from one place in a syllabus
_MOVES_READ = 20
_COURSES_RESUMED = 3
_COURSES_STARTED = 6

_compiled = numba.njit(cache=True, nogil=True)
# Typed once, where a literal argument would compile a copy for each of its values.
_index: Any = np.int64


@_compiled
def _add_row(
    found: Accumulator,
    source: int,
    matrix: Csr,
    matrix_row: int,
    weight: float,
    item: int,
    course: int,
) -> None:
    """Add a row of a matrix to a source's evidence, as coming from `item` and `course`."""
    # The innermost loop of the search, which is quicker with the fields read beforehand.
    concepts, amounts = matrix.indices, matrix.data
    row_of, concept_of, rows_used = found.row_of, found.concept_of, found.rows_used
    evidence, largest, items, courses = found.evidence, found.largest, found.item, found.course
    for cell in range(matrix.indptr[matrix_row], matrix.indptr[matrix_row + 1]):
        row = row_of[concepts[cell]]
        if row == _UNREACHED:
            row = row_of[concepts[cell]] = rows_used[0]
            concept_of[row] = concepts[cell]
            rows_used[0] += 1
            for each in range(evidence.shape[1]):
                evidence[row, each] = largest[row, each] = 0
        if row >= 0:
            amount = weight * amounts[cell]
            evidence[row, source] += amount
            if amount > largest[row, source]:
                largest[row, source] = amount
                items[row, source], courses[row, source] = item, course


@_compiled
def _read_syllabus(
    found: Accumulator,
    source: int,
    catalogue: CatalogueArrays,
    course: int,
    start: int,
    direction: int,
    weight: float,
) -> int:
    """Add the videos after or before slot `start` that have an unmet concept, and count them.

    The count is a feature of the learner, so it is made even if the source is ABSENT.
    """
    taught = catalogue.item_concepts
    first, end = catalogue.course_offsets[course], catalogue.course_offsets[course + 1]
    origin = _index(catalogue.slot_video[start] if start >= first else ABSENT)
    videos, slot = 0, start + direction
    while catalogue.is_ordered[course] and first <= slot < end and videos < _VIDEOS_READ:
        video = _index(catalogue.slot_video[slot])
        for cell in range(taught.indptr[video], taught.indptr[video + 1]):
            if found.row_of[taught.indices[cell]] != _MET:
                videos += 1
                if source != ABSENT:
                    _add_row(found, source, taught, video, weight / videos**2, origin, course)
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
def _add_syllabus_sources(
    found: Accumulator,
    sources: SourceArrays,
    catalogue: CatalogueArrays,
    items: np.ndarray,
    ages: np.ndarray,
    enrolled: np.ndarray,
    features: Any,
) -> None:
    """Add the sources that read the syllabi, and fill in the features that describe their use."""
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
        _add_course_starts(found, uses.start, catalogue, affinity)


@_compiled
def _add_course_starts(
    found: Accumulator, source: int, catalogue: CatalogueArrays, affinity: np.ndarray
) -> None:
    """Add the first unmet videos of the learner's main courses. This uses up `affinity`."""
    total, taught = affinity.sum(), catalogue.course_concepts
    for _ in range(min(_COURSES_STARTED, len(affinity))):
        course = _index(affinity.argmax())
        weight, affinity[course] = affinity[course] / max(total, 1e-9), 0
        if weight > 0:
            before_first = catalogue.course_offsets[course] - 1
            _read_syllabus(found, source, catalogue, course, before_first, _index(1), weight)
            # A little for all its concepts, since the course may have no order or no videos.
            _add_row(found, source, taught, course, weight * 0.002, _index(ABSENT), course)


@_compiled
def _add_table_sources(
    found: Accumulator, sources: SourceArrays, items: np.ndarray, ages: np.ndarray
) -> None:
    """For each source that has a table, add the weighted mean of the latest items' rows."""
    oldest, absent = max(len(items) - _ITEMS_READ, 0), _index(ABSENT)
    for source, first_row in enumerate(sources.first_row):
        if first_row == ABSENT:
            continue
        decay, total = sources.decay[source], 0.0
        for row in range(oldest, len(items)):
            total += decay ** ages[row]
        for row in range(len(items) - 1, oldest - 1, -1):
            weight, item = decay ** ages[row], _index(items[row])
            if weight < _LEAST_WEIGHT:
                break
            _add_row(found, source, sources.tables, first_row + item, weight / total, item, absent)


@_compiled
def _keep_best(
    found: Accumulator, is_used: np.ndarray, out: Candidates, origins: Origins, query: int
) -> None:
    """Write out the concepts with the most evidence, as shares of each source's total."""
    rows, evidence = found.rows_used[0], found.evidence
    wanted, sources = out.shares.shape[1:]
    # Met concepts have no row, so shares are among those still to meet.
    scale, merit = np.zeros(sources, np.float32), np.zeros(rows, np.float32)
    for row in range(rows):
        for source in range(sources):
            scale[source] += evidence[row, source]
    for source in range(sources):
        out.totals[query, source] = scale[source] * is_used[source]
        scale[source] = is_used[source] / (scale[source] + 1e-12)
    for row in range(rows):
        for source in range(sources):
            evidence[row, source] *= scale[source]
            merit[row] += np.sqrt(evidence[row, source])

    # Bisect for the merit that `wanted` concepts exceed. Near ties at that edge go by arrival.
    low, high = np.float32(0), np.float32(sources)
    for _ in range(16):
        middle, above = np.float32((low + high) / 2), 0
        for row in range(rows):
            above += merit[row] > middle
        low, high = (middle, high) if above > wanted else (low, middle)
    taken = 0
    for is_edge in range(2):
        for row in range(rows):
            if taken < wanted and (low < merit[row] <= high if is_edge else merit[row] > high):
                out.concepts[query, taken] = found.concept_of[row]
                for source in range(sources):
                    out.shares[query, taken, source] = evidence[row, source]
                    if len(origins.item) and evidence[row, source] > 0:
                        origins.item[query, taken, source] = found.item[row, source]
                        origins.course[query, taken, source] = found.course[row, source]
                taken += 1


@_compiled
def find_candidates(
    histories: HistoryArrays,
    catalogue: CatalogueArrays,
    sources: SourceArrays,
    out: Candidates,
    named_features: np.ndarray,
    origins: Origins,
) -> None:
    """Fill `out`, which is all zeros, and `origins`, which is all ABSENT.

    `named_features` is `out.learner_features`, viewed as one `LEARNER_FEATURES` record per query.
    """
    taught, shape = catalogue.item_concepts, (catalogue.concepts, len(sources.decay))
    found = Accumulator(
        row_of=np.full(catalogue.concepts, _UNREACHED, np.int32),
        concept_of=np.empty(catalogue.concepts, np.int32),
        rows_used=np.zeros(1, np.int32),
        evidence=np.empty(shape, np.float32),
        largest=np.empty(shape, np.float32),
        item=np.empty(shape, np.int32),
        course=np.empty(shape, np.int32),
    )
    for query in range(len(named_features)):
        rows = slice(histories.offsets[query], histories.offsets[query + 1])
        items, ages, features = histories.items[rows], histories.ages[rows], named_features[query]
        met, age_of_newest = 0, 0
        for row, item in enumerate(items):
            for cell in range(taught.indptr[item], taught.indptr[item + 1]):
                if found.row_of[taught.indices[cell]] != _MET:
                    found.row_of[taught.indices[cell]] = _MET
                    met, age_of_newest = met + 1, ages[row]
        features.history_length = np.log1p(len(items)) / 3
        features.concepts_met = np.log1p(met) / 3
        features.moments_since_new_concept = np.log1p(age_of_newest)
        features.concepts_per_item = met / (1 + len(items)) / 3
        cells = slice(histories.ruled_out.indptr[query], histories.ruled_out.indptr[query + 1])
        ruled_out = histories.ruled_out.indices[cells]
        for concept in ruled_out:
            found.row_of[concept] = _MET

        rows = slice(histories.enrollment_offsets[query], histories.enrollment_offsets[query + 1])
        enrolled = histories.enrolled[rows]
        _add_syllabus_sources(found, sources, catalogue, items, ages, enrolled, features)
        _add_table_sources(found, sources, items, ages)
        _keep_best(found, sources.is_used, out, origins, query)

        # Clear only what this history touched.
        for row in range(found.rows_used[0]):
            found.row_of[found.concept_of[row]] = _UNREACHED
        found.rows_used[0] = 0
        for concept in ruled_out:
            found.row_of[concept] = _UNREACHED
        for item in items:
            for cell in range(taught.indptr[item], taught.indptr[item + 1]):
                found.row_of[taught.indices[cell]] = _UNREACHED
