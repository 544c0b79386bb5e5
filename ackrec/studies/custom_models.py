"""Evaluating a user's Python object as a model. It is given ids, and no held-out row."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ackrec.recommending.scoring import Score
from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.runs import RunResult, fit_and_rank
from ackrec.studies.split_export import training_tables
from ackrec.training.run import Run
from data_pipeline.base.messages import InputError, first_few
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.timeline import offsets_of


class CustomModel(Protocol):
    """The methods that `evaluate` needs of a model that is not built in."""

    def fit(self, tables: dict[str, pd.DataFrame]) -> object:
        """Learn from the training tables. If it takes a `seed` too, it runs once per seed."""

    def score(self, user_id: str, history: pd.DataFrame) -> pd.Series | Mapping[str, float]:
        """Scores by concept_id, higher being better. A concept left out is not recommended.

        In an evaluation by video, the scores are by video_id.

        `history` has a row per concept of each view or click, oldest first: video_id, concept_id,
        and timestamp or order.
        """


def check_custom_model(model: object, name: str) -> None:
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Give an instance: {model.__name__}().")
    if not all(callable(getattr(model, method, None)) for method in ("fit", "score")):
        raise InputError(
            f"The model {name} needs the methods fit(tables) and score(user_id, history)."
        )


def run_custom_model(
    protocol: EvaluationProtocol, model: CustomModel, name: str, runs: list[Run]
) -> list[RunResult]:
    """Fit the object and rank the test set: once per run if it takes a seed, else once."""

    def run_once(seeding: dict[str, int]) -> RunResult:
        def fit() -> Score:
            model.fit(training_tables(protocol), **seeding)
            return lambda histories: _scores(protocol, model, name, histories)

        return fit_and_rank(protocol, fit, seeding.get("seed"))

    if "seed" in inspect.signature(model.fit).parameters:
        return [run_once({"seed": run.seed}) for run in runs]
    return [run_once({})]


def _scores(
    protocol: EvaluationProtocol, model: CustomModel, name: str, histories: Histories
) -> np.ndarray:
    """Score one query per call, since a batch would leak a learner's later history."""
    network, by = protocol.train, protocol.by
    catalogue = protocol.ids[by]
    # Float64, since rounding would make ties that the model did not.
    scores = np.full((len(histories), len(catalogue)), -np.inf)
    users = network.dataset.ids["learner"][histories.learner]
    keys, columns = None, np.zeros(0, int)
    for row, user, history in zip(scores, users, _history_frames(network, histories), strict=True):
        place = f"The model {name}, for the learner {user},"
        given = _as_series(model.score(user, history), place, by)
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
    return scores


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
