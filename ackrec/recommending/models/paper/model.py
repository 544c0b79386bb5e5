"""The published model: it embeds the learners it trained on, and folds in their new activity."""

from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn

from ackrec.nn import ExtendedFactorisation, MetapathPropagation
from ackrec.nn.attention import metapath_fusion
from ackrec.recommending.models.base import (
    Explain,
    Explanation,
    FitContext,
    Unsupported,
)
from ackrec.recommending.models.graph_settings import GraphSettings, report_lacking
from ackrec.recommending.models.neural import NeuralModel
from ackrec.recommending.models.paper.encoder import Encoder, Gcn, InputLayer
from ackrec.recommending.models.paper.fold_in import FoldIn
from ackrec.recommending.models.paper.losses import LOSSES
from ackrec.training.devices import seeded
from data_pipeline.graph import features, metapaths
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import NODE_KINDS, Network
from data_pipeline.graph.relations import canonical
from data_pipeline.tables.schema import Kind

_INITIAL_STD = 0.01


class PaperSettings(GraphSettings):
    loss: Literal["squared", "sampled", "softmax"] = "squared"
    l2: float = Field(6.0, ge=0)  # on the factors and traits
    skip: bool = False
    epochs: int = Field(200, ge=1)  # one full-batch step each
    validate_every: int = Field(10, ge=1)
    patience: int = Field(3, ge=1)
    learning_rate: float = Field(0.02, gt=0)
    averaging: float = Field(0.8, ge=0, lt=1)


