"""Training a ranker's net with torch, which scoring never imports."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ackrec.formulas import on_torch
from ackrec.recommending.models.base import FitContext
from ackrec.recommending.models.default.batches import StepBatch, epoch_batches
from ackrec.recommending.models.default.folds import TrainingFold
from ackrec.recommending.models.default.kernel_types import Candidates
from ackrec.recommending.models.default.net import AckrecNet
from ackrec.recommending.models.default.sampled_softmax import SampledSoftmax
from ackrec.recommending.models.default.weights import NetWeights
from ackrec.training.descent import ParameterGroup
from ackrec.training.devices import training_precision

if TYPE_CHECKING:
    from ackrec.recommending.models.default.ranker import CandidateRanker


def train(
    ranker: "CandidateRanker",
    weights: NetWeights,
    folds: list[TrainingFold],
    fit_context: FitContext,
    epochs: int | None,
    draws: int,
) -> None:
    """Train on `draws` steps an epoch, and give the ranker the result."""
    network, settings, device = ranker.network, ranker.settings, ranker.run.torch_device()
    net = AckrecNet(on_torch, weights.to(device), settings)

    def tensors(arrays: Iterable[np.ndarray]) -> list[Tensor]:
        return [
            torch.from_numpy(array).to(device, torch.float32 if array.dtype.kind == "f" else None)
            for array in arrays
        ]

    concept_inputs = [
        tensors([ranker.propagate(fold.counts.met), fold.counts.priors]) for fold in folds
    ]

    def loss(batch: StepBatch) -> Tensor:
        fold, rows = folds[batch.fold], batch.steps
        found = Candidates(*(array[rows] for array in fold.candidates))
        candidates, shares, totals, features = tensors(found)
        bags = list(map(tensors, ranker.history_bags.split(fold.bags[rows])))
        softmax = SampledSoftmax.of(
            batch.negatives,
            batch.probabilities,
            found.concepts,
            fold.positives[rows],
            fold.met[rows],
            device,
        )
        concepts, context = net.concepts(*concept_inputs[batch.fold]), net.context(totals, features)
        dropout = partial(functional.dropout, p=settings.dropout, training=weights.training)
        learners = net.learners(bags, concepts, context, dropout)
        priors = functional.embedding(candidates, concepts.priors)
        with training_precision(device, settings.precision):
            scores = softmax.scores(learners, concepts.vectors)
            products = scores.detach().gather(1, softmax.candidates)
            attention, strengths = net.evidence(shares, totals, priors, products, context)
        added = (attention * strengths).sum(dim=2)
        return softmax.loss(scores.scatter_add_(1, softmax.candidates, added))

    def keep() -> None:
        ranker.keep_weights(weights.to_arrays())

    batches = partial(epoch_batches, network, folds, settings.batch_size, draws)
    per_node = ParameterGroup(
        weights.node_parameters(), settings.id_rate, weight_decay=settings.id_decay
    )
    ranker.fit_module(weights, batches, loss, fit_context, keep, epochs, [per_node])
