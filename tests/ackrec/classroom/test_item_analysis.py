import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from ackrec.classroom.item_analysis import item_statistics


def simulated(learners, questions, seed=0):
    """Abilities, and (learners, questions) marks from a two-parameter logistic model."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(size=(learners, 1))
    chance = expit(rng.uniform(0.9, 1.8, questions) * ability + rng.normal(0.7, 0.6, questions))
    return ability[:, 0], (rng.random(chance.shape) < chance).astype(float)


def as_answers(marks):
    member, question = np.nonzero(~np.isnan(marks))
    credit = marks[member, question]
    columns = {"member": member, "question": question, "correct": credit == 1, "credit": credit}
    return pd.DataFrame(columns)


def test_statistics_equal_girths():
    girth = pytest.importorskip("girth")
    _, marks = simulated(200, 6)
    theirs = girth.classical_test_statistics(marks.T.astype(int), start_value=0, stop_value=1)
    ours = item_statistics(as_answers(marks))
    np.testing.assert_allclose(ours["share_right"], theirs["Mean"])
    for column in ("discrimination", "adjusted_discrimination"):
        np.testing.assert_allclose(ours[column], theirs["Item-Score Correlation"])


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(0, 0.5))
def test_with_gaps_and_retries_discrimination_is_the_point_biserial_of_first_tries(seed, gaps):
    _, marks = simulated(80, 5, seed)
    marks[np.random.default_rng(seed + 1).random(marks.shape) < gaps] = np.nan
    first = as_answers(marks)
    ours = item_statistics(pd.concat([first, first.assign(correct=True, credit=1.0)]))
    table = pd.DataFrame(marks)
    for question in table:
        pair = pd.concat([table[question], table.drop(columns=question).mean(axis=1)], axis=1)
        expected = stats.pointbiserialr(*pair.dropna().to_numpy().T)[0]
        assert ours["discrimination"][question] == pytest.approx(expected)
    np.testing.assert_allclose(ours["share_right"], table.mean())
    assert ours["answers"].tolist() == table.count().tolist() == (ours["attempts"] // 2).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_each_planted_fault_gets_its_own_flag(seed):
    ability, marks = simulated(600, 25, seed)
    rng = np.random.default_rng(seed + 10)
    marks[:, :2] = 1 - marks[:, :2]
    marks[:, 2] = 0
    marks[:, 3] = rng.random(600) < expit(1.5 * ability - 3.5)
    marks[np.argsort(ability), 4] = np.arange(600) % 5 < 3  # alike at every level of ability
    marks[:, 5] = 1
    marks[:, 6] = np.clip(0.7 + 0.1 * ability, 0.01, 0.99)  # marked work, never wholly right
    marks[rng.random(marks.shape) < 0.3] = np.nan
    flags = item_statistics(as_answers(marks))["flag"].tolist()
    assert flags == [*["wrong key"] * 3, "too hard", "tells nothing", *[""] * 20]


def test_a_wrong_key_in_a_short_quiz_does_not_taint_the_others():
    _, marks = simulated(400, 3)
    marks[:, 0] = 1 - marks[:, 0]
    assert item_statistics(as_answers(marks))["flag"].tolist() == ["wrong key", "", ""]


def test_few_answers_give_no_flag():
    _, marks = simulated(19, 20)
    marks[:, 0], marks[:, 1] = 0, 1 - marks[:, 1]
    assert (item_statistics(as_answers(marks))["remark"] == "").all()
