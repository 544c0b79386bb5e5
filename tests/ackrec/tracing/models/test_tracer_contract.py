"""What holds for every model in the registry."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ackrec.tracing.models import TRACERS
from ackrec.tracing.tracer import Tracer


@pytest.fixture(scope="module", params=TRACERS)
def trained(request, small, quizzes):
    return small(request.param, quizzes())


def probabilities(tracer, answers):
    return tracer.predict({"answers": answers})["probability"].to_numpy()


def test_predicts_new_learners(trained, quizzes):
    answers = quizzes(30, seed=1)["answers"]
    assert roc_auc_score(answers["correct"], probabilities(trained, answers)) > 0.7


@pytest.mark.parametrize("moment", [0, 1, 4, 8, 13])
def test_answers_never_change_their_own_moment_or_an_earlier_one(trained, quizzes, moment):
    answers = quizzes(3, seed=2)["answers"]
    its_moment = answers.groupby("user_id").cumcount() // 2
    flipped = answers.assign(correct=answers["correct"] ^ (its_moment >= moment))
    change = np.abs(probabilities(trained, answers) - probabilities(trained, flipped))
    assert change[its_moment <= moment].max() < 1e-6
    assert change[its_moment == moment + 1].max() > 1e-4


def test_a_prediction_ignores_row_order_padding_and_later_rows(trained, quizzes):
    answers = quizzes(5, seed=3)["answers"]
    together = probabilities(trained, answers)
    shuffled = answers.sample(frac=1, random_state=0)
    np.testing.assert_allclose(
        probabilities(trained, shuffled), together[shuffled.index], atol=1e-6
    )
    for rows in (1, 3, 21):
        np.testing.assert_allclose(
            probabilities(trained, answers[:rows]), together[:rows], atol=1e-5
        )


def test_mastery_of_newcomers_follows_their_latest_answers(trained):
    outcomes = {
        "right": [1] * 10,
        "wrong": [0] * 10,
        "once": [1],
        "recovered": [0] * 440 + [1] * 10,
        "lost": [0] * 450,
    }
    rows = [
        (user, f"q{2 + 4 * (place % 6)}", correct)
        for user, answers in outcomes.items()
        for place, correct in enumerate(answers)
    ]
    history = {"answers": pd.DataFrame(rows, columns=["user_id", "question_id", "correct"])}
    frame = trained.mastery([*outcomes, "silent"], history)
    assert len(frame) == 6 * 4 and frame["mastery"].between(0, 1, "neither").all()
    practised = frame[frame["concept_id"] == "c2"].set_index("user_id")
    assert practised["answers"].tolist() == [10, 10, 1, 450, 450, 0]
    mastery = practised["mastery"]
    assert mastery["right"] > mastery["silent"] > mastery["wrong"]
    assert mastery["recovered"] > mastery["lost"]


def test_mastery_agrees_with_each_further_answer(trained):
    rng, count = np.random.default_rng(0), 30
    answers = pd.DataFrame(
        {"question_id": [f"q{n}" for n in rng.integers(24, size=count)]}
        | {"correct": rng.integers(2, size=count)}
    )
    users = [f"after {n}" for n in range(count + 1)]
    history = pd.concat(answers[:n].assign(user_id=user) for n, user in enumerate(users))
    frame = trained.mastery(users, {"answers": history})
    mastery, given, right = (
        frame[name].to_numpy().reshape(count + 1, -1) for name in ("mastery", "answers", "right")
    )
    direction = 2 * np.diff(right, axis=0) - np.diff(given, axis=0)
    moved = np.sign(np.diff(mastery, axis=0).round(4))
    assert (moved == direction)[given[1:] > 0].all()
    assert frame["mastery"].between(frame["low"], frame["high"]).all()
    unpractised = frame[frame["answers"] == 0]
    assert unpractised["mastery"].equals(unpractised["predicted"])


def test_mastery_is_the_same_alone_and_together(trained):
    everyone = trained.mastery()
    among = everyone[everyone["user_id"] == "u7"].reset_index(drop=True)
    pd.testing.assert_frame_equal(trained.mastery("u7"), among, atol=1e-5)


def test_a_saved_tracer_predicts_alike_also_for_new_questions(trained, quizzes, tmp_path):
    tables = quizzes(2, seed=4)
    tables["answers"].loc[5:9, "question_id"] = ["new", "bare", "new", "novel", "novel"]
    tables["questions"] = pd.DataFrame({"question_id": ["new"], "text": ["A tricky one"]})
    links = {"question_id": ["new", "novel"], "concept_id": ["c1", "unheard of"]}
    tables["question_concepts"] = pd.DataFrame(links)
    trained.save(tmp_path / "tracer")
    loaded = Tracer.load(tmp_path / "tracer")
    expected = trained.predict(tables)
    assert expected["probability"].between(0, 1, "neither").all()
    pd.testing.assert_frame_equal(loaded.predict(tables), expected)
    pd.testing.assert_frame_equal(loaded.mastery(), trained.mastery())


@pytest.mark.parametrize("model", TRACERS)
def test_one_answer_is_enough_to_train_on(small, model):
    answers = pd.DataFrame({"user_id": ["u"], "question_id": ["q"], "correct": [1]})
    assert 0 < small(model, {"answers": answers}).mastery()["mastery"].item() < 1
