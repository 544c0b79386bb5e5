import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ackrec.metrics.trials import group_difference, group_size_p, learners_needed


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 200), st.integers(2, 200))
def test_the_interval_holds_welchs(seed, shown, held):
    rng, held_out = np.random.default_rng(seed), np.arange(shown + held) >= shown
    values = rng.lognormal(size=shown + held) + held_out
    found = group_difference(values, held_out, np.full(len(values), 0.5))
    low, high = stats.ttest_ind(
        values[~held_out], values[held_out], equal_var=False
    ).confidence_interval()
    assert found.difference == pytest.approx((low + high) / 2)
    assert found.low <= low + 1e-9


def test_skewed_outcomes_in_a_small_holdout_seldom_give_a_false_effect():
    rng, claims = np.random.default_rng(0), 0
    for _ in range(200):
        values, held_out = rng.lognormal(0, 1.5, 300), rng.random(300) < 0.1
        found = group_difference(values, held_out, np.full(300, 0.1))
        claims += found.low > 0 or found.high < 0
    assert claims <= 10


def test_a_changed_share_does_not_pass_a_cohorts_activity_off_as_an_effect():
    share = np.repeat([0.5, 0.1], 100)
    held_out = np.tile(np.arange(100), 2) < 100 * share
    assert group_difference(np.repeat([1.0, 9.0], 100), held_out, share)[:3] == (5, 5, 0)


@pytest.mark.parametrize("held", [150, 180, 200, 215])
def test_group_sizes_are_judged_as_by_a_binomial_test(held):
    found = group_size_p(np.arange(1_000) < held, np.full(1_000, 0.2))
    assert found == pytest.approx(stats.binomtest(held, 1_000, 0.2).pvalue, abs=0.02)


def test_the_learners_needed_find_the_difference_four_times_in_five():
    count, rng = learners_needed(2.0, 0.5, 0.2), np.random.default_rng(0)
    held = count // 5
    shown, held_out = rng.normal(0.5, 2, (2_000, count - held)), rng.normal(0, 2, (2_000, held))
    power = (stats.ttest_ind(shown, held_out, axis=1).pvalue < 0.05).mean()
    assert power == pytest.approx(0.8, abs=0.03)
