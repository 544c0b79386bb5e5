"""How well probabilities match right and wrong answers."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse, special

from ackrec.metrics.intervals import interval, resampled_learners
from ackrec.metrics.significance import ALPHA

METRICS = ("AUC", "RMSE", "accuracy", "log_loss", "ECE")
HIGHER_IS_BETTER = ("AUC", "accuracy")
BINS = 10  # of equal width, for ECE
_SMALLEST_PROBABILITY = 1e-12


def log_losses(correct: np.ndarray, probability: np.ndarray) -> np.ndarray:
    return -np.log(np.where(correct, probability, 1 - probability).clip(_SMALLEST_PROBABILITY))


def probability_bins(probability: np.ndarray) -> np.ndarray:
    return np.minimum((probability * BINS).astype(int), BINS - 1)


class PredictedAnswers:
    """Predicted answers, arranged so that any weighting of the learners is quick to measure."""

    def __init__(self, correct: np.ndarray, probability: np.ndarray, learner: np.ndarray) -> None:
        if not np.isfinite(probability).all():
            raise ValueError("A probability is not a finite number.")
        order = np.argsort(probability)
        self.correct, self.probability = correct[order].astype(bool), probability[order]
        self.learners, self.group = np.unique(learner[order], return_inverse=True)
        error = self.correct - self.probability
        parts = (
            np.ones(len(error)),
            error**2,
            (self.probability >= 0.5) == self.correct,
            log_losses(self.correct, self.probability),
        )
        cells = error, (self.group, probability_bins(self.probability))
        gaps = sparse.coo_array(cells, shape=(len(self.learners), BINS)).toarray()
        self.sums = np.column_stack([*(np.bincount(self.group, part) for part in parts), gaps])
        self._gaps = gaps.sum(axis=0) / len(error)

    def measure(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The METRICS, counting each learner `weights[learner]` times. NaN where undefined."""
        drawn = np.ones(len(self.learners)) if weights is None else weights[self.learners] * 1.0
        count, squares, hits, losses, *gaps = drawn @ self.sums
        if not count:
            return np.full(len(METRICS), np.nan)
        auc = _auc(self.correct, self.probability, self.group, drawn)
        means = np.array([squares, hits, losses, np.abs(gaps).sum()]) / count
        return np.array([auc, np.sqrt(means[0]), *means[1:]])

    def gap_shift(self, weights: np.ndarray) -> float:
        """How far these weights move the bins' gaps in all, which bounds how far ECE moves."""
        drawn = weights[self.learners] @ self.sums
        if not drawn[0]:
            return np.nan
        return float(np.abs(drawn[-BINS:] / drawn[0] - self._gaps).sum())


class FoldMeans(NamedTuple):
    """One model's METRICS, as means over the folds."""

    figures: np.ndarray  # (METRICS, 3): value, low and high
    resampled: np.ndarray  # (resamples, METRICS)
    learners: int
    runs: np.ndarray  # (runs, METRICS): the value that each seed gave


def fold_means(
    folds: list[PredictedAnswers], learners: int, seed: int = 0, runs: int = 1
) -> FoldMeans:
    """The mean over folds, and a 95% bootstrap interval over learners.

    With several `runs`, `folds` holds all folds of one run, then those of the next.

    Noise only adds to ECE, so its percentile interval would lie too high. It gets its value plus
    or minus the 95th percentile of `gap_shift`, which errs on the wide side.
    """

    def run_means(weights: np.ndarray | None) -> np.ndarray:
        values = np.reshape([fold.measure(weights) for fold in folds], (runs, -1, len(METRICS)))
        defined = (~np.isnan(values)).sum(axis=1)
        return np.nansum(values, axis=1) / np.where(defined, defined, np.nan)

    present = np.unique(np.concatenate([fold.learners for fold in folds]))
    weights, resampled, shifts = np.zeros(learners), [], []
    for drawn in resampled_learners(len(present), seed):
        weights[present] = drawn
        resampled.append(run_means(weights).mean(axis=0))
        shifts.append([fold.gap_shift(weights) for fold in folds])
    of_runs = run_means(None)
    value, bounds = of_runs.mean(axis=0), np.full((2, len(METRICS)), np.nan)
    defined = ~np.isnan(value)
    bounds[:, defined] = interval(np.array(resampled)[:, defined])
    ece, margin = METRICS.index("ECE"), np.quantile(np.nanmean(shifts, axis=1), 0.95)
    bounds[:, ece] = np.clip([value[ece] - margin, value[ece] + margin], 0, 1)
    return FoldMeans(np.column_stack([value, *bounds]), np.array(resampled), len(present), of_runs)


def paired_bootstrap(first: FoldMeans, second: FoldMeans, metric: str) -> dict[str, float]:
    """The `difference` in a metric, its 95% bounds and a two-sided `p`.

    Both must come from the same answers and seed, so that each resample drew the same learners.
    The resamples give the standard error of a t-test. A `p` counted from them could not fall
    below 0.002, which Holm's correction for many pairs would never let pass. The variance
    between each model's runs is added, as in `paired_test`.
    """
    at = METRICS.index(metric)
    difference = first.figures[at, 0] - second.figures[at, 0]
    gaps = first.resampled[:, at] - second.resampled[:, at]
    gaps, freedom = gaps[~np.isnan(gaps)], first.learners - 1
    if len(gaps) < 2 or not freedom:
        return {"difference": difference, "low": np.nan, "high": np.nan, "p": np.nan}
    parts = [(gaps.var(ddof=1) * first.learners / freedom, freedom)]
    for runs in (first.runs[:, at], second.runs[:, at]):
        if len(runs) > 1:
            parts.append((runs.var(ddof=1) / len(runs), len(runs) - 1))
    error = np.sqrt(sum(variance for variance, _ in parts))
    if error > 1e-12:
        # Welch and Satterthwaite's degrees of freedom.
        freedom = error**4 / sum(variance**2 / df for variance, df in parts)
    margin = special.stdtrit(freedom, 1 - ALPHA / 2) * error
    p = 2 * special.stdtr(freedom, -abs(difference) / max(error, 1e-12))
    return {
        "difference": difference,
        "low": difference - margin,
        "high": difference + margin,
        "p": p,
    }


@njit(cache=True)
def _auc(correct: np.ndarray, ascending: np.ndarray, group: np.ndarray, drawn: np.ndarray) -> float:
    """The probability that a right answer is rated above a wrong one, with a tie counting half."""
    wins = right = wrong = tied_right = tied_wrong = 0.0
    for row in range(len(correct)):
        tied_right += drawn[group[row]] * correct[row]
        tied_wrong += drawn[group[row]] * (1 - correct[row])
        if row + 1 == len(correct) or ascending[row + 1] != ascending[row]:
            wins += tied_right * (wrong + tied_wrong / 2)
            right, wrong = right + tied_right, wrong + tied_wrong
            tied_right = tied_wrong = 0.0
    return wins / (right * wrong) if right and wrong else np.nan
