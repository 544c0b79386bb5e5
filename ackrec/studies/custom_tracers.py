"""Evaluating a user's Python object as a tracer. It never sees an answer before predicting it."""

import copy
import inspect
from numbers import Real
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ackrec.studies.answer_export import (
    answer_rows,
    fold_training_tables,
    tested_histories,
    validation_answers,
    validation_views,
    views_before,
)
from data_pipeline.base.messages import InputError
from data_pipeline.graph.answer_splits import AnswerFold
from data_pipeline.graph.timeline import run_starts
from data_pipeline.tables.dataset import Dataset

_METHODS = {"fit": ("tables",), "predict": ("user_id", "history", "question_id")}
_OPTIONAL = {"fit": ("seed", "validation", "validation_views"), "predict": ("timestamp", "views")}


class CustomTracer(Protocol):
    """The methods that `evaluate_tracers` needs of a tracer that is not built in."""

    def fit(self, tables: dict[str, pd.DataFrame]) -> object:
        """Learn from the training tables. It may take `seed`, `validation`, `validation_views`."""

    def predict(self, user_id: str, history: pd.DataFrame, question_id: str) -> float:
        """The probability of a right answer. It may also take that answer's `timestamp`.

        `history` has the learner's answers at earlier moments, oldest first: question_id, correct,
        and timestamp or order. A parameter `views` gets their earlier views, or None.
        """


def check_custom_tracer(tracer: object, name: str) -> None:
    if isinstance(tracer, type):
        raise InputError(f"{tracer.__name__} is a class. Give an instance: {tracer.__name__}().")
    for method, required in _METHODS.items():
        try:
            signature = inspect.signature(getattr(tracer, method))
            signature.bind(*required, **dict.fromkeys(_optional_parameters(tracer, method)))
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"The tracer {name} needs the methods fit(tables) and "
                "predict(user_id, history, question_id). Give a built-in tracer by its name."
            ) from error


def custom_probabilities(
    tracer: CustomTracer, name: str, dataset: Dataset, fold: AnswerFold, seed: int
) -> np.ndarray:
    """Fit a copy of the object, and predict the fold's test answers, in the table's order."""
    try:
        # One fold trains on the learners that another tests, so nothing may carry over.
        fresh: Any = copy.deepcopy(tracer)
    except Exception as error:
        raise InputError(
            f"The tracer {name} cannot be copied for each fold ({error}). Open files and "
            "connections in fit, not before."
        ) from error
    offered = {
        "seed": seed,
        "validation": validation_answers(dataset, fold),
        "validation_views": validation_views(dataset, fold),
    }
    wanted = {key: offered[key] for key in _optional_parameters(tracer, "fit")}
    fresh.fit(fold_training_tables(dataset, fold), **wanted)
    return _predictions(fresh, name, dataset, fold)


def takes_seed(tracer: object) -> bool:
    return "seed" in _optional_parameters(tracer, "fit")


def _optional_parameters(tracer: object, method: str) -> list[str]:
    taken = inspect.signature(getattr(tracer, method)).parameters
    return [name for name in _OPTIONAL[method] if name in taken]


def _predictions(tracer: Any, name: str, dataset: Dataset, fold: AnswerFold) -> np.ndarray:
    """Ask for one answer per call, since a batch would hold the outcomes of its own answers."""
    rows, earlier = tested_histories(dataset, fold)
    answers = answer_rows(dataset, rows)
    users, questions = answers.pop("user_id").tolist(), answers["question_id"].tolist()
    learner, time = dataset.indices("answers", "user_id")[rows], dataset.times("answers")[rows]
    question, start = dataset.indices("answers", "question_id")[rows], run_starts(learner)
    wanted, timestamps = _optional_parameters(tracer, "predict"), answers.get("timestamp")
    views, earlier_views = views_before(dataset, rows) if "views" in wanted else (None, earlier)
    viewers = None if views is None else dataset.ids["learner"].get_indexer(views.pop("user_id"))

    def watched(place: int) -> pd.DataFrame | None:
        if views is None or viewers is None:
            return None
        first = np.searchsorted(viewers, learner[place])
        return views.take(first + np.arange(earlier_views[place])).reset_index(drop=True)

    def ask(place: int) -> float:
        # A slice would share its memory with the later answers.
        history = answers.take(start[place] + np.arange(earlier[place])).reset_index(drop=True)
        when = None if timestamps is None else timestamps[place]
        offered = {"timestamp": when, "views": watched(place)}
        optional = {key: offered[key] for key in wanted}
        given = tracer.predict(users[place], history, questions[place], **optional)
        if not isinstance(given, Real) or not 0 <= float(given) <= 1:
            shown = given if isinstance(given, Real) else f"a {type(given).__name__}"
            raise InputError(
                f"The tracer {name}, for the learner {users[place]} and the question "
                f"{questions[place]}, returned {shown}. Return one number from 0 to 1."
            )
        return float(given)

    # In time order over all learners, so that no earlier call has shown the future. A question that
    # is repeated within a moment is asked once, since a retry tells of the try before it.
    order = np.lexsort((question, learner, time))
    order = order[fold.test[rows[order]]]
    first = run_starts(time[order], learner[order], question[order])
    asked, call = np.unique(first, return_inverse=True)
    probability = np.empty(len(fold.test))
    probability[rows[order]] = np.array([ask(place) for place in order[asked]])[call]
    return probability[fold.test]
