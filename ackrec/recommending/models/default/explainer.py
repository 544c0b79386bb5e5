"""Splitting the default model's scores into their parts."""

from collections.abc import Callable

import numpy as np

from ackrec.recommending.models.default.kernel_types import ABSENT
from ackrec.recommending.models.default.sources import StoredSources, custom_wording, score_parts
from ackrec.recommending.models.default.stored_net import CellParts
from ackrec.recommending.reasons import WordedExplanation
from ackrec.recommending.reasons.meanings import Meanings


class Explainer:
    """Gives each part's contribution to a score, and the item and course behind the strongest."""

    def __init__(self, sources: StoredSources) -> None:
        self._parts = score_parts(sources)
        self._wording = custom_wording(sources)

    def __call__(
        self,
        parts_of: Callable[..., CellParts],
        origins_of: Callable[..., np.ndarray],
        query: np.ndarray,
        concept: np.ndarray,
    ) -> WordedExplanation:
        """Explain (query, concept) cells, given a batch's `parts` and `origins`."""
        weights, strengths, products = parts_of(query, concept)
        sources = strengths.shape[1]
        weights *= strengths > 0
        contributions = np.concatenate([weights * strengths, products], axis=1)

        largest = Meanings(self._parts, contributions, self._wording).leading_parts()
        has_share = (largest < sources) & (contributions[np.arange(len(query)), largest] > 0)
        item, course = origins_of(query, concept, np.where(has_share, largest, ABSENT))

        attention = np.full_like(contributions, np.nan)
        attention[:, :sources] = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
        return WordedExplanation(
            self._parts, contributions, attention, item, course, wording=self._wording
        )
