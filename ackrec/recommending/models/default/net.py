"""The trained part: an inductive factorisation, and attention over the sources."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

from ackrec.formulas import Array, Layer
from ackrec.formulas.layers import attended, concatenated, concept_side, learner_side
from ackrec.recommending.models.default.bags import CONCEPT_BAG, FACTOR_BAG, METAPATH_BAGS
from ackrec.recommending.models.default.counts import Priors
from ackrec.recommending.models.default.settings import AckrecSettings

Bag = Sequence[Array]  # as in `bags`, or as tensors
PREFIX = "net."  # of the weights, among a model's arrays
WEIGHT_SCALE = 4.0


class EncodedConcepts(NamedTuple):
    """The concept side, which is the same for every query."""

    vectors: Array  # (concepts, factors + 2 dim + FEATURES + PRIORS)
    embeddings: Array  # (concepts, dim), from the GCN
    unit_features: Array  # (concepts, FEATURES), of unit length
    priors: Array  # (concepts, PRIORS)
    attention: Array | None  # (metapaths, concepts)
    is_met: Array  # (concepts, 1) whether anyone has met each


class AckrecNet:
    """Scores concepts by an inner product, plus each source's weighted evidence for candidates.

    Args:
        ops: The operations on tensors, for training, or on arrays. See `ackrec.formulas`.
        weights: A `NetWeights`, or the same as it was stored.
        settings: The model's.
    """

    def __init__(self, ops: ModuleType, weights: Layer, settings: AckrecSettings) -> None:
        self.ops, self.weights, self.settings = ops, weights, settings
        self._fused = concatenated if settings.variant == "c" else attended

    def concepts(self, propagated: Array, priors: Array) -> EncodedConcepts:
        """Encode every concept, by a GCN layer per metapath with a skip connection."""
        ops, encoder, head = self.ops, self.weights.encoder, self.weights.head
        weighted = propagated @ encoder.weights  # (1 + metapaths, concepts, dim)
        along_metapaths = list(ops.relu_(weighted[1:] + weighted[0]))
        embeddings, attention = self._fused(ops, encoder.fusion, along_metapaths)
        embeddings = embeddings - embeddings.mean(0)
        unit_features = ops.unit_rows(propagated.sum(0))
        is_met = priors[:, Priors._fields.index("is_met"), None]
        uses_network = float("network" not in self.settings.without)
        uses_profile = float("profile" not in self.settings.without)
        # A concept that nobody has met was only ever a negative, so its trained vector is useless.
        # It is scored by its cosine with the learner's concepts, in the propagated features.
        trained = concept_side(
            ops, head, embeddings * (is_met * uses_network), is_met * uses_profile
        )
        untrained = unit_features * ((1 - is_met) * uses_network)
        vectors = ops.cat([trained, untrained, priors], 1)
        return EncodedConcepts(vectors, embeddings, unit_features, priors, attention, is_met)

    def context(self, totals: Array, learner_features: Array) -> Array:
        """(queries, hidden): each learner's features and the sources' totals, encoded."""
        features = [learner_features, self._log_scaled(totals, 100)]
        return self.ops.relu_(self._linear(self.weights.habits[0], self.ops.cat(features, 1)))

    def embed_learners(self, bags: Sequence[Bag]) -> tuple[Array, Array | None]:
        """The learners' embeddings, and their (metapaths, queries) attention."""
        ops, nodes = self.ops, self.weights.hop_nodes
        middles = [ops.pooled(bag, nodes[at]) for at, bag in enumerate(bags[METAPATH_BAGS:])]
        return self._fused(ops, self.weights.fusion, middles)

    def learners(
        self, bags: Sequence[Bag], concepts: EncodedConcepts, context: Array, dropout: Layer = None
    ) -> Array:
        """The learners' side of `EncodedConcepts.vectors`."""
        ops, weights = self.ops, self.weights
        factors = ops.pooled(bags[FACTOR_BAG], weights.item_factors)
        traits = self._linear(weights.traits, ops.pooled(bags[CONCEPT_BAG], concepts.embeddings))
        vectors = learner_side(ops, weights.head, factors, self.embed_learners(bags)[0], traits)
        if dropout is not None:
            vectors = dropout(vectors)
        uses_popularity = "popularity" not in self.settings.without
        priors = self._linear(weights.prior_weights, context) * uses_popularity
        features = ops.unit_rows(ops.pooled(bags[CONCEPT_BAG], concepts.unit_features))
        weight = ops.softplus(self._linear(weights.likeness_weight, context)) * WEIGHT_SCALE
        return ops.cat([vectors, features * weight, priors], 1)

    def evidence(
        self, shares: Array, totals: Array, priors: Array, products: Array, context: Array
    ) -> tuple[Array, Array]:
        """Each source's weight and strength, whose product it adds to a candidate's score.

        Args:
            shares: (queries, candidates, sources), as both results are.
            totals: (queries, sources).
            priors: (queries, candidates, PRIORS).
            products: (queries, candidates) inner products.
            context: (queries, hidden).
        """
        ops, layers = self.ops, self.weights.path_attention
        strengths = self._log_scaled(shares, 1_000)
        if "attention" in self.settings.without:
            logits = ops.broadcast_to(layers.gates.bias, strengths.shape)
        else:
            amounts = ops.sqrt(shares * totals[:, None]) * 2
            cells = ops.cat([strengths, amounts, priors, products[:, :, None] / 3], 2)
            hidden = ops.linear(cells, layers.of_cell.weight)
            hidden = ops.relu_(hidden + self._linear(layers.of_query, context)[:, None])
            logits = self._linear(layers.gates, ops.relu_(self._linear(layers.middle, hidden)))
        return ops.softplus(logits) * WEIGHT_SCALE, strengths

    def _linear(self, layer: Layer, values: Array) -> Array:
        return self.ops.linear(values, layer.weight, layer.bias)

    def _log_scaled(self, values: Array, steepness: float) -> Array:
        """A logarithm that takes 0 to 0 and 1 to 1."""
        return self.ops.log1p_(values * steepness) / math.log1p(steepness)
