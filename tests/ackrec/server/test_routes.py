import json
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

import ackrec
from ackrec.results import QueryResult
from ackrec.server import bodies, result_json
from ackrec.server.service import Service

JSON = {"content-type": "application/json"}
ROUTES = ("recommendations", "plan", "mastery")


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def in_python(platform, route, user, history=None):
    if route == "plan":
        return records(ackrec.plan(platform.model, user, platform.tracer, history=history))
    if route == "mastery":
        return records(platform.tracer.mastery(user, history))
    return records(platform.model.recommend(user, history))


@pytest.mark.parametrize("route", ROUTES)
def test_http_python_and_the_command_agree(platform, client, cli, tmp_path, route):
    command = {
        "recommendations": ["recommend", platform.model_file],
        "plan": ["plan", platform.model_file, "--tracer", platform.tracer_file],
        "mastery": ["kt", "mastery", platform.tracer_file],
    }[route]
    users, out = [*platform.users, "stranger"], tmp_path / "out.jsonl"
    assert cli(*command, *(f"--user={user}" for user in users), "--out", out).status == 0
    written = list(map(json.loads, out.read_text(encoding="utf-8").splitlines()))
    for user in users:
        got = client.get(f"/v1/learners/{quote(user, safe='')}/{route}").json()
        assert got == client.post(f"/v1/{route}", json={"user_id": user}).json()
        assert got["items"] == in_python(platform, route, user) != []
        assert got["items"] == [row for row in written if row["user_id"] == user]
        assert got["starter"] == (user == "stranger")
    shape = dict(zip(ROUTES, (bodies.Recommendation, bodies.Step, bodies.Mastery), strict=True))
    assert list(got["items"][0]) == list(shape[route].model_fields)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("user", ["a/b", "newcomer"])
@pytest.mark.parametrize("when", [{"timestamp": "2026-01-01 10:00"}, {"order": 3}, {}])
def test_posted_rows_count_as_they_do_in_python_and_are_not_kept(
    platform, client, route, user, when
):
    body = {
        "views": [{"video_id": video, **when} for video in ("v30", "视频/1+ 2", "v41")],
        "enrollments": [{"course_id": "k2", **when}],
        "answers": [{"question_id": "q001", "correct": False, **when}] * 6,
    }
    if "timestamp" in when:
        body["clicks"] = [{"concept_id": "c20", "timestamp": 1767200000}]
    history = {name: pd.DataFrame(rows).assign(user_id=user) for name, rows in body.items()}
    items = client.post(f"/v1/{route}", json=body | {"user_id": user}).json()["items"]
    assert items == in_python(platform, route, user, history)
    after = client.post(f"/v1/{route}", json={"user_id": user}).json()["items"]
    assert after == in_python(platform, route, user) != items


def test_filters_goals_and_lengths(platform, client):
    only = {"top": 3, "courses": ["k2"], "exclude": ["c12"]}
    got = client.post("/v1/recommendations", json={"user_id": "007", **only}).json()["items"]
    assert got == records(platform.model.recommend("007", **only))
    got = client.get("/v1/learners/new/plan", params={"goal": "c09"}).json()["items"]
    assert got == records(ackrec.plan(platform.model, "new", platform.tracer, "c09"))
    assert len(client.get("/v1/learners/007/recommendations?top=2").json()["items"]) == 2


def test_undated_clicks_follow_undated_views(platform, client):
    view, click = {"video_id": "v30"}, {"concept_id": "c03"}
    got = client.post("/v1/recommendations", json={"views": [view], "clicks": [click]}).json()
    history = {
        "views": pd.DataFrame([view | {"user_id": "n", "timestamp": "2026-01-01 10:00"}]),
        "clicks": pd.DataFrame([click | {"user_id": "n", "timestamp": "2026-01-01 10:10"}]),
    }
    expected = in_python(platform, "recommendations", "n", history)
    assert got["items"] == [row | {"user_id": None} for row in expected]


def test_unknown_ids_are_reported_to_the_caller(client):
    got = client.post("/v1/recommendations", json={"views": [{"video_id": "nope"}]}).json()
    assert got["starter"]
    assert "Starter list" in got["items"][0]["reason"]
    assert "1 video in the history (nope)" in got["notes"][0]


