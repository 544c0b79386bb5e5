"""What the tables say whoever the learner is, in the forms that claims are checked against."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ackrec.recommending.reasons.course_order import CourseOrder
from ackrec.recommending.reasons.other_learners import OtherLearners, hubs
from ackrec.recommending.reasons.titles import Names, Titles
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import binary, scale_rows
from data_pipeline.graph.targets import CONCEPTS, VIDEOS

_BEYOND = np.iinfo(np.int64).max


class Facts:
    """One network's facts. Each is found on first use."""

    def __init__(self, network: Network, names: Names | None, offered: np.ndarray | None) -> None:
        self.network, self.titles, self._offered = network, Titles(network, names), offered
        self.of_concepts = OtherLearners(network, CONCEPTS)
        self.of_videos = OtherLearners(network, VIDEOS)

    @cached_property
    def is_nameable(self) -> np.ndarray:
        """(items,): whether naming it tells a learner anything. A hub or a survey does not."""
        is_nameable = ~hubs(self.network)
        if self._offered is not None:
            is_nameable[: self.network.videos] &= self._offered
        return is_nameable

    @cached_property
    def is_unviewed(self) -> np.ndarray:
        """(videos + 1,): whether others have views and it has none. The last is for no video."""
        learners = self.of_videos.learners
        return np.append((learners == 0) & learners.any(), False)

    @cached_property
    def nameable_concepts(self) -> sparse.csr_array:
        """(items, concepts): the concepts of each nameable item."""
        return scale_rows(self.network.item_concepts, self.is_nameable)

    @cached_property
    def course_order(self) -> CourseOrder:
        return CourseOrder(self.network, self.is_nameable)

    @cached_property
    def withdrawals(self) -> np.ndarray:
        """Each enrolment that was left, as learner x courses + course; then a larger number."""
        dataset = self.network.dataset
        enrollments = dataset.tables.get("enrollments")
        if enrollments is None or "left" not in enrollments:
            return np.array([_BEYOND])
        learner = dataset.indices("enrollments", "user_id").astype(np.int64)
        pairs = learner * self.network.courses + dataset.indices("enrollments", "course_id")
        return np.unique(np.append(pairs[enrollments["left"].notna().to_numpy()], _BEYOND))

    @cached_property
    def needs(self) -> sparse.csr_array:
        """(concepts, concepts): one where the row has the column as a prerequisite."""
        pairs = binary(self.network.dataset.counts("prerequisites").T)
        return binary(pairs > sparse.eye_array(self.network.concepts))

    @cached_property
    def needed_by(self) -> sparse.csr_array:
        return binary(self.needs.T)
