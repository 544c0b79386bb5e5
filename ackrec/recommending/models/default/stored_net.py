"""Scoring with a trained net. It needs no torch, and runs on the CPU."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from ackrec.formulas import on_numpy
from ackrec.recommending.models.default.counts import PRIORS
from ackrec.recommending.models.default.graph import FEATURES
from ackrec.recommending.models.default.kernel_types import Candidates
from ackrec.recommending.models.default.net import PREFIX, AckrecNet, Bag
from ackrec.recommending.models.default.settings import AckrecSettings

_CELLS_PER_PASS = 3_072  # of queries x candidates, so that the attention's arrays stay in the cache


class NetOutput(NamedTuple):
    """What the scores of some queries are made of."""

    learners: np.ndarray  # the learners' side of `EncodedConcepts.vectors`
    candidates: np.ndarray  # (queries, candidates) concepts
    weights: np.ndarray  # (queries, candidates, sources)
    strengths: np.ndarray  # (queries, candidates, sources); times `weights`, the contributions
    added: np.ndarray  # (queries, candidates) the sum of the contributions


class ConceptColumns:
    """Every concept as a column of scores, laid out so that a query reads little memory.

    The `unit_features` part of a vector is zero if anyone has met the concept, as for nearly all.
    """

    def __init__(self, vectors: np.ndarray) -> None:
        self._is_feature = np.zeros(vectors.shape[1], bool)
        self._is_feature[-FEATURES - PRIORS : -PRIORS] = True
        features = vectors[:, -FEATURES - PRIORS : -PRIORS]
        self._unmet = np.flatnonzero(features.any(axis=1))
        # With concepts along the rows of memory, one query takes a third of the time.
        self._common = np.ascontiguousarray(vectors.T[~self._is_feature])
        self._features = np.ascontiguousarray(features[self._unmet].T)

    def products(self, learners: np.ndarray) -> np.ndarray:
        """(queries, concepts) inner products with `EncodedConcepts.vectors`."""
        learners = learners.astype(self._common.dtype, copy=False)
        products = learners.compress(~self._is_feature, axis=1) @ self._common
        if len(self._unmet):
            features = learners[:, -FEATURES - PRIORS : -PRIORS]
            _add_to_cells(products, self._unmet[None], features @ self._features)
        return products


class StoredNet:
    """The net of a model's `learned` arrays, in float64 so that no batch changes a score."""

    def __init__(
        self, learned: dict[str, np.ndarray], propagated: np.ndarray, settings: AckrecSettings
    ) -> None:
        self.net = AckrecNet(on_numpy, on_numpy.StoredLayer(learned, PREFIX), settings)
        inputs = propagated, learned["priors"]
        self.concepts = self.net.concepts(*(part.astype(np.float64) for part in inputs))

    def __call__(self, candidates: Candidates, bags: Sequence[Bag]) -> NetOutput:
        net, concepts, found = self.net, self.concepts, candidates.concepts
        candidates = Candidates(found, *(part.astype(np.float64) for part in candidates[1:]))
        context = net.context(candidates)
        learners = net.learners(bags, concepts, context)
        products = _cell_products(learners, concepts.vectors, found)
        weights, strengths = np.empty((2, *candidates.shares.shape))
        size = max(_CELLS_PER_PASS // found.shape[1], 1)
        for start in range(0, len(found), size):
            rows = slice(start, start + size)
            some = Candidates(*(part[rows] for part in candidates))
            weights[rows], strengths[rows] = net.evidence(
                some, concepts, context[rows], products[rows]
            )
        return NetOutput(learners, found, weights, strengths, np.vecdot(weights, strengths))

    def scores(self, output: NetOutput) -> np.ndarray:
        """(queries, concepts) in float32."""
        scores = self._columns.products(output.learners)
        _add_to_cells(scores, output.candidates, output.added)
        return scores.astype(np.float32)

    @cached_property
    def _columns(self) -> ConceptColumns:
        return ConceptColumns(self.concepts.vectors)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _cell_products(learners: np.ndarray, vectors: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    """Each learner's inner products with the vectors of their own (queries, n) `concepts`."""
    products = np.empty(concepts.shape)
    for query, learner in enumerate(learners):
        for place, concept in enumerate(concepts[query]):
            vector, total = vectors[concept], 0.0
            for at in range(len(learner)):
                total += learner[at] * vector[at]
            products[query, place] = total
    return products


@numba.njit(cache=True, nogil=True)
def _add_to_cells(scores: np.ndarray, columns: np.ndarray, amounts: np.ndarray) -> None:
    """Add (queries, n) amounts in the (queries or 1, n) columns, which may repeat."""
    for query in range(len(scores)):
        for place, column in enumerate(columns[query % len(columns)]):
            scores[query, column] += amounts[query, place]
