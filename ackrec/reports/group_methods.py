"""The page on how student groups were found, for those who compare methods."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.decomposition import PCA

from ackrec.classroom.clustering import Clustering
from ackrec.classroom.scaling import scaled
from ackrec.reports.figures import COLOURS, INK
from ackrec.reports.page import Page
from ackrec.reports.tables import Best

_PLOTTED = 2_000
_BEST: Best = {
    "S_Dbw": "min",
    "Davies-Bouldin": "min",
    "Dunn": "max",
    "silhouette": "max",
    "J": "min",
}


def add_methods(page: Page, result: Clustering, command: str) -> None:
    """Add the map of the students, the validity indices and the way to repeat the run."""
    _map(page, result)
    scores = result.metrics.pivot(index="method", columns="metric", values="value")
    _methods(page, result, scores.loc[list(result.settings), list(_BEST)])
    page.bullets(result.method_notes)
    count = None if len(result.candidates) > 1 else len(result.groups.groups)
    call = f"ackrec.cluster(source, {count}, {list(result.settings)}, seed={result.seed})"
    libraries = "numpy", "pandas", "scikit-learn"
    page.reproduce(command or call, result.settings, result.fingerprint(), libraries)


def _map(page: Page, result: Clustering) -> None:
    page.section(
        "Map of the students",
        "Each indicator was scaled, so its unit does not matter. The map flattens all of them into "
        "two directions, so groups that overlap there may still differ. Students who handed in "
        "little or nothing are not in the map or the indices.",
    )
    groups = result.groups
    own_units = [group.centre for group in groups.groups if not group.is_set_apart]
    centres = scaled(np.array(own_units), groups.indicators)
    grouped = np.flatnonzero(~result.students["little_work"])
    shown = np.random.default_rng(result.seed).permutation(grouped)[:_PLOTTED]
    who = "Students" if len(shown) == len(grouped) else f"{_PLOTTED:,} students drawn at random"
    with page.figure(f"{who}, by PCA", 3.6) as axes:
        _draw_map(axes, result, result.points, centres, shown)


def _draw_map(
    axes: Axes, result: Clustering, points: np.ndarray, centres: np.ndarray, shown: np.ndarray
) -> None:
    flat = PCA(min(2, points.shape[1]), random_state=0).fit(points)
    dots, marks = flat.transform(points[shown]), flat.transform(centres)
    labels = result.memberships["cluster"].to_numpy()[shown]
    shares = flat.explained_variance_ratio_
    axes.set_xlabel(f"First component ({shares[0]:.0%} of the variance)")
    if len(shares) > 1:
        axes.set_ylabel(f"Second component ({shares[1]:.0%})")
    else:
        dots, marks = np.c_[dots, labels], np.c_[marks, np.arange(len(marks)) + 1]
        axes.set(ylabel="Group", yticks=marks[:, 1])
    size = float(np.clip(8_000 / len(shown), 7, 30))
    for number, mark in enumerate(marks, 1):
        colour = COLOURS[(number - 1) % len(COLOURS)]
        across, up = dots[labels == number].T
        axes.scatter(across, up, s=size, c=colour, alpha=0.55, linewidths=0)
        badge = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": colour}
        axes.annotate(str(number), mark, ha="center", va="center", weight="bold", bbox=badge)


def _methods(page: Page, result: Clustering, scores: pd.DataFrame) -> None:
    page.section(
        "Methods and number of groups",
        "Lower is better for S_Dbw, Davies-Bouldin and J, the sum that fuzzy c-means minimises. "
        "Higher is better for Dunn and silhouette.",
    )
    found = sum(not group.is_set_apart for group in result.groups.groups)
    tied = scores.index[scores["J"] <= 1.001 * scores["J"].min()]
    if len(scores) == 1:
        page.text("One method was run. Add --method all to compare it with the others.")
    elif len(tied) > 1:
        page.text(f"{', '.join(tied)} end within 0.1% of the lowest J, so J favours none of them.")
    page.table(
        scores.rename_axis("Method").reset_index(),
        f"Validity indices for {found} groups",
        {"Dunn": ".4f", "J": ",.2f"},
        _BEST,
    )
    tried = result.candidates
    if len(tried) > 1:
        with page.figure(
            "The number of groups with the highest silhouette was chosen", 2.4
        ) as axes:
            axes.plot(tried["clusters"], tried["silhouette"], marker="o")
            axes.axvline(found, color=INK, linewidth=1, linestyle=":")
            axes.set(xlabel="Groups", ylabel="Silhouette", xticks=tried["clusters"])
