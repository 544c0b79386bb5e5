"""What the default model descends: which steps an epoch draws, and their loss."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ackrec.recommending.models.default.folds import Fold
from data_pipeline.relations import row_of


def epoch_batches(
    folds: list[Fold], draws: int, size: int, rng: np.random.Generator
) -> list[tuple[int, np.ndarray]]:
    """An epoch's draw of steps by weight. A batch keeps to one fold, whose graph it needs."""
    total = sum(fold.weights.sum() for fold in folds)
    batches = []
    for number, fold in enumerate(folds):
        share = fold.weights.sum() / total
        count = int(np.ceil(draws * share))
        rows = rng.choice(len(fold.weights), count, p=fold.weights / fold.weights.sum())
        batches += [(number, part) for part in np.array_split(rows, -(-count // size))]
    return [batches[at] for at in rng.permutation(len(batches))]


def softmax_loss(scores: Tensor, positives: sparse.csr_array, met: sparse.csr_array) -> Tensor:
    """Each positive against the concepts that are neither met nor positive, as it is tested."""

    def cells(matrix: sparse.csr_array) -> Tensor:
        return torch.from_numpy(row_of(matrix) * matrix.shape[1] + matrix.indices).to(scores.device)

    flat, wanted = scores.flatten(), cells(positives)
    masked = flat.index_fill(0, torch.cat([wanted, cells(met)]), -1e4).view_as(scores)
    rivals = masked.logsumexp(dim=1)[wanted // scores.shape[1]]
    return torch.nn.functional.softplus(rivals - flat[wanted]).mean()
