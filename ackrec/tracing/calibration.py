"""Platt scaling: a slope and an intercept on the logit, fitted on validation learners."""

import numpy as np
from scipy.special import expit

Scaling = tuple[float, float]
UNCHANGED: Scaling = (1.0, 0.0)
# Worth several hundred answers: a few validation learners must not bend every prediction.
_PULL_TO_UNCHANGED = 100.0
_SMALLEST_SLOPE = 0.1


def fit_scaling(logits: np.ndarray, correct: np.ndarray) -> Scaling:
    design = np.column_stack([logits, np.ones(len(logits))])
    scaling = np.array(UNCHANGED)
    # The curvature's upper bound in place of Newton's, so that no step can overshoot.
    bound = design.T @ design / 4 + _PULL_TO_UNCHANGED * np.eye(2)
    for _ in range(50):
        slope = design.T @ (correct - expit(design @ scaling))
        scaling += np.linalg.solve(bound, slope - _PULL_TO_UNCHANGED * (scaling - UNCHANGED))
    return max(float(scaling[0]), _SMALLEST_SLOPE), float(scaling[1])
