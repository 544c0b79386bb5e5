"""Splitting the default model's scores into their parts."""

from collections.abc import Callable

import numpy as np

from ackrec.recommending.models.default.counts import PRIORS
from ackrec.recommending.models.default.kernel_types import ABSENT
from ackrec.recommending.models.default.settings import AckrecSettings
from ackrec.recommending.models.default.sources import StoredSources, custom_wording, score_parts
from ackrec.recommending.models.default.stored_net import NetOutput
from ackrec.recommending.reasons import WordedExplanation
from ackrec.recommending.reasons.meanings import Meanings


class Explainer:
    """Gives each part's contribution to a score, and the item and course behind the strongest."""

    def __init__(
        self, sources: StoredSources, vectors: np.ndarray, settings: AckrecSettings
    ) -> None:
        self._parts = score_parts(sources)
        self._wording = custom_wording(sources)
        self._vectors = vectors
        # The columns of a vector hold the parts `profile`, `network` and `popularity` in turn.
        start, end = settings.factors + settings.dim, self._vectors.shape[1] - PRIORS
        self._part_starts = [0, start, end]

    def __call__(
        self,
        output: NetOutput,
        origins: Callable[..., np.ndarray],
        query: np.ndarray,
        concept: np.ndarray,
    ) -> WordedExplanation:
        """Explain the (query, concept) cells of one scored batch, given the finder's `origins`."""
        matches = output.candidates[query] == concept[:, None]
        place, is_candidate = matches.argmax(axis=1), matches.any(axis=1)
        strengths = output.strengths[query, place] * is_candidate[:, None]
        weights = output.weights[query, place] * (strengths > 0)
        products = output.learners[query] * self._vectors[concept]
        dense = np.add.reduceat(products, self._part_starts, axis=1)
        contributions = np.hstack([weights * strengths, dense])

        largest = Meanings(self._parts, contributions, self._wording).leading_parts()
        is_source = largest < strengths.shape[1]
        has_share = is_source & (strengths[np.arange(len(query)), largest * is_source] > 0)
        item, course = origins(query, concept, np.where(has_share, largest, ABSENT))

        attention = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
        attention = np.hstack([attention, np.full_like(dense, np.nan)])
        return WordedExplanation(
            self._parts, contributions, attention, item, course, wording=self._wording
        )
