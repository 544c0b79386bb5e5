"""Running the methods on the students who have marks to be grouped by."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ackrec.classroom import validity
from ackrec.classroom.cmeans import WeightedPoints, coincide
from ackrec.classroom.initialisation import ClusteringTask, GroupSettings
from ackrec.classroom.methods import METHODS
from ackrec.classroom.selection import Selection, select_clusters


@dataclass(frozen=True)
class Partition:
    """The first method's centres, and every method's indices."""

    selection: Selection
    centres: np.ndarray  # (groups, indicators), after dividing by the selection's units
    metrics: pd.DataFrame  # method, metric, value
    warnings: list[str]


def partition(
    points: np.ndarray, counts: range, methods: dict[str, GroupSettings], seed: int
) -> Partition:
    """Find the best of `counts` groups with each method."""
    students = WeightedPoints(points)
    if counts[-1] == 1:
        return _one_group(points, methods)
    selection = select_clusters(students, counts, next(iter(methods.values())), seed)
    if selection.units is not None:
        students = students.divided_by(selection.units)
    found, metrics, warnings = [], [], []
    for name, settings in methods.items():
        fuzzifier = settings.fuzzifier or selection.fuzzifier
        random = np.random.default_rng(seed)
        task = ClusteringTask(students, selection.clusters, fuzzifier, settings, random)
        centres = _best_first(METHODS[name].fit(task))
        shares = METHODS[name].memberships(students.points, centres, fuzzifier)
        scores = validity.indices(students.points, shares.argmax(axis=1), seed)
        scores["J"] = students.objective(centres[None], fuzzifier)[0]
        metrics += [(name, metric, value) for metric, value in scores.items()]
        found.append(centres)
        if coincide(shares):
            warnings.append(
                f"Some centres of {name} coincide, so its groups mean little: memberships there "
                f"are near equal, as low as 1/{len(centres)} each. Ask for fewer clusters or a "
                "lower fuzzifier."
            )
    return Partition(selection, found[0], _metrics_table(metrics), warnings)


def _one_group(points: np.ndarray, methods: dict[str, GroupSettings]) -> Partition:
    centre = points.mean(axis=0, keepdims=True)
    scores = validity.indices(points, np.zeros(len(points), int), 0)
    scores["J"] = ((points - centre) ** 2).sum()
    metrics = [(name, metric, value) for name in methods for metric, value in scores.items()]
    tried = pd.DataFrame({"clusters": [1], "fuzzifier": 2.0, "silhouette": np.nan})
    return Partition(Selection(1, 2.0, None, tried, []), centre, _metrics_table(metrics), [])


def _metrics_table(rows: list[tuple[str, str, float]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["method", "metric", "value"])


def _best_first(centres: np.ndarray) -> np.ndarray:
    """Sort centres by the mean of their scaled indicators, then by each indicator in turn."""
    return centres[np.lexsort(-np.c_[centres.mean(axis=1), centres].round(4).T[::-1])]
