"""Training knowledge tracers on one side of a split and predicting the answers of the other."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ackrec.metrics.answers import (
    HIGHER_IS_BETTER,
    METRICS,
    FoldMeans,
    PredictedAnswers,
    fold_means,
    paired_bootstrap,
)
from ackrec.metrics.significance import with_verdicts
from ackrec.settings import GivenSettings
from ackrec.studies.failures import try_each
from ackrec.tracing.models import DEFAULT_MODEL, TRACERS
from ackrec.tracing.models.base import TracerSettings
from ackrec.tracing.pretrained_concepts import ConceptSource, concept_vectors
from ackrec.tracing.tracer import Tracer
from ackrec.tracing.training import fit_tracer, tracing_data
from ackrec.training.run import Run
from data_pipeline.base.messages import log, warn
from data_pipeline.graph.answer_splits import AnswerFold, split_answers
from data_pipeline.tables.dataset import Data, Dataset
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

DEFAULT_MODELS = (DEFAULT_MODEL, "bkt")
# Resampling inflates ECE, by more for a well calibrated model, so its differences are not tested.
_TESTED_METRICS = tuple(metric for metric in METRICS if metric != "ECE")
_TEST_COLUMNS = ["model", "against", "subset", "metric", "difference", "low", "high", "p"]


@dataclass(frozen=True)
class TracerEvaluation:
    """The results of `evaluate_tracers`."""

    metrics: pd.DataFrame  # model, subset, metric, value, low, high: means over the folds
    folds: pd.DataFrame  # model, fold, subset, answers, each metric, epochs, seconds
    predictions: pd.DataFrame  # model, fold, user_id, question_id, correct, cold, probability
    examples: pd.DataFrame  # model, user_id and `Tracer.mastery_over_time` of one test learner
    dataset: Dataset
    split: str
    seed: int
    settings: dict[str, TracerSettings]
    only_folds: tuple[str, ...]
    concepts_from: ConceptSource | None
    dates: DateOrder | None
    encoding: str | None
    failures: dict[str, str]  # the models that have no results, and why
    # Each model against the best on each metric, by a paired bootstrap over the learners: model,
    # against, subset, metric, difference, low, high, p, p_adjusted, different, covers
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)


class _FoldResult(NamedTuple):
    """The results of one model on one fold."""

    predictions: pd.DataFrame
    cost: dict[str, float]  # epochs, seconds
    example: pd.DataFrame | None


def evaluate_tracers(
    data: Data,
    models: Sequence[str] = DEFAULT_MODELS,
    split: str = "learners",
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    concepts_from: ConceptSource | None = None,
    folds: Sequence[object] | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> TracerEvaluation:
    """Train knowledge tracers, and compare them on held-out answers.

    The arguments that are not listed are those of `evaluate`.

    Args:
        models: The names of the tracers.
        split: What is held out: "learners", "time" or "cold".
        concepts_from: A recommender whose concept embeddings the tracers start from.
        folds: The folds to run, if not all.

    Returns:
        The metrics and predictions. A model whose training fails is listed in `failures`, and
        the others go on.
    """
    chosen = TRACERS.settings([models] if isinstance(models, str) else models, settings)
    runs = {name: Run(seed, device, name) for name in chosen}
    dataset = tracing_data(data, dates, encoding)
    planned = split_answers(dataset, split, seed, folds)
    concepts = concept_vectors(concepts_from, dataset)

    def trained(name: str) -> list[_FoldResult]:
        return [
            _run_fold(dataset, fold, chosen[name], runs[name], concepts, fold is planned[0])
            for fold in planned
        ]

    results: dict[str, list[_FoldResult]] = {}
    failures = try_each(list(chosen), trained, results)
    predictions, per_fold, examples = [], [], []
    scored: dict[tuple[str, str], list[PredictedAnswers]] = {}
    for name, fold_results in results.items():
        examples.append(fold_results[0].example)
        for fold, (tested, cost, _) in zip(planned, fold_results, strict=True):
            predictions.append(tested)
            for subset, rows in (("all", tested), ("cold", tested[tested["cold"]])):
                if len(rows):
                    columns = rows["correct"], rows["probability"], rows["user_id"].cat.codes
                    part = PredictedAnswers(*(column.to_numpy() for column in columns))
                    scored.setdefault((name, subset), []).append(part)
                    values = dict(zip(METRICS, part.measure(), strict=True))
                    keys = {"model": name, "fold": fold.name, "subset": subset}
                    per_fold.append(keys | {"answers": len(rows)} | values | cost)
    means = {key: fold_means(parts, dataset.size("learner"), seed) for key, parts in scored.items()}
    metrics = _summary(means)
    if split != "learners" and "cold" not in set(metrics["subset"]):
        warn("Every tested question was also trained on, so there is no subset cold.")
    if metrics["value"].isna().any():
        warn("AUC is undefined where the test answers are all right or all wrong.")
    return TracerEvaluation(
        metrics,
        pd.DataFrame(per_fold),
        made_from(pd.concat(predictions, ignore_index=True), *dataset.files),
        made_from(pd.concat(examples, ignore_index=True), *dataset.files),
        dataset,
        split,
        seed,
        {name: chosen[name] for name in results},
        tuple(map(str, folds or ())),
        concepts_from,
        dates,
        encoding,
        failures,
        _tests(means, metrics),
    )


def _run_fold(
    dataset: Dataset,
    fold: AnswerFold,
    settings: TracerSettings,
    run: Run,
    concepts: np.ndarray | None,
    with_example: bool,
) -> _FoldResult:
    """Train the model that `run` is labelled with, and predict the fold's test answers."""
    started = time.perf_counter()
    validation = None if fold.validation is None else dataset.keep({"answers": fold.validation})
    training = dataset.keep({"answers": fold.train})
    tracer = fit_tracer(training, run.label, settings, run, validation, concepts)
    tested = _predicted(tracer, dataset, fold)
    cost = {"epochs": tracer.curve.best_epoch, "seconds": time.perf_counter() - started}
    log.info(f"{run.label}, fold {fold.name}: {cost['seconds']:.1f} s")
    return _FoldResult(tested, cost, _example(tracer, dataset, tested) if with_example else None)


