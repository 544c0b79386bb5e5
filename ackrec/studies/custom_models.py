"""Evaluating a user's Python object as a model. It is given ids, and no held-out row."""

import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from pydantic import create_model

from ackrec.recommending.models import MODELS
from ackrec.recommending.models.base import FitContext, Model
from ackrec.recommending.models.cold_start import ColdStart
from ackrec.recommending.scoring import Score
from ackrec.settings import GivenSettings, Settings, settings_for
from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.runs import RunResult, fit_and_rank
from ackrec.studies.split_export import training_tables
from ackrec.training.run import Run
from data_pipeline.base.messages import InputError, first_few
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.targets import By, Target
from data_pipeline.graph.timeline import offsets_of


class CustomModel(Protocol):
    """The methods that a study needs of a model that is not built in."""

    def fit(self, tables: dict[str, pd.DataFrame]) -> object:
        """Learn from the training tables. If it takes a `seed` too, it runs once per seed.

        Other parameters with defaults are its settings, which `tune` and `ablate` vary.
        """

    def score(self, user_id: str, history: pd.DataFrame) -> pd.Series | Mapping[str, float]:
        """Scores by concept_id, higher being better. A concept left out is not recommended.

        In an evaluation by video, the scores are by video_id.

        `history` has a row per concept of each view or click, oldest first: video_id, concept_id,
        and timestamp or order.
        """


ModelSpec = str | CustomModel


class ModelObject:
    """A user's object, with the `Settings` and `search_space` that a model's class has.

    Its settings are the parameters of `fit` whose defaults a settings file could hold.
    """

    def __init__(self, model: Any, name: str) -> None:
        _check_methods(model, name)
        self.model, self.name = model, name
        self._unanswered = 0  # queries since the last fit
        _, *parameters = inspect.signature(model.fit).parameters.values()
        self.takes_seed = any(one.name == "seed" for one in parameters)
        fields: dict[str, Any] = {
            one.name: (Any, one.default)
            for one in parameters
            if one.name != "seed" and not one.name.startswith("_") and _is_plain(one.default)
        }
        self.Settings = create_model("ObjectSettings", __base__=Settings, **fields)

    @property
    def search_space(self) -> dict[str, list[Any]]:
        space = getattr(self.model, "search_space", {})
        if not isinstance(space, Mapping) or not all(
            key in self.Settings.model_fields
            and isinstance(values, list | tuple | range)
            and all(value is not None and _is_plain(value) for value in values)
            for key, values in space.items()
        ):
            raise InputError(
                f"The search_space of {self.name} must give a list of numbers or texts for "
                'parameters of fit that have defaults, as {"dim": [8, 32]} for fit(tables, dim=16).'
            )
        return {key: list(values) for key, values in space.items()}

    def fit(self, network: Network, target: Target, settings: Settings, seed: int) -> Score:
        """Fit the object on the network's tables, and return the function that scores with it."""
        given = settings.model_dump(exclude_unset=True) | (
            {"seed": seed} if self.takes_seed else {}
        )
        self.model.fit(training_tables(network, target.by), **given)
        self._unanswered = 0
        starter = ColdStart(None, network, Run(seed))
        starter.fit(FitContext())

        def score(histories: Histories) -> np.ndarray:
            scores, unanswered = _scores(network, target.by, self.model, self.name, histories)
            if len(unanswered):
                scores[unanswered] = starter.score_for(histories.select(unanswered), target)
                self._unanswered += len(unanswered)
            return scores

        return score

    def run(self, protocol: EvaluationProtocol, settings: Settings, run: Run) -> RunResult:
        """Fit the object and rank the test set."""
        fit = partial(self.fit, protocol.train, protocol.target, settings, run.seed)
        seed = run.seed if self.takes_seed else None
        result = fit_and_rank(protocol, fit, seed, in_time_order=True)
        if self._unanswered:
            protocol.note(
                f"{self.name} raised a KeyError for learners with no activity before the cutoff, "
                f"so {self._unanswered:,} of the {len(protocol.queries):,} queries get the starter "
                f"list. Score them from their history, or give {parameter('split', 'period')}."
            )
        return result

    def runs_of(self, runs: list[Run]) -> list[Run]:
        """Every run if the object takes a seed, else the first."""
        return runs if self.takes_seed else runs[:1]


def name_of(model: ModelSpec) -> str:
    return model if isinstance(model, str) else str(getattr(model, "name", type(model).__name__))


