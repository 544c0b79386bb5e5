"""Choosing where to study a concept or a video: which video, in which course."""

from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import Csr, binary, row_of
from data_pipeline.graph.targets import VIDEOS
from data_pipeline.graph.timeline import Timeline, offsets_of

_RECENCY = 0.8
# Low enough for any recent view to outweigh an enrolment.
_ENROLLED = 0.01
# Bonuses, each of which outweighs all that follow and any course's recency.
_HAS_VIDEO, _IS_FIRST_USE, _INTRODUCES = 1e8, 1e7, 1e6
_IN_REASON_COURSE, _AFTER_REASON_ITEM = 1e5, 1e4


def courses_taken(network: Network, histories: Histories) -> np.ndarray:
    """(queries, courses): above zero for each course taken, and higher if watched lately."""
    activity, enrolled = histories.activity, histories.enrollments
    taken = np.zeros((len(histories), network.courses), np.float32)
    recency = _RECENCY**activity.age + 1e-4
    add_by_item(taken, activity, recency, network.item_courses)
    taken[enrolled.owner, enrolled.item] += _ENROLLED
    return taken


def given_units(network: Network) -> np.ndarray:
    """The `unit` of each row of `network.syllabi`; "" where the data names none."""
    syllabi, dataset = network.syllabi, network.dataset
    table = dataset.tables.get("course_videos")
    if table is None or "unit" not in table:
        return np.full(len(syllabi.item), "", object)
    rows = (dataset.indices("course_videos", column) for column in ("course_id", "video_id"))
    units = pd.Series(table["unit"].to_numpy(object), pd.MultiIndex.from_arrays(list(rows)))
    slots = pd.MultiIndex.from_arrays([syllabi.owner, syllabi.item])
    return units[~units.index.duplicated()].reindex(slots).to_numpy(object)


def add_by_item(
    totals: np.ndarray, activity: Timeline, weights: np.ndarray, item_columns: sparse.csr_array
) -> None:
    """Add each row's weight to its history's (histories, columns) totals, in its item's columns.

    For one history, a product of sparse matrices takes many times as long.
    """
    _add_by_item(totals, activity.owner, activity.item, weights, Csr.of(item_columns))


@numba.njit(cache=True, nogil=True)
def _add_by_item(
    totals: np.ndarray, owner: np.ndarray, item: np.ndarray, weights: np.ndarray, columns: Csr
) -> None:
    for row in range(len(item)):
        for cell in range(columns.indptr[item[row]], columns.indptr[item[row] + 1]):
            totals[owner[row], columns.indices[cell]] += weights[row]


class Places(NamedTuple):
    """Where to study some things. Any index may be -1."""

    video: np.ndarray
    course: np.ndarray
    slot: np.ndarray  # the row of `network.syllabi` that has that video in that course

    def take(self, rows: np.ndarray) -> "Places":
        return Places(*(field[rows] for field in self))


class _Choices(NamedTuple):
    """The places of each column, end to end, and the syllabi."""

    offsets: np.ndarray  # (columns + 1,)
    places: np.ndarray  # (choices, fields of `Places`)
    introduces: np.ndarray  # (choices,) whether the video does more than recall the concept
    syllabus_offsets: np.ndarray  # (courses + 1,)
    syllabus_video: np.ndarray
    videos: int


