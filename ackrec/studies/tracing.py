"""Training knowledge tracers on one side of a split and predicting the answers of the other."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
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
from ackrec.studies.answer_export import answer_ids
from ackrec.studies.answer_scores import AnswerScores
from ackrec.studies.custom_tracers import (
    CustomTracer,
    check_custom_tracer,
    custom_probabilities,
    takes_seed,
)
from ackrec.studies.failures import try_each
from ackrec.studies.score_files import Scores
from ackrec.tracing.models import DEFAULT_MODEL, TRACERS
from ackrec.tracing.models.base import TracerSettings
from ackrec.tracing.pretrained_concepts import ConceptSource, concept_vectors
from ackrec.tracing.tracer import Tracer
from ackrec.tracing.training import fit_tracer, tracing_data
from ackrec.training.run import Run
from data_pipeline.base.memory import require_array
from data_pipeline.base.messages import InputError, counted, log, warn
from data_pipeline.base.parameters import check_count, parameter
from data_pipeline.graph.answer_splits import AnswerFold, fold_names, split_answers
from data_pipeline.tables.dataset import Data, Dataset
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

DEFAULT_MODELS = (DEFAULT_MODEL, "bkt")
# Resampling inflates ECE, by more for a well calibrated model, so its differences are not tested.
_TESTED_METRICS = tuple(metric for metric in METRICS if metric != "ECE")
_TEST_COLUMNS = ["model", "against", "subset", "metric", "difference", "low", "high", "p"]
_PREDICTION_COLUMNS = 9
_NO_EXAMPLE = pd.DataFrame(columns=["model", "user_id"])

TracerSpec = str | CustomTracer
TracerSpecs = TracerSpec | Iterable[TracerSpec] | Mapping[str, TracerSpec]


@dataclass(frozen=True)
class TracerEvaluation:
    """The results of `evaluate_tracers`."""

    metrics: pd.DataFrame  # model, subset, metric, value, low, high: means over folds and seeds
    folds: pd.DataFrame  # model, fold, subset, answers, each metric, epochs, seconds, seed
    # model, fold, user_id, question_id, correct, cold, probability, seed, answer_id
    predictions: pd.DataFrame
    examples: pd.DataFrame  # model, user_id and `Tracer.mastery_over_time` of one test learner
    dataset: Dataset
    split: str
    seed: int
    settings: dict[str, TracerSettings]  # of the built-in models
    only_folds: tuple[str, ...]
    concepts_from: ConceptSource | None
    dates: DateOrder | None
    encoding: str | None
    failures: dict[str, str]  # the models that have no results, and why
    # Each model against the best on each metric, by a paired bootstrap over the learners: model,
    # against, subset, metric, difference, low, high, p, p_adjusted, different, covers
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    seeds: int = 1
    score_files: dict[str, str] = field(default_factory=dict)  # where outside scores came from
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame)  # `tests`, for every two models


class _FoldResult(NamedTuple):
    """The results of one model on one fold, with one seed."""

    predictions: pd.DataFrame
    cost: dict[str, float]  # epochs, seconds
    example: pd.DataFrame | None


def evaluate_tracers(
    data: Data,
    models: TracerSpecs = DEFAULT_MODELS,
    split: str = "learners",
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    concepts_from: ConceptSource | None = None,
    folds: Sequence[object] | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    seeds: int = 1,
    scores: Mapping[str, Scores] | None = None,
) -> TracerEvaluation:
    """Train knowledge tracers, and compare them on held-out answers.

    The arguments that are not listed are those of `evaluate`.

    Args:
        models: Names of tracers, and objects with `fit` and `predict`; a dict gives them names.
        split: What is held out: "learners", "time" or "cold".
        concepts_from: A recommender whose concept embeddings the tracers start from.
        folds: The folds to run, if not all.
        seeds: How many seeds to train each tracer with. The first one also draws the folds.
        scores: By name, files or DataFrames of other code's probabilities for `split_tracing`.

    Returns:
        The metrics and predictions. A model whose training fails is listed in `failures`, and
        the others go on.
    """
    scores = {} if scores is None else scores
    specs = _by_name(models, scores)
    built_in = {name: spec for name, spec in specs.items() if isinstance(spec, str)}
    chosen = TRACERS.settings(built_in.values(), settings)
    first = Run(seed, device)
    dataset = tracing_data(data, dates, encoding)
    planned = split_answers(dataset, split, seed, folds)
    runs = _planned_runs(first, seeds, len(specs) * sum(fold.test.sum() for fold in planned))
    concepts = concept_vectors(concepts_from, dataset)
    every_fold, wanted = split_answers(dataset, split, seed), [fold.name for fold in planned]
    files = {
        name: AnswerScores(dataset, every_fold, wanted, name, given, encoding)
        for name, given in scores.items()
    }

    def trained(name: str) -> list[_FoldResult]:
        spec = specs[name]
        # Runs that cannot be seeded would pass for proof that training plays no part.
        its_runs = runs if isinstance(spec, str) or takes_seed(spec) else runs[:1]
        jobs = [(fold, replace(run, label=name)) for run in its_runs for fold in planned]
        if not isinstance(spec, str):
            return [_run_custom(dataset, fold, spec, run) for fold, run in jobs]
        return [
            _run_fold(dataset, fold, chosen[spec], run, spec, concepts, number == 0)
            for number, (fold, run) in enumerate(jobs)
        ]

    results = {name: _from_file(dataset, planned, name, file) for name, file in files.items()}
    # Custom tracers go first, so that a fault in one costs no training.
    results |= {name: trained(name) for name in specs if name not in built_in}
    failures = try_each(list(built_in), trained, results)
    results = {name: results[name] for name in (*specs, *files) if name in results}
    per_fold, means = _measured(results, len(planned), dataset.size("learner"), seed)
    every_result = [result for of_model in results.values() for result in of_model]
    predictions = pd.concat([result.predictions for result in every_result], ignore_index=True)
    examples = [result.example for result in every_result if result.example is not None]
    sources: list[Path] = [path for file in files.values() for path in file.input_files]
    metrics = _summary(means)
    if split != "learners" and "cold" not in set(metrics["subset"]):
        warn("Every tested question was also trained on, so there is no subset cold.")
    if metrics["value"].isna().any():
        warn("AUC is undefined where the test answers are all right or all wrong.")
    tests, pairs = _tests(means, metrics)
    return TracerEvaluation(
        metrics,
        per_fold,
        made_from(predictions, *dataset.files, *sources),
        made_from(pd.concat(examples or [_NO_EXAMPLE], ignore_index=True), *dataset.files),
        dataset,
        split,
        seed,
        {spec: chosen[spec] for name, spec in built_in.items() if name in results},
        fold_names(folds),
        concepts_from,
        dates,
        encoding,
        failures,
        tests,
        seeds,
        {name: file.place for name, file in files.items()},
        pairs,
    )


def _by_name(models: TracerSpecs, scores: Mapping[str, Scores]) -> dict[str, TracerSpec]:
    if not isinstance(scores, Mapping):
        raise InputError(f"Name the scores, as in {parameter('scores', {'mine': 'FILE'})}.")
    if isinstance(models, Mapping):
        named = [(str(name), model) for name, model in models.items()]
    else:
        is_one = isinstance(models, str) or not isinstance(models, Iterable)
        listed: list = [models] if is_one else list(models)  # type: ignore[arg-type]
        named = [
            (one if isinstance(one, str) else str(getattr(one, "name", type(one).__name__)), one)
            for one in listed
        ]
    specs: dict[str, TracerSpec] = {}
    for name, model in named:
        if not isinstance(model, str):
            check_custom_tracer(model, name)
        if specs.setdefault(name, model) != model or name in scores:
            raise InputError(f'Two tracers are named "{name}". Give each a name of its own.')
    if not specs and not scores:
        raise InputError("There is nothing to evaluate. Name a tracer.")
    return specs


def _planned_runs(first: Run, seeds: int, predictions: int) -> list[Run]:
    """One run per seed, unless that many times the `predictions` will not fit in memory."""
    check_count("seeds", seeds)
    require_array(
        (seeds * int(predictions), _PREDICTION_COLUMNS),
        f"Keeping {counted(seeds * int(predictions), 'prediction')}",
        f"Lower {parameter('seeds')}, or compare fewer tracers or folds at once.",
    )
    return [replace(first, seed=first.seed + number) for number in range(seeds)]


def _measured(
    results: dict[str, list[_FoldResult]], folds: int, learners: int, seed: int
) -> tuple[pd.DataFrame, dict[tuple[str, str], FoldMeans]]:
    """The metrics of each fold and run, and their means by model and subset."""
    per_fold, means = [], {}
    for name, of_model in results.items():
        scored: dict[str, list[PredictedAnswers]] = {}
        for tested, cost, _ in of_model:
            for subset, rows in (("all", tested), ("cold", tested[tested["cold"]])):
                if len(rows):
                    columns = rows["correct"], rows["probability"], rows["user_id"].cat.codes
                    part = PredictedAnswers(*(column.to_numpy() for column in columns))
                    scored.setdefault(subset, []).append(part)
                    values = dict(zip(METRICS, part.measure(), strict=True))
                    keys = {"model": name, "fold": rows["fold"].iloc[0], "subset": subset}
                    run = {"seed": rows["seed"].iloc[0]}
                    per_fold.append(keys | {"answers": len(rows)} | values | cost | run)
        for subset, parts in scored.items():
            means[name, subset] = fold_means(parts, learners, seed, len(of_model) // folds)
    return pd.DataFrame(per_fold).astype({"epochs": "Int64", "seed": "Int64"}), means


def _from_file(
    dataset: Dataset, folds: list[AnswerFold], name: str, file: AnswerScores
) -> list[_FoldResult]:
    cost = {"epochs": np.nan, "seconds": np.nan}
    return [
        _FoldResult(_tested(dataset, fold, name, seed, file.probabilities(fold, seed)), cost, None)
        for seed in file.seeds
        for fold in folds
    ]


def _run_custom(dataset: Dataset, fold: AnswerFold, tracer: CustomTracer, run: Run) -> _FoldResult:
    started = time.perf_counter()
    probability = custom_probabilities(tracer, run.label, dataset, fold, run.seed)
    tested = _tested(dataset, fold, run.label, run.seed, probability)
    return _FoldResult(tested, _cost(run, fold, started, np.nan), None)


def _run_fold(
    dataset: Dataset,
    fold: AnswerFold,
    settings: TracerSettings,
    run: Run,
    model: str,
    concepts: np.ndarray | None,
    with_example: bool,
) -> _FoldResult:
    """Train a built-in model, and predict each test answer from its learner's earlier ones."""
    started = time.perf_counter()
    validation = None if fold.validation is None else dataset.keep({"answers": fold.validation})
    training = dataset.keep({"answers": fold.train})
    tracer = fit_tracer(training, model, settings, run, validation, concepts)
    learner = dataset.indices("answers", "user_id")
    is_theirs = np.isin(learner, learner[fold.test])
    probability = tracer.predict(dataset.keep({"answers": is_theirs}))["probability"].to_numpy()
    tested = _tested(dataset, fold, run.label, run.seed, probability[fold.test[is_theirs]])
    cost = _cost(run, fold, started, tracer.curve.best_epoch)
    example = _example(tracer, dataset, fold, tested) if with_example else None
    return _FoldResult(tested, cost, example)


