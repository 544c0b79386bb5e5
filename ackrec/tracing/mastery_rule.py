"""How a learner's answers on a concept move their mastery of it.

A tracer is trained to predict the next answer, so its figure also follows the order of the course
and general ability, and often falls after a right answer. Mastery follows that figure only as far
as the learner's own answers on the concept allow.
"""

from typing import NamedTuple

import numba
import numpy as np

from ackrec.tracing.concept_answers import ConceptAnswers

_DECAY = 0.9  # of an answer's weight, with each later answer on the concept
_Z = 1.2816  # for an interval of 80%
# An answer moves mastery at least this share of the way to `_HIGHEST` or `_LOWEST`.
_LEAST_STEP, _LOWEST, _HIGHEST = 0.02, 0.01, 0.99
# Answers that are all right, or all wrong, must overrule a prior worth this many answers. These
# priors put a single answer just on its own side of 0.6, below which a plan finds a concept weak.
_LIMIT_WEIGHT, _DOUBTING_PRIOR, _TRUSTING_PRIOR = 2.0, 0.42, 0.88
_PLAIN_WEIGHT, _PLAIN_PRIOR = 4.0, 0.7


class MasteryEstimates(NamedTuple):
    """Mastery, and the interval that holds it, after each moment of some `ConceptAnswers`."""

    mastery: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def take(self, moments: np.ndarray) -> "MasteryEstimates":
        return MasteryEstimates(*(field[moments] for field in self))


def mastery_from_predictions(
    answers: ConceptAnswers, prior: np.ndarray, predicted: np.ndarray
) -> MasteryEstimates:
    """Start each pair at its `prior`, and follow what a model `predicted` after each moment."""
    right, wrong = _weighted(answers)
    low, high = _wilson_interval(right, wrong)
    if_all_right = _posterior_mean(right, wrong, _DOUBTING_PRIOR, _LIMIT_WEIGHT)
    if_all_wrong = _posterior_mean(right, wrong, _TRUSTING_PRIOR, _LIMIT_WEIGHT)
    mastery = _follow(
        answers.offsets,
        answers.moment_right,
        answers.moment_answers,
        prior,
        predicted,
        np.where(wrong == 0, np.maximum(low, if_all_right), low),
        np.where(right == 0, np.minimum(high, if_all_wrong), high),
    )
    return MasteryEstimates(mastery, low, high)


def mastery_from_answers(
    answers: ConceptAnswers, prior: float | np.ndarray = _PLAIN_PRIOR
) -> MasteryEstimates:
    """Mastery with no model. `prior` is the chance of a right answer, for all pairs or for each."""
    priors = np.full(len(answers.learner), prior, float)
    predicted = _posterior_mean(*_weighted(answers), priors[answers.pair], _PLAIN_WEIGHT)
    return mastery_from_predictions(answers, priors, predicted)


def _posterior_mean(
    right: np.ndarray, wrong: np.ndarray, prior: float | np.ndarray, weight: float
) -> np.ndarray:
    return (right + weight * prior) / (right + wrong + weight)


def _wilson_interval(right: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = right + wrong
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * np.sqrt(right * wrong / total + _Z**2 / 4) / (total + _Z**2)
    return np.where(right > 0, centre - margin, 0), np.where(wrong > 0, centre + margin, 1)


def _weighted(answers: ConceptAnswers) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the right answers and of the wrong ones, up to each moment."""
    kept = _DECAY**answers.moment_answers
    # A moment's answers have no order, so they share the weight of their places equally.
    weight = (1 - kept) / (1 - _DECAY) / answers.moment_answers
    wrong = answers.moment_answers - answers.moment_right
    return (
        _decayed_sums(answers.offsets, kept, weight * answers.moment_right),
        _decayed_sums(answers.offsets, kept, weight * wrong),
    )


@numba.njit(cache=True, nogil=True)
def _decayed_sums(offsets: np.ndarray, kept: np.ndarray, added: np.ndarray) -> np.ndarray:
    sums = added.copy()
    for pair in range(len(offsets) - 1):
        for moment in range(offsets[pair] + 1, offsets[pair + 1]):
            sums[moment] += kept[moment] * sums[moment - 1]
    return sums


@numba.njit(cache=True, nogil=True)
def _follow(
    offsets: np.ndarray,
    right: np.ndarray,
    answers: np.ndarray,
    prior: np.ndarray,
    predicted: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> np.ndarray:
    """Both limits rise with a right answer and fall with a wrong one, so neither undoes a step."""
    mastery = np.empty(len(predicted))
    for pair in range(len(prior)):
        level = prior[pair]
        for moment in range(offsets[pair], offsets[pair + 1]):
            if right[moment] == answers[moment]:
                level = max(predicted[moment], level + _LEAST_STEP * max(_HIGHEST - level, 0))
            elif right[moment] == 0:
                level = min(predicted[moment], level - _LEAST_STEP * max(level - _LOWEST, 0))
            else:
                level = predicted[moment]
            level = min(max(level, least[moment]), most[moment])
            mastery[moment] = level
    return mastery
