"""Python, the command and HTTP answer a query alike, and HTTP speaks only of JSON fields."""

import json
import logging
import re
from itertools import product

import pandas as pd
import pytest

import ackrec
from ackrec.cli.flags import as_flag
from ackrec.server import bodies
from ackrec.server.service import Service
from data_pipeline.base.parameters import worded_as

ROUTES = ("recommendations", "plan", "mastery")
VIEWS = [{"video_id": "v30"}, {"video_id": "v41"}]
CLICKS = [{"concept_id": "c20"}, {"concept_id": "c03"}]
ANSWERS = [{"question_id": "q001", "correct": 0}, {"question_id": "q002", "correct": 1}]
ROWS = {"views": VIEWS, "clicks": CLICKS, "enrollments": [{"course_id": "k2"}], "answers": ANSWERS}
UNKNOWN = {
    "views": [*VIEWS, {"video_id": "zz"}, {"video_id": "aa"}, {"video_id": "zz"}],
    "clicks": [{"concept_id": "zz"}],
    "enrollments": [{"course_id": "zz"}],
    "answers": [*ANSWERS, {"question_id": "zz", "correct": 1}],
}


def dated(rows):
    return [row | {"timestamp": f"2026-01-01 10:0{at}"} for at, row in enumerate(rows)]


def histories(platform):
    """Histories by name, each with a part of a note that it must give for a list."""
    stored = {
        name: platform.tables[name].query("user_id == '007'").drop(columns="user_id").astype("str")
        for name in ROWS
    }
    repeated = {name: rows.fillna("").to_dict("records") for name, rows in stored.items()}
    undated_copy = stored["views"].drop(columns="timestamp").to_dict("records")
    return {
        "dated": ({name: dated(rows) for name, rows in ROWS.items()}, None),
        "undated": (ROWS, "share no clock"),
        "dated views": ({"views": dated(VIEWS), "clicks": CLICKS}, "share no clock"),
        "dated clicks": ({"views": VIEWS, "clicks": dated(CLICKS)}, "share no clock"),
        "repeated": ({name: rows for name, rows in repeated.items() if rows}, None),
        "undated copy": ({"views": undated_copy + VIEWS}, None),
        "unknown": ({name: dated(rows) for name, rows in UNKNOWN.items()}, "2 videos"),
        "only unknown": ({"views": [{"video_id": "zz"}]}, "1 video in the history (zz)"),
    }


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("user", ["007", "newcomer"])
def test_the_interfaces_agree_on_rows_and_notes(platform, client, cli, tmp_path, route, user):
    model, tracer = platform.model, platform.tracer
    in_python, command = {
        "recommendations": (model.recommend, ["recommend", platform.model_file]),
        "plan": (
            lambda user, history: ackrec.plan(model, user, tracer, history=history),
            ["plan", platform.model_file, "--tracer", platform.tracer_file],
        ),
        "mastery": (tracer.mastery, ["kt", "mastery", platform.tracer_file]),
    }[route]
    for case, (body, note) in histories(platform).items():
        frames = {name: pd.DataFrame(rows).assign(user_id=user) for name, rows in body.items()}
        folder, out = tmp_path / case, tmp_path / f"{case}.jsonl"
        folder.mkdir()
        for name, rows in frames.items():
            rows.to_csv(folder / f"{name}.csv", index=False)

        frame = in_python(user, frames)
        reply = client.post(f"/v1/{route}", json=body | {"user_id": user}).json()
        outcome = cli(*command, "--user", user, "--history", folder, "--out", out)

        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        written = list(map(json.loads, out.read_text(encoding="utf-8").splitlines()))
        assert reply["items"] == rows == written != [], case
        *printed, _wrote = outcome.err.splitlines()
        assert reply["notes"] == frame.attrs["notes"] == printed, case
        if note and route != "mastery":
            assert note in " ".join(printed), case
        if case == "repeated":
            assert ("already holds" in " ".join(printed)) == (user == "007")


