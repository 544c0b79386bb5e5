"""Selecting the number of groups, the fuzzifier and the scaling, which all methods share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from ackrec.classroom import validity
from ackrec.classroom.cmeans import WeightedPoints, coincide
from ackrec.classroom.initialisation import ClusteringTask, GroupSettings, plus_plus_start
from ackrec.classroom.methods import local_optima
from ackrec.classroom.separation import separate_groups, spread_within

_FUZZIFIERS = (2.0, 1.5, 1.25, 1.1, 1.03)  # softest first
_SAMPLED = 3_000
_SAME_GROUPS = 0.98  # adjusted Rand index


@dataclass(frozen=True)
class Selection:
    clusters: int
    fuzzifier: float
    units: np.ndarray | None  # (indicators,), to divide the points by
    candidates: pd.DataFrame  # clusters, fuzzifier, silhouette
    notes: list[str]


def select_clusters(
    students: WeightedPoints, counts: range, settings: GroupSettings, seed: int
) -> Selection:
    """Select the count with the best silhouette, of those that keep separate groups apart."""
    random = np.random.default_rng(seed)
    sample = students.sample(max(_SAMPLED, 10 * counts[-1]), random)
    pairwise = students.points[validity.pairwise_rows(len(students), seed)]

    def fits(points: WeightedPoints, count: int) -> Iterator[tuple[float, np.ndarray]]:
        for fuzzifier in [settings.fuzzifier] if settings.fuzzifier else _FUZZIFIERS:
            task = ClusteringTask(points, count, fuzzifier, settings, random)
            yield fuzzifier, local_optima(plus_plus_start, task)[0]

    def recover(labels: np.ndarray) -> tuple[np.ndarray | None, float, np.ndarray] | None:
        """Find the first units and fuzzifier with which c-means recovers these labels."""
        rescaled = [] if settings.scaling else [spread_within(sample.points, labels)]
        for units in [None, *rescaled]:
            points = sample if units is None else sample.divided_by(units)
            for fuzzifier, centres in fits(points, int(labels.max()) + 1):
                found = points.memberships(centres, fuzzifier)
                same = adjusted_rand_score(labels, found.argmax(axis=1)) >= _SAME_GROUPS
                if same and not coincide(found):
                    return units, fuzzifier, centres
        return None

    units, notes, kept = None, [], {}
    labels = separate_groups(sample, counts, seed)
    if labels is not None and (recovered := recover(labels)):
        units, fuzzifier, centres = recovered
        kept[len(centres)] = [(fuzzifier, centres)]
        counts = range(len(centres), counts.stop)
    if units is not None:
        sample, pairwise = sample.divided_by(units), pairwise / units
        notes.append(
            "Indicators were scaled by their spread within the groups: by their overall spread, "
            "plainly separate groups ran together."
        )

    rows, labellings = [], []
    for count in counts:
        for fuzzifier, centres in kept.get(count) or fits(sample, count):
            memberships = WeightedPoints(pairwise).memberships(centres, fuzzifier)
            if not coincide(memberships):
                break
        labellings.append(memberships.argmax(axis=1))
        rows.append((count, fuzzifier))
    tried = pd.DataFrame(rows, columns=["clusters", "fuzzifier"])
    tried["silhouette"] = validity.silhouettes(pairwise, labellings) if len(rows) > 1 else np.nan
    count, fuzzifier = rows[tried["silhouette"].fillna(-1).argmax()]
    if fuzzifier != (settings.fuzzifier or _FUZZIFIERS[0]):
        fault = "Plainly separate groups ran together" if count in kept else "Centres coincided"
        notes.append(f"{fault} with the usual fuzzifier of 2, so {fuzzifier:g} was used.")
    return Selection(count, fuzzifier, units, tried, notes)