class PaperNet(nn.Module):
    """The encoders and the factorisation, over one network."""

    def __init__(self, network: Network, settings: PaperSettings, device: torch.device) -> None:
        super().__init__()
        self.network, self.settings, self.device = network, settings, device
        self.metapaths: dict[Kind, list[str]] = {}
        if settings.variant == "h":
            encoders = [self._encoder([[metapaths.untyped(network)]], *self._all_features())]
        else:
            encoders = [
                self._typed_encoder("learner", settings.user_paths),
                self._typed_encoder("concept", settings.concept_paths),
            ]
        self.encoders = nn.ModuleList(encoders)
        self.head = ExtendedFactorisation(
            network.concepts, settings.factors, settings.dim, _INITIAL_STD
        )
        self.factors = nn.Parameter(torch.randn(network.learners, settings.factors) * _INITIAL_STD)
        self.traits = nn.Parameter(torch.randn(network.learners, settings.dim) * _INITIAL_STD)
        self.to(device)

    def _features(self, kind: Kind) -> tuple[np.ndarray, sparse.csr_array]:
        content, context = {
            "learner": (features.learner_content, features.learner_context),
            "concept": (features.concept_content, features.concept_context),
        }[kind]
        network, none = self.network, (self.network.dataset.size(kind), 0)
        return (
            content(network) if self.settings.uses_content else np.zeros(none),
            context(network) if self.settings.uses_context else sparse.csr_array(none),
        )

    def _all_features(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Features for the untyped graph, in which courses, videos and teachers have none."""
        learners, concepts = self._features("learner"), self._features("concept")
        others = sum(self.network.dataset.size(NODE_KINDS[letter]) for letter in "CVT")
        return (
            np.vstack([learners[0], np.zeros((others, learners[0].shape[1])), concepts[0]]),
            sparse.block_diag([learners[1], sparse.csr_array((others, 0)), concepts[1]], "csr"),
        )

    def _typed_encoder(self, kind: Kind, names: tuple[str, ...]) -> Encoder:
        usable = [metapath for metapath in names if not metapaths.lacking(self.network, metapath)]
        # Validation can lose a metapath to an undated table. It then has only its self-loops.
        self.metapaths[kind] = usable or list(names)
        chains = [metapaths.chain(self.network, metapath) for metapath in self.metapaths[kind]]
        return self._encoder(chains, *self._features(kind))

    def _encoder(
        self, chains: list[list[sparse.csr_array]], content: np.ndarray, context: sparse.csr_array
    ) -> Encoder:
        dim, layers, skip = self.settings.dim, self.settings.layers, self.settings.skip
        return Encoder(
            InputLayer(content, context, len(chains), dim, self.device),
            [
                Gcn(MetapathPropagation(chain, symmetric=True), dim, layers, skip)
                for chain in chains
            ],
            metapath_fusion(len(chains), dim, concatenate=self.settings.variant == "c"),
        )

    def forward(self) -> tuple[Tensor, Tensor, list[Tensor | None]]:
        """Learner vectors, concept vectors, and each encoder's attention."""
        embeddings, attention = zip(*(encoder() for encoder in self.encoders), strict=True)
        # In the untyped graph the learners come first and the concepts last.
        learners = embeddings[0][: self.network.learners]
        concepts = embeddings[-1][-self.network.concepts :]
        left = self.head.learners(self.factors, learners, self.traits)
        return left, self.head.concepts(concepts), list(attention)

    def penalty(self) -> Tensor:
        free = self.factors, self.traits, self.head.concept_factors, self.head.concept_traits
        return torch.stack([p.flatten() @ p.flatten() for p in free]).sum()


class AckrecPaper(NeuralModel):
    Settings = PaperSettings
    learner_arrays = ("learners", "attention.learner.")
    search_space: ClassVar[dict[str, list[Any]]] = {
        "loss": list(LOSSES),
        "l2": [1, 3, 6, 12, 30],
        "skip": [False, True],
        "learning_rate": [0.01, 0.02, 0.04],
    }
    _fold_in: FoldIn | None = None

    def check_data(self) -> None:
        settings, network = self.settings, self.network
        if settings.variant != "h":
            for names in (settings.user_paths, settings.concept_paths):
                report_lacking(names, partial(metapaths.lacking, network))
        if not settings.uses_content and not features.concept_context(network).nnz:
            raise Unsupported(
                "The variant r needs concepts to have videos or courses. Add video_concepts or "
                "course_concepts, or use another variant."
            )

    def fit(self, fit_context: FitContext) -> None:
        device, ratings = self.run.torch_device(), self.network.meetings.log1p()
        with seeded(self.run.seed):
            net = PaperNet(self.network, self.settings, device)
        error = LOSSES[self.settings.loss](ratings, device)

        def loss(rng: np.random.Generator) -> Tensor:
            learners, concepts, _ = net()
            return error(learners, concepts, rng) + self.settings.l2 * net.penalty() / ratings.nnz

        self.fit_module(net, lambda rng: [rng], loss, fit_context, partial(self._keep, net))

    def _keep(self, net: PaperNet) -> None:
        learners, concepts, attention = net()
        kept = {"learners": learners, "concepts": concepts}
        for (kind, names), weights in zip(net.metapaths.items(), attention, strict=False):
            if weights is not None:
                kept |= {
                    f"attention.{kind}.{name}": row
                    for name, row in zip(names, weights, strict=True)
                }
        self.learned = {name: tensor.cpu().numpy() for name, tensor in kept.items()}

    def _vectors(self, histories: Histories) -> np.ndarray:
        """Each learner's trained vector, if they have one, moved by their activity since."""
        network, concepts = self.network, self.learned["concepts"]
        learner = np.maximum(histories.learner, 0)
        had_activity = network.histories.activity.lengths[learner] > 0
        is_trained = (histories.learner >= 0) & had_activity
        vectors = self.learned["learners"][learner] * is_trained[:, None]
        meetings = canonical(histories.activity.matrix(network.items) @ network.item_concepts)
        trained_on = network.meetings[learner].log1p().multiply(is_trained[:, None])
        new_ratings = canonical((meetings.log1p() - trained_on).maximum(0))
        if not new_ratings.nnz:
            return vectors
        if self._fold_in is None or self._fold_in.concepts is not concepts:
            self._fold_in = FoldIn(concepts)
        return vectors + self._fold_in(new_ratings)

    def score(self, histories: Histories) -> np.ndarray:
        return self.products(self._vectors(histories))

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        vectors = self._vectors(histories)

        def explain(query: np.ndarray, concept: np.ndarray) -> Explanation:
            learners = vectors[query]
            starts = [0, self.settings.factors, self.settings.factors + self.settings.dim]
            terms = np.add.reduceat(learners * self.learned["concepts"][concept], starts, axis=1)
            return Explanation(("profile", "learner-network", "concept-network"), terms)

        return self.products(vectors), explain

    def embeddings(self) -> dict[Kind, np.ndarray]:
        return {"learner": self.learned["learners"], "concept": self.learned["concepts"]}

    def attention(self) -> dict[Kind, dict[str, np.ndarray]]:
        weights: dict[Any, dict[str, np.ndarray]] = {}
        for name in sorted(self.learned):
            if name.startswith("attention."):
                _, kind, metapath = name.split(".")
                weights.setdefault(kind, {})[metapath] = self.learned[name]
        return weights
