import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import ackrec
from ackrec import storage
from ackrec.tracing import calibrated_model
from ackrec.tracing import tracer as tracer_module
from ackrec.tracing.models import neural
from data_pipeline.base.messages import InputError


def test_predictions_come_in_the_order_of_the_data(tracer, quizzes):
    answers = quizzes(4, seed=1)["answers"].sample(frac=1, random_state=0)
    predicted = tracer.predict({"answers": answers})
    assert list(predicted) == ["user_id", "question_id", "correct", "probability"]
    assert predicted.iloc[:, :3].to_numpy().tolist() == answers.iloc[:, :3].to_numpy().tolist()


def test_predictions_do_not_use_the_stored_answers(tracer, quizzes):
    answers = quizzes()["answers"][:10]
    known, unknown = (tracer.predict({"answers": answers.assign(user_id=u)}) for u in ("u0", "x"))
    np.testing.assert_array_equal(known["probability"], unknown["probability"])


def test_time_spent_on_an_answer_does_not_change_its_prediction(tracer):
    def last(seconds):
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 40, 40 + seconds], "s")
        rows = {"user_id": "u", "question_id": ["q1", "q5", "q9"], "correct": 1, "timestamp": times}
        return tracer.predict({"answers": pd.DataFrame(rows)})["probability"].iloc[-1]

    assert last(2) == last(300) != last(1_000_000)


def test_a_tracer_that_trained_without_dates_takes_only_the_order_from_them(small, quizzes):
    undated = small("ackrec-kt", {"answers": quizzes(10)["answers"].iloc[:, :3]}, epochs=2)
    dated = quizzes(1)["answers"].assign(timestamp=pd.date_range("2024", periods=40))
    with_dates, without = (undated.predict({"answers": a}) for a in (dated, dated.iloc[:, :3]))
    pd.testing.assert_frame_equal(with_dates, without)


def test_a_newcomers_undated_history_reads_alike_beside_a_stored_learner(tracer, quizzes):
    history = {"answers": quizzes(1)["answers"].iloc[:, :3].assign(user_id="new")}
    alone, together = (tracer.mastery(users, history) for users in (["new"], ["new", "u1"]))
    pd.testing.assert_frame_equal(alone, together[:4], atol=1e-6)


@pytest.mark.parametrize("columns", [4, 3], ids=["dated", "undated"])
def test_a_held_row_counts_once_and_a_new_one_adds(tracer, quizzes, columns):
    held = quizzes()["answers"].query("user_id == 'u3'")
    before = tracer.mastery("u3")
    pd.testing.assert_frame_equal(
        tracer.mastery(history={"answers": held.iloc[:, :columns]}), before
    )
    new = held[:6].assign(question_id="q2", correct=0, timestamp=pd.date_range("2025", periods=6))
    after = tracer.mastery(history={"answers": pd.concat([held, new]).iloc[:, :columns]})
    assert (after["answers"] - before["answers"]).tolist() == [0, 0, 6, 0]
    assert after["mastery"][2] < before["mastery"][2]


def test_an_answer_counts_for_each_of_its_concepts(tracer):
    answers = pd.DataFrame({"user_id": [7], "question_id": ["q0"], "correct": ["TRUE"]})
    assert tracer.mastery(7, {"answers": answers})["answers"].tolist() == [1, 1, 0, 0]


def test_an_unknown_learner_is_named(tracer, caplog):
    assert tracer.mastery(["nobody"])["answers"].sum() == 0
    assert "nobody" in caplog.text
    assert tracer.mastery([]).empty


def test_mastery_is_the_share_of_next_answers_that_are_right(tracer, quizzes):
    tables = quizzes(300, seed=5)
    place = tables["answers"].groupby("user_id").cumcount()
    answers = tables["answers"].assign(user_id="new " + tables["answers"]["user_id"])
    mastery = tracer.mastery(history={"answers": answers[place < 30]})
    later = answers[place >= 30].merge(tables["question_concepts"]).merge(mastery)
    thirds = later.groupby(pd.qcut(later["mastery"], 3))[["mastery", "correct"]].mean()
    np.testing.assert_allclose(thirds["mastery"], thirds["correct"], atol=0.07)


def test_blocks_change_nothing(tracer, quizzes, monkeypatch):
    whole = tracer.mastery(), tracer.predict(quizzes(9))
    for module in (tracer_module, calibrated_model):
        monkeypatch.setattr(module, "BLOCK_ROWS", 100)
    assert len(list(tracer.mastery_blocks(tracer.cohort()))) > 20
    pd.testing.assert_frame_equal(tracer.mastery(), whole[0], atol=1e-6)
    pd.testing.assert_frame_equal(tracer.predict(quizzes(9)), whole[1], atol=1e-6)


