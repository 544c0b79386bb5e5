"""A model's input: the views, clicks and enrollments of some learners."""

from dataclasses import dataclass, replace

import numpy as np

from data_pipeline.graph.timeline import Timeline


@dataclass(frozen=True)
class Histories:
    """One history per query.

    An *item* of `activity` is a video or a clicked concept: see `Network.item_of_concept`.
    An item of `enrollments` is a course's index.
    """

    learner: np.ndarray  # (queries,) index in the training data, or -1
    activity: Timeline
    enrollments: Timeline

    def __len__(self) -> int:
        return len(self.learner)

    def without_enrollments(self) -> "Histories":
        """The same histories, with their activity alone."""
        return replace(self, enrollments=Timeline.empty(len(self)))

    def select(self, queries: np.ndarray, before: np.ndarray | None = None) -> "Histories":
        """Copies of some histories (-1 gives an empty one), each cut off before a time."""
        return Histories(
            np.where(queries < 0, -1, self.learner[queries]),
            self.activity.select(queries, before),
            self.enrollments.select(queries, before),
        )
