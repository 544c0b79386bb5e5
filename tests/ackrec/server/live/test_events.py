"""Posted events: what is stored, what it changes, and the way back into training."""

import shutil

import pandas as pd
import pytest
from sqlalchemy import select

import ackrec
from ackrec.live.store import Store
from data_pipeline.tables.store import schema
from data_pipeline.tables.writing import write_tables

ROUTES = ("recommendations", "plan", "mastery")
TIME = "2025-01-01T10:00:0{}.250Z"
NEW = {
    "views": [{"video_id": f"v0{n}", "timestamp": TIME.format(n)} for n in (1, 2, 3)],
    "clicks": [{"concept_id": "c20", "timestamp": TIME.format(4)}],
    "answers": [
        {"question_id": "q001", "correct": n % 2, "timestamp": TIME.format(n)} for n in (5, 6)
    ],
    "enrollments": [{"course_id": "k2", "timestamp": TIME.format(0)}],
}
VIEW = {"user_id": "u01", "video_id": "v01", "timestamp": TIME.format(0)}


def events_of(user_id, tables=NEW):
    return [row | {"user_id": user_id} for rows in tables.values() for row in rows]


def post(client, events):
    reply = client.post("/v1/events", json={"events": events})
    assert reply.status_code == 200, reply.text
    return reply.json()


def replies(client, user_id, **history):
    """Each route's items. Time passes between two calls, so mastery is rounded."""
    body = {"user_id": user_id, "as_of": "2025-01-02", **history}
    found = {}
    for route in ROUTES:
        asked = {k: v for k, v in body.items() if route != "mastery" or k != "as_of"}
        items = pd.DataFrame(client.post(f"/v1/{route}", json=asked).json()["items"])
        assert set(items.pop("user_id")) == {user_id}
        found[route] = items.round(4).to_dict("list")
    return found


@pytest.mark.parametrize(
    ("store_location", "user_id"),
    [("sqlite", "new"), ("postgresql", "u01")],
    indirect=["store_location"],
)
def test_stored_events_act_as_a_posted_history(live, school, store_location, user_id):
    client = live(tracer=school.tracer, store=store_location)
    before, expected = replies(client, user_id), replies(client, user_id, **NEW)
    assert all(before[route] != expected[route] for route in ROUTES)
    assert post(client, events_of(user_id)) == {"stored": 7, "repeated": 0, "forgotten": 0}
    assert post(client, events_of(user_id)) == {"stored": 0, "repeated": 7, "forgotten": 0}
    assert replies(client, user_id) == replies(client, user_id, **NEW) == expected
    listed = client.get(f"/v1/learners/{user_id}/recommendations").json()
    assert [row["concept_id"] for row in listed["items"]] == expected[ROUTES[0]]["concept_id"]
    assert listed["notes"] == []
    overview = client.post("/explorer/overview", json={"user_id": user_id}).json()
    assert overview["recommendations"] == listed["items"]


def test_undated_rows_follow_the_stored_ones(live):
    client, later = live(), {"video_id": "v30", "timestamp": "2026-01-01"}
    expected = client.post("/v1/recommendations", json={"views": [*NEW["views"], later]}).json()
    post(client, events_of("new", {"views": NEW["views"]}))
    body = {"views": [{"user_id": "new", "video_id": "v30"}]}
    found = client.post("/v1/recommendations", json=body).json()
    assert [row | {"user_id": None} for row in found["items"]] == expected["items"]


def test_every_id_of_a_learner_is_one_learner(live, school):
    client = live(tracer=school.tracer)
    expected = replies(client, "u01", **NEW)
    aliases = [{"alias": "Ann@example.org", "user_id": "external"}]
    post(client, events_of("ann@example.org")[:4] + events_of("external")[2:])
    assert client.post("/v1/aliases", json={"aliases": aliases}).json() == {"stored": 1}
    for user_id in ("u01", "external", "ann@example.org"):
        assert replies(client, user_id) == expected
    taken = client.post("/v1/aliases", json={"aliases": [{"alias": "external", "user_id": "u02"}]})
    assert (taken.status_code, taken.json()["stored"]) == (422, 0)


def test_a_platforms_full_id_is_the_short_one(live):
    client, key = live(), "block-v1:Org+CS+2024+type@video+block@v01"
    assert post(client, [VIEW, VIEW | {"video_id": key}])["stored"] == 1


def test_a_withdrawal_and_a_return_count_at_once(live):
    client = live()

    def own_courses():
        reply = client.get("/v1/learners/new/recommendations?own_courses=true").json()
        return {row["course_id"] for row in reply["items"]}

    row = {"user_id": "new", "course_id": "k2", "timestamp": "2025-01-01"}
    seen = []
    for change in ({}, {"left": "2025-02-01"}, {"timestamp": "2025-03-01"}):
        assert post(client, [row | change])["stored"] == 1
        seen.append(own_courses())
    assert seen == [{"k2"}, set(), {"k2"}]


