"""The batches of one epoch: steps, and the negatives sampled for their softmax."""

from typing import NamedTuple

import numpy as np

from ackrec.recommending.models.default.folds import TrainingFold, priority_sample
from data_pipeline.graph.network import Network

NEGATIVES = 1_024


class StepBatch(NamedTuple):
    fold: int  # a batch keeps to one fold, whose graph it needs
    steps: np.ndarray
    negatives: np.ndarray  # all the concepts, unless there are more than NEGATIVES
    probabilities: np.ndarray  # with which each was drawn


def epoch_batches(
    network: Network, folds: list[TrainingFold], size: int, most: int, rng: np.random.Generator
) -> list[StepBatch]:
    """Draw up to `most` steps by their weight, and negatives by the root of their popularity."""
    draws = min(sum(len(fold.weights) for fold in folds), most)
    total = sum(fold.weights.sum() for fold in folds)
    concept_weights = np.sqrt(network.popularity + 1)
    batches = []
    for number, fold in enumerate(folds):
        share = fold.weights.sum() / total
        count = int(np.ceil(draws * share))
        rows = rng.choice(len(fold.weights), count, p=fold.weights / fold.weights.sum())
        for steps in np.array_split(rows, -(-count // size)):
            negatives, weights = priority_sample(concept_weights, NEGATIVES, rng)
            probabilities = concept_weights[negatives] / weights
            batches.append(StepBatch(number, steps, negatives, probabilities))
    return [batches[at] for at in rng.permutation(len(batches))]