def test_an_empty_route_is_explained(client):
    body = {"goal": "c03", "clicks": [{"concept_id": "c03"}]}
    got = client.post("/v1/plan", json=body).json()
    assert got["items"] == [] and "already met or mastered the goal" in got["notes"][-1]
    assert "no route" not in client.get("/v1/learners/new/plan?goal=c03").text


@pytest.mark.parametrize("user", ["007", "nobody"])
def test_practised_mastery_is_the_rows_that_have_answers(client, user):
    whole = client.get(f"/v1/learners/{user}/mastery").json()
    rows = [row for row in whole["items"] if row["answers"]]
    assert len(rows) < len(whole["items"]) and bool(rows) == (user == "007")

    for reply in (
        client.get(f"/v1/learners/{user}/mastery?practised=true"),
        client.post("/v1/mastery", json={"user_id": user, "practised": True}),
    ):
        assert reply.json() == whole | {"items": [pytest.approx(row, abs=1e-5) for row in rows]}


def test_mastery_without_answers_or_an_id_is_explained(client):
    assert client.post("/v1/mastery", json={"views": [{"video_id": "v30"}]}).json()["notes"] == [
        "Only answers count for mastery, and the history has none.",
        "No answers are known for 1 learner, whose mastery is that of a newcomer.",
    ]


@pytest.mark.parametrize("route", ROUTES)
def test_an_unknown_query_parameter_is_refused(client, route):
    for reply, name in (
        (client.get(f"/v1/learners/007/{route}?tpo=1"), "tpo"),
        (client.get(f"/v1/learners/007/{route}?views=v01"), "views"),
        (client.post(f"/v1/{route}?top=1", json={}), "top"),
    ):
        assert reply.status_code == 422
        assert reply.json()["detail"].startswith(f"{name}: not a query parameter")
    assert client.get("/health?monitor=1").status_code == 200


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.tuples(st.none() | st.text('a",\n\\é'), st.floats(), st.integers(0, 2)), max_size=5)
)
def test_a_reply_written_by_column_is_the_json_of_its_rows(rows):
    frame = pd.DataFrame(rows, columns=[*"tfi"]).astype({"t": "str", "f": float, "i": int})
    columns = {"t": frame["t"].array, "f": frame["f"].to_numpy(), "i": frame["i"].to_numpy()}
    result = QueryResult(pd.Index(['"'], dtype="str"), np.array([len(rows)]), columns, {})
    whole = {"items": result_json.records(result), "notes": []}
    assert result_json.reply_text(result, {"notes": []}) == to_json(whole)


def test_a_batch_answers_each_request_as_if_alone(platform):
    service = Service(platform.model, platform.tracer)
    asked = [
        kind(user_id=user, **extra)
        for kind in (bodies.ListRequest, bodies.PlanRequest)
        for user in ("007", None, "007", "a/b", "nobody")
        for extra in ({}, {"top": 3, "exclude": ["nope"]}, {"views": [{"video_id": "v30"}]})
    ]
    wrong = [bodies.PlanRequest(goal="nope"), *[bodies.ListRequest(courses=["nope"])] * 2]
    replies = service.answer([*wrong, *asked])
    refused, together = replies[:3], replies[3:]
    assert all(isinstance(error, ackrec.InputError) for error in refused)
    assert together == [service.answer([body])[0] for body in asked]


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("recommendations", {"top": 1001}, "top"),
        ("recommendations", {"top": True}, "top"),
        ("recommendations", {"view": []}, "view"),
        ("recommendations", {"user_id": " "}, "user_id"),
        ("recommendations", {"user_id": "\ud800"}, "user_id"),
        ("recommendations", {"views": [{"video_id": "v30"}, {}]}, "views[1].video_id"),
        (
            "recommendations",
            {"views": [{"video_id": "v", "timestamp": "soon"}]},
            "row 1: timestamp",
        ),
        ("recommendations", {"user_id": "a", "views": [{"video_id": 1, "user_id": 2}]}, "user_id"),
        ("plan", {"views": [{"video_id": "v", "timestamp": "01/02/2025"}]}, '"dates": "day-first"'),
        (
            "plan",
            {"views": [{"video_id": "v", "timestamp": "01/22/2025"}], "dates": "day-first"},
            'as "dates" says',
        ),
        ("recommendations", {"courses": ["nope"]}, "courses"),
        ("mastery", {"answers": [{"question_id": "q001", "correct": 2}]}, "correct"),
        ("mastery", {"answers": [{"question_id": "q001", "correct": None}]}, "correct"),
        ("plan", {"goal": "variabels"}, 'nearest concepts are "Variables'),
        ("plan", [], "body"),
    ],
)
def test_a_malformed_request_is_told_its_field(client, route, body, named):
    reply = client.post(f"/v1/{route}", content=json.dumps(body), headers=JSON)
    assert reply.status_code == 422
    assert named in reply.json()["detail"]


