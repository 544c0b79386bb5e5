import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from ackrec.tracing import pebg
from ackrec.tracing.correlations import ResidualCorrelations
from ackrec.tracing.difficulty import FirstAttempts, fit_rasch
from ackrec.tracing.histories import AnswerHistories
from ackrec.tracing.text_encoder import sentence_model
from data_pipeline.base.messages import InputError
from data_pipeline.graph.timeline import Events

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
def brief_graph_training(monkeypatch):
    monkeypatch.setattr(pebg, "_STEPS", 40)


def ease_gap(tracer, easy="A gentle sum", hard="A tricky sum"):
    """How much easier one new question is taken to be than another, from text alone."""
    ids = ["easy", "hard"]
    tables = {
        "answers": pd.DataFrame({"user_id": ids, "question_id": ids, "correct": 1}),
        "questions": pd.DataFrame({"question_id": ids, "text": [easy, hard]}),
        "question_concepts": pd.DataFrame({"question_id": ids, "concept_id": "c2"}),
    }
    return -tracer.predict(tables)["probability"].diff().iloc[-1]


def test_the_default_reads_a_new_question(tracer):
    assert ease_gap(tracer) > 0.2


@pytest.mark.parametrize("model", ["dkt", "dkvmn", "sakt", "akt"])
def test_content_carries_difficulty_to_new_questions(small, quizzes, model):
    assert ease_gap(small(model, quizzes(), embedding="content", epochs=3)) > 0.15


def test_ids_know_nothing_of_text(small, quizzes):
    assert ease_gap(small("dkt", quizzes(10), epochs=1)) == pytest.approx(0, abs=1e-6)


def test_the_control_deals_the_same_vectors_to_other_questions(small, quizzes):
    plain, shuffled = (
        small(
            "dkt", quizzes(10), embedding="content", epochs=1, shuffle_embeddings=control
        )._calibrated.encoder.questions.vectors[:24]
        for control in (False, True)
    )
    assert (plain != shuffled).any(axis=1).mean() > 0.7
    np.testing.assert_array_equal(np.sort(plain, axis=0), np.sort(shuffled, axis=0))


@pytest.mark.parametrize(("frozen_epochs", "moves"), [(2, False), (1, True)])
def test_vectors_are_frozen_and_then_tuned(small, quizzes, frozen_epochs, moves):
    trained = small("dkt", quizzes(4), embedding="graph", epochs=2, frozen_epochs=frozen_epochs)
    assert trained._calibrated.model.arrays()["embedding.tuning.table"].any() == moves
    assert np.isfinite(ease_gap(trained))


def test_graph_vectors_hold_concepts_and_difficulty():
    concept, difficulty = np.arange(120) % 4, np.random.default_rng(0).normal(size=120)
    links = sparse.csr_array(np.eye(4, dtype=np.float32)[concept])
    vectors = np.column_stack(
        [pebg.graph_vectors(links, difficulty, np.zeros((120, 1)), 0), np.ones(120)]
    )
    for target in (difficulty, concept == 0):
        fitted = vectors @ np.linalg.lstsq(vectors, target * 1.0)[0]
        assert np.corrcoef(fitted, target)[0, 1] > 0.9


def test_rasch_recovers_difficulty_and_predicts_that_of_an_unanswered_question():
    rng = np.random.default_rng(0)
    predictor = rng.normal(size=61)
    difficulty, ability = predictor + 0.3 * rng.normal(size=61), rng.normal(size=400)
    learner, question = np.divmod(np.arange(400 * 60), 60)
    correct = rng.logistic(size=len(learner)) < ability[learner] - difficulty[question]
    events = Events(learner, 2 * question + correct, rng.random(len(learner)), "order")
    attempts = FirstAttempts.of(AnswerHistories.in_order(events, 400)[0], 61)
    rasch = fit_rasch(attempts, 400, sparse.csr_array(predictor[:, None]), seed=0)
    assert np.abs(rasch.difficulty - difficulty)[:60].mean() < 0.15
    assert rasch.difficulty[60] == pytest.approx(predictor[60], abs=0.25)
    assert rasch.difficulty_error[60] > 2 * rasch.difficulty_error[:60].mean()


def test_correlations_are_the_questions_that_go_together_and_a_fold_can_be_left_out():
    rng = np.random.default_rng(0)
    correct = rng.random((400, 30)) < 0.5
    fold = np.arange(400) % 2
    correct[fold == 0, 9] = correct[fold == 0, 4]
    learner, question = np.divmod(np.arange(400 * 30), 30)
    events = Events(learner, 2 * question + correct.ravel(), question, "order")
    attempts = FirstAttempts.of(AnswerHistories.in_order(events, 400)[0], 30)
    correlations = ResidualCorrelations(
        attempts, fit_rasch(attempts, 400, sparse.csr_array((30, 1)), 0), fold
    )
    weights = correlations.weights().toarray()
    assert weights[9, 4] == weights[4, 9] > 0.4 * weights.sum()
    assert correlations.weights(without_fold=0)[9, 4] == 0


def test_a_sentence_model_knows_words_that_training_never_saw(small, quizzes):
    try:
        sentence_model(MINI_LM)
    except InputError as error:
        pytest.skip(str(error))
    trained = small("dkt", quizzes(), embedding="content", text_model=MINI_LM)
    assert ease_gap(trained, "A mild sum", "A difficult sum") > 0.05


def test_a_text_model_that_cannot_be_had_is_an_input_error(small, quizzes, tmp_path):
    with pytest.raises(InputError, match="sentence-transformers"):
        small("dkt", quizzes(5), embedding="content", text_model=str(tmp_path / "absent"))


def test_the_default_learns_without_id_vectors(small, quizzes):
    tracer = small("ackrec-kt", quizzes(), id_vectors=False)
    assert not any(name.endswith(".table") for name in tracer._calibrated.model.arrays())
    predicted = tracer.predict(quizzes(30, seed=1))
    assert roc_auc_score(predicted["correct"], predicted["probability"]) > 0.7
