"""Counting where learners go when they leave their courses, and which courses are alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ackrec.recommending.models.default.counts import (
    PSEUDO_COUNT,
    Counts,
    column_priors,
    pruned_product,
)
from data_pipeline.graph.relations import (
    binary,
    canonical,
    row_means,
    row_of,
    scale_rows,
    top_per_row,
    unit_rows,
)
from data_pipeline.graph.steps import Steps
from data_pipeline.graph.timeline import Timeline, ranges
from data_pipeline.graph.video_network import VideoNetwork

_VIDEOS_PER_ROW = 32
_COURSES_PER_ROW = 12
_ENTRANCES_PER_COURSE = 6
_ROWS_READ = 12  # before a departure
_DECAY = 0.8


@dataclass(frozen=True)
class Departures:
    """The steps at which some learners watched a video outside their courses so far."""

    network: VideoNetwork
    steps: Steps
    last: sparse.csr_array  # (steps, items): shares of the moment before
    recent: sparse.csr_array  # (steps, items): the rows before, less if earlier
    watched: sparse.csr_array  # (learners, videos)
    members: sparse.csr_array  # (learners, courses): enrolled or viewed in

    @classmethod
    def of(cls, network: VideoNetwork, steps: Steps) -> Self:
        """Everyone's, given their leaving `steps`."""
        activity = network.ordinary_activity
        before = _latest_rows(activity, steps)
        last = row_means(before.matrix(network.items, before.age == 0))
        recent = canonical(before.matrix(network.items, _DECAY**before.age))
        watched = binary(activity.matrix(network.items) @ network.item_concepts)
        return cls(network, steps, last, recent, watched, network.relation("U", "C"))

    def among(self, is_counted: np.ndarray) -> Self:
        """Those of the marked learners alone. The others' rows are empty."""

        def kept(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
            return canonical(scale_rows(matrix, rows))

        steps, is_step_counted = self.steps, is_counted[self.steps.learner]
        new, first = kept(steps.new, is_step_counted), kept(steps.first, is_counted)
        return replace(
            self,
            steps=replace(steps, new=new, first=first),
            last=kept(self.last, is_step_counted),
            recent=kept(self.recent, is_step_counted),
            watched=kept(self.watched, is_counted),
            members=kept(self.members, is_counted),
        )

    @cached_property
    def entered(self) -> sparse.csr_array:
        """(steps, videos): the videos of one moment share its weight."""
        return row_means(self.steps.new)

    @cached_property
    def entrances(self) -> sparse.csr_array:
        """(courses, videos): where learners begin each course; with few of them, at its start."""
        network, syllabi = self.network, self.network.syllabi
        begun = self.entered.sum(axis=0) + row_means(self.steps.first).sum(axis=0)
        place = np.arange(len(syllabi.item)) - syllabi.offsets[syllabi.owner]
        weights = begun[syllabi.item] + PSEUDO_COUNT / (1.0 + place) ** 2
        return row_means(
            top_per_row(syllabi.matrix(network.videos, weights), _ENTRANCES_PER_COURSE)
        )

    def by_likeness(self, edges: sparse.csr_array) -> sparse.csr_array:
        """(items, videos): the entrances of the courses whose `edges` are like an item's course's.

        `edges` is (courses, nodes), and likeness is the cosine.
        """
        unit = unit_rows(edges)
        others = scale_rows(unit, self.network.syllabi.lengths > 0)
        cosines = pruned_product(unit, canonical(others.T), _COURSES_PER_ROW + 1)
        cosines.data *= row_of(cosines) != cosines.indices
        return self.by_course(canonical(cosines.power(2) @ self.entrances))

    def by_course(self, table: sparse.csr_array) -> sparse.csr_array:
        """(items, videos): the mean of the rows that an item's courses have in `table`."""
        courses = row_means(self.network.item_courses)
        return top_per_row(courses @ top_per_row(table, _VIDEOS_PER_ROW), _VIDEOS_PER_ROW)


def _latest_rows(activity: Timeline, steps: Steps) -> Timeline:
    """The last few rows before each step, found without copying whole histories."""
    start = activity.offsets[steps.learner]
    low, high = start, activity.offsets[steps.learner + 1] - 1
    # Bisect each history for the step's first row.
    while (low < high).any():
        middle = (low + high) // 2
        is_earlier = activity.time[middle] < steps.time
        low, high = np.where(is_earlier, middle + 1, low), np.where(is_earlier, high, middle)
    lengths = np.minimum(low - start, _ROWS_READ)
    rows = ranges(low - lengths, lengths)
    return Timeline(np.append(0, lengths.cumsum()), activity.item[rows], activity.time[rows])


# Returns an (items, videos) table with no negative cell.
DepartureTable = Callable[[Departures], sparse.csr_array]


def _shares_entered(before: sparse.csr_array, departures: Departures) -> sparse.csr_array:
    rows = row_means(before.T, PSEUDO_COUNT)
    return pruned_product(rows, departures.entered, _VIDEOS_PER_ROW)


def entered_next(departures: Departures) -> sparse.csr_array:
    """Where learners left for right after each item."""
    return _shares_entered(departures.last, departures)


def entered_later(departures: Departures) -> sparse.csr_array:
    """Where learners left for soon after each item."""
    return _shares_entered(departures.recent, departures)


def entered_from_course(departures: Departures) -> sparse.csr_array:
    """Where learners left each item's courses for."""
    left = departures.last @ departures.network.item_courses
    return departures.by_course(_shares_entered(left, departures))


def shared_learners(departures: Departures) -> sparse.csr_array:
    """The entrances of the courses that the learners of each item's courses also take."""
    return departures.by_likeness(canonical(departures.members.T))


def shared_teachers(departures: Departures) -> sparse.csr_array:
    """The entrances of the courses that have a teacher of each item's courses."""
    return departures.by_likeness(departures.network.relation("C", "T"))


def shared_concepts(departures: Departures) -> sparse.csr_array:
    """The entrances of the courses that teach the concepts of each item's courses."""
    return departures.by_likeness(departures.network.base.relation("C", "K"))


def count_departures(departures: Departures, tables: Sequence[DepartureTable]) -> Counts:
    """The tables and priors of some departures."""
    network, watched = departures.network, departures.watched
    stacked = canonical(sparse.vstack([count(departures) for count in tables]))
    priors = column_priors(network, departures.steps, watched, departures.entered.sum(axis=0))
    return Counts(stacked, priors, watched, network.item_concepts @ watched.sum(axis=0) > 0)
