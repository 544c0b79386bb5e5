"""Scoring choices of a model's settings on validation data, for any order of search."""

import math
from typing import Any, NamedTuple

from ackrec.recommending.fitting import Task, fit_trial, uncut_ndcg, validation_score
from ackrec.settings import Settings, checked_settings, named
from ackrec.studies.custom_models import ModelObject, ModelSpec, kind_of, name_of
from ackrec.studies.failures import describe_error, status_of
from ackrec.training.run import Run
from data_pipeline.base.messages import InputError, log

Choice = dict[str, Any]  # a value for each setting that is searched


class Trial(NamedTuple):
    choice: Choice
    validation_ndcg: float  # NaN if there is a problem
    problem: str | None = None
    has_failed: bool = False  # not so if the fixed settings or the data rule the choice out


def search_space(model: ModelSpec, fixed: Choice) -> dict[str, list[Any]]:
    """List the values to try for each setting that is not fixed, with its default first."""
    kind = kind_of(model)
    defaults = checked_settings(kind.Settings, fixed, name_of(model)).model_dump(mode="json")
    return {
        key: [defaults[key], *(value for value in values if value != defaults[key])]
        for key, values in kind.search_space.items()
        if key not in fixed
    }


class SettingsSearch:
    """The trials of one model on a task's validation set. Each choice is trained once."""

    def __init__(self, model: ModelSpec, fixed: Choice, task: Task, run: Run) -> None:
        if task.validation is None:
            raise InputError("The training rows are too few to validate on. Add more activity.")
        self._name, self._kind, self._fixed = name_of(model), kind_of(model), fixed
        self._task, self._validation, self._run = task, task.validation, run
        if not isinstance(self._kind, ModelObject):
            self._kind(self._kind.Settings(**fixed), task.network, run).check()
        self.trials: list[Trial] = []

    def score(self, choice: Choice) -> float:
        """Return the validation NDCG, or 0 if there is none, so that the search moves away."""
        trial = next((trial for trial in self.trials if trial.choice == choice), None)
        if trial is None:
            self.trials.append(trial := self._try(choice))
            values = ", ".join(named(key, value) for key, value in choice.items())
            outcome = trial.problem or f"{trial.validation_ndcg:.4f}"
            log.info(f"Trial {len(self.trials)}: {values}: {outcome}")
        return 0.0 if math.isnan(trial.validation_ndcg) else trial.validation_ndcg

    def _try(self, choice: Choice) -> Trial:
        try:
            settings = checked_settings(self._kind.Settings, self._fixed | choice, self._name)
        except InputError as error:
            return Trial(choice, math.nan, str(error))
        try:
            return Trial(choice, self._validate(settings))
        except Exception as error:
            return Trial(choice, math.nan, describe_error(error), status_of(error) == "failed")

    def _validate(self, settings: Settings) -> float:
        kind, task, validation, run = self._kind, self._task, self._validation, self._run
        if isinstance(kind, ModelObject):
            score = kind.fit(validation.network, validation.target, settings, run.seed)
            return uncut_ndcg(validation.ranks_in_time_order(score))
        kind(settings, task.network, run).check()
        return validation_score(fit_trial(kind, settings, task, validation, run), validation)
