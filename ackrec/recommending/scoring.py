"""Scoring histories in blocks, with the starter list for those that a model cannot use."""

import copy
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.metrics.ranks import rank_positives, sample_negatives
from ackrec.recommending.models.base import MOST_QUERIES_PER_BLOCK, FitContext, Model
from ackrec.recommending.models.cold_start import ColdStart
from data_pipeline.base.messages import InputError
from data_pipeline.base.threads import in_threads, one_blas_thread
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.splits import HeldOutQueries
from data_pipeline.graph.targets import CONCEPTS, Target
from data_pipeline.graph.timeline import select_runs

_CELLS_PER_BLOCK = 4_000_000

Score = Callable[[Histories], np.ndarray]


def block_size(network: Network, target: Target = CONCEPTS) -> int:
    """How many queries to score at once, so that memory does not grow with their number."""
    widest = network.concepts if target == CONCEPTS else max(network.concepts, network.videos)
    return min(max(_CELLS_PER_BLOCK // widest, 1), MOST_QUERIES_PER_BLOCK)


class Scorer:
    """Scores with a model, or with the starter list where the model cannot use a history."""

    def __init__(self, model: Model, starter: ColdStart | None = None) -> None:
        if starter is None:
            starter = ColdStart(None, model.network, model.run)
            starter.fit(FitContext())
        self.model, self.starter = model, starter

    def is_known(self, histories: Histories) -> np.ndarray:
        """Whether the model can score each history. The others get the starter list."""
        is_known = histories.activity.lengths > 0
        if not self.model.reads_history:
            trained = self.model.network.histories.activity.lengths
            is_known &= (histories.learner >= 0) & (trained[histories.learner] > 0)
        return is_known

    def assign(self, histories: Histories) -> Iterator[tuple[Model, np.ndarray]]:
        """Yield the model, then the starter, each with its queries if it has any."""
        is_known = self.is_known(histories)
        for model, is_assigned in ((self.model, is_known), (self.starter, ~is_known)):
            if len(queries := is_assigned.nonzero()[0]):
                yield model, queries

    def __call__(self, histories: Histories, target: Target = CONCEPTS) -> np.ndarray:
        scores = np.empty((len(histories), target.columns(self.model.network)), np.float32)
        for model, queries in self.assign(histories):
            if len(queries) == len(histories):
                return model.score_for(histories, target)
            scores[queries] = model.score_for(histories.select(queries), target)
        return scores


def check_scores(scores: np.ndarray) -> None:
    if np.isnan(scores.max(initial=-np.inf)):
        raise InputError("The model gave a NaN score, which has no rank. Fix or retrain it.")


class EvaluationSet:
    """Queries with their sampled negatives, drawn once for every model and epoch."""

    def __init__(self, network: Network, queries: HeldOutQueries, seed: int) -> None:
        self.network, self.queries, self.target = network, queries, queries.target
        rng = np.random.default_rng(seed)
        self.negatives = np.concatenate(
            [
                sample_negatives(queries.positives[rows], self.ruled_out(histories), rng)
                for rows, histories in queries.blocks(MOST_QUERIES_PER_BLOCK)
            ]
        )  # (positives, 99), padded with -1

    def ruled_out(self, histories: Histories) -> sparse.csr_array:
        """(queries, columns): what is neither a positive nor a negative of each history."""
        return self.target.ruled_out(self.network, histories)

    def ranks(self, score: Score, is_thread_safe: bool = False) -> pd.DataFrame:
        """One row per positive: its query, learner and concept, and where it ranks.

        `score` gives the target's columns. By video, the column `concept` holds a video.
        """
        positives = self.queries.positives

        def ranked(block: tuple[slice, Histories]) -> dict[str, np.ndarray]:
            rows, histories = block
            scores = score(histories)
            check_scores(scores)
            cells = slice(*positives.indptr[[rows.start, rows.start + len(histories)]])
            met = self.ruled_out(histories)
            return rank_positives(scores, positives[rows], met, self.negatives[cells])

        query_blocks = self.queries.blocks(block_size(self.network, self.target))
        with one_blas_thread() if is_thread_safe else nullcontext():
            # The first alone, since it fills the model's caches.
            blocks = [ranked(next(query_blocks))]
            blocks += (in_threads if is_thread_safe else map)(ranked, query_blocks)
        query = row_of(positives)
        return pd.DataFrame(
            {"query": query, "learner": self.queries.learner[query], "concept": positives.indices}
            | {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        )

    def ranks_in_time_order(self, score: Score) -> pd.DataFrame:
        """`ranks`, for a function that may remember: no history it was shown lies in the future."""
        order = np.argsort(self.queries.before, kind="stable")
        cells, _ = select_runs(self.queries.positives.indptr, order)
        by_time = copy.copy(self)
        by_time.queries, by_time.negatives = self.queries.select(order), self.negatives[cells]
        ranks = by_time.ranks(score)
        return (
            ranks.assign(query=order[ranks["query"]])
            .take(np.argsort(cells))
            .set_axis(range(len(cells)))
        )
