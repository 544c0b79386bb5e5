import pandas as pd
import pytest

import ackrec

TITLES = ["Video", "Video", "Binary search trees", "Équations", "二叉搜索树", "C"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    videos = [f"9f{at}" for at in range(len(TITLES))]
    tables = {
        "videos": {"video_id": videos, "name": TITLES},
        "courses": {"course_id": ["a", "b"], "name": ["Algebra", "Biology"]},
        "course_videos": {"course_id": ["a", "b"] * 3, "video_id": videos, "position": range(6)},
        "video_concepts": {"video_id": videos, "concept_id": list("pqrstu")},
        "views": {"user_id": ["Ab12"] + ["ab12"] * 5, "video_id": videos},
    }
    path = tmp_path_factory.mktemp("titles") / "model"
    ackrec.train({name: pd.DataFrame(rows) for name, rows in tables.items()}, "markov").save(path)
    return path


@pytest.fixture(scope="module")
def client(model, start):
    return start(model)


def search(client, text, kind="video"):
    return client.get("/explorer/search", params={"kind": kind, "text": text}).json()


@pytest.mark.parametrize(
    ("typed", "title", "is_meant"),
    [
        ("BINARY  search trees", TITLES[2], True),
        ("equations", TITLES[3], True),
        ("9f2", TITLES[2], True),
        ("trees binary", TITLES[2], False),
        ("bianry", TITLES[2], False),
        ("binary serch trees", TITLES[2], False),
        ("二叉搜素树", TITLES[4], False),
    ],
)
def test_search_forgives_but_only_a_whole_name_or_id_is_meant(client, typed, title, is_meant):
    found = search(client, typed)
    assert [match["name"] for match in found["items"]] == [title]
    assert found["meant"] == (found["items"][0] if is_meant else None)


def test_videos_with_one_title_are_told_apart_by_course(client):
    found = search(client, "video")
    assert [match["place"] for match in found["items"]] == ["Algebra, no. 1", "Biology, no. 1"]
    assert found["meant"] is None
    assert [match["id"] for match in search(client, "video biology")["items"]] == ["9f1"]


def test_a_learner_in_another_letter_case_is_offered_and_not_assumed(client):
    assert search(client, "AB12", "learner")["meant"] is None
    shown = client.post("/explorer/overview", json={"user_id": "AB12"}).json()
    assert sorted(shown["similar_ids"]) == ["Ab12", "ab12"] and shown["rows"] == 0


def test_an_added_video_counts_even_if_it_repeats_the_whole_history(client):
    body = {"user_id": "Ab12", "added": ["9f0", "9f1"]}
    history = client.post("/explorer/overview", json=body).json()["history"]
    rows = [(row["id"], row["is_added"]) for row in history]
    assert rows == [("9f1", True), ("9f0", True), ("9f0", False)]


def test_an_old_goal_and_an_empty_list_are_explained_where_they_would_be(client):
    body = {"user_id": "ab12", "goal": "gone", "by": "video", "added": ["9f0"]}
    shown = client.post("/explorer/overview", json=body).json()
    assert shown["goal"] is None and 'Unknown goal "gone"' in shown["plan_notes"][0]
    assert shown["recommendations"] == [] and shown["list_notes"]
