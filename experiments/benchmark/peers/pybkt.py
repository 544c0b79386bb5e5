"""pyBKT in its C++ build, from one random start where its default is five."""

import pandas as pd
from pyBKT.fit import E_step  # noqa: F401 (fails on the far slower build in pure Python)
from pyBKT.models import Model

from experiments.benchmark import exchange
from experiments.benchmark.child import Stopwatch


def fit(stopwatch: Stopwatch) -> None:
    answers = _answers()
    stopwatch.repeatedly(lambda: _fitted(answers))


def predict(stopwatch: Stopwatch) -> dict:
    answers = _answers()
    model = _fitted(answers)
    found = stopwatch.repeatedly(lambda: model.predict(data=answers.copy()))
    tested = found[found["is_tested"]]
    return exchange.auc(tested["correct"], tested["correct_predictions"])


def _answers() -> pd.DataFrame:
    names = {"order": "order_id", "concept_id": "skill_name"}
    answers = exchange.answers().rename(columns=names)
    # It filters the whole table once for each concept, which is far faster on categories.
    return answers.assign(skill_name=answers["skill_name"].astype("str").astype("category"))


def _fitted(answers: pd.DataFrame) -> Model:
    model = Model(seed=0, num_fits=1)
    model.fit(data=answers[~answers["is_tested"]].copy())
    return model
