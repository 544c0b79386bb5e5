"""How well a partition separates the students. An index that is undefined is NaN."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import davies_bouldin_score, pairwise_distances_chunked

MOST_PAIRWISE_STUDENTS = 5_000
_BLOCK = 250


def pairwise_rows(count: int, seed: int) -> np.ndarray:
    """The students whom the pairwise indices compare: all, or a seeded sample."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:MOST_PAIRWISE_STUDENTS])


def indices(points: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
    rows = pairwise_rows(len(points), seed)
    return {
        "S_Dbw": s_dbw(points, labels),
        "Davies-Bouldin": davies_bouldin_score(points, labels) if _defined(labels) else np.nan,
        "Dunn": dunn(points[rows], labels[rows]),
        "silhouette": silhouette(points[rows], labels[rows]),
    }


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    return silhouettes(points, [labels])[0]


def silhouettes(points: np.ndarray, labellings: list[np.ndarray]) -> list[float]:
    """The `silhouette` of each labelling. The distances, which take the time, are found once."""
    groups = [np.unique(labels, return_inverse=True)[1] for labels in labellings]
    members = [np.eye(labels.max() + 1)[labels] for labels in groups]  # each (students, groups)
    joined = np.hstack(members)
    # In megabytes. The default would hold every pair at once.
    blocks = pairwise_distances_chunked(points, working_memory=4)
    sums = np.vstack([distances @ joined for distances in blocks])
    edges = np.cumsum([member.shape[1] for member in members])[:-1]
    return [
        _mean_silhouette(totals, labels) if _defined(labels) else np.nan
        for totals, labels in zip(np.hsplit(sums, edges), groups, strict=True)
    ]


def _mean_silhouette(totals: np.ndarray, labels: np.ndarray) -> float:
    """`totals` (students, groups) sums each student's distances to each group's members."""
    sizes, own = np.bincount(labels), (np.arange(len(labels)), labels)
    within = totals[own] / np.maximum(sizes[labels] - 1, 1)
    means = totals / sizes
    means[own] = np.inf
    nearest = means.min(axis=1)
    scores = (nearest - within) / np.maximum(np.maximum(nearest, within), np.finfo(float).tiny)
    return float(np.where(sizes[labels] > 1, scores, 0).mean())


def dunn(points: np.ndarray, labels: np.ndarray) -> float:
    """The least distance between two groups' students, over the greatest within a group."""
    if not _defined(labels):
        return np.nan
    gap, diameter = np.inf, 0.0
    for group in np.unique(labels):
        members, later = points[labels == group], points[labels > group]
        for first in range(0, len(members), _BLOCK):
            block = members[first : first + _BLOCK]
            diameter = max(diameter, cdist(block, members[first:], "sqeuclidean").max())
            gap = cdist(block, later, "sqeuclidean").min(initial=gap)
    return float(np.sqrt(gap / diameter)) if diameter else np.nan


def s_dbw(points: np.ndarray, labels: np.ndarray) -> float:
    """Halkidi and Vazirgiannis's scatter within groups plus density between them."""
    if not _defined(labels):
        return np.nan
    groups = [points[labels == group] for group in np.unique(labels)]
    count, means = len(groups), np.array([members.mean(axis=0) for members in groups])
    spreads = np.array([np.linalg.norm(members.std(axis=0)) for members in groups])
    radius = np.sqrt(spreads.sum()) / count
    # near[i, j]: members of group i around the midpoint of means i and j.
    near = np.array(
        [
            (cdist(members, (means + mean) / 2) <= radius).sum(axis=0)
            for members, mean in zip(groups, means, strict=True)
        ]
    )
    own = np.maximum(near.diagonal(), 1)
    between = ((near + near.T) / np.maximum.outer(own, own))[~np.eye(count, dtype=bool)].mean()
    return float(spreads.mean() / np.linalg.norm(points.std(axis=0)) + between)


def _defined(labels: np.ndarray) -> bool:
    return 1 < int(np.count_nonzero(np.bincount(labels))) < len(labels)
