"""Statistics for a randomised trial with a shown and a held-out group.

Learners who were assigned under one holdout share are a *stratum*. Groups are compared within
strata, since a share that changed over time would otherwise confound the group with the date.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ackrec.metrics.significance import ALPHA

POWER = 0.8


class GroupDifference(NamedTuple):
    """Each group's mean, and their difference with its 95% interval. NaN if a group is empty."""

    shown: float
    held_out: float
    difference: float
    low: float
    high: float


def group_difference(
    values: np.ndarray, held_out: np.ndarray, share: np.ndarray
) -> GroupDifference:
    """Compare the groups' means, with each stratum weighted by its size. NaN values are left out.

    The variance is the larger of Welch's and that of both groups together. Welch's alone claims
    too many effects when a small group happens to hold none of the few very active learners.
    """
    rows = pd.DataFrame({"value": values, "held_out": held_out, "share": share}).dropna()
    rows = rows[rows.groupby("share")["held_out"].transform("nunique") == 2]
    if rows.empty:
        return GroupDifference(*[np.nan] * 5)
    cells = rows.groupby(["share", "held_out"])["value"]
    # Each is (strata, 2), with the shown group first.
    sizes, means, variances = (
        cells.agg(how).unstack().to_numpy() for how in ("size", "mean", "var")
    )
    weights = sizes.sum(axis=1) / sizes.sum()
    pooled = rows.groupby("share")["value"].var().to_numpy()[:, None]
    separate = np.where(sizes > 1, variances, pooled)
    variance = max(weights**2 @ (each / sizes).sum(axis=1) for each in (separate, pooled))
    freedom = (sizes - 1).sum(axis=0).min()
    margin = special.stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(variance)
    shown, held = weights @ means
    return GroupDifference(shown, held, shown - held, shown - held - margin, shown - held + margin)


def group_size_p(held_out: np.ndarray, share: np.ndarray) -> float:
    """The chance of a held-out group at least this far from the size that the shares lead to."""
    spread = np.sqrt((share * (1 - share)).sum())
    # Half a learner is the continuity correction.
    gap = max(abs(held_out.sum() - share.sum()) - 0.5, 0)
    return float(2 * special.ndtr(-gap / spread)) if spread else float(gap == 0)


def learners_needed(deviation: float, difference: float, share: float) -> int:
    """How many learners in all find a true `difference` four times in five."""
    z = special.ndtri(1 - ALPHA / 2) + special.ndtri(POWER)
    return int(np.ceil((z * deviation / difference) ** 2 / (share * (1 - share))))
