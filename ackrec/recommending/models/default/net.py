"""The trained part: an inductive factorisation, and attention over the sources."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ackrec.nn import ExtendedFactorisation
from ackrec.nn.attention import metapath_fusion
from ackrec.nn.sparse import pooled
from ackrec.recommending.models.default.counts import PRIORS, Priors
from ackrec.recommending.models.default.graph import (
    CONCEPT_BAG,
    FACTOR_BAG,
    FEATURES,
    METAPATH_BAGS,
)
from ackrec.recommending.models.default.kernel_types import LEARNER_FEATURE_COUNT
from ackrec.recommending.models.default.sampled_softmax import SampledSoftmax
from ackrec.recommending.models.default.settings import AckrecSettings
from ackrec.recommending.models.default.sources import StoredSources

Bag = Sequence[Tensor]  # nodes, offsets, weights
_INITIAL_STD = 0.05
_INITIAL_TRAITS = 0.1
_WEIGHT_SCALE = 4.0


class EncodedConcepts(NamedTuple):
    """The concept side, which is the same for every query."""

    vectors: Tensor  # (concepts, factors + 2 dim + FEATURES + PRIORS)
    embeddings: Tensor  # (concepts, dim), from the GCN
    unit_features: Tensor  # (concepts, FEATURES), of unit length
    priors: Tensor  # (concepts, PRIORS)
    attention: Tensor | None  # (metapaths, concepts)
    is_met: Tensor  # (concepts, 1) whether anyone has met each


class ConceptColumns:
    """Every concept as a column of scores, laid out so that a query reads little memory.

    The `unit_features` part of a vector is zero if anyone has met the concept, as for nearly all.
    """

    def __init__(self, vectors: Tensor) -> None:
        common, unit_features = self._parts(vectors)
        self._unmet = unit_features.any(dim=1).nonzero()[:, 0]
        # With concepts along the rows of memory, one query takes a third of the time.
        self._common, self._unit_features = (
            part.T.contiguous() for part in (common, unit_features[self._unmet])
        )

    def scores(self, learners: Tensor) -> Tensor:
        """(queries, concepts) inner products with `EncodedConcepts.vectors`."""
        common, unit_features = self._parts(learners)
        columns = self._unmet.expand(len(learners), -1)
        return (common @ self._common).scatter_add_(1, columns, unit_features @ self._unit_features)

    @staticmethod
    def _parts(vectors: Tensor) -> tuple[Tensor, Tensor]:
        trained, unit_features, priors = vectors.tensor_split([-FEATURES - PRIORS, -PRIORS], dim=1)
        return torch.cat([trained, priors], dim=1), unit_features


class QueryTensors(NamedTuple):
    """The fields of `Candidates`, and the bags of `HistoryBags`, as tensors."""

    candidates: Tensor
    shares: Tensor
    totals: Tensor
    learner_features: Tensor
    bags: Sequence[Bag]


class NetOutput(NamedTuple):
    """The scores, and what is needed to explain them."""

    scores: Tensor  # (queries, concepts)
    learners: Tensor  # the learners' side of `EncodedConcepts.vectors`
    weights: Tensor  # (queries, candidates, sources)
    strengths: Tensor  # (queries, candidates, sources); times `weights`, the contributions


class ConceptEncoder(nn.Module):
    """A GCN layer per metapath over precomputed propagation, with a skip connection."""

    def __init__(self, metapaths: int, settings: AckrecSettings) -> None:
        super().__init__()
        shape = 1 + metapaths, FEATURES, settings.dim
        self.weights = nn.Parameter(torch.randn(shape) * FEATURES**-0.5)
        self.fusion = metapath_fusion(metapaths, settings.dim, concatenate=settings.variant == "c")

    def forward(self, propagated: Tensor) -> tuple[Tensor, Tensor | None]:
        weighted = torch.bmm(propagated, self.weights)  # (1 + metapaths, concepts, dim)
        embeddings, attention = self.fusion((weighted[1:] + weighted[0]).relu().unbind())
        return embeddings - embeddings.mean(dim=0), attention


class SourceAttention(nn.Module):
    """How much each source counts, for one learner and one concept."""

    def __init__(self, sources: StoredSources, hidden: int, is_learned: bool) -> None:
        super().__init__()
        self.is_learned = is_learned
        self.of_cell = nn.Linear(2 * len(sources) + PRIORS + 1, hidden, bias=False)
        self.of_query = nn.Linear(hidden, hidden)
        self.middle = nn.Linear(hidden, hidden)
        self.gates = nn.Linear(hidden, len(sources))
        initial = torch.tensor([source.initial_weight for source in sources])
        with torch.no_grad():
            self.gates.weight.zero_()
            self.gates.bias.copy_((initial / _WEIGHT_SCALE).expm1().log())

    def forward(self, cells: Tensor, query: Tensor) -> Tensor:
        """(queries, candidates, features), (queries, hidden) -> (queries, candidates, sources)."""
        logits = self.gates.bias.expand(*cells.shape[:2], -1)
        if self.is_learned:
            hidden = (self.of_cell(cells) + self.of_query(query)[:, None]).relu_()
            logits = self.gates(self.middle(hidden).relu_())
        return functional.softplus(logits) * _WEIGHT_SCALE


class AckrecNet(nn.Module):
    """Scores concepts by an inner product, plus each source's weighted evidence for candidates.

    `widths` is the number of nodes in each bag of a history. The names of the layers are those
    of the arrays in a model file, so they cannot change.
    """

    def __init__(
        self,
        sources: StoredSources,
        widths: Sequence[int],
        concept_metapaths: int,
        settings: AckrecSettings,
    ) -> None:
        super().__init__()
        self.sources = sources
        dim, hidden, self.settings = settings.dim, settings.hidden, settings
        self.encoder = ConceptEncoder(concept_metapaths, settings)
        self.head = ExtendedFactorisation(widths[CONCEPT_BAG], settings.factors, dim, _INITIAL_STD)
        self.item_factors = nn.Parameter(
            torch.randn(widths[FACTOR_BAG], settings.factors) * _INITIAL_STD
        )
        self.hop_nodes = nn.ParameterList(
            torch.randn(n, dim) * _INITIAL_STD for n in widths[METAPATH_BAGS:]
        )
        self.fusion = metapath_fusion(len(self.hop_nodes), dim, concatenate=settings.variant == "c")
        self.traits = nn.Linear(dim, dim)
        # Encodes the learner's features and the sources' totals as a context vector.
        self.habits = nn.Sequential(
            nn.Linear(LEARNER_FEATURE_COUNT + len(sources), hidden), nn.ReLU()
        )
        self.prior_weights = nn.Linear(hidden, PRIORS)
        self.likeness_weight = nn.Linear(hidden, 1)
        self.path_attention = SourceAttention(sources, hidden, "attention" not in settings.without)
        with torch.no_grad():
            for layer in (self.traits, self.prior_weights, self.likeness_weight):
                layer.weight.zero_()
                layer.bias.zero_()
            self.prior_weights.bias[Priors._fields.index("learners")] = 0.5
            # At first a concept suits a learner if it resembles what they met.
            self.traits.weight.diagonal().fill_(_INITIAL_TRAITS)

    def node_parameters(self) -> list[nn.Parameter]:
        """The parameters that belong to one node each, and so can memorise."""
        head = self.head
        return [self.item_factors, *self.hop_nodes, head.concept_factors, head.concept_traits]

    @torch.no_grad()
    def scale_network_part(self, factor: float) -> None:
        """Multiply the part `network` by about `factor`, which is above 0 and at most 1."""
        self.traits.weight.mul_(factor)
        self.traits.bias.mul_(factor)
        self.likeness_weight.bias.add_(math.log(factor))

    def concepts(self, propagated: Tensor, priors: Tensor) -> EncodedConcepts:
        """Encode every concept, from its propagated features and its priors."""
        embeddings, attention = self.encoder(propagated)
        unit_features = functional.normalize(propagated.sum(dim=0), dim=1)
        is_met = priors[:, Priors._fields.index("is_met"), None]
        uses_network = float("network" not in self.settings.without)
        uses_profile = float("profile" not in self.settings.without)
        # A concept that nobody has met was only ever a negative, so its trained vector is useless.
        # It is scored by its cosine with the learner's concepts, in the propagated features.
        trained = self.head.concepts(embeddings * (is_met * uses_network), is_met * uses_profile)
        untrained = unit_features * ((1 - is_met) * uses_network)
        vectors = torch.cat([trained, untrained, priors], dim=1)
        return EncodedConcepts(vectors, embeddings, unit_features, priors, attention, is_met)

    def forward(
        self,
        queries: QueryTensors,
        concepts: EncodedConcepts,
        layout: SampledSoftmax | ConceptColumns,
    ) -> NetOutput:
        """Score the columns of a training batch, or every concept."""
        totals = _log_scaled(queries.totals, 100)
        context = self.habits(torch.cat([queries.learner_features, totals], dim=1))
        vectors = self._learners(queries.bags, concepts, context)
        if isinstance(layout, ConceptColumns):
            scores, columns = layout.scores(vectors), queries.candidates
        else:
            scores, columns = layout.scores(vectors, concepts.vectors), layout.candidates

        strengths = _log_scaled(queries.shares, 1_000)
        dense = scores.detach().gather(1, columns)[:, :, None]
        amounts = (queries.shares * queries.totals[:, None]).sqrt() * 2
        priors = functional.embedding(queries.candidates, concepts.priors)
        cells = torch.cat([strengths, amounts, priors, dense / 3], dim=2)
        weights = self.path_attention(cells, context)
        scores = scores.scatter_add_(1, columns, (weights * strengths).sum(dim=2))
        return NetOutput(scores, vectors, weights, strengths)

    def embed_learners(self, bags: Sequence[Bag]) -> tuple[Tensor, Tensor | None]:
        """The learners' embeddings, and their (metapaths, queries) attention."""
        return self.fusion(list(map(pooled, bags[METAPATH_BAGS:], self.hop_nodes)))

    def _learners(self, bags: Sequence[Bag], concepts: EncodedConcepts, context: Tensor) -> Tensor:
        factors = pooled(bags[FACTOR_BAG], self.item_factors)
        traits = self.traits(pooled(bags[CONCEPT_BAG], concepts.embeddings))
        vectors = self.head.learners(factors, self.embed_learners(bags)[0], traits)
        vectors = functional.dropout(vectors, self.settings.dropout, self.training)
        priors = self.prior_weights(context) * ("popularity" not in self.settings.without)
        features = functional.normalize(pooled(bags[CONCEPT_BAG], concepts.unit_features), dim=1)
        weight = functional.softplus(self.likeness_weight(context)) * _WEIGHT_SCALE
        return torch.cat([vectors, features * weight, priors], dim=1)


def _log_scaled(values: Tensor, steepness: float) -> Tensor:
    """A logarithm that takes 0 to 0 and 1 to 1."""
    return (values * steepness).log1p_() / math.log1p(steepness)
