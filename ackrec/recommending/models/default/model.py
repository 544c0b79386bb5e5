"""Fitting, scoring and explaining with the default model."""

import copy
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ackrec.recommending.models.base import Explain, FitContext, Unsupported
from ackrec.recommending.models.default import graph
from ackrec.recommending.models.default.batches import StepBatch, batch_size, epoch_batches
from ackrec.recommending.models.default.candidates import CandidateFinder
from ackrec.recommending.models.default.counts import Counts, count_activity
from ackrec.recommending.models.default.explainer import Explainer
from ackrec.recommending.models.default.folds import FoldBuilder
from ackrec.recommending.models.default.kernel_types import Candidates
from ackrec.recommending.models.default.net import (
    AckrecNet,
    Bag,
    ConceptColumns,
    EncodedConcepts,
    NetOutput,
    QueryTensors,
)
from ackrec.recommending.models.default.sampled_softmax import SampledSoftmax
from ackrec.recommending.models.default.settings import AckrecSettings
from ackrec.recommending.models.default.sources import score_parts, store_sources, stored_sources
from ackrec.recommending.models.graph_settings import report_lacking
from ackrec.recommending.models.neural import NeuralModel
from ackrec.training.descent import ParameterGroup
from ackrec.training.devices import seeded
from data_pipeline.base.messages import InputError, unknown
from data_pipeline.base.threads import in_threads
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import sparse_from_arrays, sparse_to_arrays
from data_pipeline.tables.schema import Kind

_NET = "net."
_LEARNERS_PER_BLOCK = 4_096