@pytest.mark.parametrize("content", [b"{", b"\xff\xfe\xfd", b"[" * 100_000], ids=len)
@pytest.mark.parametrize("headers", [JSON, {}])
def test_a_body_that_is_not_json(client, content, headers):
    reply = client.post("/v1/plan", content=content, headers=headers)
    assert reply.status_code == 400
    assert "body" in reply.json()["detail"]


VALUE = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
TIME = VALUE | st.sampled_from(["0001-01-01", "9999-12-31 23:59", "01/02/2024", "1e400", "\0:"])
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "video_id": st.sampled_from(["v30", "v31", 7]),
            "concept_id": st.sampled_from(["c03", "?"]),
            "course_id": st.sampled_from(["k2", "?"]),
            "question_id": st.sampled_from(["q001", "?"]),
            "correct": st.booleans(),
        },
        optional={"timestamp": TIME, "order": VALUE},
    ),
    max_size=2,
)
BODY = st.fixed_dictionaries(
    {},
    optional=dict.fromkeys(("views", "clicks", "enrollments", "answers"), ROWS)
    | {"user_id": st.just("007") | VALUE},
)


@settings(max_examples=150)
@given(st.sampled_from(["/v1/recommendations", "/v1/mastery", "/explorer/overview"]), BODY)
def test_no_rows_make_the_server_fail(client, path, body):
    assert client.post(path, content=json.dumps(body), headers=JSON).status_code in (200, 422)


def test_mastery_needs_a_tracer(platform, start):
    reply = start(platform.model_file).get("/v1/learners/007/mastery")
    assert reply.status_code == 404
    assert "no tracer" in reply.json()["detail"]


def test_the_description_has_every_route(client):
    paths = client.get("/openapi.json").json()["paths"]
    for route in ROUTES:
        assert "get" in paths[f"/v1/learners/{{user_id}}/{route}"]
        assert "post" in paths[f"/v1/{route}"]


def test_an_undated_second_wrong_answer_counts(platform, client):
    stored = platform.tables["answers"].query("user_id == '007' and correct == 0")
    again = {"question_id": stored["question_id"].iloc[0], "correct": 0}
    before, after = (
        client.post("/v1/mastery", json={"user_id": "007", "answers": answers}).json()
        for answers in ([], [again])
    )

    assert sum(row["answers"] for row in after["items"]) > sum(
        row["answers"] for row in before["items"]
    )
    assert after["notes"] == []
    history = {"answers": pd.DataFrame([again]).assign(user_id="007")}
    assert after["items"] == in_python(platform, "mastery", "007", history)


def test_an_undated_second_view_counts(platform, client):
    seen = platform.tables["views"].query("user_id == '007'")["video_id"].iloc[0]
    before, after = (
        client.post("/explorer/overview", json={"user_id": "007", "views": views}).json()
        for views in ([], [{"video_id": seen}])
    )
    assert after["rows"] == before["rows"] + 1 and after["history"][0]["id"] == seen


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dropped", [[], ["timestamp"]])
def test_a_copy_of_the_stored_history_changes_nothing_and_is_noted(
    platform, client, route, dropped
):
    tables = {name: platform.tables[name].drop(columns=dropped) for name in ("views", "answers")}
    body = {
        name: frame.query("user_id == '007'").astype("str").to_dict("records")
        for name, frame in tables.items()
    }
    got = client.post(f"/v1/{route}", json=body).json()

    stored = in_python(platform, route, "007")
    assert got["items"] == in_python(platform, route, "007", tables) == stored
    assert any("already holds" in note for note in got["notes"])
