"""The default tracer's features, computed from the learner's whole history before each target.

A running state is kept at three levels: over all answers, for each concept and for each question.
At each, a Kalman filter follows how much better the learner does than Rasch difficulty predicts.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from ackrec.tracing.histories import SHORTEST_GAP, AnswerArrays, AnswerHistories, Targets
from ackrec.tracing.questions import Questions
from data_pipeline.graph.relations import Csr

OVERALL, CONCEPT, QUESTION = LEVELS = range(3)
# By level: a filter's first variance, and how much each answer adds to it.
_FIRST_VARIANCE = (0.6, 0.5, 0.5)
_DRIFT = (0.003, 0.03, 0.1)
_LARGEST_VARIANCE = 2.0
_FAST_RATE, _SLOW_RATE = 0.3, 0.07  # of the moving averages of residuals

# Stored tracers have a weight for each column, so the order of these fields is part of the format.
_LEVEL_FEATURES = np.dtype(
    [
        ("attempted", "f4"),  # 1 if the learner has an answer at this level
        ("right", "f4"),
        ("wrong", "f4"),
        ("balance", "f4"),  # of right and wrong answers
        ("skill", "f4"),
        ("fast_residual", "f4"),
        ("slow_residual", "f4"),
        ("last_outcome", "f4"),
        ("streak", "f4"),
        ("answers_since", "f4"),
        ("time_since", "f4"),
    ]
)
_FEATURES = np.dtype(
    [
        ("logit", "f4"),  # the filters' own prediction
        ("difficulty", "f4"),
        ("prior_difficulty", "f4"),
        ("difficulty_error", "f4"),
        ("concept_count", "f4"),
        ("is_dated", "f4"),
        ("last_gap", "f4"),  # between the last two answers
        ("is_retry", "f4"),
        ("correlated_residual", "f4"),  # on the questions that correlate with the target
        ("correlated_weight", "f4"),
        ("levels", _LEVEL_FEATURES, len(LEVELS)),  # for several concepts, their weighted mean
    ]
)
_COLUMN_BYTES = np.dtype("f4").itemsize
FEATURE_COUNT = _FEATURES.itemsize // _COLUMN_BYTES
# `COLUMNS["logit"]` and `COLUMNS["levels"][CONCEPT]["skill"]` are the numbers of those columns.
COLUMNS = np.arange(FEATURE_COUNT, dtype="f4").view(_FEATURES)[0]

# What is known of one learner overall, on one concept or on one question.
_STATE = np.dtype(
    [
        ("right", "f8"),
        ("wrong", "f8"),
        ("skill", "f8"),  # the filter's mean, in logits
        ("variance", "f8"),
        ("fast_residual", "f8"),
        ("slow_residual", "f8"),
        ("streak", "f8"),  # equal outcomes in a row; negative for wrong ones
        ("last_row", "f8"),
        ("last_time", "f8"),
    ]
)
# A state that bears on a question.
_LINK = np.dtype([("state", "i8"), ("weight", "f8"), ("level", "i8")])


class _QuestionArrays(NamedTuple):
    """`Questions`, as compiled code takes them."""

    concepts: Csr
    id_weights: Csr
    correlations: Csr
    difficulty: np.ndarray
    prior_difficulty: np.ndarray
    difficulty_error: np.ndarray
    concept_count: int


def compute_features(
    questions: Questions, histories: AnswerHistories, targets: Targets
) -> np.ndarray:
    """Return (targets, FEATURE_COUNT) features, in time linear in the answers and targets."""
    arrays = _QuestionArrays(
        Csr.of(questions.concepts),
        Csr.of(questions.id_weights),
        Csr.of(questions.correlations),
        questions.difficulty,
        questions.prior_difficulty,
        questions.difficulty_error,
        questions.concepts.shape[1],
    )
    features = np.zeros((len(targets.learner), FEATURE_COUNT), np.float32)
    _fill(features.reshape(-1).view(_FEATURES), arrays, histories.arrays(), targets)
    return features


@njit(cache=True)
def _link_states(
    links: np.ndarray,
    states: np.ndarray,
    owners: np.ndarray,
    concepts: Csr,
    question: int,
    question_state: int,
    learner: int,
) -> int:
    """Fill `links` with the states that bear on a question, and count them.

    A state that another learner used last is reset, so a short history touches few of them.
    """
    links[0].state, links[0].weight, links[0].level = 0, 1.0, OVERALL
    links[1].state, links[1].weight, links[1].level = question_state, 1.0, QUESTION
    count = 2
    for cell in range(concepts.indptr[question], concepts.indptr[question + 1]):
        link = links[count]
        link.state, link.weight = 1 + concepts.indices[cell], concepts.data[cell]
        link.level = CONCEPT
        count += 1
    for place in range(count):
        link = links[place]
        if owners[link.state] != learner + 1:
            owners[link.state], state = learner + 1, states[link.state]
            state.right = state.wrong = state.streak = state.last_row = state.last_time = 0.0
            state.skill = state.fast_residual = state.slow_residual = 0.0
            state.variance = _FIRST_VARIANCE[link.level]
    return count


@njit(cache=True)
def _skill(states: np.ndarray, links: np.ndarray, count: int) -> tuple[float, float]:
    """The mean and variance of the learner's skill on a question."""
    mean = variance = 0.0
    for place in range(count):
        state, weight = states[links[place].state], links[place].weight
        mean += weight * state.skill
        variance += weight * weight * state.variance
    return mean, variance


