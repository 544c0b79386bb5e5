"""EASE (Steck 2019): a ridge regression of each concept on all the others."""

from typing import Any, ClassVar

import numpy as np
import scipy.linalg
from pydantic import Field

from ackrec import settings
from ackrec.recommending.models.base import Lesson, Model
from data_pipeline.histories import Histories
from data_pipeline.memory import require_memory

_BYTES_PER_PAIR = 28  # the sparse and dense Gram matrices, then the inverse and the weights


class Ease(Model):
    class Settings(settings.Settings):
        l2: float = Field(200.0, gt=0)

    path = "together"
    search_space: ClassVar[dict[str, list[Any]]] = {"l2": [20, 50, 100, 200, 500, 2000]}

    def check(self) -> None:
        concepts = self.network.concepts
        require_memory(
            concepts**2 * _BYTES_PER_PAIR, f"ease on {concepts:,} concepts", "Use another model."
        )

    def fit(self, lesson: Lesson) -> None:
        self.learned["weights"] = ease_weights(
            (self.network.relation("K", "U") @ self.network.relation("U", "K")).toarray(),
            self.settings.l2,
        )

    def score(self, histories: Histories) -> np.ndarray:
        return self.network.met(histories) @ self.learned["weights"]


def ease_weights(gram: np.ndarray, l2: float) -> np.ndarray:
    """The closed-form (sources, targets) weights, with a zero diagonal."""
    gram = gram.astype(np.float64)
    gram[np.diag_indices_from(gram)] += l2
    weights = scipy.linalg.inv(gram, overwrite_a=True)
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return np.ascontiguousarray(weights, np.float32)
