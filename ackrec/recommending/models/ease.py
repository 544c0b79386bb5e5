"""EASE (Steck 2019): a ridge regression of each concept on the others."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy.linalg
from pydantic import Field

from ackrec import settings
from ackrec.recommending.models.base import FitContext, Model
from ackrec.recommending.models.neighbourhoods import Neighbourhoods, PairTable, require_pair_table
from data_pipeline.base.messages import InputError
from data_pipeline.graph.histories import Histories

_FLOAT32_CONDITION = 1e4


class Ease(Model):
    class Settings(settings.Settings):
        l2: float = Field(200.0, gt=0)
        neighbours: int = Field(4096, ge=2)  # concepts that each is regressed on

    reason = "together"
    ranks_videos = True
    search_space: ClassVar[dict[str, list[Any]]] = {"l2": [20, 50, 100, 200, 500, 2000]}

    def check_data(self) -> None:
        require_pair_table(self.network.concepts, self.settings.neighbours)

    def fit(self, fit_context: FitContext) -> None:
        learners = self.network.relation("K", "U")
        near = Neighbourhoods.of(learners, self.settings.neighbours)
        weights = np.empty((near.neighbours.shape[1], self.network.concepts), np.float32)
        for neighbours, targets in near:
            gram = (learners[neighbours] @ learners[neighbours].T).toarray()
            own = np.searchsorted(neighbours, targets)
            weights[:, targets] = ease_weights(gram, self.settings.l2)[:, own]
        self.learned = near.to_arrays() | {"weights": weights}

    @cached_property
    def _weights(self) -> PairTable:
        near = Neighbourhoods.from_arrays(self.learned, self.network.concepts)
        return PairTable(near, self.learned["weights"])

    def score(self, histories: Histories) -> np.ndarray:
        return self._weights.summed(self.network.met(histories))


def ease_weights(gram: np.ndarray, l2: float) -> np.ndarray:
    """The closed-form (neighbours, targets) weights, with a zero diagonal."""
    # The trace over l2 bounds the condition number, and so what rounding can do.
    gram = gram.astype(np.float32 if gram.trace() < _FLOAT32_CONDITION * l2 else np.float64)
    gram[np.diag_indices_from(gram)] += l2
    try:
        # The transpose is the same matrix, in the order that LAPACK can overwrite.
        weights = scipy.linalg.inv(gram.T, overwrite_a=True, assume_a="pos")
    except np.linalg.LinAlgError as error:
        raise InputError(f"ease has no solution with l2 = {l2:g}. Raise that setting.") from error
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return weights
