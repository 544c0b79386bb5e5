"""Train one model with one seed, and rank the test set with it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
import psutil

from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.fitting import fit_model
from ackrec.recommending.learners import LearnerHistories
from ackrec.recommending.models.base import Model
from ackrec.recommending.own_models import is_own
from ackrec.recommending.ranking import top_cells
from ackrec.recommending.recommender import Recommender
from ackrec.recommending.scoring import Score, Scorer
from ackrec.settings import Settings
from ackrec.studies.protocol import EvaluationProtocol
from ackrec.training.run import Curve, Run
from data_pipeline.base.memory import require_array
from data_pipeline.base.messages import counted
from data_pipeline.base.parameters import check_count, parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.targets import CONCEPTS

LIST_LENGTH = 10
_RANK_COLUMNS = 12  # of ranks.csv
_EXAMPLE_LENGTH = 5
_SECONDS_BETWEEN_READINGS = 0.05


@dataclass(frozen=True)
class RunResult:
    """What a study keeps of one run. All but the ranks is JSON, for checkpoints."""

    ranks: pd.DataFrame  # of `EvaluationSet.ranks`; `full_rank` is NaN for sampled scores
    seed: int | None  # None for a score file or a custom model that has no seed
    is_random: bool  # whether another seed might score otherwise
    recommendation_counts: list[int]  # how many queries have each column in their top ten
    fit_seconds: float
    score_seconds: float
    peak_bytes: float  # of the whole process
    curve: Curve = field(default_factory=Curve)
    attention: list[dict] = field(default_factory=list)  # kind, metapath, weight, low, high
    examples: list[dict] = field(default_factory=list)  # query, and the columns of a list
    leaving: "RunResult | None" = None  # on the positives outside the learner's own courses


def plan_runs(protocol: EvaluationProtocol, compared: int, first: Run, seeds: int) -> list[Run]:
    """List one run per seed, unless the ranks of `compared` models will not fit in memory."""
    check_count("seeds", seeds)
    positives = protocol.queries.positives.nnz
    require_array(
        (compared * seeds * positives, _RANK_COLUMNS),
        f"Keeping {counted(compared * seeds, 'run')} on {counted(positives, 'positive')}",
        f"Lower {parameter('seeds')}, compare fewer at once, or give a later "
        f"{parameter('cutoff')}.",
    )
    return [replace(first, seed=first.seed + number) for number in range(seeds)]


def run_seeds(run_once: Callable[[Run], RunResult], runs: list[Run]) -> list[RunResult]:
    """Do every run, or keep only the first if the second shows that the seed plays no part."""
    results = [run_once(run) for run in runs[:2]]
    if len(results) == 2 and not results[0].is_random and results[0].ranks.equals(results[1].ranks):
        return results[:1]
    return results + [run_once(run) for run in runs[2:]]


def total_seconds(results: list[RunResult]) -> float:
    return sum(result.fit_seconds + result.score_seconds for result in results)


def run_model(
    protocol: EvaluationProtocol,
    model_type: type[Model],
    settings: Settings,
    name: str,
    run: Run,
    leaving: EvaluationProtocol | None = None,
) -> RunResult:
    """Train a built-in model, and rank the test set with it, and that of `leaving` too."""
    run = replace(run, label=name)
    task = protocol.task if leaving is None else leaving.task
    scorers: list[Scorer] = []

    def fit() -> Score:
        scorers.append(Scorer(fit_model(model_type, settings, task, run)))
        return partial(scorers[0], target=protocol.target)

    run_result = fit_and_rank(protocol, fit, run.seed, is_thread_safe=True)
    scorer, outside = scorers[0], None
    # Nothing says that an own model ignores its seed.
    is_random = model_type.stops_early or is_own(model_type)
    if leaving is not None:
        score = partial(scorer, target=leaving.target)
        outside = fit_and_rank(leaving, lambda: score, run.seed, is_thread_safe=True)
        outside = replace(outside, is_random=is_random)
    return replace(
        run_result,
        is_random=is_random,
        curve=scorer.model.curve,
        attention=_attention(scorer.model),
        examples=_examples(protocol, Recommender(name, scorer)),
        leaving=outside,
    )


def fit_and_rank(
    protocol: EvaluationProtocol,
    fit: Callable[[], Score],
    seed: int | None,
    is_thread_safe: bool = False,
    in_time_order: bool = False,
) -> RunResult:
    """Time `fit`, then rank the positives with the function that it returns."""
    test_set, counting = protocol.test_set, threading.Lock()
    counts = np.zeros(protocol.target.columns(protocol.train), np.int64)

    def score_and_count(histories: Histories) -> np.ndarray:
        scores, ruled_out = score(histories), test_set.ruled_out(histories)
        # Ranking never looks at these cells, so masking in place changes no rank.
        scores[row_of(ruled_out), ruled_out.indices] = -np.inf
        listed = top_cells(scores, LIST_LENGTH)[2]
        with counting:
            np.add.at(counts, listed, 1)
        return scores

    with _memory_readings() as readings:
        started = time.perf_counter()
        score = fit()
        fitted = time.perf_counter()
        if in_time_order:
            ranks = test_set.ranks_in_time_order(score_and_count)
        else:
            ranks = test_set.ranks(score_and_count, is_thread_safe)
        seconds = fitted - started, time.perf_counter() - fitted
    return RunResult(ranks, seed, True, counts.tolist(), *seconds, max(readings))


def example_queries(protocol: EvaluationProtocol) -> np.ndarray:
    """Pick queries with a short, a middling and a long history, by that length alone."""
    order = np.argsort(protocol.history_lengths, kind="stable")
    return order[np.unique((np.array([0.15, 0.5, 0.85]) * len(order)).astype(int))]


def _examples(protocol: EvaluationProtocol, recommender: Recommender) -> list[dict]:
    if protocol.target != CONCEPTS:
        return []
    chosen = example_queries(protocol)
    histories = protocol.queries.select(chosen).histories()
    learners = LearnerHistories(protocol.query_ids[chosen], histories)
    lists = recommender.lists(learners, _EXAMPLE_LENGTH, CandidateFilter.of(protocol.train)).frame()
    shown = lists.rename(columns={"user_id": "query_id"})
    return shown[["query_id", "rank", "concept_id", "name", "reason"]].to_dict("records")


def _attention(model: Model) -> list[dict]:
    """Each metapath's mean weight, and the range of the middle 80% of the nodes."""
    rows, is_active = [], model.network.histories.activity.lengths > 0
    for kind, metapaths in model.attention().items():
        for metapath, every in metapaths.items():
            weights = every[is_active] if kind == "learner" else every
            low, high = np.quantile(weights, [0.1, 0.9]).tolist()
            spread = {"weight": float(weights.mean()), "low": low, "high": high}
            rows.append({"kind": kind, "metapath": metapath} | spread)
    return rows


@contextmanager
def _memory_readings() -> Iterator[list[int]]:
    """Readings of resident memory. The system's own peak cannot be reset between models."""
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(_SECONDS_BETWEEN_READINGS):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()
        readings.append(process.memory_info().rss)
