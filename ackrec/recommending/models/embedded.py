"""The base of the baselines that give each learner and each concept one vector."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn

from ackrec.recommending.models.base import Lesson, products
from ackrec.recommending.models.neural import NeuralModel
from ackrec.recommending.models.paper.losses import negatives_for
from ackrec.training.loop import device_of
from ackrec.training.run import TrainingSettings
from data_pipeline.histories import Histories
from data_pipeline.relations import row_of, scale_rows
from data_pipeline.schema import Kind

_MOST_PAIRS = 250_000  # in a batch
_RIDGE = 1e-3  # of the mean eigenvalue

# Learner, met concept and unmet concept indices, each (pairs,).
Triples = tuple[Tensor, Tensor, Tensor]


class EmbeddingSettings(TrainingSettings):
    dim: int = Field(64, ge=1, le=1024)
    batches: int = Field(8, ge=1)  # per epoch; more if they would not fit in memory


class Embedded(NeuralModel):
    """Scores are inner products, plus a bias per concept.

    A learner's vector is kept as a part that is linear in the concepts they met, plus a part of
    their own. Their training history gives back the trained vector, new activity moves it, and a
    new learner has only the first part.
    """

    @cached_property
    def _trained_on(self) -> sparse.csr_array:
        return _pooled(self.network.relation("U", "K"))

    def keep_vectors(
        self,
        learners: Tensor,
        concepts: Tensor,
        bias: Tensor | None = None,
        sources: Tensor | None = None,
    ) -> None:
        """`sources` is what meeting each concept adds to a learner; by default a ridge fit."""
        left, right = _array(learners), _array(concepts)
        added = self._fitted_sources(left, right) if sources is None else _array(sources)
        is_trained = np.diff(self._trained_on.indptr)[:, None] > 0
        self.learned = {
            "own": (left - self._trained_on @ added) * is_trained,
            "sources": added,
            "concepts": right,
            "bias": np.zeros(len(right), np.float32) if bias is None else _array(bias),
        }

    def _fitted_sources(self, learners: np.ndarray, concepts: np.ndarray) -> np.ndarray:
        pooled = (self._trained_on @ concepts).astype(np.float64)
        gram = pooled.T @ pooled
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() + 1e-12
        return (concepts @ np.linalg.solve(gram, pooled.T @ learners)).astype(np.float32)

    def _vectors(self, histories: Histories) -> np.ndarray:
        own = self.learned["own"][histories.learner] * (histories.learner >= 0)[:, None]
        return own + _pooled(self.network.met(histories)) @ self.learned["sources"]

    def score(self, histories: Histories) -> np.ndarray:
        return products(self._vectors(histories), self.learned["concepts"]) + self.learned["bias"]

    def embeddings(self) -> dict[Kind, np.ndarray]:
        learners = self._vectors(self.network.histories)
        return {"learner": learners, "concept": self.learned["concepts"]}

    def fit_pairwise(
        self,
        module: nn.Module,
        judge: Callable[[Triples], tuple[Tensor, Tensor]],
        lesson: Lesson,
        keep: Callable[[], None],
    ) -> None:
        """Descend the BPR loss. `judge` gives each triple's margin, and the weights it used."""
        met, device = self.network.relation("U", "K"), device_of(self.run)
        owner = row_of(met)
        # A learner who has met everything prefers nothing.
        cells = np.flatnonzero(np.diff(met.indptr)[owner] < met.shape[1])
        count = max(self.settings.batches, len(cells) // _MOST_PAIRS + 1)

        def batches(rng: np.random.Generator) -> list[np.ndarray]:
            learner, unmet = negatives_for(met, owner[cells], rng)
            triples = np.column_stack([learner, met.indices[cells], unmet])
            shuffled = triples[rng.permutation(len(triples))]
            return [part for part in np.array_split(shuffled, count) if len(part)]

        def loss(triples: np.ndarray) -> Tensor:
            learner, liked, unmet = torch.from_numpy(triples.T.copy()).to(device)
            margins, squares = judge((learner, liked, unmet))
            return nn.functional.softplus(-margins).mean() + self.settings.l2 * squares

        self.fit_module(module, batches, loss, lesson, keep)


def margins(learners: Tensor, concepts: Tensor, triples: Triples) -> Tensor:
    """By how much each learner's met concept outscores the unmet one."""
    learner, met, unmet = triples
    difference = concepts.index_select(0, met) - concepts.index_select(0, unmet)
    return torch.linalg.vecdot(learners.index_select(0, learner), difference)


def mean_squares(learners: Tensor, concepts: Tensor, triples: Triples) -> Tensor:
    """The mean over triples of their three vectors' squared lengths."""
    lengths = [vectors.square().sum(dim=1) for vectors in (learners, concepts, concepts)]
    used = [length.index_select(0, rows) for length, rows in zip(lengths, triples, strict=True)]
    return torch.stack(used).sum(dim=0).mean()


def _pooled(met: sparse.csr_array) -> sparse.csr_array:
    return scale_rows(met, np.maximum(np.diff(met.indptr), 1) ** -0.5)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