def test_notes_do_not_depend_on_the_log_level_and_are_logged_only_in_python(
    platform, client, caplog
):
    body = UNKNOWN | {"user_id": "private"}
    with caplog.at_level(logging.DEBUG, "ackrec"):
        notes = [client.post(f"/v1/{route}", json=body).json()["notes"] for route in ROUTES]
        shown = client.post("/explorer/overview", json=body).json()
        assert sorted(shown["notes"] + shown["plan_notes"]) == sorted(notes[1])
        assert all(notes) and "private" not in caplog.text and "zz" not in caplog.text
        [note] = platform.model.recommend("private").attrs["notes"]
        assert note in caplog.text
    with caplog.at_level(logging.CRITICAL, "ackrec"):
        assert notes == [client.post(f"/v1/{route}", json=body).json()["notes"] for route in ROUTES]
        assert platform.model.recommend("private").attrs["notes"] == [note]


TIMES = ["01/02/2025", "01/22/2025", "24/03/15", "soon", "0", "9999-01-01", "10:00", "45000", ""]
BAD_BODIES = [
    *(
        {table: [row | {"timestamp": time} for row in ROWS[table]], "dates": dates}
        for table, time, dates in product(("views", "answers"), TIMES, (None, "day-first"))
    ),
    {"views": [VIEWS[0] | {"timestamp": time} for time in ("13/01/2025", "01/13/2025")]},
    {"views": [VIEWS[0] | {"timestamp": time} for time in ("2025-01-01", "")]},
    {"views": [VIEWS[0] | {"order": order} for order in ("first", 2)]},
    {"views": [{"video_id": "1.2E+17"}]},
    {"answers": [ANSWERS[0] | {"correct": "maybe"}]},
    {"answers": [ANSWERS[0] | {"credit": 7}]},
    ROWS,
    UNKNOWN,
    *({"top": top} for top in (0, 1_001, "ten")),
    {"dates": "never"},
    {"courses": ["zz"]},
    {"courses": []},
    {"exclude": ["zz"], "own_courses": True},
    {"goal": "zz"},
    {"weak": 0.9, "mastered": 0.1},
]
FIELDS = {*bodies.ListRequest.model_fields, *bodies.PlanRequest.model_fields}


@pytest.mark.parametrize("has_tracer", [True, False])
def test_no_reply_names_a_flag_or_a_keyword(platform, client, start, has_tracer):
    client = client if has_tracer else start(platform.model_file)
    replies = [client.get("/health", headers={"host": "other.test"})]
    # A large body is answered on a thread of its own.
    for route, body, padding in product(ROUTES, BAD_BODIES, ("", " " * 30_000)):
        content, headers = json.dumps(body) + padding, {"content-type": "application/json"}
        replies.append(client.post(f"/v1/{route}", content=content, headers=headers))
    assert {reply.status_code for reply in replies} <= {200, 400, 404, 422}
    said = {
        text
        for reply in replies
        for text in reply.json().get("notes", [reply.json().get("detail")])
    }

    assert len(said) > 30
    assert [text for text in said if re.search(r"--\w|\w=|`|in Python", text)] == []
    named = {name for text in said for name in re.findall(r'"(\w+)": ', text)}
    assert {"dates", "courses"} <= named <= FIELDS


def test_the_server_keeps_its_wording_inside_a_command(platform):
    body = bodies.ListRequest(views=[VIEWS[0] | {"timestamp": "01/02/2025"}])
    with worded_as(as_flag):
        [error] = Service(platform.model, None).answer([body])

    assert '"dates": "day-first"' in str(error)


def test_a_time_under_another_name_orders_posted_rows(client):
    def reply(name):
        times = ("2026-01-02 10:00", "2026-01-01 10:00")
        views = [row | {name: time} for row, time in zip(VIEWS, times, strict=True)]
        return client.post("/v1/recommendations", json={"views": views}).json()

    assert reply("time")["items"] == reply("timestamp")["items"]
    assert '"time" holds times' in reply("time")["notes"][0]