def test_targets_that_share_a_state_score_as_they_would_apart(tracer, monkeypatch):
    monkeypatch.setattr(neural, "_TARGETS_PER_WINDOW", 3)
    monkeypatch.setattr(neural, "_SCORING_CELLS", 1)
    shared = tracer.mastery(["u1", "nobody"])
    monkeypatch.setattr(neural.AnswerBatch, "has_one_point", False)
    pd.testing.assert_frame_equal(shared, tracer.mastery(["u1", "nobody"]), atol=1e-6, rtol=0)


def test_practised_is_mastery_where_there_are_answers(tracer):
    answers = pd.DataFrame({"user_id": "new", "question_id": ["q2", "unknown"], "correct": 1})
    users, history = ["u1", "nobody", "new"], {"answers": answers}
    frame = tracer.mastery(users, history)
    expected = frame["mastery"].where(frame["answers"] > 0, 0).to_numpy().reshape(3, -1)
    found = tracer.practised(tracer.cohort(users, history))
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-5)
    assert tracer.practised(tracer.cohort("nobody")).nnz == 0


def test_mastery_over_time_runs_from_a_newcomer_to_today(tracer):
    course = tracer.mastery_over_time("u1").pivot(
        index="answered", columns="concept_id", values="mastery"
    )
    np.testing.assert_allclose(course.loc[0], tracer.mastery("nobody")["mastery"], atol=1e-5)
    np.testing.assert_allclose(course.loc[40], tracer.mastery("u1")["mastery"], atol=1e-5)


def test_coin_flips_cannot_be_predicted(small, quizzes):
    rng, tables, test = np.random.default_rng(0), quizzes(), quizzes(seed=1)
    for part in (tables, test):
        part["answers"]["correct"] = rng.integers(2, size=len(part["answers"]))
    predicted = small("ackrec-kt", tables).predict(test)
    assert roc_auc_score(predicted["correct"], predicted["probability"]) == pytest.approx(
        0.5, abs=0.04
    )


def test_one_seed_gives_one_file_and_leaves_global_state_alone(quizzes, tmp_path):
    tables, state = quizzes(12, 10), torch.get_rng_state()
    for name, answers in (("a", tables["answers"]), ("b", tables["answers"].copy())):
        trained = ackrec.train_tracer(
            tables | {"answers": answers}, settings={"epochs": 1, "dim": 8}
        )
        trained.save(tmp_path / name)
    ackrec.Tracer.load(tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert torch.equal(torch.get_rng_state(), state)


def recommender_file(path, concept_ids, **arrays):
    dataset = ackrec.load({"concepts": pd.DataFrame({"concept_id": concept_ids})})
    storage.save(path, "recommender", storage.Stored({}, arrays, dataset))
    return path


@pytest.mark.parametrize("model", ["ackrec-kt", "dkt"])
def test_concepts_start_from_a_recommender_matched_by_id(small, quizzes, tmp_path, model):
    vectors = np.array([[9, 9, 9], [1, 0, 0], [0, 1, 0], [1, 0, 0]], np.float32)
    file = recommender_file(tmp_path / "m", ["a", "c1", "c2", "c3"], concept_embeddings=vectors)
    trained = small(model, quizzes(8), file, learning_rate=1e-9, epochs=1)
    _, c0, c1, c2, c3 = trained._calibrated.model.arrays()["embedding.concepts.table"]
    np.testing.assert_allclose(c1, c3, atol=1e-5)
    assert min(np.abs(c1 - c2).max(), np.abs(c1 - c0).max()) > 0.05


def test_a_recommender_with_nothing_to_reuse_is_refused(small, quizzes, tmp_path):
    with pytest.raises(InputError, match="no concept embeddings"):
        small("dkt", quizzes(5), recommender_file(tmp_path / "a", ["c1"]))
    other = recommender_file(tmp_path / "b", ["x", "y"], concept_embeddings=np.eye(2))
    with pytest.raises(InputError, match="knows 0 of"):
        small("dkt", quizzes(5), other)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("atk", {}, 'Did you mean "akt"'),
        ("sakt", {"dim": 30}, "multiple of heads"),
        ("dkt", {"shuffle_embeddings": True}, "needs embedding"),
        ("bkt", {"embedding": "content"}, "Unknown setting"),
    ],
)
def test_bad_settings_are_refused_before_the_data_is_read(model, settings, message):
    with pytest.raises(InputError, match=message):
        ackrec.train_tracer("no such folder", model, settings)


def test_a_concept_that_has_no_row_is_named(tracer, caplog):
    answers = pd.DataFrame({"user_id": "new", "question_id": ["q2", "fresh"], "correct": 1})
    links = {"question_id": ["q2", "fresh", "unasked"], "concept_id": ["c2", "optics", "waves"]}
    tracer.mastery(history={"answers": answers})
    assert "no row" not in caplog.text
    tracer.mastery(history={"answers": answers, "question_concepts": pd.DataFrame(links)})
    assert "no row for 1 concept in the history (optics)" in caplog.text