class Ackrec(NeuralModel):
    """Finds candidates from several sources, and ranks them together with a factorisation."""

    Settings = AckrecSettings
    search_space: ClassVar[dict[str, list[Any]]] = {
        "dropout": [0.1, 0.3, 0.5],
        "id_decay": [0.1, 0.5, 2.0],
        "recency": [0.0, 0.5, 1.0],
        "candidates": [64, 96, 192],
        "learning_rate": [0.003, 0.01, 0.02],
    }

    def check_data(self) -> None:
        network, settings = self.network, self.settings
        parts = (*score_parts(), "attention")
        for name in settings.without:
            if name not in parts:
                cause = unknown("part", name, parts)
                raise InputError(f"The ackrec setting without cannot be used. {cause}")
        report_lacking(settings.user_paths, partial(graph.learner_metapath_lacking, network))
        report_lacking(settings.concept_paths, partial(graph.concept_metapath_lacking, network))
        if settings.variant in ("s", "r") and self._features is None:
            needed = "names or vectors" if settings.variant == "s" else "videos or courses"
            raise Unsupported(f"The variant {settings.variant} needs concepts to have {needed}.")

    @cached_property
    def _features(self) -> np.ndarray | None:
        key = "features", self.settings.uses_content, self.settings.uses_context
        return self.network.once(key, partial(graph.concept_features, self.network, self.settings))

    @cached_property
    def _learner_metapaths(self) -> list[str]:
        # A stored or trial model's own choice, since its weights have that shape.
        if "user_paths" in self.learned:
            return [self.settings.user_paths[at] for at in self.learned["user_paths"]]
        lacking = partial(graph.learner_metapath_lacking, self.network)
        return [metapath for metapath in self.settings.user_paths if not lacking(metapath)]

    @cached_property
    def _concept_metapaths(self) -> list[str]:
        if self.settings.variant == "h":
            return ["h"]
        lacking = partial(graph.concept_metapath_lacking, self.network)
        return [metapath for metapath in self.settings.concept_paths if not lacking(metapath)]

    @cached_property
    def _history_bags(self) -> graph.HistoryBags:
        return graph.HistoryBags(self.network, self._learner_metapaths)

    def _new_net(self) -> AckrecNet:
        sources, widths = stored_sources(self.learned), self._history_bags.widths
        with seeded(self.run.seed):
            net = AckrecNet(sources, widths, len(self._concept_metapaths), self.settings)
        return net.to(self._device)

    def _finder_for(self, tables: sparse.csr_array) -> CandidateFinder:
        return CandidateFinder(self.network, stored_sources(self.learned), tables, self.settings)

    def _concept_inputs(self, counts: Counts) -> dict[str, np.ndarray]:
        """The arguments of `AckrecNet.concepts`."""
        own = self._features
        if own is None:
            # Random features still tell concepts apart, so propagation finds their neighbours.
            shape = self.network.concepts, graph.FEATURES
            own = np.random.default_rng(0).standard_normal(shape, np.float32)
        propagated = graph.propagated(
            self.network, counts.met, own, self._concept_metapaths, self.settings.layers
        )
        return {"propagated": propagated, "priors": counts.priors}

    def fit(self, fit_context: FitContext) -> None:
        network, settings, device = self.network, self.settings, self._device
        if fit_context.trial is not None:
            self.learned["user_paths"] = fit_context.trial.learned["user_paths"]
        self.learned["user_paths"] = np.array(
            list(map(settings.user_paths.index, self._learner_metapaths))
        )
        tables = store_sources(self.learned)
        # word2vec keeps to one core, which leaves another for counting.
        count = partial(count_activity, network, network.ordinary_activity, tables)
        jobs: list[Callable[[], Any]] = [count, lambda: self._features]
        counts, _ = in_threads(lambda job: job(), jobs)
        self.learned |= sparse_to_arrays("tables", counts.tables)
        self.learned |= self._concept_inputs(counts) | {"watched": counts.watched}
        horizon = settings.horizon or fit_context.horizon
        builder = FoldBuilder(
            network, settings, horizon, tables, self._finder_for, self._history_bags
        )
        folds = list(builder.folds(self.run.seed))
        concept_inputs = [
            self._tensors(self._concept_inputs(fold.counts).values(), torch.float32)
            for fold in folds
        ]
        net, epochs = self._new_net(), None
        if fit_context.trial is not None and fit_context.epochs:
            _load_weights(net, fit_context.trial.learned)
            epochs = min(max(fit_context.epochs // 2, 2), settings.epochs)

        def loss(batch: StepBatch) -> Tensor:
            fold, rows = folds[batch.fold], batch.steps
            candidates = Candidates(*(array[rows] for array in fold.candidates))
            queries = self._queries(candidates, fold.bags[rows], torch.float32)
            softmax = SampledSoftmax.of(
                batch.negatives,
                batch.probabilities,
                candidates.concepts,
                fold.positives[rows],
                fold.met[rows],
                device,
            )
            concepts = net.concepts(*concept_inputs[batch.fold])
            return softmax.loss(net(queries, concepts, softmax).scores)

        def keep() -> None:
            weights = copy.deepcopy(net.state_dict())
            self.learned |= {_NET + name: value.cpu().numpy() for name, value in weights.items()}
            for stale in ("_serving", "_concept_columns", "_explainer"):
                self.__dict__.pop(stale, None)

        batches = partial(epoch_batches, network, folds, batch_size(network, settings.batch_size))
        per_node = ParameterGroup(
            net.node_parameters(), settings.id_rate, weight_decay=settings.id_decay
        )
        self.fit_module(net, batches, loss, fit_context, keep, epochs, [per_node])

    @cached_property
    def _device(self) -> torch.device:
        return self.run.torch_device()

    def _tensors(self, arrays: Iterable[np.ndarray], dtype: torch.dtype) -> list[Tensor]:
        return [
            torch.from_numpy(array).to(self._device, dtype if array.dtype.kind == "f" else None)
            for array in arrays
        ]

    def _bags(self, bags: sparse.csr_array, dtype: torch.dtype) -> list[Bag]:
        return [self._tensors(bag, dtype) for bag in self._history_bags.split(bags)]

    def _queries(
        self, candidates: Candidates, bags: sparse.csr_array, dtype: torch.dtype
    ) -> QueryTensors:
        concepts, shares, totals, features = self._tensors(candidates, dtype)
        return QueryTensors(concepts, shares, totals, features, self._bags(bags, dtype))

    @cached_property
    def _serving(self) -> tuple[AckrecNet, EncodedConcepts]:
        """The trained net and its concepts, in float64 so that no batch changes a score."""
        net = self._new_net()
        _load_weights(net, self.learned)
        net.double().eval().requires_grad_(False)
        inputs = (torch.tensor(self.learned[name]) for name in ("propagated", "priors"))
        return net, net.concepts(*(part.to(self._device, torch.float64) for part in inputs))

    @cached_property
    def _concept_columns(self) -> ConceptColumns:
        _, concepts = self._serving
        return ConceptColumns(concepts.vectors)

    @cached_property
    def _finder(self) -> CandidateFinder:
        return self._finder_for(sparse_from_arrays("tables", self.learned))

    def _forward(self, histories: Histories, candidates: Candidates) -> NetOutput:
        net, concepts = self._serving
        bags = self._history_bags(histories, self.learned["watched"])
        with torch.inference_mode():
            queries = self._queries(candidates, bags, torch.float64)
            return net(queries, concepts, self._concept_columns)

    def score(self, histories: Histories) -> np.ndarray:
        candidates, _ = self._finder.find(histories)
        return self._forward(histories, candidates).scores.float().cpu().numpy()

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        candidates, origins = self._finder.find(histories, with_origins=True)
        output = self._forward(histories, candidates)
        explain = partial(self._explainer, output, candidates, origins)
        return output.scores.float().cpu().numpy(), explain

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(*self._serving)

    def embeddings(self) -> dict[Kind, np.ndarray]:
        net, concepts = self._serving
        vectors = net.head.concepts(concepts.embeddings, concepts.is_met)
        return {"concept": vectors.float().cpu().numpy()}

    def attention(self) -> dict[Kind, dict[str, np.ndarray]]:
        net, concepts = self._serving
        if concepts.attention is None:
            return {}
        learners: list[Any] = []
        for start in range(0, self.network.learners, _LEARNERS_PER_BLOCK):
            block = np.arange(start, min(start + _LEARNERS_PER_BLOCK, self.network.learners))
            bags = self._history_bags(self.network.histories.select(block), self.learned["watched"])
            _, attention = net.embed_learners(self._bags(bags, torch.float64))
            learners.append(attention)
        weights: dict[Kind, tuple[list[str], Tensor]] = {
            "learner": (self._learner_metapaths, torch.cat(learners, dim=1)),
            "concept": (self._concept_metapaths, concepts.attention),
        }
        return {
            kind: dict(zip(metapaths, values.float().cpu().numpy(), strict=True))
            for kind, (metapaths, values) in weights.items()
        }


def _load_weights(net: AckrecNet, learned: dict[str, np.ndarray]) -> None:
    net.load_state_dict({name: torch.tensor(learned[_NET + name]) for name in net.state_dict()})