class VideoChooser:
    """Chooses among the places of a list's columns, which are concepts or videos."""

    def __init__(
        self,
        network: Network,
        column: np.ndarray,
        places: Places,
        columns: int,
        introduces: np.ndarray,
    ) -> None:
        """Take one entry for each place of each `column`, with videos in syllabus order."""
        # The last entry is for videos of no course.
        course_sizes = np.append(network.relation("U", "C").sum(axis=0), 0)
        # What nobody has viewed comes last, as it may be a page of which logs hold no view.
        is_unviewed = np.append(VIDEOS.popularity(network) == 0, True)[places.video]
        # Stable, so that a course's videos otherwise stay in syllabus order.
        order = np.lexsort((is_unviewed, -course_sizes[places.course], places.video < 0, column))
        self._choices = _Choices(
            offsets_of(np.bincount(column, minlength=columns)),
            np.column_stack(places)[order].astype(np.int32),
            introduces[order],
            network.syllabi.offsets,
            network.syllabi.item,
            network.videos,
        )

    @classmethod
    def for_videos(cls, network: Network, places: Places) -> "VideoChooser":
        """Choose the course of each video, among these places."""
        return cls(network, places.video, places, network.videos, places.video >= 0)

    @classmethod
    def for_concepts(
        cls, network: Network, places: Places, listed: sparse.csr_array
    ) -> "VideoChooser":
        """Choose among these places, and the (courses, concepts) `listed` with no video."""
        carries = network.relation("V", "K")
        # A video only recalls a concept if it also carries one that needs it.
        recalls = binary(carries * (carries @ network.dataset.counts("prerequisites").T))
        taught, nowhere = (carries + recalls)[places.video], np.full(listed.nnz, -1)
        bare = Places(nowhere, row_of(listed), nowhere)
        joined = Places(*map(np.concatenate, zip(places.take(row_of(taught)), bare, strict=True)))
        concept = np.concatenate([taught.indices, listed.indices])
        introduces = np.concatenate([taught.data == 1, np.zeros(listed.nnz, bool)])
        return cls(network, concept, joined, network.concepts, introduces)

    def choose(
        self,
        query: np.ndarray,
        column: np.ndarray,
        affinity: np.ndarray,
        reason_course: np.ndarray | None = None,
        reason_item: np.ndarray | None = None,
        settled: Places | None = None,
        avoid_repeats: bool = True,
    ) -> Places:
        """Choose a place for each (query, column). Each query's cells are together, in order.

        It prefers a video that no earlier cell of the query has; then the course that the reason
        names, and there the first video after the item that the reason names; then the course
        with the highest `affinity`, which is (queries, courses + 1) and rules a course out by
        minus infinity; then the most taken. Among equals, it takes a video that has been viewed.

        With `settled`, the cells are a plan's steps: those that have a video there keep it, and
        the others prefer one that introduces their concept.
        """
        unnamed = np.full(len(query), -1)
        named = (unnamed if part is None else part for part in (reason_course, reason_item))
        cells = np.array([query, column, *named], np.int64)
        chosen = np.array([unnamed] * 3 if settled is None else settled, np.int64)
        bonuses = _IS_FIRST_USE * avoid_repeats, _INTRODUCES * (settled is not None)
        _choose_places(self._choices, affinity, cells, bonuses, chosen)
        return Places(*chosen)


@numba.njit(cache=True, nogil=True)
def _choose_places(
    choices: _Choices,
    affinity: np.ndarray,
    cells: np.ndarray,
    bonuses: tuple[float, float],
    chosen: np.ndarray,
) -> None:
    starts, (for_first_use, for_introducing) = choices.syllabus_offsets, bonuses
    used_by = np.full(choices.videos + 1, -1)  # the last entry is for no video
    for cell in range(cells.shape[1]):
        query, column, reason_course, reason_item = cells[:, cell]
        best = -np.inf if chosen[0, cell] < 0 else np.inf
        for choice in range(choices.offsets[column], choices.offsets[column + 1]):
            video, course = choices.places[choice, 0], choices.places[choice, 1]
            score = np.float64(affinity[query, course])
            if video >= 0:
                score += _HAS_VIDEO + for_first_use * (used_by[video] != query)
                score += for_introducing * choices.introduces[choice]
            if reason_course >= 0 and course == reason_course:
                score += _IN_REASON_COURSE
                for slot in range(starts[course], starts[course + 1]):
                    if choices.syllabus_video[slot] == video:
                        break
                    if choices.syllabus_video[slot] == reason_item:
                        score += _AFTER_REASON_ITEM
                        break
            if score > best:
                best, chosen[0, cell], chosen[1, cell] = score, video, course
                chosen[2, cell] = choices.places[choice, 2]
        used_by[chosen[0, cell]] = query


def needs_own_video(
    network: Network, query: np.ndarray, concept: np.ndarray, video: np.ndarray
) -> np.ndarray:
    """Mark the rows of lists to keep, so that no kept row's video carries a later one's concept."""
    cells = np.column_stack([query, concept, video]).astype(np.int64)
    return _needs_own_video(Csr.of(network.relation("V", "K")), network.concepts, cells)


@numba.njit(cache=True, nogil=True)
def _needs_own_video(carries: Csr, concepts: int, cells: np.ndarray) -> np.ndarray:
    is_kept, carried_for = np.zeros(len(cells), np.bool_), np.full(concepts, -1)
    for cell in range(len(cells)):
        query, concept, video = cells[cell]
        is_kept[cell] = carried_for[concept] != query
        if is_kept[cell] and video >= 0:
            for pair in range(carries.indptr[video], carries.indptr[video + 1]):
                carried_for[carries.indices[pair]] = query
    return is_kept
