"""The training settings that follow the size of the data, unless they are given."""

import numpy as np

from data_pipeline.graph.network import Network

_LEAST_STEPS, _MOST_STEPS, _STEPS_PER_CONCEPT = 24_000, 240_000, 6
_LEAST_BATCH, _PLENTIFUL_BATCH = 256, 512
# Every batch updates all the concepts, so a large catalogue takes larger batches and not more.
_CONCEPTS_PER_STEP = 16
# With few learners to a concept, its vectors learn those learners by heart.
_FEW_LEARNERS, _MANY_LEARNERS = 3, 12
# Each setting where data is scarce, and where it is plentiful.
_REGULARISATION = {"dropout": (0.3, 0.1), "id_decay": (3.0, 0.1), "id_rate": (0.3, 2.0)}


def sizes(network: Network) -> dict[str, float]:
    """The value of each such setting, for training on this network."""
    half = min(len(network.steps) // 2, _MOST_STEPS)
    by_steps = _place(half, _LEAST_STEPS, _MOST_STEPS)
    learners = np.count_nonzero(np.bincount(network.steps.learner))
    by_learners = _place(learners / network.concepts, _FEW_LEARNERS, _MANY_LEARNERS)
    values = {
        name: round(_between(*ends, min(by_steps, by_learners)), 3)
        for name, ends in _REGULARISATION.items()
    }
    values["steps"] = max(half, _LEAST_STEPS, _STEPS_PER_CONCEPT * network.concepts)
    batch = int(_between(_LEAST_BATCH, _PLENTIFUL_BATCH, by_steps))
    values["batch_size"] = max(batch, network.concepts // _CONCEPTS_PER_STEP)
    return values


def _place(value: float, low: float, high: float) -> float:
    """Where a value lies on a log scale, from 0 at `low` or below to 1 at `high` or above."""
    return float(np.log(np.clip(value, low, high) / low) / np.log(high / low))


def _between(first: float, last: float, place: float) -> float:
    return float(first * (last / first) ** place)
