"""The number of groups and the fuzzifier, chosen once so that every method gets the same task."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ackrec.clustering import validity
from ackrec.clustering.cmeans import Students, coincide
from ackrec.clustering.methods import optima
from ackrec.clustering.starts import GroupSettings, Search, spread_start

# With many indicators, the usual 2 draws every centre to the mean.
FUZZIFIERS = (2.0, 1.5, 1.25, 1.1)
_SAMPLED = 3_000


def candidates(
    students: Students, counts: Sequence[int], settings: GroupSettings, seed: int
) -> pd.DataFrame:
    """For each count: clusters, the softest fuzzifier that keeps centres apart, and silhouette."""
    random = np.random.default_rng(seed)
    sample = students.sample(max(_SAMPLED, 10 * max(counts)), random)
    paired = Students(students.points[validity.paired_rows(len(students), seed)])
    rows = []
    for count in counts:
        for fuzzifier in [settings.fuzzifier] if settings.fuzzifier else FUZZIFIERS:
            centres = optima(spread_start, Search(sample, count, fuzzifier, settings, random))[0]
            memberships = paired.memberships(centres, fuzzifier)
            if not coincide(memberships):
                break
        labels = memberships.argmax(axis=1)
        score = validity.silhouette(paired.points, labels) if len(counts) > 1 else np.nan
        rows.append((count, fuzzifier, score))
    return pd.DataFrame(rows, columns=["clusters", "fuzzifier", "silhouette"])
