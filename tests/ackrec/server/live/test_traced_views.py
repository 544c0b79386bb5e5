"""A learner's views reach the tracer alike, whether it holds them, the store does, or a request."""

import pandas as pd
import pytest

import ackrec

USER, CUT = "u01", 6
EVENTS = ("views", "answers")


@pytest.fixture(scope="module")
def behind(school, tmp_path_factory):
    """A tracer that lacks a learner's last rows, which the school's recommender holds."""
    tables, later = dict(school.tables), {}
    answers = tables["answers"].query("user_id == @USER")
    since = answers["timestamp"].sort_values().iloc[-CUT]
    for name in EVENTS:
        is_late = (tables[name]["user_id"] == USER) & (tables[name]["timestamp"] >= since)
        tables[name], later[name] = tables[name][~is_late], tables[name][is_late]
    unknown = later["views"][:1].assign(video_id="new to both")
    later["views"] = pd.concat([later["views"], unknown])
    path = tmp_path_factory.mktemp("behind") / "tracer"
    return ackrec.train_tracer(tables, settings={"epochs": 2, "dim": 8}, out=path), path, later


def as_json(rows):
    return rows.astype("str").fillna("").to_dict("records")


def test_posted_and_live_views_give_what_python_gives(live, school, behind):
    tracer, path, later = behind
    client = live(tracer=path)

    def reply(route, **history):
        return client.post(f"/v1/{route}", json={"user_id": USER, **history}).json()

    def figures(rows):
        return pd.DataFrame(rows)[["mastery", "predicted"]]

    expected = figures(tracer.mastery(USER, later))
    assert not expected.equals(figures(tracer.mastery(USER, {"answers": later["answers"]})))
    posted = {name: as_json(rows) for name, rows in later.items()}
    pd.testing.assert_frame_equal(figures(reply("mastery", **posted)["items"]), expected)
    plan = reply("plan", **posted)
    planned = ackrec.plan(ackrec.Recommender.load(school.model), USER, tracer, history=later)
    assert [step["reason"] for step in plan["items"]] == planned["reason"].tolist()

    held = as_json(school.tables["views"].query("user_id == @USER"))
    assert len(reply("plan", views=held[:1])["notes"]) == 1  # though both models hold the row
    events = [*held, *posted["views"], *posted["answers"]]
    assert client.post("/v1/events", json={"events": events}).status_code == 200
    for history in ({}, posted):
        pd.testing.assert_frame_equal(figures(reply("mastery", **history)["items"]), expected)
    assert reply("plan")["items"] == plan["items"]
    assert not reply("mastery")["notes"]
