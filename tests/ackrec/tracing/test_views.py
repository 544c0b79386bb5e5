"""Views as evidence for the default tracer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ackrec

START = pd.Timestamp("2024-03-01 00:30")
ASKED = pd.DataFrame({"question_id": [0, 1], "concept_id": ["a", "b"]})
TAUGHT = pd.DataFrame({"video_id": [0, 1], "concept_id": ["a", "b"]})


def studied(learners, seed, prefix="u"):
    """Each answer follows one view, and is mostly right if that was about its concept."""
    rng, count = np.random.default_rng(seed), learners * 20
    asked, watched = rng.integers(2, size=(2, count))
    user = [f"{prefix}{row // 20}" for row in range(count)]
    times = START + pd.to_timedelta(np.arange(count) % 20, "h")
    correct = (rng.random(count) < np.where(asked == watched, 0.85, 0.15)) * 1
    return {
        "answers": pd.DataFrame(
            {"user_id": user, "question_id": asked, "correct": correct, "timestamp": times}
        ),
        "views": pd.DataFrame(
            {"user_id": user, "video_id": watched, "timestamp": times - pd.Timedelta("20min")}
        ),
        "question_concepts": ASKED,
        "video_concepts": TAUGHT,
    }


def explained(learners, seed):
    """No tags. A question is mostly right if a view followed the learner's last answer to it."""
    rng, answers, views = np.random.default_rng(seed), [], []
    for user in range(learners):
        was_explained = np.zeros(3, bool)
        for hour, question in enumerate(rng.integers(3, size=20)):
            time = START + pd.Timedelta(hours=hour)
            correct = int(rng.random() < (0.85 if was_explained[question] else 0.15))
            answers.append((user, question, correct, time))
            was_explained[question] = rng.random() < 0.5
            if was_explained[question]:
                views.append((user, "explanation", time + pd.Timedelta("1min")))
    return {
        "answers": pd.DataFrame(
            answers, columns=["user_id", "question_id", "correct", "timestamp"]
        ),
        "views": pd.DataFrame(views, columns=["user_id", "video_id", "timestamp"]),
    }


def probabilities(tracer, tables):
    return tracer.predict(tables)["probability"].to_numpy()


def auc(tracer, tables):
    return roc_auc_score(tables["answers"]["correct"], probabilities(tracer, tables))


def with_view(tables, time, video_id=0):
    row = pd.DataFrame({"user_id": "new0", "video_id": [video_id], "timestamp": time})
    return tables | {"views": pd.concat([tables["views"], row])}


@pytest.fixture(scope="module")
def viewer(small):
    return small("ackrec-kt", studied(60, 0), averaging=0.5)


def test_a_view_on_the_questions_concept_counts_also_after_saving(viewer, tmp_path):
    tables = {name: studied(30, 1)[name] for name in ("answers", "views")}  # it knows the tags
    viewer.save(tmp_path / "tracer")
    loaded = ackrec.Tracer.load(tmp_path / "tracer")
    assert auc(loaded, tables) == auc(viewer, tables) > 0.78
    assert auc(loaded, {"answers": tables["answers"]}) < 0.6
    pd.testing.assert_frame_equal(loaded.mastery(), viewer.mastery())


def test_a_new_video_counts_through_the_concepts_that_come_with_it(viewer):
    tables = studied(3, 1)
    renamed = tables | {
        name: tables[name].assign(video_id=tables[name]["video_id"] + 7)
        for name in ("views", "video_concepts")
    }
    np.testing.assert_allclose(probabilities(viewer, renamed), probabilities(viewer, tables))


def test_without_tags_a_view_counts_for_the_question_that_it_followed(small):
    tracer, tables = small("ackrec-kt", explained(60, 0), averaging=0.5), explained(30, 1)
    assert auc(tracer, tables) > 0.78
    assert auc(tracer, {"answers": tables["answers"]}) < 0.68


@pytest.mark.parametrize("delay", ["0s", "1s", "59min"])
def test_a_view_changes_no_answer_of_its_own_time_or_before(viewer, delay):
    tables = studied(1, 2, "new")
    time = tables["answers"]["timestamp"][10] + pd.Timedelta(delay)
    change = np.abs(probabilities(viewer, tables) - probabilities(viewer, with_view(tables, time)))
    assert change[:11].max() < 1e-6 < change[11]


