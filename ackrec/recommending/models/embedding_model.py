"""The base of the baselines that give each learner and each concept one vector."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from ackrec.nn.sparse import cell_products
from ackrec.recommending.models.base import FitContext
from ackrec.recommending.models.neural import NeuralModel
from ackrec.recommending.models.paper.losses import negatives_for
from ackrec.training.run import TrainingSettings
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import row_of, unit_rows
from data_pipeline.tables.schema import Kind

_MOST_PAIRS = 250_000  # in a batch
_RIDGE = 1e-3  # of the mean eigenvalue


class Triples(NamedTuple):
    learner: np.ndarray  # (pairs,), sorted
    concepts: np.ndarray  # (pairs, 2): one that they met, and one that they did not

    def products(self, learners: Tensor, concepts: Tensor) -> Tensor:
        """(pairs, 2) scores."""
        rows, columns = self.learner.repeat(2), self.concepts.ravel()
        return cell_products(learners, concepts, rows, columns).view(-1, 2)

    def mean_squares(self, learners: Tensor, concepts: Tensor) -> Tensor:
        """The mean over triples of their three vectors' squared lengths."""
        total = learners.new_zeros(())
        for vectors, used in ((learners, self.learner), (concepts, self.concepts.ravel())):
            uses = torch.from_numpy(np.bincount(used, minlength=len(vectors))).to(vectors)
            total = total + uses @ vectors.square().sum(dim=1)
        return total / len(self.learner)


class EmbeddingSettings(TrainingSettings):
    dim: int = Field(64, ge=1, le=1024)
    batches: int = Field(8, ge=1)  # per epoch; more if they would not fit in memory


class EmbeddingModel(NeuralModel):
    """Scores are inner products, plus a bias per concept.

    A learner's vector is kept as a part that is linear in the concepts they met, plus a part of
    their own. Their training history gives back the trained vector, new activity moves it, and a
    new learner has only the first part.
    """

    learner_arrays = ("own",)

    @cached_property
    def _trained_on(self) -> sparse.csr_array:
        return unit_rows(self.network.relation("U", "K"))

    def store_vectors(
        self,
        learners: Tensor,
        concepts: Tensor,
        bias: Tensor | None = None,
        inputs: Tensor | None = None,
    ) -> None:
        """Fill `learned`. `inputs` is what each concept adds to a learner, else a ridge fit."""
        left, right = _array(learners), _array(concepts)
        input_vectors = self._fitted_inputs(left, right) if inputs is None else _array(inputs)
        is_trained = np.diff(self._trained_on.indptr)[:, None] > 0
        self.learned = {
            "own": (left - self._trained_on @ input_vectors) * is_trained,
            "sources": input_vectors,
            "concepts": right,
            "bias": np.zeros(len(right), np.float32) if bias is None else _array(bias),
        }

    def _fitted_inputs(self, learners: np.ndarray, concepts: np.ndarray) -> np.ndarray:
        pooled = (self._trained_on @ concepts).astype(np.float64)
        gram = pooled.T @ pooled
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() + 1e-12
        return (concepts @ np.linalg.solve(gram, pooled.T @ learners)).astype(np.float32)

    def _vectors(self, histories: Histories) -> np.ndarray:
        own = self.learned["own"][histories.learner] * (histories.learner >= 0)[:, None]
        return own + unit_rows(self.network.met(histories)) @ self.learned["sources"]

    def score(self, histories: Histories) -> np.ndarray:
        return self.products(self._vectors(histories)) + self.learned["bias"]

    def embeddings(self) -> dict[Kind, np.ndarray]:
        learners = self._vectors(self.network.histories)
        return {"learner": learners, "concept": self.learned["concepts"]}

    def fit_pairwise(
        self,
        module: nn.Module,
        score_triples: Callable[[Triples], tuple[Tensor, Tensor]],
        fit_context: FitContext,
        store: Callable[[], None],
    ) -> None:
        """Minimise the BPR loss. `score_triples` returns (pairs, 2) scores and the L2 penalty."""
        met = self.network.relation("U", "K")
        owner = row_of(met)
        # A learner who has met everything prefers nothing.
        cells = np.flatnonzero(np.diff(met.indptr)[owner] < met.shape[1])
        count = max(self.settings.batches, len(cells) // _MOST_PAIRS + 1)

        def batches(rng: np.random.Generator) -> list[Triples]:
            learner, unmet = negatives_for(met, owner[cells], rng)
            concepts = np.column_stack([met.indices[cells], unmet])
            # Cells go to random batches, and stay sorted by learner within each.
            batch_of_cell = rng.integers(count, size=len(cells), dtype=np.min_scalar_type(count))
            parts = np.split(
                np.argsort(batch_of_cell, kind="stable"), np.cumsum(np.bincount(batch_of_cell))
            )
            return [Triples(learner[part], concepts[part]) for part in parts if len(part)]

        def loss(triples: Triples) -> Tensor:
            scores, squares = score_triples(triples)
            return functional.softplus(scores.diff()).mean() + self.settings.l2 * squares

        self.fit_module(module, batches, loss, fit_context, store)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
