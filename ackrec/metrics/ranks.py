"""Where each positive ranks among negatives, and the metrics that follow from that."""

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from data_pipeline.graph.relations import nth_absent, row_of

SAMPLED_NEGATIVES = 99
CANDIDATES = ("sampled", "full")
METRICS = ("HR@1", "HR@5", "HR@10", "HR@20", "NDCG@5", "NDCG@10", "NDCG@20", "MRR", "AUC")
_CUTOFFS = (1, 5, 10, 20)


def sample_negatives(
    positives: sparse.csr_array, met: sparse.csr_array, rng: np.random.Generator
) -> np.ndarray:
    """(positives, 99) distinct concepts outside each query's history and positives.

    Where fewer exist, all of them, padded with -1.
    """
    excluded = (positives + met).sorted_indices()
    query = row_of(positives)
    available = positives.shape[1] - np.diff(excluded.indptr)[query]
    # Floyd's algorithm, for all positives at once.
    nth = np.full((SAMPLED_NEGATIVES, len(query)), -1, np.int32)
    for draw in range(SAMPLED_NEGATIVES):
        top = available - SAMPLED_NEGATIVES + draw
        drawn = rng.integers(np.maximum(top, 0) + 1).astype(np.int32)
        is_taken = (nth[:draw] == drawn).any(axis=0)
        nth[draw] = np.where(top < 0, -1, np.where(is_taken, top, drawn))
    nth = np.sort(nth.T, axis=1)[:, ::-1]
    return np.where(nth < 0, -1, nth_absent(excluded, query[:, None], nth)).astype(np.int32)


def rank_positives(
    scores: np.ndarray, positives: sparse.csr_array, met: sparse.csr_array, negatives: np.ndarray
) -> dict[str, np.ndarray]:
    """Each positive's rank, its negatives and those that tie with it, sampled and full.

    The rank is the mean of those that the ties allow. A positive scored minus infinity is not
    `listed`, and so a miss whatever its rank.
    """
    query, concept = row_of(positives), positives.indices
    excluded = positives + met
    positive_scores = scores[query, concept]
    negative_scores, is_real = scores[query[:, None], negatives], negatives >= 0
    ahead = ((negative_scores > positive_scores[:, None]) & is_real).sum(axis=1)
    ties = ((negative_scores == positive_scores[:, None]) & is_real).sum(axis=1)
    full_ahead, full_ties = _ahead_and_tied(
        scores, query, positive_scores, excluded.indptr, excluded.indices
    )
    return {
        "sampled_rank": 1 + ahead + ties / 2,
        "sampled_negatives": is_real.sum(axis=1),
        "full_rank": 1 + full_ahead + full_ties / 2,
        "full_negatives": scores.shape[1] - np.diff(excluded.indptr)[query],
        "listed": positive_scores > -np.inf,
        "sampled_ties": ties,
        "full_ties": full_ties,
    }


def metric_values(ranks: pd.DataFrame, candidates: str) -> np.ndarray:
    """(positives, METRICS): what each positive adds, in expectation over its tied ranks."""
    from scipy import special

    rank = ranks[f"{candidates}_rank"].to_numpy()
    negatives = ranks[f"{candidates}_negatives"].to_numpy()
    first, width = _tied_places(ranks, candidates)
    chances = place_chances(ranks, candidates, max(_CUTOFFS))
    values = {
        # A difference of digammas is a sum of reciprocals.
        "MRR": (special.digamma(first + width) - special.digamma(first)) / width * ranks["listed"],
        "AUC": np.where(negatives > 0, 1 - (rank - 1) / np.maximum(negatives, 1), 0.5),
    }
    for cutoff in _CUTOFFS:
        values[f"HR@{cutoff}"] = chances[:, :cutoff].sum(axis=1)
        values[f"NDCG@{cutoff}"] = chances[:, :cutoff] @ gain(np.arange(1, cutoff + 1))
    return np.column_stack([values[name] for name in METRICS])


def place_chances(ranks: pd.DataFrame, candidates: str, places: int) -> np.ndarray:
    """(positives, places): the chance that each positive is first, second and so on."""
    first, width = _tied_places(ranks, candidates)
    chance = ranks["listed"].to_numpy() / width
    return places_within(first, width, np.arange(1, places + 1)) * chance[:, None]


def places_within(first: np.ndarray, width: np.ndarray, place: np.ndarray) -> np.ndarray:
    """(ranges, places): whether each place is among the `width` places from `first` on."""
    return (place >= first[:, None]) & (place < (first + width)[:, None])


def _tied_places(ranks: pd.DataFrame, candidates: str) -> tuple[np.ndarray, np.ndarray]:
    """The first place that each positive could take, and how many it could."""
    ties = ranks[f"{candidates}_ties"].to_numpy()
    return ranks[f"{candidates}_rank"].to_numpy() - ties / 2, ties + 1


def gain(rank: np.ndarray) -> np.ndarray:
    """The NDCG of one positive, with no cutoff."""
    return 1 / np.log2(rank + 1)


@numba.njit(cache=True, nogil=True)
def _ahead_and_tied(
    scores: np.ndarray,
    query: np.ndarray,
    positive_scores: np.ndarray,
    indptr: np.ndarray,
    excluded: np.ndarray,
) -> np.ndarray:
    counts = np.empty((2, len(query)), np.int64)
    for positive in range(len(query)):
        row, score = scores[query[positive]], positive_scores[positive]
        ahead = tied = 0
        for concept in range(len(row)):
            ahead += int(row[concept] > score)
            tied += int(row[concept] == score)
        for cell in range(indptr[query[positive]], indptr[query[positive] + 1]):
            ahead -= int(row[excluded[cell]] > score)
            tied -= int(row[excluded[cell]] == score)
        counts[0, positive], counts[1, positive] = ahead, tied
    return counts
