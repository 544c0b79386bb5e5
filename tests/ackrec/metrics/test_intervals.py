import numpy as np
import pytest
from scipy import stats

from ackrec.metrics.intervals import mean_intervals


def test_interval_matches_scipys_bootstrap_over_learners():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 12, 300)
    learner = np.repeat(np.arange(300), sizes)
    values = rng.random(300)[learner] + rng.normal(0, 0.1, len(learner))
    expected = stats.bootstrap(
        (np.bincount(learner, values), sizes),
        lambda sums, counts, axis: sums.sum(axis) / counts.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=4000,
        rng=rng,
    ).confidence_interval
    assert np.ravel(mean_intervals(values[:, None], learner)) == pytest.approx(expected, abs=0.004)


def test_repeating_a_learners_rows_does_not_narrow_the_interval():
    values, learner = np.random.default_rng(0).random((50, 1)), np.arange(50)
    repeated = mean_intervals(np.repeat(values, 20, axis=0), np.repeat(learner, 20))
    np.testing.assert_allclose(repeated, mean_intervals(values, learner))
