import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from ackrec.planning.levels import WEAK
from ackrec.tracing import mastery_rule
from ackrec.tracing.concept_answers import ConceptAnswers
from ackrec.tracing.histories import AnswerHistories
from ackrec.tracing.mastery_rule import mastery_from_answers, mastery_from_predictions
from data_pipeline.graph.timeline import Events

CHANCE = st.floats(0.001, 0.999)
OUTCOMES = st.lists(st.integers(0, 1), min_size=1, max_size=4)
# Each moment's outcomes, with whatever a model might predict after it.
MOMENTS = st.lists(st.tuples(OUTCOMES, CHANCE), min_size=1, max_size=30)


def gathered(learner, question, correct, time, concepts):
    learner, question, correct = (np.array(field, int) for field in (learner, question, correct))
    events = Events(learner, 2 * question + correct, np.array(time, float), "order")
    histories = AnswerHistories.in_order(events, 3)[0]
    return ConceptAnswers.of(histories, sparse.csr_array(concepts))


def on_one_concept(moments):
    time = [place for place, outcomes in enumerate(moments) for _ in outcomes]
    zeros = np.zeros(len(time))
    return gathered(zeros, zeros, np.concatenate(moments), time, [[1]])


def estimates(prior, moments):
    outcomes, predicted = zip(*moments, strict=True)
    answers = on_one_concept(outcomes)
    return mastery_from_predictions(answers, np.array([prior]), np.array(predicted))


def plain(*moments):
    return mastery_from_answers(on_one_concept(moments)).take(-1)


@given(CHANCE, MOMENTS)
def test_mastery_moves_with_the_answers_whatever_the_model_predicts(prior, moments):
    found = estimates(prior, moments)
    changes = np.diff(found.mastery, prepend=prior)
    for (outcomes, _), change in zip(moments, changes, strict=True):
        assert change >= -1e-12 or not all(outcomes)
        assert change <= 1e-12 or any(outcomes)
    assert (np.diff([0 * found.low, found.low, found.mastery, found.high], axis=0) >= 0).all()
    assert (found.high <= 1).all()


@given(CHANCE, MOMENTS, st.integers(0, 1))
def test_all_wrong_is_weak_and_all_right_is_not(prior, moments, correct):
    alike = [([correct] * len(outcomes), predicted) for outcomes, predicted in moments]
    assert ((estimates(prior, alike).mastery >= WEAK) == correct).all()


@given(st.lists(OUTCOMES, max_size=8), st.lists(OUTCOMES, max_size=8))
def test_a_right_answer_counts_for_more_when_it_is_the_later_one(before, after):
    rising, falling = plain(*before, [0], [1], *after), plain(*before, [1], [0], *after)
    assert rising.low > falling.low and rising.high > falling.high


def test_recent_answers_overrule_old_ones_and_a_model_that_has_not_noticed():
    recovered = [([0], 0.1)] * 20 + [([1], 0.1)] * 15
    lapsed = [([1], 0.9)] * 20 + [([0], 0.9)] * 15
    assert estimates(0.1, recovered).mastery[-1] > WEAK
    assert estimates(0.9, lapsed).mastery[-1] < 0.4


def test_the_models_figure_stands_where_the_answers_allow_it():
    moments = [([1], 0.8), ([0], 0.55), ([1], 0.7), ([0, 1], 0.6)]
    assert estimates(0.7, moments).mastery.tolist() == [0.8, 0.55, 0.7, 0.6]


def test_a_plain_prior_counts_as_four_answers():
    answers = on_one_concept([[1], [0]])
    found = mastery_from_answers(answers, 0.6).mastery
    np.testing.assert_allclose(found, [(2.4 + 1) / 5, (2.4 + 0.9) / 5.9])


@pytest.mark.parametrize(("right", "answers"), [(0, 1), (1, 1), (2, 5), (9, 10)])
def test_without_decay_the_interval_is_scipys_wilson_interval(right, answers, monkeypatch):
    monkeypatch.setattr(mastery_rule, "_DECAY", 1 - 1e-8)
    found = plain([1] * right + [0] * (answers - right))
    expected = stats.binomtest(right, answers).proportion_ci(0.8, "wilson")
    np.testing.assert_allclose([found.low, found.high], expected, atol=1e-4)


@given(st.lists(st.tuples(*[st.integers(0, n) for n in (2, 3, 1, 4)]), max_size=25))
def test_answers_are_counted_for_each_concept_of_their_question(rows):
    concepts, expected = np.array([[1, 0], [0, 1], [1, 1], [0, 0]]), {}
    for learner, question, correct, _ in rows:
        for concept in np.flatnonzero(concepts[question]):
            answers, right = expected.get((learner, concept), (0, 0))
            expected[learner, concept] = answers + 1, right + correct
    found = gathered(*np.reshape(rows, (-1, 4)).T, concepts)
    pairs = zip(found.learner, found.concept, strict=True)
    counts = zip(found.answers, found.right, strict=True)
    assert list(zip(pairs, counts, strict=True)) == sorted(expected.items())
    assert len(mastery_from_answers(found).take(found.last).mastery) == len(expected)
