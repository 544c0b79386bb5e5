"""Rasch difficulty, `P(correct) = sigmoid(ability - difficulty)`, shrunk towards a prediction."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from ackrec.tracing.histories import Histories

_ABILITY_PRECISION = 1.5
_SWEEPS = 6
_QUESTION_FOLDS = 10
_LARGEST_STEP = 1.5  # Newton's method overshoots on a question that everyone gets right


@dataclass(frozen=True)
class Attempts:
    """Each learner's first answer to each question: a retry says little about difficulty."""

    learner: np.ndarray
    question: np.ndarray
    correct: np.ndarray

    @classmethod
    def first(cls, histories: Histories, questions: int) -> "Attempts":
        learner = histories.learner
        rows = np.sort(np.unique(learner * questions + histories.question, return_index=True)[1])
        return cls(learner[rows], histories.question[rows], histories.correct[rows])

    def take(self, rows: np.ndarray) -> "Attempts":
        return Attempts(self.learner[rows], self.question[rows], self.correct[rows])


@dataclass(frozen=True)
class Rasch:
    ability: np.ndarray  # by learner, with a mean of zero
    difficulty: np.ndarray
    doubt: np.ndarray
    expected: np.ndarray  # from the traits, by a regression that did not see that question
    spread: float  # the standard deviation of difficulty about `expected`
    weights: np.ndarray  # of the traits, and last the intercept, for questions to come

    def refitted(self, attempts: Attempts) -> tuple[np.ndarray, np.ndarray]:
        """Difficulty and its doubt from these attempts alone."""
        difficulty = self.expected
        for _ in range(4):
            difficulty, precision = _difficulty_step(
                attempts, self.ability, difficulty, self.expected, self.spread
            )
        return difficulty, precision**-0.5


def expected_difficulty(traits: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    return traits @ weights[:-1] + weights[-1]


def fit_rasch(attempts: Attempts, learners: int, traits: sparse.csr_array, seed: int) -> Rasch:
    """Empirical Bayes. `traits` is (questions, traits), scaled so that weights are about 1."""
    ability, difficulty = np.zeros(learners), np.zeros(traits.shape[0])
    expected, spread = difficulty, 1.0
    answered = np.bincount(attempts.question, minlength=len(difficulty)) > 0
    for is_last in (False, False, True):
        for _ in range(_SWEEPS):
            difficulty, precision = _difficulty_step(
                attempts, ability, difficulty, expected, spread
            )
            pull, weight = _sums(attempts, ability, difficulty, attempts.learner, learners)
            step = (pull - _ABILITY_PRECISION * ability) / (weight + _ABILITY_PRECISION)
            ability += step.clip(-_LARGEST_STEP, _LARGEST_STEP)
            ability -= ability.mean()
        # The variance keeps one imagined question, so that it never collapses.
        squares = ((difficulty - expected) ** 2 + 1 / precision)[answered]
        if is_last:
            break
        # Undo the shrinkage: what each question's answers say alone, and how surely.
        evidence = np.where(answered, precision - spread**-2, 0.0)
        observed = expected + (difficulty - expected) * precision / np.maximum(evidence, 1e-9)
        trust = evidence / (1 + evidence * spread**2)
        spread = float(np.sqrt((squares.sum() + 1) / (len(squares) + 1)))
        weights = _ridge(traits, observed, trust)
        expected = expected_difficulty(traits, weights)
        fold = np.random.default_rng(seed).permutation(len(answered)) % _QUESTION_FOLDS
        for held in (answered & (fold == k) for k in range(_QUESTION_FOLDS)):
            others = _ridge(traits, observed, trust * ~held)
            expected[held] = expected_difficulty(traits[held], others)
    difficulty = np.where(answered, difficulty, expected)
    return Rasch(ability, difficulty, precision**-0.5, expected, spread, weights)


def _sums(
    attempts: Attempts, ability: np.ndarray, difficulty: np.ndarray, by: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The log-likelihood's slope and curvature in the logit, summed by learner or question."""
    chance = expit(ability[attempts.learner] - difficulty[attempts.question])
    return (
        np.bincount(by, attempts.correct - chance, size),
        np.bincount(by, chance * (1 - chance), size),
    )


def _difficulty_step(
    attempts: Attempts,
    ability: np.ndarray,
    difficulty: np.ndarray,
    expected: np.ndarray,
    spread: float,
) -> tuple[np.ndarray, np.ndarray]:
    pull, weight = _sums(attempts, ability, difficulty, attempts.question, len(difficulty))
    precision = weight + spread**-2
    step = (pull + (difficulty - expected) * spread**-2) / precision
    return difficulty - step.clip(-_LARGEST_STEP, _LARGEST_STEP), precision


def _ridge(traits: sparse.csr_array, target: np.ndarray, trust: np.ndarray) -> np.ndarray:
    mean = trust @ target / (trust.sum() + 0.1)
    root = np.sqrt(trust)
    weighted = sparse.diags_array(root) @ traits
    return np.append(lsqr(weighted, root * (target - mean), damp=1.0, iter_lim=100)[0], mean)
