from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ackrec
from ackrec.recommending.ranking import top_cells

START = pd.Timestamp("2024-03-01")


def table(columns, *rows):
    return pd.DataFrame(list(rows), columns=columns.split())


def views(user, *videos, hour=0):
    times = START + pd.to_timedelta(hour + np.arange(len(videos)), unit="h")
    return pd.DataFrame({"user_id": user, "video_id": videos, "timestamp": times})


# Video 3 of course x and video 5 of course y teach the same concept.
TABLES = {
    "views": pd.concat([views(7, 0, 1), views("b", 0, 1, 2, 3), views("c", 4), views("d", 0)]),
    "enrollments": table("user_id course_id", ("idle", "y")),
    "course_videos": pd.DataFrame({"course_id": list("xxxxyyy"), "video_id": range(7)}),
    "video_concepts": pd.DataFrame({"video_id": range(7), "concept_id": list("ABCDEDF")}),
    "concepts": table("concept_id name", ("G", "In no course")),
}


@pytest.fixture(scope="module")
def recommender():
    return ackrec.train(TABLES, "markov")


def listed(recommender, *arguments, **options):
    return "".join(recommender.recommend(*arguments, **options)["concept_id"])


def test_a_list_has_the_contracted_columns_in_the_order_asked(recommender):
    rows = recommender.recommend(["c", "nobody", 7], top=1)

    assert list(rows) == [
        *("user_id", "rank", "concept_id", "name", "score", "reason", "video_id", "course_id"),
        *("title", "url"),
    ]
    assert rows["user_id"].tolist() == ["c", "nobody", "7"]
    assert list(recommender.recommend([])) == list(rows)


def test_filters_leave_a_full_list_if_enough_remain(recommender):
    assert listed(recommender, 7, top=2) == "CD"
    assert listed(recommender, 7, top=2, exclude="C") == "DE"
    assert listed(recommender, 7, courses="y") == "DEF"
    assert listed(recommender, 7, own_courses=True) == "CD"
    assert listed(recommender, 7, own_courses=True, courses="y") == ""
    with pytest.raises(ackrec.InputError, match="no course z"):
        recommender.recommend(courses="z")


def test_the_video_is_from_the_learners_course_or_an_allowed_one(recommender):
    def where(user, concept, **filters):
        rows = recommender.recommend(user, **filters).set_index("concept_id")
        return rows.loc[concept, ["video_id", "course_id"]].fillna("").tolist()

    assert where(7, "D") == ["3", "x"]
    assert where("c", "D") == where(7, "D", courses="y") == ["5", "y"]
    assert where(7, "G") == ["", ""]


def test_a_starter_list_opens_the_learners_own_course(recommender):
    assert listed(recommender, "idle", top=3) == "EDF"
    assert listed(recommender, "nobody", top=1) == "A"
    assert recommender.recommend("idle")["reason"].str.startswith("Starter list").all()


def test_history_adds_to_what_is_held_and_a_held_row_counts_once(recommender):
    new = views("d", 1, hour=5)
    expected = recommender.recommend(history={"views": new})

    assert expected["user_id"].unique().tolist() == ["d"]
    assert "".join(expected["concept_id"]) == listed(recommender, 7)
    for rows in (pd.concat([new, views("d", 0)]), new.drop(columns="timestamp")):
        pd.testing.assert_frame_equal(recommender.recommend(history={"views": rows}), expected)


def test_unknown_items_are_counted_and_the_rest_is_used(recommender, caplog):
    history = {"views": pd.concat([views("new", 0, "zz", 1, "zz"), views("odd", "yy")])}
    rows = recommender.recommend(history=history, top=1)

    assert rows["concept_id"].tolist() == ["C", "A"]
    assert "2 videos" in caplog.text and "3 rows" in caplog.text


def test_unknown_learners_and_empty_lists_are_counted(recommender, caplog):
    recommender.recommend(["B", "b", 7], own_courses=True)

    assert "nothing of 1 learner (B)" in caplog.text
    assert "empty for 1 learner (B): no course passes the filters" in caplog.text
    assert "empty for 1 learner (b): every concept is met" in caplog.text


@pytest.mark.parametrize("top", [0, 1_001, 2.5])
def test_a_list_length_out_of_range_is_refused(recommender, top):
    with pytest.raises(ackrec.InputError, match="1 to 1,000"):
        recommender.recommend(top=top)


def test_lists_that_will_not_fit_are_refused(recommender, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6))
    learners = range(5_000)
    with pytest.raises(ackrec.InputError, match=r"5,000 learners needs about.*`top`.*`shard`"):
        recommender.recommend(learners)
    assert len(recommender.recommend(learners, top=1, shard="1/5")) == 1_000


@given(
    arrays(
        np.float32,
        st.sampled_from([(3, 8), (2, 128), (2, 300)]),
        elements=st.sampled_from([-np.inf, -1, 0, 2]),
    ),
    st.integers(1, 10),
)
def test_top_cells_are_those_of_a_stable_sort(scores, top):
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    expected = [
        (query, rank, concept)
        for query, concepts in enumerate(best)
        for rank, concept in enumerate(concepts, 1)
        if scores[query, concept] > -np.inf
    ]

    assert list(zip(*top_cells(scores, top), strict=True)) == expected
