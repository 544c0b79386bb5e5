import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ackrec.metrics.significance import Results, all_pairs, holm, paired_test

ROWS = np.arange(400)
WORLDS = 300  # each is a column, which the test treats as a measure of its own


def results(runs, is_random=False):
    """`runs` is (runs, positives, measures)."""
    return Results(runs.mean(axis=0), runs.mean(axis=1), is_random)


def noise(rng, *shape):
    return rng.normal(size=(*shape, WORLDS))


def alarms(first, second, learner=ROWS):
    return np.mean(paired_test(first, second, learner)["p"] < 0.05)


def test_one_positive_per_learner_is_scipys_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 1, 400, 3))
    found = paired_test(results(first), results(second), ROWS)
    expected = stats.ttest_rel(first[0], second[0])
    np.testing.assert_allclose(found["p"], expected.pvalue)
    np.testing.assert_allclose([found["low"], found["high"]], expected.confidence_interval())


def test_variation_between_seeds_alone_is_welchs_t_test():
    rng = np.random.default_rng(0)
    first, second = rng.random((5, 1, 2)), rng.random((3, 1, 2)) * 3
    sides = (results(np.repeat(runs, 400, axis=1), True) for runs in (first, second))
    expected = stats.ttest_ind(first[:, 0], second[:, 0], equal_var=False)
    np.testing.assert_allclose(paired_test(*sides, ROWS)["p"], expected.pvalue)


def test_a_learners_positives_do_not_count_as_independent():
    rng, learner = np.random.default_rng(0), ROWS // 10
    first, second = (results(noise(rng, 1, 40)[:, learner]) for _ in range(2))
    assert alarms(first, second, learner) < 0.09
    assert alarms(first, second) > 0.4


def test_lucky_seeds_are_not_a_difference():
    rng = np.random.default_rng(0)
    runs = [noise(rng, 4, 400) + 0.3 * noise(rng, 4, 1) for _ in range(2)]
    assert alarms(*(results(side, True) for side in runs)) < 0.09
    assert alarms(*(results(side.mean(axis=0, keepdims=True)) for side in runs)) > 0.4


def test_one_run_of_a_random_model_is_never_called_different():
    runs = noise(np.random.default_rng(0), 2, 400)
    sides = {"once": results(runs[:1] + 1, True), "twice": results(runs, True)}
    tests = all_pairs(sides | {"fixed": results(runs[:1] + 2)}, ROWS)
    has_once = (tests[["name", "against"]] == "once").any(axis=1)
    assert (tests["p_adjusted"][has_once] < 0.05).mean() > 0.9
    assert set(tests["covers"][has_once]) == {"learners"}
    assert not tests["different"][has_once].any()
    assert tests["different"][~has_once].mean() > 0.9


def test_a_real_gain_is_found():
    rng = np.random.default_rng(0)
    assert (
        alarms(results(noise(rng, 1, 400) + 0.35, True), results(noise(rng, 1, 400), True)) > 0.95
    )


def test_the_best_of_many_equals_is_not_declared_better():
    rng = np.random.default_rng(0)
    tests = all_pairs({str(n): results(noise(rng, 1, 400)) for n in range(8)}, ROWS)
    assert tests.groupby("measure")["different"].any().mean() < 0.08
    assert (tests.groupby("measure")["p"].min() < 0.05).mean() > 0.3


def test_equal_results_and_a_lone_learner_show_no_difference():
    values = np.random.default_rng(0).random((1, 400, 1))
    assert paired_test(results(values), results(values), ROWS)["p"] == 1
    lone = all_pairs({"a": results(values), "b": results(values + 1)}, ROWS * 0)
    assert lone["p"].isna().all()
    assert not lone["different"].any()


def test_holm_by_hand():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_no_correction_and_bonferroni(values):
    p = np.array(values)
    assert np.all((p <= holm(p)) & (holm(p) <= np.minimum(p * len(p), 1)))
    assert np.all(np.diff(holm(p)[np.argsort(p)]) >= 0)