def _cost(run: Run, fold: AnswerFold, started: float, epochs: float) -> dict[str, float]:
    seconds = time.perf_counter() - started
    log.info(f"{run.label}, fold {fold.name}, seed {run.seed}: {seconds:.1f} s")
    return {"epochs": epochs, "seconds": seconds}


def _tested(
    dataset: Dataset, fold: AnswerFold, name: str, seed: int | None, probability: np.ndarray
) -> pd.DataFrame:
    """The fold's test answers, as rows of `predictions`."""
    tested = dataset.tables["answers"].loc[fold.test, ["user_id", "question_id", "correct"]]
    tested.insert(0, "fold", fold.name)
    tested.insert(0, "model", name)
    return tested.assign(
        cold=False if fold.cold is None else fold.cold[fold.test],
        probability=probability,
        seed=pd.Series(pd.NA if seed is None else seed, tested.index, "Int64"),
        answer_id=answer_ids(dataset, fold, np.flatnonzero(fold.test)),
    )


def _example(
    tracer: Tracer, dataset: Dataset, fold: AnswerFold, tested: pd.DataFrame
) -> pd.DataFrame:
    """Trace the mastery of one test learner, chosen only for practising more than most."""
    counts = tested["user_id"].value_counts().sort_index().sort_values(kind="stable")
    counts = counts[counts > 0]
    user_id = counts.index[len(counts) * 4 // 5]
    is_theirs = (dataset.tables["answers"]["user_id"] == user_id).to_numpy()
    # The tracer holds the training answers and, if it reads views, everyone's.
    history = dataset.keep({"answers": is_theirs & ~fold.train}).without("views")
    frame = tracer.mastery_over_time(user_id, history)
    return frame.assign(model=tested["model"].iloc[0], user_id=user_id)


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


def _tests(
    means: dict[tuple[str, str], FoldMeans], metrics: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tests against the best, and those of every pair, which Holm's correction spans."""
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
    # One run cannot show how much a model owes to its seed.
    rerun = [name for (name, _), measured in means.items() if len(measured.runs) > 1]
    tests = with_verdicts(pairs, pairs["model"].isin(rerun) & pairs["against"].isin(rerun))
    tests = tests.drop(columns="measure").dropna(subset="difference").reset_index(drop=True)
    is_kept = tests.pop("is_kept")
    return tests[is_kept].reset_index(drop=True), tests
