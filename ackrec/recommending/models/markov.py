"""A Markov chain over videos and clicks: what other learners did soon after the last one."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from ackrec import settings
from ackrec.recommending.models.base import FitContext
from ackrec.recommending.models.neighbour_model import NeighbourModel
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import (
    canonical,
    row_means,
    sparse_to_arrays,
    top_per_row,
)
from data_pipeline.graph.timeline import Timeline
from data_pipeline.graph.transitions import Transitions

_LEAST_WEIGHT = 1e-4  # of an earlier moment that still counts


class Markov(NeighbourModel):
    class Settings(settings.Settings):
        window: int = Field(5, ge=1, le=100)  # how many later moments count as following
        decay: float = Field(0.3, ge=0, le=1)  # per moment in between
        memory: float = Field(0.0, ge=0, le=1)  # per moment back; 0 reads only the last
        neighbours: int = Field(1000, ge=1)  # concepts kept per video or clicked concept
        popularity: float = Field(1e-4, ge=0)

    reason = "next"
    ranks_videos = True
    search_space: ClassVar[dict[str, list[Any]]] = {
        "window": [1, 5, 20],
        "decay": [0.1, 0.3, 0.6, 0.8, 0.95],
        "memory": [0.0, 0.1, 0.3, 0.6, 0.8],
        "popularity": [1e-4, 1e-2, 0.03, 0.1],
    }

    def fit(self, fit_context: FitContext) -> None:
        network, chosen = self.network, self.settings
        follows = decayed_transitions(
            network.ordinary_activity, network.items, chosen.window, chosen.decay
        )
        votes = top_per_row(row_means(follows) @ network.item_concepts, chosen.neighbours)
        self.learned = sparse_to_arrays("votes", votes)

    def history_weights(self, histories: Histories) -> sparse.csr_array:
        weights = self.settings.memory**histories.activity.age
        weights[weights < _LEAST_WEIGHT] = 0
        return row_means(histories.activity.matrix(self.network.items, weights))


def decayed_transitions(
    activity: Timeline, items: int, window: int, decay: float
) -> sparse.csr_array:
    """(items, items): how often one follows another, weighted by decay^(moments in between)."""
    transitions = Transitions(activity, items, distinct=True)
    follows = sparse.csr_array((items, items), dtype=np.float32)
    for gap in range(1, min(window if decay else 1, activity.age.max(initial=0)) + 1):
        follows += transitions.at_gap(gap, decay ** (gap - 1))
    return canonical(follows)
