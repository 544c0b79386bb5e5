"""A new tracer is one class and one entry in the registry."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import Field

import ackrec
from ackrec.tracing.models import TRACERS
from ackrec.tracing.models.base import TracerSettings, TracingModel
from ackrec.training.run import Curve

RELEASED = Path(__file__).parents[1] / "released"


class ConceptMeanSettings(TracerSettings):
    smoothing: float = Field(1.0, gt=0)


class ConceptMean(TracingModel):
    """Predicts the share of right answers on a question's concepts."""

    Settings = ConceptMeanSettings

    def __init__(self, settings, sizes):
        self.smoothing, self.log_odds = settings.smoothing, np.zeros(len(sizes.concept_answers))

    def fit(self, fit_context, run):
        questions, histories = fit_context.epoch(np.random.default_rng(run.seed))
        concepts = questions.concepts[histories.question]
        right, wrong = histories.correct @ concepts, (1 - histories.correct) @ concepts
        self.log_odds = np.log((right + self.smoothing) / (wrong + self.smoothing))
        return Curve()

    def logits(self, questions, histories, targets):
        return questions.concepts[targets.question, : len(self.log_odds)] @ self.log_odds

    def arrays(self):
        return {"log_odds": self.log_odds}

    def restore(self, arrays):
        self.log_odds = arrays["log_odds"]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(TRACERS.entries, "concept-mean", ConceptMean)


@pytest.fixture
def tables(quizzes):
    """Answers on the concept c2 are right, and the others wrong."""
    tables = quizzes(20)
    number = tables["answers"]["question_id"].str[1:].astype(int)
    tables["answers"]["correct"] = (number % 4 == 2).astype(int)
    return tables


def test_it_is_trained_saved_and_loaded(tables, tmp_path):
    trained = ackrec.train_tracer(tables, "concept-mean", {"smoothing": 2}, out=tmp_path / "tracer")
    loaded = ackrec.Tracer.load(tmp_path / "tracer")

    assert (loaded.name, loaded.settings.smoothing) == ("concept-mean", 2)
    pd.testing.assert_frame_equal(loaded.predict(tables), trained.predict(tables))
    assert (loaded.mastery("u1")["mastery"] > 0.5).tolist() == [False, False, True, False]


def test_it_is_evaluated(tables):
    study = ackrec.evaluate_tracers(tables, ["concept-mean"], folds=[1])

    assert study.metrics.set_index("metric").loc["AUC", "value"] == 1


def test_a_stored_tracer_still_opens():
    expected = pd.read_csv(RELEASED / "format-2-bkt.csv")
    tracer = ackrec.Tracer.load(RELEASED / "format-2-bkt.ackrec")

    found = tracer.mastery(list(expected["user_id"].unique()))
    np.testing.assert_allclose(found["predicted"], expected["mastery"], atol=1e-4)
