"""Paired tests that allow for the variance between learners and between seeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from ackrec.metrics.intervals import learner_sums

ALPHA = 0.05
LEARNERS_ONLY = "learners"


@dataclass(frozen=True)
class Results:
    """What one model scored, over all its runs."""

    values: np.ndarray  # (positives or queries, measures), the mean of the runs
    runs: np.ndarray  # (runs, measures), the mean of those rows
    is_random: bool  # whether another seed might score otherwise

    @property
    def covers_training(self) -> bool:
        """Whether the runs show how much the result depends on the seed."""
        return len(self.runs) > 1 or not self.is_random


def paired_test(first: Results, second: Results, learner: np.ndarray) -> dict[str, np.ndarray]:
    """For each measure, the mean `difference`, its 95% bounds and a two-sided `p`.

    A t-test whose variance is that between learners plus that between each model's seeds.
    """
    gaps = first.values - second.values
    difference = gaps.mean(axis=0)
    residuals = gaps - difference
    parts = [_clustered_variance(residuals, learner)]
    for runs in (first.runs, second.runs):
        if len(runs) > 1:
            parts.append((runs.var(axis=0, ddof=1) / len(runs), len(runs) - 1))
    variance = np.sum([part for part, _ in parts], axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Welch and Satterthwaite's degrees of freedom.
        freedom = variance**2 / np.sum([part**2 / df for part, df in parts], axis=0)
        freedom = np.where(variance == 0, parts[0][1], freedom)
        p = 2 * special.stdtr(freedom, -np.abs(difference) / np.sqrt(variance))
    margin = special.stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(variance)
    return {
        "difference": difference,
        "low": difference - margin,
        "high": difference + margin,
        "p": np.where(np.abs(difference) < 1e-12, 1.0, p),
    }


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjustment of one family of p-values. A NaN was not tested, and stays."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def with_verdicts(tests: pd.DataFrame, covers_training: pd.Series) -> pd.DataFrame:
    """Add p_adjusted, different and covers to the `p` of each pair and `measure`.

    A measure's family is every pair, since the best model is known only once the results are in.
    Two models are `different` only by a test that `covers` their training as well as the learners.
    """
    adjusted = tests.groupby("measure")["p"].transform(lambda p: holm(p.to_numpy()))
    return tests.assign(
        p_adjusted=adjusted,
        different=(adjusted < ALPHA) & covers_training,
        covers=covers_training.map({False: LEARNERS_ONLY, True: "learners and training"}),
    )


def all_pairs(results: Mapping[str, Results], learner: np.ndarray) -> pd.DataFrame:
    """Test each pair of models, and report it both ways round.

    The columns are name, against, measure, difference, low, high, and those of `with_verdicts`.
    """
    pairs = list(combinations(results, 2))
    frames = [
        pd.DataFrame(paired_test(results[name], results[against], learner))
        .reset_index(names="measure")
        .assign(name=name, against=against)
        for name, against in pairs
    ]
    columns = ["name", "against", "measure", "difference", "low", "high", "p"]
    tests = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)
    tests = tests[columns].astype({"measure": int, "p": float})
    covered = [name for name in results if results[name].covers_training]
    tests = with_verdicts(tests, tests["name"].isin(covered) & tests["against"].isin(covered))
    reversed_pairs = tests.assign(
        name=tests["against"],
        against=tests["name"],
        difference=-tests["difference"],
        low=-tests["high"],
        high=-tests["low"],
    )
    return pd.concat([tests, reversed_pairs], ignore_index=True)


def _clustered_variance(residuals: np.ndarray, cluster: np.ndarray) -> tuple[np.ndarray, float]:
    """The variance of a mean whose rows come in clusters, and its degrees of freedom."""
    sums, sizes = learner_sums(residuals, cluster)
    if len(sizes) < 2:
        return np.full(residuals.shape[1], np.nan), 1
    freedom = len(sizes) - 1
    return (sums**2).sum(axis=0) / len(residuals) ** 2 * len(sizes) / freedom, freedom