def test_a_learners_first_view_changes_no_earlier_answer(viewer):
    answers = studied(1, 2, "new")["answers"]
    tables = with_view({"answers": answers, "views": None}, answers["timestamp"][10])
    change = np.abs(probabilities(viewer, tables) - probabilities(viewer, {"answers": answers}))
    assert change[:11].max() < 1e-6 < change[11]


@pytest.mark.parametrize("unit", ["D", "min", "s"])
def test_a_view_with_a_coarser_time_follows_the_answers_within_it(viewer, unit):
    times = pd.to_datetime(["2024-03-01 10:05:30.5", "2024-03-02 09:00:00.0"])
    answers = pd.DataFrame({"user_id": "new0", "question_id": 0, "correct": 1, "timestamp": times})
    tables = with_view({"answers": answers, "views": None}, times[0].floor(unit))
    change = np.abs(probabilities(viewer, tables) - probabilities(viewer, {"answers": answers}))
    assert change[0] < 1e-6 < change[1]


@pytest.mark.parametrize("undated", ["answers", "views"])
def test_predictions_leave_out_views_that_cannot_be_placed(viewer, undated):
    tables = studied(2, 2)
    tables[undated] = tables[undated].drop(columns="timestamp")
    expected = probabilities(viewer, {"answers": tables["answers"]})
    np.testing.assert_array_equal(probabilities(viewer, tables), expected)


def test_without_usable_views_the_model_is_the_one_that_reads_none(small):
    tables = studied(8, 3)
    without = {name: tables[name] for name in ("answers", "question_concepts")}
    undated = tables | {"views": tables["views"].drop(columns="timestamp")}
    expected = small("ackrec-kt", without, epochs=2, views=False)._to_stored().arrays
    for data, reads in ((without, True), (undated, True), (tables, False)):
        tracer = small("ackrec-kt", data, epochs=2, views=reads)
        np.testing.assert_equal(tracer._to_stored().arrays, expected)
        assert not tracer.reads_views and "views" not in tracer.dataset.tables


def test_stored_and_given_views_give_one_mastery(viewer):
    tables = studied(60, 0)
    own = {name: tables[name][60:80] for name in ("answers", "views")}
    copied = {name: rows.assign(user_id="copy") for name, rows in own.items()}
    stored = viewer.mastery("u3")
    given = viewer.mastery(history=copied)
    pd.testing.assert_frame_equal(given.assign(user_id="u3"), stored, atol=1e-6)
    pd.testing.assert_frame_equal(viewer.mastery("u3", tables), stored, atol=1e-6)
    unseen = viewer.mastery(history={"answers": copied["answers"]})
    assert (unseen["mastery"] - stored["mastery"]).abs().max() > 0.01


@pytest.mark.parametrize("columns", [3, 2], ids=["dated", "undated"])
def test_a_view_after_the_last_answer_moves_the_forecast_and_not_mastery(viewer, columns):
    view = pd.DataFrame({"user_id": ["u3"], "video_id": 0, "timestamp": "2025-01-01 10:00"})
    before, after = viewer.mastery("u3"), viewer.mastery("u3", {"views": view.iloc[:, :columns]})
    np.testing.assert_allclose(after["mastery"], before["mastery"], atol=1e-6)
    assert after["predicted"][0] > before["predicted"][0] + 0.1
    assert not after.attrs["notes"]


def test_views_alone_raise_mastery_of_their_concept(viewer):
    found = viewer.mastery("new0", with_view({"views": None}, START))
    assert found["mastery"][0] > found["mastery"][1] + 0.1
    assert "views alone" in found.attrs["notes"][0]


def test_undated_answers_follow_every_dated_view(viewer):
    answer = pd.DataFrame({"user_id": ["new0"], "question_id": 0, "correct": 1})
    early, late = (
        viewer.mastery(history=with_view({"answers": answer, "views": None}, pd.Timestamp(time)))
        for time in ("1995-01-01", "2025-01-01")
    )
    pd.testing.assert_frame_equal(early, late)
    assert not early.equals(viewer.mastery(history={"answers": answer}))


def test_forgetting_a_learner_erases_their_views(viewer, tmp_path):
    viewer.save(tmp_path / "tracer")
    ackrec.forget("u3", models=[tmp_path / "tracer"])
    rest = ackrec.Tracer.load(tmp_path / "tracer")
    assert len(rest.dataset.tables["views"]) == len(viewer.dataset.tables["views"]) - 20
    pd.testing.assert_frame_equal(rest.mastery("u4"), viewer.mastery("u4"))
