"""Scoring with a trained net. It needs no torch, and runs on the CPU."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from ackrec.formulas import on_numpy
from ackrec.recommending.models.default.bags import Bag
from ackrec.recommending.models.default.counts import PRIORS
from ackrec.recommending.models.default.graph import FEATURES
from ackrec.recommending.models.default.kernel_types import Candidates
from ackrec.recommending.models.default.net import PREFIX, AckrecNet
from ackrec.recommending.models.default.settings import AckrecSettings

_FEATURE_PART = slice(-FEATURES - PRIORS, -PRIORS)  # of a vector
_CELLS_PER_PASS = 6_144  # of queries x candidates, so that the attention's arrays stay in the cache
# How far a float32 score may be off, as a share of the most that its terms can add up to. It is
# 2,048 roundings: an inner product can lose one for each term, and real scores lose about two.
_ROUGHNESS = 2.0**-13


class EncodedQueries(NamedTuple):
    """The learners' side of some queries."""

    candidates: Candidates
    context: np.ndarray
    learners: np.ndarray  # for products with `EncodedConcepts.vectors`


class CellParts(NamedTuple):
    """What the scores of some (query, concept) cells are made of."""

    weights: np.ndarray  # (cells, sources)
    strengths: np.ndarray  # (cells, sources); times `weights`, the contributions
    products: np.ndarray  # (cells, 3) the inner product, in the parts of `DENSE_PARTS`


class ConceptColumns:
    """Every concept as a column of scores, laid out so that a query reads little memory.

    The `unit_features` part of a vector is zero if anyone has met the concept, as for nearly all.
    """

    def __init__(self, vectors: np.ndarray, dtype: type = np.float64) -> None:
        self._kept = np.delete(np.arange(vectors.shape[1]), _FEATURE_PART)
        features = vectors[:, _FEATURE_PART]
        self._unmet = np.flatnonzero(features.any(axis=1))
        # With concepts along the rows of memory, one query takes a third of the time.
        self._common: np.ndarray = np.ascontiguousarray(vectors.take(self._kept, axis=1).T, dtype)
        self._features: np.ndarray = np.ascontiguousarray(features[self._unmet].T, dtype)

    def products(self, learners: np.ndarray) -> np.ndarray:
        """(queries, concepts) inner products with `EncodedConcepts.vectors`."""
        learners = learners.astype(self._common.dtype, copy=False)
        products = learners.take(self._kept, axis=1) @ self._common
        if len(self._unmet):
            features = learners[:, _FEATURE_PART]
            _add_to_cells(products, self._unmet[None], features @ self._features)
        return products


