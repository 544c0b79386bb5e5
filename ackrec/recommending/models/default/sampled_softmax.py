"""A sampled softmax, so that the cost of a training step does not grow with the catalogue."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ackrec.nn.sparse import cell_products
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.timeline import run_starts

_MASKED = -1e4


@dataclass(frozen=True)
class SampledSoftmax:
    """The columns that one batch is scored on.

    First come the sampled concepts, which all the queries share. Then come each query's extra
    concepts: those of its candidates and positives that were not sampled.
    """

    sampled: Tensor  # (sampled,) concepts
    extra: tuple[np.ndarray, np.ndarray]  # query and concept
    extra_cells: Tensor  # where those go among the extra columns, flattened
    candidates: Tensor  # (queries, candidates) columns
    positives: Tensor  # cells, flattened
    log_weights: Tensor  # (queries, columns): the log of how many negatives each cell stands for

    @classmethod
    def of(
        cls,
        sampled: np.ndarray,
        probabilities: np.ndarray,
        candidates: np.ndarray,
        positives: sparse.csr_array,
        met: sparse.csr_array,
        device: torch.device,
    ) -> "SampledSoftmax":
        """Lay out a batch, given the `sampled` concepts and the `probabilities` of drawing each."""
        queries, concepts = positives.shape
        column_of = np.full(concepts, -1)
        column_of[sampled] = np.arange(len(sampled))
        query = np.arange(queries)[:, None]
        row = np.concatenate([np.repeat(query, candidates.shape[1]), row_of(positives)])
        concept = np.concatenate([candidates.ravel(), positives.indices])
        column = column_of[concept]

        outside = np.flatnonzero(column < 0)
        keys, which = np.unique(row[outside] * concepts + concept[outside], return_inverse=True)
        owner, extra_concept = np.divmod(keys, concepts)
        place = np.arange(len(keys)) - run_starts(owner)
        width = place.max(initial=-1) + 1
        column[outside] = len(sampled) + place[which]

        log_weights = np.full((queries, len(sampled) + width), _MASKED, np.float32)
        log_weights[:, : len(sampled)] = -np.log(probabilities)
        cells = row * log_weights.shape[1] + column
        candidate_cells, positive_cells = np.split(cells, [candidates.size])
        log_weights.flat[candidate_cells], log_weights.flat[positive_cells] = 0, _MASKED
        is_sampled = column_of[met.indices] >= 0
        met_row, met_concept = row_of(met), met.indices
        log_weights[met_row[is_sampled], column_of[met_concept[is_sampled]]] = _MASKED
        # Padding may be a met concept.
        is_met = np.isin(keys, met_row * concepts + met_concept, assume_unique=True)
        log_weights[owner[is_met], len(sampled) + place[is_met]] = _MASKED

        columns = column[: candidates.size].reshape(candidates.shape)
        arrays = sampled, owner * width + place, columns, positive_cells, log_weights
        shared, *rest = (torch.from_numpy(array).to(device) for array in arrays)
        return cls(shared, (owner, extra_concept), *rest)

    def scores(self, learners: Tensor, concepts: Tensor) -> Tensor:
        """The (queries, columns) inner products of the learners' and the concepts' vectors."""
        shared = (learners @ concepts.index_select(0, self.sampled).T).float()
        if not len(self.extra_cells):
            return shared
        extra = cell_products(learners, concepts, *self.extra)
        rest = shared.new_zeros(self.log_weights.numel() - shared.numel())
        rest.index_add_(0, self.extra_cells, extra)
        return torch.cat([shared, rest.view(len(shared), -1)], dim=1)

    def loss(self, scores: Tensor) -> Tensor:
        """Cross-entropy of each positive against the concepts that are neither met nor positive."""
        query = self.positives // scores.shape[1]
        negatives = (scores + self.log_weights).logsumexp(dim=1)[query]
        return torch.nn.functional.softplus(negatives - scores.flatten()[self.positives]).mean()
