"""Training models on one side of a split and ranking the positives of the other."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ackrec.metrics.intervals import mean_intervals
from ackrec.metrics.ranks import CANDIDATES, METRICS, SAMPLED_NEGATIVES, metric_values
from ackrec.recommending.fitting import Task, fit_model
from ackrec.recommending.models import DEFAULT_MODEL, model_class, model_settings
from ackrec.recommending.scoring import Exam, Scorer
from ackrec.settings import GivenSettings
from ackrec.training.run import Run
from data_pipeline.dataset import Data
from data_pipeline.messages import counted, log
from data_pipeline.network import Activity, build_network
from data_pipeline.schema import DateOrder
from data_pipeline.splits import Cutoff, Split, split_network

DEFAULT_MODELS = (DEFAULT_MODEL, "popularity", "ease")


@dataclass(frozen=True)
class Evaluation:
    metrics: pd.DataFrame  # model, candidates, metric, value, low, high
    ranks: dict[str, pd.DataFrame]
    split: Split


def evaluate(
    data: Data,
    models: Sequence[str] = DEFAULT_MODELS,
    split: str = "last",
    cutoff: Cutoff = None,
    trust_undated: bool = False,
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    activity: Activity | None = None,
    dates: DateOrder | None = None,
) -> Evaluation:
    """Compare models on held-out steps."""
    chosen = model_settings(models, settings)
    held = split_network(build_network(data, activity, dates), split, cutoff, trust_undated)
    for table in held.left_out:
        log.warning(f"Leaving out {table}, which has no time to cut at. --trust-undated keeps it.")
    task, exam = Task(held.train, split, trust_undated), Exam(held.train, held.queries, seed)
    if short := np.count_nonzero(exam.negatives[:, -1] < 0):
        log.warning(
            f"Fewer than {SAMPLED_NEGATIVES} negatives exist for {counted(short, 'positive')}, "
            "so all that exist are used."
        )
    ranks = {}
    for name, its_settings in chosen.items():
        started = time.perf_counter()
        model = fit_model(model_class(name), its_settings, task, Run(seed, device, name))
        ranks[name] = exam.ranks(Scorer(model))
        log.info(f"{name}: {time.perf_counter() - started:.1f} s")
    metrics = pd.concat([_summary(name, ranks[name], seed) for name in ranks], ignore_index=True)
    return Evaluation(metrics, ranks, held)


def _summary(model: str, ranks: pd.DataFrame, seed: int) -> pd.DataFrame:
    values = np.hstack([metric_values(ranks, candidates) for candidates in CANDIDATES])
    low, high = mean_intervals(values, ranks["learner"].to_numpy(), seed)
    rows = pd.MultiIndex.from_product(
        [[model], CANDIDATES, METRICS], names=["model", "candidates", "metric"]
    )
    return pd.DataFrame(
        {"value": values.mean(axis=0), "low": low, "high": high}, rows
    ).reset_index()