def test_a_malformed_event_is_refused_with_its_place(live):
    client = live()
    answer = {"video_id": None, "question_id": "q001"}
    faults = [
        ({"timestamp": "yesterday"}, 'timestamp "yesterday" is not a time'),
        ({"timestamp": "01/02/2024"}, '"dates": "day-first"'),
        ({"timestamp": "2999-01-01"}, "more than a year from now"),
        ({"timestamp": "1970-01-01"}, "before 1990"),
        ({"timestamp": None}, "timestamp is empty"),
        ({"user_id": " "}, "user_id: is empty"),
        ({"user_id": "a\0b"}, "U+0000"),
        ({"user_id": "1.2E+17"}, "rounded"),
        ({"video_id": ["v01"]}, "video_id: should be text"),
        ({"video_id": "v" * 1_001}, "longer than the limit"),
        ({"video_id": None}, "needs a video_id"),
        ({"concept_id": "c01"}, 'Add "table"'),
        (answer, "correct is empty"),
        (answer | {"correct": 7}, "not a mark"),
        ({"video_id": None, "course_id": "k1", "left": "2020-01-01"}, "before the timestamp"),
    ]
    for change, message in faults:
        reply = client.post("/v1/events", json={"events": [VIEW, VIEW, VIEW | change]})
        assert (reply.status_code, reply.json()["stored"]) == (422, 0), change
        assert "events, row 3" in reply.json()["detail"] and message in reply.json()["detail"]
    bodies = {b"{": 400, b"\xff": 400, b"[" * 9_999: 400, b"[]": 422, b'{"events": [1]}': 422}
    for body, status in bodies.items():
        assert client.post("/v1/events", content=body).status_code == status
    assert post(client, [VIEW])["stored"] == 1


def test_a_retrained_model_does_not_count_an_event_again(live, school, tmp_path, eventually):
    store_location = tmp_path / "ackrec.db"
    data, model, tracer = tmp_path / "data", tmp_path / "model", tmp_path / "tracer"
    write_tables(school.tables, data)
    shutil.copy(school.model, model)
    shutil.copy(school.tracer, tracer)
    client = live(model=model, tracer=tracer, store=store_location)
    post(client, events_of("external") + events_of("u01")[:2])
    for _ in range(2):
        ackrec.import_data("store", store_location, data, append=True)
    loaded = ackrec.load(data).tables
    for name in ("views", "clicks", "answers"):
        assert len(loaded[name]) == len(school.tables[name]) + len(NEW[name])
    before = client.get("/health").json()
    ackrec.train(data, "markov").save(model)
    ackrec.train_tracer(data, "bkt").save(tracer)
    roles = ("model", "tracer")
    eventually(lambda: all(client.get("/health").json()[one] != before[one] for one in roles))
    assert replies(client, "u01") == replies(live(model=model, tracer=tracer, store=None), "u01")
    assert client.get("/v1/learners/u01/plan").json()["notes"] == []


def test_held_out_learners_get_the_syllabus_and_both_groups_are_recorded(
    live, school, tmp_path, eventually
):
    client, plain = live(holdout=0.5), live(store=None)
    learners = [f"u{number:02}" for number in range(1, 31)]
    course = school.tables["course_videos"].query("course_id == 'k1'")
    order = course.sort_values("position")["video_id"].tolist()
    groups = {}
    for user_id in learners:
        path = f"/v1/learners/{user_id}/recommendations?by=video&courses=k1&top=3"
        reply = client.get(path).json()
        groups[user_id] = reply["held_out"]
        views = school.tables["views"].query("user_id == @user_id").sort_values("timestamp")
        watched = [one for one in views["video_id"] if one in order]
        start = order.index(watched[-1]) if watched else 0
        syllabus = [one for one in order[start:] + order[:start] if one not in watched]
        if reply["held_out"]:
            assert [row["video_id"] for row in reply["items"]] == syllabus[:3]
        else:
            assert reply["items"] == plain.get(path).json()["items"]
    assert set(groups.values()) == {True, False}
    with Store.open(tmp_path / "ackrec.db") as store, store.database.engine.connect() as connection:
        eventually(lambda: len(connection.execute(select(schema.assignments)).all()) == 30)
        assigned = connection.execute(select(schema.assignments)).all()
        shown = connection.execute(select(schema.shown)).all()
    assert {row.user_id: row.held_out for row in assigned} == groups
    assert all(row.held_out == groups[row.user_id] and row.course_id == "k1" for row in shown)
    assert {row.rank for row in shown} == {1, 2, 3}
    later = live(holdout=1.0)
    for user_id, held_out in (groups | {"external": groups["u01"], "new": True}).items():
        assert (
            later.post("/v1/recommendations", json={"user_id": user_id}).json()["held_out"]
            == held_out
        )


def test_the_syllabus_by_concept_begins_in_the_latest_course(live, school):
    client = live(holdout=1.0)
    videos = school.tables["course_videos"].query("course_id == 'k3'").sort_values("position")
    post(client, [VIEW | {"user_id": "new", "video_id": videos["video_id"].iloc[0]}])
    taught = videos.merge(school.tables["video_concepts"]).drop_duplicates("concept_id")
    unmet = taught[taught["position"] > 1]["concept_id"].tolist()
    items = client.get("/v1/learners/new/recommendations?top=4").json()["items"]
    assert [row["concept_id"] for row in items] == unmet[:4]
    items = client.get("/v1/learners/new/recommendations?top=40").json()["items"]
    assert {row["reason"][:10] for row in items if row["course_id"] != "k3"} == {"New to you"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--holdout", 0.1), "--holdout needs a store"),
        (("--keep-days", 30), "--keep-days needs a store"),
        (("--store", "a.db", "--holdout", 10), "write --holdout 0.1"),
        (("--store", "a.db", "--holdout", "nan"), "not a share"),
        (("--store", "a.db", "--keep-days", 0), "not above 0"),
        (("--store", "mysql://u:sesame@localhost/a"), "A store is a file, or a URL"),
        (("--workers", 0), "not from 1 to 64"),
    ],
)
def test_wrong_options_are_refused(cli, school, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("serve", school.model, "--port", 0, *options)
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert message in outcome.err and "sesame" not in outcome.err


def test_with_no_store_nothing_can_be_written(live):
    client = live(store=None)
    assert {
        client.post(path, json={}).status_code for path in ("/v1/events", "/xapi/statements")
    } == {404}
