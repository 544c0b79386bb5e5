"""Fitting a model: first a trial fit that stops early on validation, then one on all the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from ackrec.metrics.ranks import gain
from ackrec.recommending.models.base import FitContext, Model
from ackrec.recommending.own_models import check_fitted
from ackrec.recommending.scoring import EvaluationSet, Scorer
from ackrec.settings import Settings
from ackrec.training.run import Run
from data_pipeline.base.memory import release_unused
from data_pipeline.base.messages import warn
from data_pipeline.graph.network import Network
from data_pipeline.graph.splits import HORIZONS, NothingHeldOut, split_network
from data_pipeline.graph.targets import CONCEPTS, Target

_MOST_VALIDATION_QUERIES = 2_500
_VALIDATION_SEED = 0


@dataclass(frozen=True)
class Task:
    """A training network, and the kind of split that validation repeats inside it."""

    network: Network
    split: str = "last"
    trust_undated: bool = False
    targets: tuple[Target, ...] = (CONCEPTS,)  # the kinds of list to fit for

    @cached_property
    def validation(self) -> EvaluationSet | None:
        """The validation set, or None if the training rows are too few to hold any out."""
        try:
            inner = split_network(self.network, self.split, None, self.trust_undated)
        except NothingHeldOut:
            warn("There is too little activity to validate on, so training runs unchecked.")
            return None
        queries = inner.queries.sample(_MOST_VALIDATION_QUERIES)
        return EvaluationSet(inner.train, queries, _VALIDATION_SEED)


def validation_score(model: Model, evaluation_set: EvaluationSet) -> float:
    return uncut_ndcg(evaluation_set.ranks(Scorer(model)))


def uncut_ndcg(ranks: pd.DataFrame) -> float:
    """Full-ranking NDCG with no cutoff, which is steadier than NDCG@10 on few learners."""
    return float(gain(ranks["full_rank"].to_numpy()).mean())


def fit_trial(
    kind: type[Model], settings: Settings, task: Task, evaluation_set: EvaluationSet, run: Run
) -> Model:
    """Fit on the rows that are not held out for validation, and stop early on those that are."""
    trial = kind(settings, evaluation_set.network, replace(run, label=f"{run.label}, validating"))
    with trial.guarded():
        trial.fit(FitContext(HORIZONS[task.split], lambda: validation_score(trial, evaluation_set)))
    check_fitted(trial)
    return trial


def fit_model(kind: type[Model], settings: Settings, task: Task, run: Run) -> Model:
    """Fit on all the task's rows. The model's `curve` is that of its trial."""
    model = kind(settings, task.network, run)
    model.check()
    if kind.ranks_videos and all(target.by == "video" for target in task.targets):
        with model.guarded():
            model.over_videos  # noqa: B018
        return model
    trial = None
    if kind.stops_early and task.validation is not None:
        trial = fit_trial(kind, settings, task, task.validation, run)
        release_unused()
    with model.guarded():
        model.fit(FitContext(HORIZONS[task.split], trial=trial, targets=task.targets))
    check_fitted(model)
    if trial is not None:
        model.curve = trial.curve
    return model