@njit(cache=True, inline="always")
def _moderated(logit: float, variance: float) -> float:
    """MacKay's approximation to the logit of the mean of a sigmoid."""
    return logit / np.sqrt(1 + np.pi * variance / 8)


@njit(cache=True, inline="always")
def _add_state(out: np.record, state: np.record, weight: float, row: int) -> None:
    """Add a state to its level's features, each scaled to about one."""
    right, wrong, streak = state.right, state.wrong, state.streak
    out.attempted += weight
    out.right += weight * np.log1p(right) / 2
    out.wrong += weight * np.log1p(wrong) / 2
    out.balance += weight * 2 * (right - wrong) / (right + wrong + 2)
    out.skill += weight * 2 * state.skill
    out.fast_residual += weight * 4 * state.fast_residual
    out.slow_residual += weight * 8 * state.slow_residual
    out.last_outcome += weight * np.sign(streak)
    out.streak += weight * np.sign(streak) * np.log(abs(streak))
    out.answers_since += weight * np.log(row - state.last_row) / 2


@njit(cache=True)
def _fill(
    features: np.ndarray, questions: _QuestionArrays, answers: AnswerArrays, targets: Targets
) -> None:
    difficulty, error = questions.difficulty, questions.difficulty_error
    concepts, ids, correlations = questions.concepts, questions.id_weights, questions.correlations
    # The overall state, then one for each concept, then one for each question.
    first_question = 1 + questions.concept_count
    states = np.empty(first_question + len(difficulty), _STATE)
    owners = np.zeros(len(states), np.int32)  # the learner, plus one
    links = np.empty(questions.concept_count + 2, _LINK)
    # By trained question: the learner who answered it last, plus one, and the filters' residual.
    answerer, innovation = np.zeros(len(difficulty), np.int64), np.zeros(len(difficulty))
    row = 0
    for target, learner in enumerate(targets.learner):
        start = answers.offsets[learner]
        row = max(row, start)
        while row < targets.seen[target]:
            q, right = answers.question[row], answers.correct[row]
            count = _link_states(links, states, owners, concepts, q, first_question + q, learner)
            skill, variance = _skill(states, links, count)
            variance += error[q] ** 2
            probability = 1 / (1 + np.exp(-_moderated(skill - difficulty[q], variance)))
            # Against what an average learner would do.
            residual = right - 1 / (1 + np.exp(_moderated(difficulty[q], 1.0)))
            for trained in ids.indices[ids.indptr[q] : ids.indptr[q + 1]]:
                answerer[trained], innovation[trained] = learner + 1, right - probability
            curvature = probability * (1 - probability)
            damping = 1 / (1 + curvature * variance)
            for place in range(count):
                link = links[place]
                state = states[link.state]
                gain = link.weight * state.variance
                state.skill += gain * (right - probability) * damping
                state.variance += _DRIFT[link.level] - gain * gain * curvature * damping
                state.variance = min(state.variance, _LARGEST_VARIANCE)
                state.right += right
                state.wrong += 1 - right
                state.fast_residual += _FAST_RATE * (residual - state.fast_residual)
                state.slow_residual += _SLOW_RATE * (residual - state.slow_residual)
                state.streak = max(state.streak, 0) + 1 if right else min(state.streak, 0) - 1
                state.last_row, state.last_time = row, answers.time[row]
            row += 1

        q, now, out = targets.question[target], targets.time[target], features[target]
        count = _link_states(links, states, owners, concepts, q, first_question + q, learner)
        skill, variance = _skill(states, links, count)
        out.logit = _moderated(skill - difficulty[q], variance + error[q] ** 2)
        out.difficulty = difficulty[q]
        out.prior_difficulty = questions.prior_difficulty[q]
        out.difficulty_error = 3 * error[q]
        out.concept_count = np.log(concepts.indptr[q + 1] - concepts.indptr[q])
        out.is_dated = row > start and not np.isnan(now)
        if row > start + 1 and out.is_dated:
            out.last_gap = np.log1p(answers.time[row - 1] - answers.time[row - 2]) / 4
        out.is_retry = row > start and answers.question[row - 1] == q
        total = weight = 0.0
        for cell in range(correlations.indptr[q], correlations.indptr[q + 1]):
            if answerer[correlations.indices[cell]] == learner + 1:
                total += correlations.data[cell] * innovation[correlations.indices[cell]]
                weight += correlations.data[cell]
        out.correlated_residual = 6 * total / (1 + weight)
        out.correlated_weight = np.log1p(weight)
        for place in range(count):
            link = links[place]
            state, level = states[link.state], out.levels[link.level]
            if state.right + state.wrong == 0:
                continue
            _add_state(level, state, link.weight, row)
            if out.is_dated:
                gap = max(now - state.last_time, SHORTEST_GAP)
                level.time_since += link.weight * np.log(gap / SHORTEST_GAP) / 4
