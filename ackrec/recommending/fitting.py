"""Fitting a model: a trial that stops on validation, then all the training rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ackrec.metrics.ranks import gain
from ackrec.recommending.models.base import Lesson, Model
from ackrec.recommending.scoring import Exam, Scorer
from ackrec.settings import Settings
from ackrec.training.run import Run
from data_pipeline.memory import release_unused
from data_pipeline.messages import log
from data_pipeline.network import Network
from data_pipeline.splits import HORIZONS, NothingHeldOut, split_network

_MOST_VALIDATION_QUERIES = 2_500
_VALIDATION_SEED = 0


@dataclass(frozen=True)
class Task:
    """A training network, and the kind of split that validation repeats inside it."""

    network: Network
    split: str = "last"
    trust_undated: bool = False

    @cached_property
    def validation(self) -> Exam | None:
        """None if the training rows are too few to hold any out."""
        try:
            inner = split_network(self.network, self.split, None, self.trust_undated)
        except NothingHeldOut:
            log.warning("There is too little activity to validate on, so training runs unchecked.")
            return None
        drawn = np.random.default_rng(_VALIDATION_SEED).permutation(len(inner.queries))
        queries = inner.queries.select(np.sort(drawn[:_MOST_VALIDATION_QUERIES]))
        return Exam(inner.train, queries, _VALIDATION_SEED)


def validation_score(model: Model, exam: Exam) -> float:
    """Full-ranking NDCG with no cutoff, which is steadier than NDCG@10 on few learners."""
    return float(gain(exam.ranks(Scorer(model))["full_rank"].to_numpy()).mean())


def fit_trial(kind: type[Model], settings: Settings, task: Task, exam: Exam, run: Run) -> Model:
    """Fit on the rows that validation leaves."""
    trial = kind(settings, exam.network, replace(run, label=f"{run.label}, validating"))
    trial.fit(Lesson(HORIZONS[task.split], validate=lambda: validation_score(trial, exam)))
    return trial


def fit_model(kind: type[Model], settings: Settings, task: Task, run: Run) -> Model:
    """Fit on all the task's rows. The model's `curve` is that of its trial."""
    model = kind(settings, task.network, run)
    model.check()
    trial = None
    if kind.stops_early and task.validation is not None:
        trial = fit_trial(kind, settings, task, task.validation, run)
        release_unused()
    model.fit(Lesson(HORIZONS[task.split], trial=trial))
    if trial is not None:
        model.curve = trial.curve
    return model
