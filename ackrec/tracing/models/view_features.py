"""The default tracer's features of what the learner watched before each target.

A view bears on the concepts of its video. It also follows up the answers just before it, as an
explanation does, which links it to questions where videos have no tags.
"""

import numpy as np
from numba import njit

from ackrec.tracing.histories import AnswerHistories, Targets
from ackrec.tracing.questions import Questions
from data_pipeline.graph.relations import Csr

# Stored tracers have a weight for each column, so the order of these fields is part of the format.
_FOLLOW_UPS = np.dtype(
    [
        ("any_since", "f4"),  # 1 if anything was watched since the last answer at this level
        ("since", "f4"),
        ("after_last", "f4"),  # views between that answer and the learner's next
        ("after_any", "f4"),  # the same, for all the answers at this level
    ]
)
_FEATURES = np.dtype(
    [
        ("has_viewed", "f4"),  # before the first view, every feature is 0
        ("any_since", "f4"),  # the learner's last answer
        ("since", "f4"),
        ("per_answer", "f4"),
        ("concept_viewed", "f4"),  # this and the next three count videos on the target's concepts
        ("concept_views", "f4"),
        ("concept_views_since", "f4"),  # the last answer on the concept
        ("concept_recency", "f4"),  # falls with the answers since the last such view
        ("concept", _FOLLOW_UPS),  # for several concepts, their weighted mean
        ("question", _FOLLOW_UPS),
    ]
)
VIEW_FEATURE_COUNT = _FEATURES.itemsize // np.dtype("f4").itemsize

# What is known of one learner on one concept or on one question.
_STATE = np.dtype(
    [
        ("owner", "i8"),  # the learner, plus one
        ("is_answered", "i8"),
        ("viewed_by_then", "i8"),  # all the learner's views, at the last answer
        ("after_last", "i8"),
        ("after_any", "i8"),
        ("followed_by", "i8"),  # the last view that was counted as a follow-up, plus one
        ("views", "i8"),
        ("views_since", "i8"),
        ("answered_by_then", "i8"),  # all the learner's answers, at the last view
    ]
)


def compute_view_features(
    questions: Questions, histories: AnswerHistories, targets: Targets
) -> np.ndarray:
    """Return (targets, VIEW_FEATURE_COUNT) features."""
    features = np.zeros((len(targets.learner), VIEW_FEATURE_COUNT), np.float32)
    if (views := histories.views) is not None:
        _fill(
            features.reshape(-1).view(_FEATURES),
            np.zeros(sum(questions.concepts.shape), _STATE),
            Csr.of(questions.concepts),
            Csr.of(views.concepts),
            (histories.offsets, histories.seen, histories.question.astype(np.int64)),
            (views.offsets, views.after, views.video),
            targets,
        )
    return features


@njit(cache=True, inline="always")
def _state(states: np.ndarray, place: int, learner: int) -> np.record:
    """A state that another learner used last is reset, so a short history touches few of them."""
    state = states[place]
    if state.owner != learner + 1:
        state.owner = learner + 1
        state.is_answered = state.after_last = state.after_any = 0
        state.views = state.views_since = 0
    return state


@njit(cache=True, inline="always")
def _note_answer(state: np.record, viewed: int) -> None:
    state.is_answered, state.viewed_by_then = 1, viewed
    state.after_last = state.views_since = 0


@njit(cache=True, inline="always")
def _note_follow_ups(state: np.record, end: int, count: int) -> None:
    """Count the views up to `end` once, however many answers of the moment share the state."""
    if state.followed_by != end:
        state.followed_by, state.after_last = end, count
        state.after_any += count


@njit(cache=True, inline="always")
def _add_follow_ups(out: np.record, state: np.record, weight: float, viewed: int) -> None:
    if state.is_answered and viewed > state.viewed_by_then:
        out.any_since += weight
        out.since += weight * np.log1p(viewed - state.viewed_by_then) / 2
        out.after_last += weight * np.log1p(state.after_last)
    if state.after_any:
        out.after_any += weight * np.log1p(state.after_any)


@njit(cache=True)
def _fill(
    features: np.ndarray,
    states: np.ndarray,
    asked: Csr,
    taught: Csr,
    answers: tuple[np.ndarray, np.ndarray, np.ndarray],
    views: tuple[np.ndarray, np.ndarray, np.ndarray],
    targets: Targets,
) -> None:
    (offsets, moment, question), (view_offsets, after, video) = answers, views
    # A state for each question, then one for each concept.
    first_concept = len(asked.indptr) - 1
    row = view = since = 0
    last_learner = -1
    for target, learner in enumerate(targets.learner):
        start, first_view = offsets[learner], view_offsets[learner]
        if learner != last_learner:
            row, view, since, last_learner = start, first_view, 0, learner
        seen = targets.seen[target]
        while row < seen or targets.with_next_views[target]:
            end = view
            while end < view_offsets[learner + 1] and after[end] == row - start:
                for cell in range(taught.indptr[video[end]], taught.indptr[video[end] + 1]):
                    state = _state(states, first_concept + taught.indices[cell], learner)
                    state.views += 1
                    state.views_since += 1
                    state.answered_by_then = row - start
                end += 1
            if end > view and row > start:
                for q in question[moment[row - 1] : row]:
                    _note_follow_ups(states[q], end, end - view)
                    for cell in range(asked.indptr[q], asked.indptr[q + 1]):
                        state = states[first_concept + asked.indices[cell]]
                        _note_follow_ups(state, end, end - view)
            view, since = end, since + end - view
            if row == seen:
                break
            q = question[row]
            _note_answer(_state(states, q, learner), view - first_view)
            for cell in range(asked.indptr[q], asked.indptr[q + 1]):
                state = _state(states, first_concept + asked.indices[cell], learner)
                _note_answer(state, view - first_view)
            row, since = row + 1, 0

        q, out, viewed = targets.question[target], features[target], view - first_view
        if not viewed:
            continue
        out.has_viewed, out.any_since, out.since = 1, since > 0, np.log1p(since)
        out.per_answer = np.log((1 + viewed) / (1 + row - start)) / 2
        _add_follow_ups(out.question, _state(states, q, learner), 1.0, viewed)
        for cell in range(asked.indptr[q], asked.indptr[q + 1]):
            state = _state(states, first_concept + asked.indices[cell], learner)
            weight = asked.data[cell]
            _add_follow_ups(out.concept, state, weight, viewed)
            if state.views:
                out.concept_viewed += weight
                out.concept_views += weight * np.log1p(state.views)
                out.concept_views_since += weight * np.log1p(state.views_since)
                out.concept_recency += weight / np.sqrt(1 + row - start - state.answered_by_then)
