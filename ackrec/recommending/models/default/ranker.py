"""Training, scoring and explaining one net over the candidates of some sources."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ackrec.recommending.models.base import Explain, FitContext
from ackrec.recommending.models.default import graph
from ackrec.recommending.models.default.batches import StepBatch, batch_size, epoch_batches
from ackrec.recommending.models.default.candidates import CandidateFinder
from ackrec.recommending.models.default.counts import Counts
from ackrec.recommending.models.default.explainer import Explainer
from ackrec.recommending.models.default.folds import TrainingFold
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
from ackrec.recommending.models.default.sources import stored_sources
from ackrec.recommending.models.neural import NeuralModel
from ackrec.training.descent import ParameterGroup
from ackrec.training.devices import seeded
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import sparse_from_arrays, sparse_to_arrays

_NET = "net."


class CandidateRanker(NeuralModel):
    """Finds candidates from several sources, and ranks them together with a factorisation.

    The default model is one of these over concepts, and has others over videos.
    """

    Settings = AckrecSettings

    @property
    @abstractmethod
    def history_bags(self) -> graph.HistoryBags:
        """Turns histories into the net's bags of nodes."""

    @property
    @abstractmethod
    def propagated(self) -> np.ndarray:
        """(1 + metapaths, concepts, FEATURES): what the GCN reads."""

    @abstractmethod
    def propagate(self, met: sparse.csr_array) -> np.ndarray:
        """As `propagated`, with only the (learners, concepts) edges `met`."""

    def weights_for(self, net: AckrecNet) -> dict[str, Tensor]:
        """The trained weights that have the names of `net`'s."""
        return {name: torch.tensor(self.learned[_NET + name]) for name in net.state_dict()}

    def _new_net(self) -> AckrecNet:
        sources, widths = stored_sources(self.learned), self.history_bags.widths
        with seeded(self.run.seed):
            net = AckrecNet(sources, widths, len(self.propagated) - 1, self.settings)
        return net.to(self._device)

    def _finder_for(self, tables: sparse.csr_array) -> CandidateFinder:
        return CandidateFinder(self.network, stored_sources(self.learned), tables, self.settings)

    def _keep_counts(self, counts: Counts) -> None:
        self.learned |= sparse_to_arrays("tables", counts.tables)
        self.learned |= {"priors": counts.priors, "watched": counts.watched}

    def _train(
        self,
        net: AckrecNet,
        folds: list[TrainingFold],
        fit_context: FitContext,
        epochs: int | None,
        draws: int,
    ) -> None:
        """Train on `draws` steps an epoch."""
        network, settings, device = self.network, self.settings, self._device
        concept_inputs = [
            self._tensors([self.propagate(fold.counts.met), fold.counts.priors], torch.float32)
            for fold in folds
        ]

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

        size = batch_size(network, settings.batch_size)
        batches = partial(epoch_batches, network, folds, size, draws)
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
        return [self._tensors(bag, dtype) for bag in self.history_bags.split(bags)]

    def _queries(
        self, candidates: Candidates, bags: sparse.csr_array, dtype: torch.dtype
    ) -> QueryTensors:
        concepts, shares, totals, features = self._tensors(candidates, dtype)
        return QueryTensors(concepts, shares, totals, features, self._bags(bags, dtype))

    @cached_property
    def _serving(self) -> tuple[AckrecNet, EncodedConcepts]:
        """The trained net and its concepts, in float64 so that no batch changes a score."""
        net = self._new_net()
        net.load_state_dict(self.weights_for(net))
        net.double().eval().requires_grad_(False)
        inputs = map(torch.tensor, (self.propagated, self.learned["priors"]))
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
        bags = self.history_bags(histories, self.learned["watched"])
        with torch.inference_mode():
            queries = self._queries(candidates, bags, torch.float64)
            return net(queries, concepts, self._concept_columns)

    def score(self, histories: Histories) -> np.ndarray:
        candidates, _ = self._finder.find(histories)
        return self._forward(histories, candidates).scores.float().cpu().numpy()

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        return self._explained(histories)

    def _explained(
        self, histories: Histories, ruled_out: sparse.csr_array | None = None
    ) -> tuple[np.ndarray, Explain]:
        candidates, origins = self._finder.find(histories, True, ruled_out)
        output = self._forward(histories, candidates)
        explain = partial(self._explainer, output, candidates, origins)
        return output.scores.float().cpu().numpy(), explain

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(*self._serving)