def kind_of(model: ModelSpec) -> type[Model] | ModelObject:
    """The class that has this name, or the checked object."""
    return MODELS[model] if isinstance(model, str) else ModelObject(model, name_of(model))


def settings_of(
    kinds: Mapping[str, type[Model] | ModelObject], given: GivenSettings
) -> dict[str, Any]:
    """Check the settings that a user gave, and return those of each model or object."""
    classes = {name: kind.Settings for name, kind in kinds.items()}
    return settings_for(classes, given, dict.fromkeys([*MODELS, *kinds]))


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def _check_methods(model: object, name: str) -> None:
    if isinstance(model, type) and issubclass(model, Model):
        raise InputError(
            f'Give {model.__name__} by name, after ackrec.register_model("NAME", {model.__name__}).'
        )
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Give an instance: {model.__name__}().")
    try:
        fit, score = (inspect.signature(getattr(model, method)) for method in ("fit", "score"))
        fit.bind("tables", **({"seed": 0} if "seed" in fit.parameters else {}))
        score.bind("user_id", "history")
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"The model {name} needs the methods fit(tables) and score(user_id, history). Any "
            "other parameter but seed needs a default."
        ) from error


def _scores(
    network: Network, by: By, model: CustomModel, name: str, histories: Histories
) -> tuple[np.ndarray, np.ndarray]:
    """Score one query per call, since a batch would leak a learner's later history.

    Also return the queries of new learners for whom the model found no entry.
    """
    catalogue = network.dataset.ids[by]
    # Float64, since rounding would make ties that the model did not.
    scores = np.full((len(histories), len(catalogue)), -np.inf)
    users = network.dataset.ids["learner"][histories.learner]
    keys, columns = None, np.zeros(0, int)
    is_new, unanswered = network.histories.activity.lengths[histories.learner] == 0, []
    for query, history in enumerate(_history_frames(network, histories)):
        row, user = scores[query], users[query]
        try:
            answer = model.score(user, history)
        except KeyError:
            if not is_new[query]:
                raise
            unanswered.append(query)
            continue
        place = f"The model {name}, for the learner {user},"
        given = _as_series(answer, place, by)
        if keys is None or not given.index.equals(keys):
            keys, columns = given.index, catalogue.get_indexer(given.index.astype("str"))
            if (columns < 0).any():
                unknown_ids = first_few(keys[columns < 0])
                raise InputError(f"{place} scored {unknown_ids}. Key the scores by {by}_id.")
            if len(np.unique(columns)) < len(columns):
                raise InputError(f"{place} scored a {by} twice. Give each one score.")
        row[columns] = given.to_numpy()
        if np.isnan(row.max()):
            raise InputError(f"{place} gave a NaN score, which has no rank. Leave that {by} out.")
    return scores, np.array(unanswered, int)


def _as_series(given: Any, place: str, by: str) -> pd.Series:
    if not isinstance(given, pd.Series | Mapping):
        raise InputError(
            f"{place} returned a {type(given).__name__}. Return a Series or a dict of scores, "
            f"keyed by {by}_id."
        )
    try:
        return pd.Series(given if isinstance(given, pd.Series) else dict(given), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} gave a score that is not a number: {error}.") from error


def _history_frames(network: Network, histories: Histories) -> Iterator[pd.DataFrame]:
    activity, ids = histories.activity, network.dataset.ids
    met = network.item_concepts[activity.item]
    # A video that carries no concept keeps a row, with no concept_id.
    rows = np.maximum(np.diff(met.indptr), 1)
    starts = offsets_of(rows)
    concept = np.full(starts[-1], -1)
    concept[(starts - met.indptr)[row_of(met)] + np.arange(met.nnz)] = met.indices
    item, time = np.repeat(activity.item, rows), np.repeat(activity.time, rows)
    video = np.where(item < network.videos, item, -1)
    frame = pd.DataFrame(
        {
            "video_id": ids["video"].array.take(video, allow_fill=True),
            "concept_id": ids["concept"].array.take(concept, allow_fill=True),
        }
    )
    if network.clock == "timestamp":
        frame["timestamp"] = time.astype("datetime64[us]")
    else:
        frame["order"] = time
    bounds = starts[activity.offsets]
    for query in range(len(histories)):
        yield frame.iloc[bounds[query] : bounds[query + 1]].reset_index(drop=True)
