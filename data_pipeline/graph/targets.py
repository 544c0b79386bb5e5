"""What a list ranks, what a history rules out of it, and which steps it is judged on."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from data_pipeline.base.messages import unknown
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import binary, row_of
from data_pipeline.graph.steps import Steps
from data_pipeline.graph.timeline import Timeline

By = Literal["concept", "video"]
_CELLS_PER_BLOCK = 100_000


@dataclass(frozen=True)
class Target:
    """The kind of list that is asked for. Its *columns* are the concepts or the videos.

    Attributes:
        by: What is ranked.
        other_courses: Whether to keep only what none of the learner's own courses teaches or holds.
    """

    by: By = "concept"
    other_courses: bool = False

    def __post_init__(self) -> None:
        if self.by not in get_args(By):
            raise unknown("kind of list", self.by, get_args(By))

    def columns(self, network: Network) -> int:
        """How many columns there are."""
        return network.dataset.size(self.by)

    def item_columns(self, network: Network) -> sparse.csr_array:
        """(items, columns): what each view or click meets. By video, a click meets nothing."""
        if self.by == "concept":
            return network.item_concepts
        shape = network.items, network.videos
        return network.once("item videos", lambda: binary(sparse.eye_array(*shape)))

    def course_columns(self, network: Network) -> sparse.csr_array:
        """(courses, columns): what each course teaches or holds."""
        return network.relation("C", "K" if self.by == "concept" else "V")

    def learner_columns(self, network: Network) -> sparse.csr_array:
        """(learners, columns): what each learner has met or watched."""
        return network.relation("U", "K" if self.by == "concept" else "V")

    def popularity(self, network: Network) -> np.ndarray:
        """How many learners met or watched each column."""
        if self.by == "concept":
            return network.popularity
        watched = self.learner_columns(network).indices
        return network.once("viewers", lambda: np.bincount(watched, minlength=network.videos))

    def met(self, network: Network, histories: Histories) -> sparse.csr_array:
        """(queries, columns): one where the history has met the concept or watched the video."""
        return binary(histories.activity.matrix(network.items) @ self.item_columns(network))

    def ruled_out(self, network: Network, histories: Histories) -> sparse.csr_array:
        """(queries, columns): one for all that no list of this kind may hold."""
        met = self.met(network, histories)
        if not self.other_courses:
            return met
        return binary(met + own_courses(network, histories) @ self.course_columns(network))

    def steps(self, network: Network, enrollments: Timeline | None = None) -> Steps:
        """The moments after a learner's first at which they meet a column that is not ruled out.

        Args:
            network: Whose learners' steps these are.
            enrollments: Stands in for the network's own, in telling a learner's own courses.
        """
        if self.other_courses:
            histories = network.histories
            if enrollments is not None:
                histories = replace(histories, enrollments=enrollments)
            return self._leaving(network, Target(self.by).steps(network), histories)
        if self.by == "concept":
            return network.steps
        columns = self.item_columns(network)
        return network.once("video steps", lambda: Steps.of(network.ordinary_activity, columns))

    def _leaving(self, network: Network, steps: Steps, histories: Histories) -> Steps:
        """Keep the columns of each step that no course joined before it teaches or holds."""
        pairs, joined_at = _joining_times(network, histories)
        if not len(pairs):
            return steps
        courses_of = sparse.csr_array(self.course_columns(network).T)
        step, is_outside = row_of(steps.new), np.ones(steps.new.nnz, bool)
        for start in range(0, len(step), _CELLS_PER_BLOCK):
            holders = courses_of[steps.new.indices[start : start + _CELLS_PER_BLOCK]]
            cell = start + row_of(holders)
            asked = steps.learner[step[cell]].astype(np.int64) * network.courses + holders.indices
            at = np.minimum(np.searchsorted(pairs, asked), len(pairs) - 1)
            is_own = (pairs[at] == asked) & (joined_at[at] < steps.time[step[cell]])
            is_outside[cell[is_own]] = False
        return steps.keep(is_outside)


CONCEPTS, VIDEOS = Target("concept"), Target("video")
TARGETS = (CONCEPTS, VIDEOS, Target("concept", True), Target("video", True))


def own_courses(network: Network, histories: Histories) -> sparse.csr_array:
    """(queries, courses): one for each course that the history is enrolled in or has a view in."""
    viewed = histories.activity.matrix(network.items) @ network.item_courses
    return binary(viewed + histories.enrollments.matrix(network.courses))


def _joining_times(network: Network, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
    """Each `learner * courses + course` of `own_courses`, sorted, and since when it is so."""
    activity, enrolled = histories.activity, histories.enrollments
    viewed = network.item_courses[activity.item]
    row = row_of(viewed)
    learner = np.concatenate([activity.owner[row], enrolled.owner]).astype(np.int64)
    pair = learner * network.courses + np.concatenate([viewed.indices, enrolled.item])
    time = np.concatenate([activity.time[row], enrolled.time])
    pairs, first, place = np.unique(pair, return_index=True, return_inverse=True)
    earliest = time[first]
    np.minimum.at(earliest, place, time)
    return pairs, earliest
