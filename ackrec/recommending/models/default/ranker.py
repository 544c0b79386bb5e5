"""Training, scoring and explaining one net over the candidates of some sources."""

from abc import abstractmethod
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import sparse

from ackrec.recommending.models.base import Estimate, Explain, FitContext
from ackrec.recommending.models.default.bags import Bag, HistoryBags
from ackrec.recommending.models.default.candidates import CandidateFinder
from ackrec.recommending.models.default.counts import Counts
from ackrec.recommending.models.default.explainer import Explainer
from ackrec.recommending.models.default.folds import TrainingFold
from ackrec.recommending.models.default.net import PREFIX
from ackrec.recommending.models.default.settings import AckrecSettings
from ackrec.recommending.models.default.sources import stored_sources
from ackrec.recommending.models.default.stored_net import EncodedQueries, StoredNet
from ackrec.recommending.models.neural import NeuralModel
from ackrec.storage import entries_under
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import sparse_from_arrays, sparse_to_arrays
from data_pipeline.graph.targets import CONCEPTS, Target

if TYPE_CHECKING:
    from ackrec.recommending.models.default.weights import NetWeights


class CandidateRanker(NeuralModel):
    """Finds candidates from several sources, and ranks them together with a factorisation.

    The default model is one of these over concepts, and has others over videos.
    """

    Settings = AckrecSettings
    target: ClassVar[Target] = CONCEPTS  # whose scores `explained` gives

    @property
    @abstractmethod
    def history_bags(self) -> HistoryBags:
        """Turns histories into the net's bags of nodes."""

    @property
    @abstractmethod
    def propagated(self) -> np.ndarray:
        """(1 + metapaths, concepts, FEATURES): what the GCN reads."""

    @abstractmethod
    def propagate(self, met: sparse.csr_array) -> np.ndarray:
        """As `propagated`, with only the (learners, concepts) edges `met`."""

    def trained_weights(self) -> dict[str, np.ndarray]:
        """The net's weights, by their names in `NetWeights`."""
        return entries_under(PREFIX, self.learned)

    def keep_weights(self, weights: dict[str, np.ndarray]) -> None:
        """Score with these weights from now on."""
        self.learned |= {PREFIX + name: value for name, value in weights.items()}
        self.__dict__.pop("_net", None)

    def _new_weights(self) -> "NetWeights":
        from ackrec.recommending.models.default.weights import NetWeights
        from ackrec.training.devices import seeded

        sources, widths = stored_sources(self.learned), self.history_bags.widths
        with seeded(self.run.seed):
            return NetWeights(sources, widths, len(self.propagated) - 1, self.settings)

    def _finder_for(self, tables: sparse.csr_array) -> CandidateFinder:
        return CandidateFinder(self.network, stored_sources(self.learned), tables, self.settings)

    def _keep_counts(self, counts: Counts) -> None:
        self.learned |= sparse_to_arrays("tables", counts.tables)
        self.learned |= {"priors": counts.priors, "watched": counts.watched}

    def _train(
        self,
        weights: "NetWeights",
        folds: list[TrainingFold],
        fit_context: FitContext,
        epochs: int | None,
        draws: int,
    ) -> None:
        from ackrec.recommending.models.default.training import train

        train(self, weights, folds, fit_context, epochs, draws)

    @cached_property
    def _net(self) -> StoredNet:
        net = StoredNet(self.learned, self.propagated, self.settings)
        if len(net.concepts.vectors) != self.network.concepts:  # compiled code trusts this
            raise ValueError("The stored arrays do not fit the stored tables.")
        return net

    @cached_property
    def _finder(self) -> CandidateFinder:
        return self._finder_for(sparse_from_arrays("tables", self.learned))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(stored_sources(self.learned))

    def _bags(self, histories: Histories) -> list[Bag]:
        return self.history_bags.each(histories, self.learned["watched"])

    def score(self, histories: Histories) -> np.ndarray:
        return self.explained(histories)[0]

    def explained(self, histories: Histories) -> tuple[np.ndarray, Explain]:
        queries, explain = self._encoded(histories)
        return self._net.scores(queries), explain

    def estimated_for(self, histories: Histories, target: Target) -> Estimate:
        if target != self.target:
            return super().estimated_for(histories, target)
        queries, explain = self._encoded(histories)
        scores, errors = self._net.rough_scores(queries)
        return Estimate(scores, explain, errors)

    def _encoded(
        self, histories: Histories, ruled_out: sparse.csr_array | None = None
    ) -> tuple[EncodedQueries, Explain]:
        candidates, readings = self._finder.find(histories, ruled_out)
        queries = self._net.encoded(candidates, self._bags(histories))
        parts, origins = partial(self._net.parts, queries), partial(self._finder.origins, readings)
        return queries, partial(self._explainer, parts, origins)