class StoredNet:
    """The net of a model's `learned` arrays.

    It works in float64, and a score is rounded to float32, so that no batch changes one.
    """

    def __init__(
        self, learned: dict[str, np.ndarray], propagated: np.ndarray, settings: AckrecSettings
    ) -> None:
        self._nets: dict[type, AckrecNet] = {
            dtype: AckrecNet(on_numpy, on_numpy.StoredLayer(learned, PREFIX, dtype), settings)
            for dtype in (np.float32, np.float64)
        }
        self._priors: dict[type, np.ndarray] = {
            dtype: learned["priors"].astype(dtype) for dtype in self._nets
        }
        self._columns: dict[type, ConceptColumns] = {}
        self.net = self._nets[np.float64]
        self.concepts = self.net.concepts(propagated.astype(np.float64), self._priors[np.float64])
        vectors = self.concepts.vectors
        self._longest = np.sqrt(np.vecdot(vectors, vectors).max())
        # The columns of a vector hold the parts `profile`, `network` and `popularity` in turn.
        width = vectors.shape[1]
        self._edges = np.array([0, settings.factors + settings.dim, width - PRIORS, width])

    def encoded(self, candidates: Candidates, bags: Sequence[Bag]) -> EncodedQueries:
        per_query = (candidates.totals, candidates.learner_features)
        context = self.net.context(*(part.astype(np.float64) for part in per_query))
        learners = self.net.learners(bags, self.concepts, context)
        # Compiled code trusts these shapes, and the weights may come from a file.
        if not learners.shape[1] == self._edges[-1] > self._edges[1] + PRIORS:
            raise ValueError("The stored weights do not fit together.")
        return EncodedQueries(candidates, context, learners)

    def scores(self, queries: EncodedQueries) -> np.ndarray:
        """(queries, concepts) in float32."""
        return self._scores(queries, np.float64)[0].astype(np.float32)

    def rough_scores(self, queries: EncodedQueries) -> tuple[np.ndarray, np.ndarray]:
        """As `scores`, but worked out in float32; and how far each query's may be off."""
        scores, added = self._scores(queries, np.float32)
        lengths = np.sqrt(np.vecdot(queries.learners, queries.learners))
        return scores, _ROUGHNESS * (lengths * self._longest + added.max(axis=1))

    def parts(self, queries: EncodedQueries, query: np.ndarray, concept: np.ndarray) -> CellParts:
        """The parts of some cells, which sum to their `scores`."""
        (found, shares, totals, _), vectors = queries.candidates, self.concepts.vectors
        cells = query.astype(np.int64), concept.astype(np.int64)
        products = _products_in_parts(queries.learners, vectors, *cells, self._edges)
        weights, strengths = self.net.evidence(
            _shares_of(found, shares, *cells)[:, None],
            totals[query].astype(np.float64),
            self.concepts.priors[concept, None],
            products.sum(axis=1, keepdims=True),
            queries.context[query],
        )
        return CellParts(weights[:, 0], strengths[:, 0], products)

    def _scores(self, queries: EncodedQueries, dtype: type) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and what the sources add to the (queries, candidates) among them."""
        if dtype not in self._columns:
            self._columns[dtype] = ConceptColumns(self.concepts.vectors, dtype)
        scores = self._columns[dtype].products(queries.learners)
        found, shares, totals, _ = queries.candidates
        products = scores[np.arange(len(found))[:, None], found]
        added, size = np.empty_like(products), max(_CELLS_PER_PASS // found.shape[1], 1)
        for start in range(0, len(found), size):
            rows = slice(start, start + size)
            weights, strengths = self._nets[dtype].evidence(
                shares[rows].astype(dtype, copy=False),
                totals[rows].astype(dtype, copy=False),
                self._priors[dtype].take(found[rows], axis=0),
                products[rows],
                queries.context[rows].astype(dtype, copy=False),
            )
            added[rows] = (weights * strengths) @ np.ones(shares.shape[2], dtype)
        _add_to_cells(scores, found, added)
        return scores, added


@numba.njit(cache=True, nogil=True)
def _shares_of(
    found: np.ndarray, shares: np.ndarray, query: np.ndarray, concept: np.ndarray
) -> np.ndarray:
    """(cells, sources): each cell's shares, which are zero unless it is a candidate."""
    of_cells = np.zeros((len(query), shares.shape[2]))
    for cell in range(len(query)):
        for place, candidate in enumerate(found[query[cell]]):
            if candidate == concept[cell]:
                for source in range(shares.shape[2]):
                    of_cells[cell, source] = shares[query[cell], place, source]
                break
    return of_cells


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})
def _products_in_parts(
    learners: np.ndarray,
    vectors: np.ndarray,
    query: np.ndarray,
    concept: np.ndarray,
    edges: np.ndarray,
) -> np.ndarray:
    """(cells, parts): each cell's inner product between one of the `edges` and the next."""
    products = np.empty((len(query), len(edges) - 1))
    for cell in range(len(query)):
        learner, vector = learners[query[cell]], vectors[concept[cell]]
        for part in range(len(edges) - 1):
            total = 0.0
            for at in range(np.uint64(edges[part]), np.uint64(edges[part + 1])):
                total += learner[at] * vector[at]
            products[cell, part] = total
    return products


@numba.njit(cache=True, nogil=True)
def _add_to_cells(scores: np.ndarray, columns: np.ndarray, amounts: np.ndarray) -> None:
    """Add (queries, n) amounts in the (queries or 1, n) columns, which may repeat."""
    for query in range(len(scores)):
        for place, column in enumerate(columns[query % len(columns)]):
            scores[query, column] += amounts[query, place]
