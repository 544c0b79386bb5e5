"""Bootstrap intervals over learners, whose own results are not independent."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

RESAMPLES = 1_000


def resampled_learners(
    learners: int, seed: int, resamples: int = RESAMPLES
) -> Iterator[np.ndarray]:
    """How many times each learner is drawn, in one resample after another."""
    rng = np.random.default_rng(seed)
    for _ in range(resamples):
        yield np.bincount(rng.integers(learners, size=learners), minlength=learners)


def interval(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% percentile interval of (resamples, ...) statistics."""
    low, high = np.nanquantile(statistics, [0.025, 0.975], axis=0)
    return low, high


def learner_sums(values: np.ndarray, learner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each learner's sums of (rows, measures) values, and their number of rows."""
    _, group, sizes = np.unique(learner, return_inverse=True, return_counts=True)
    members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    return members @ values, sizes


def mean_intervals(
    values: np.ndarray, learner: np.ndarray, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Low and high bounds for the mean of each column of (rows, measures) values."""
    sums, sizes = learner_sums(values, learner)
    means = [drawn @ sums / (drawn @ sizes) for drawn in resampled_learners(len(sizes), seed)]
    return interval(np.array(means))
