"""Tuning a model's settings with Optuna, on validation data only."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from ackrec.recommending.models import DEFAULT_MODEL
from ackrec.settings import GivenSettings
from ackrec.studies.custom_models import ModelSpec, kind_of, name_of, settings_of
from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.search import Choice, SettingsSearch, search_space
from ackrec.studies.tuned_files import write_section
from ackrec.training.run import Run
from data_pipeline.base.extras import require_extra
from data_pipeline.base.messages import InputError, counted, without_repeats
from data_pipeline.base.parameters import check_count, parameter
from data_pipeline.graph.network import Activity
from data_pipeline.graph.splits import Cutoff
from data_pipeline.tables.dataset import Data
from data_pipeline.tables.schema import DateOrder

_RANDOM_TRIALS = 5  # before the sampler starts to follow the results
_MOST_DRAWS_PER_TRIAL = 50  # the sampler often draws a choice that was tried


@dataclass(frozen=True, repr=False)
class Tuning:
    """The best settings that `tune` found, and all its trials."""

    model: str
    settings: dict[str, Choice]  # a section for the model, as `settings=` takes it
    trials: pd.DataFrame  # trial, a column per setting searched, validation_ndcg, problem
    summary: str
    failures: dict[str, str]  # by trial, why its training failed

    def __repr__(self) -> str:
        return f"Tuning({self.settings})"

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the settings to the TOML file `path`, keeping other models' tuned sections."""
        write_section(Path(path), self.model, self.settings[self.model], self.summary)


def tune(
    data: Data,
    model: ModelSpec = DEFAULT_MODEL,
    trials: int = 20,
    split: str | None = None,
    cutoff: Cutoff = None,
    trust_undated: bool = False,
    settings: GivenSettings = None,
    seed: int = 0,
    device: str = "auto",
    activity: Activity | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> Tuning:
    """Find the settings with the best validation NDCG.

    The first trial has the defaults, so the result never validates worse than they do. The
    arguments that are not listed are those of `evaluate`.

    Args:
        model: A model's name, or an object with `fit`, `score` and a `search_space`.
        trials: The most choices of settings to train.
        settings: Settings to hold fixed.

    Returns:
        The best settings, and a table of the trials.
    """
    check_count("trials", trials)
    require_extra("tune", "Tuning", "optuna")
    name, kind = name_of(model), kind_of(model)
    fixed = settings_of({name: kind}, settings)[name].model_dump(mode="json", exclude_unset=True)
    if not (searchable := kind.search_space):
        raise InputError(
            f"{name} has no setting to tune. Choose another model, or give it a search_space."
        )
    if not (space := search_space(model, fixed)):
        raise InputError(
            f"Every setting that {name} searches ({', '.join(searchable)}) is fixed by "
            f"{parameter('settings')} or a settings file. Leave one out."
        )
    run = Run(seed, device, name)
    with without_repeats():
        # No test query is scored, so there is no sample of them to announce.
        protocol = EvaluationProtocol(
            data, split, cutoff, trust_undated, activity, dates, encoding, max_queries=0
        )
        search = SettingsSearch(model, fixed, protocol.task, run)
        _search(space, search.score, trials, seed)
    numbered = dict(enumerate(search.trials, 1))
    table = pd.DataFrame(
        {"trial": number, **choice, "validation_ndcg": score, "problem": problem}
        for number, (choice, score, problem, _) in numbered.items()
    )
    scores = table["validation_ndcg"]
    if scores.isna().all():
        raise InputError(f"Every trial failed. The first: {table['problem'][0]}")
    summary = (
        f"Best of {counted(len(table), 'trial')} on the split {protocol.split.kind}: "
        f"validation NDCG {scores.max():.4f}, against {scores[0]:.4f} at the start."
    )
    failures = {str(n): str(trial.problem) for n, trial in numbered.items() if trial.has_failed}
    best = fixed | search.trials[scores.idxmax()].choice
    return Tuning(name, {name: best}, table, summary, failures)


def _search(
    space: dict[str, list[Any]], score: Callable[[Choice], float], trials: int, seed: int
) -> None:
    """Score up to `trials` distinct choices: all if they fit, else those that Optuna picks."""
    import optuna

    # Optuna is given indices into each list, since a value may be a list itself.
    indices = [list(range(len(values))) for values in space.values()]
    choices = math.prod(map(len, indices))
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    tried = set()
    with _quiet(optuna):
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for planned in product(*indices) if choices <= trials else [(0,) * len(space)]:
            study.enqueue_trial(dict(zip(space, planned, strict=True)))
        for _ in range(trials * _MOST_DRAWS_PER_TRIAL):
            trial = study.ask()
            drawn = tuple(map(trial.suggest_categorical, space, indices))
            choice = {key: space[key][index] for key, index in zip(space, drawn, strict=True)}
            study.tell(trial, score(choice))
            tried.add(drawn)
            if len(tried) == min(trials, choices):
                return


@contextmanager
def _quiet(optuna: Any) -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