def _predicted(tracer: Tracer, dataset: Dataset, fold: AnswerFold) -> pd.DataFrame:
    """The test answers, each predicted from all that its learner had answered before."""
    learner = dataset.indices("answers", "user_id")
    is_theirs = np.isin(learner, learner[fold.test])
    probability = tracer.predict(dataset.keep({"answers": is_theirs}))["probability"].to_numpy()
    tested = dataset.tables["answers"].loc[fold.test, ["user_id", "question_id", "correct"]]
    tested.insert(0, "fold", fold.name)
    tested.insert(0, "model", tracer.name)
    cold = False if fold.cold is None else fold.cold[fold.test]
    return tested.assign(cold=cold, probability=probability[fold.test[is_theirs]])


def _example(tracer: Tracer, dataset: Dataset, tested: pd.DataFrame) -> pd.DataFrame:
    """Trace the mastery of one test learner, chosen only for practising more than most."""
    counts = tested["user_id"].value_counts().sort_index().sort_values(kind="stable")
    counts = counts[counts > 0]
    user_id = counts.index[len(counts) * 4 // 5]
    is_theirs = (dataset.tables["answers"]["user_id"] == user_id).to_numpy()
    frame = tracer.mastery_over_time(user_id, dataset.keep({"answers": is_theirs}))
    return frame.assign(model=tracer.name, user_id=user_id)


def best_first(metrics: pd.DataFrame, subset: str, metric: str) -> list[str]:
    """The models in order of one metric. Log loss settles a tie."""
    rows = metrics[metrics["subset"] == subset]
    values = rows.pivot(index="model", columns="metric", values="value")
    ascending = [metric not in HIGHER_IS_BETTER, True]
    return values.sort_values([metric, "log_loss"], ascending=ascending).index.tolist()


def _summary(means: dict[tuple[str, str], FoldMeans]) -> pd.DataFrame:
    rows = [
        (model, subset, metric, *figures)
        for (model, subset), measured in means.items()
        for metric, figures in zip(METRICS, measured.figures, strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", "subset", "metric", "value", "low", "high"])


def _tests(means: dict[tuple[str, str], FoldMeans], metrics: pd.DataFrame) -> pd.DataFrame:
    """Test every pair, for Holm's correction, and keep those against the best."""
    rows = []
    for subset in metrics["subset"].unique():
        for metric in _TESTED_METRICS:
            ranked = best_first(metrics, subset, metric)
            for against, model in combinations(ranked, 2):
                test = paired_bootstrap(means[model, subset], means[against, subset], metric)
                keys = {"model": model, "against": against, "subset": subset, "metric": metric}
                family = {"measure": f"{subset} {metric}", "is_kept": against == ranked[0]}
                rows.append(keys | test | family)
    pairs = pd.DataFrame(rows, columns=[*_TEST_COLUMNS, "measure", "is_kept"])
    pairs = pairs.astype({"p": float, "is_kept": bool})
    # Every tracer's training depends on the seed, of which there is one.
    tests = with_verdicts(pairs, covers_training=pd.Series(False, pairs.index))
    tests = tests[tests["is_kept"]].drop(columns=["measure", "is_kept"])
    return tests.dropna(subset="difference").reset_index(drop=True)
