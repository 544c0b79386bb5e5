"""Metrics of each query's whole list, as information retrieval defines them."""

import numpy as np
import pandas as pd

from ackrec.metrics.ranks import gain, places_within

LIST_CUTOFFS = (5, 10, 20)
LIST_METRICS = tuple(
    f"{name}@{k}" for name in ("Recall", "Precision", "NDCG", "MAP") for k in LIST_CUTOFFS
)


def list_metric_values(ranks: pd.DataFrame) -> np.ndarray:
    """(queries, LIST_METRICS), each an expectation over the orders of tied scores.

    `ranks` has each positive's `query`, and its full rank among the negatives. Those ranks also
    order a query's positives, wherever that order matters.
    """
    _, query, positives = np.unique(ranks["query"], return_inverse=True, return_counts=True)
    # Positives of one query with equal ranks have equal scores, or no negative between them.
    keys = ranks[["full_rank", "full_ties"]].assign(query=query)[ranks["listed"]]
    groups = keys.groupby(["query", "full_rank", "full_ties"]).size().reset_index(name="size")
    size, ties = groups["size"].to_numpy(), groups["full_ties"].to_numpy()
    positives_ahead = (groups.groupby("query")["size"].cumsum() - size).to_numpy()
    first, width = groups["full_rank"].to_numpy() - ties / 2 + positives_ahead, ties + size

    # Each is (groups, places), for the places from 1 to the largest cutoff.
    place = np.arange(1, max(LIST_CUTOFFS) + 1)
    hits = places_within(first, width, place) * (size / width)[:, None]
    # Given a positive at this place, each earlier place of its group has one with this chance.
    others = (size - 1) / np.maximum(width - 1, 1)
    found = positives_ahead[:, None] + 1 + (place - first[:, None]) * others[:, None]

    def per_query(cells: np.ndarray, k: int) -> np.ndarray:
        return np.bincount(groups["query"], cells[:, :k].sum(axis=1), len(positives))

    ideal, values = gain(place).cumsum(), {}
    for k in LIST_CUTOFFS:
        values[f"Recall@{k}"] = per_query(hits, k) / positives
        values[f"Precision@{k}"] = per_query(hits, k) / k
        values[f"NDCG@{k}"] = per_query(hits * gain(place), k) / ideal[np.minimum(positives, k) - 1]
        values[f"MAP@{k}"] = per_query(hits * found / place, k) / positives
    return np.column_stack([values[name] for name in LIST_METRICS])
