import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from ackrec.metrics.answers import PredictedAnswers, fold_means, log_losses, paired_bootstrap


@given(st.integers(0, 1000))
def test_weighted_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    probability, learner = rng.integers(1, 20, 200) / 20, rng.integers(8, size=200)
    correct, weights = rng.random(200) < probability, rng.integers(1, 4, size=8)
    given = {"sample_weight": weights[learner]}
    bins = (probability * 10).astype(int)
    gaps = [((correct - probability) * weights[learner])[bins == k].sum() for k in range(10)]
    expected = [
        metrics.roc_auc_score(correct, probability, **given),
        metrics.root_mean_squared_error(correct, probability, **given),
        metrics.accuracy_score(correct, probability >= 0.5, **given),
        metrics.log_loss(correct, probability, **given),
        np.abs(gaps).sum() / weights[learner].sum(),
    ]
    np.testing.assert_allclose(
        PredictedAnswers(correct, probability, learner).measure(weights), expected
    )


def test_auc_is_undefined_when_all_are_right_and_accuracy_is_not():
    scored = PredictedAnswers(np.ones(4), np.array([0.9, 0.8, 0.7, 0.2]), np.arange(4))
    auc, _, accuracy, *_ = fold_means([scored], 4).figures
    assert np.isnan(auc).all() and accuracy[0] == 0.75


def test_intervals_widen_when_answers_come_from_few_learners():
    rng = np.random.default_rng(0)
    correct = np.repeat(rng.random(20) < 0.6, 50)

    def width(learner):
        _, low, high = fold_means(
            [PredictedAnswers(correct, np.full(1000, 0.6), learner)], 1000
        ).figures[2]
        return high - low

    assert width(np.arange(1000) // 50) > 4 * width(np.arange(1000))


@pytest.mark.parametrize("bias", [0, 0.15])
def test_the_interval_of_ece_holds_the_true_gap(bias):
    rng, held = np.random.default_rng(0), 0
    for _ in range(10):
        probability = rng.uniform(0.2, 1, 2000)
        scored = PredictedAnswers(
            rng.random(2000) < probability - bias, probability, np.arange(2000) // 20
        )
        value, low, high = fold_means([scored], 100).figures[-1]
        assert low < value < high < value + 0.06
        held += low <= bias <= high
    assert held >= 9


def test_a_probability_that_is_no_number_is_an_error():
    with pytest.raises(ValueError, match="finite"):
        PredictedAnswers(np.ones(1), np.array([np.nan]), np.zeros(1, int))


def test_the_paired_bootstrap_agrees_with_scipys_t_test_on_learners():
    rng = np.random.default_rng(0)
    learner = np.repeat(np.arange(200), 10)
    correct = rng.random(2000) < 0.7
    first = np.clip(0.5 + 0.1 * correct + rng.normal(0, 0.2, 2000), 0.01, 0.99)
    second = np.clip(first + rng.normal(0, 0.05, 2000), 0.01, 0.99)
    means = [fold_means([PredictedAnswers(correct, p, learner)], 200) for p in (first, second)]
    test = paired_bootstrap(*means, "log_loss")
    losses = [log_losses(correct, p).reshape(200, 10).mean(axis=1) for p in (first, second)]
    expected = stats.ttest_rel(*losses)
    assert [test["low"], test["high"]] == pytest.approx(expected.confidence_interval(), abs=1e-3)
    assert test["p"] == pytest.approx(expected.pvalue, abs=0.02)
    assert paired_bootstrap(means[0], means[0], "AUC")["p"] == 1
