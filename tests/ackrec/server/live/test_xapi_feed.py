"""Statements as Open edX (through tincan) and Moodle send them."""

import json
import uuid

import pytest
from tincan import RemoteLRS, Statement

import ackrec
from ackrec.live import statements

SITE = "https://lms.example.org"
ADL = "http://adlnet.gov/expapi/verbs/"
PLAYED = "https://w3id.org/xapi/video/verbs/played"
VIEWED = "http://id.tincanapi.com/verb/viewed"
EVALUATED = "https://w3id.org/xapi/acrossx/verbs/evaluated"
COURSE = f"{SITE}/course/course-v1:Org+CS+2024"
MOODLE_HEADERS = {"X-Experience-API-Version": "1.0.0", "Content-Type": "application/json"}


def block(kind, name):
    return f"{SITE}/xblock/block-v1:Org+CS+2024+type@{kind}+block@{name}"


def statement(verb, item, second=0, parent=COURSE, user="external", **more):
    return {
        "actor": {"objectType": "Agent", "account": {"homePage": SITE, "name": user}},
        "verb": {"id": verb},
        "object": {"objectType": "Activity", "id": item, "definition": {"name": {"en": "Title"}}},
        "timestamp": f"2025-01-01T10:00:{second:02}.123456+00:00",
        "context": {"contextActivities": {"parent": [{"id": parent}]}},
    } | more


def with_id(sent):
    return sent | {"id": str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(sent)))}


def voiding(statement_id):
    voided = {"objectType": "StatementRef", "id": str(statement_id)}
    return statement(ADL + "voided", "", user="staff") | {"object": voided}


def files(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv")}


def history(client, user_id):
    return client.post("/explorer/overview", json={"user_id": user_id}).json()["rows"]


@pytest.mark.parametrize("credentials", [{"auth": "Bearer w"}, {"username": "a", "password": "w"}])
def test_open_edx_statements_give_the_rows_of_an_import(live, school, tmp_path, credentials):
    client = live(tracer=school.tracer, xapi_token="w")
    problem, wrong, right = block("problem", "q001"), {"success": False}, {"success": True}
    sent = [
        statement(PLAYED, block("video", "v01"), 1),
        statement(ADL + "registered", COURSE, 2),
        statement(EVALUATED, f"{problem}_2_1", 3, problem, result=right),
        statement(EVALUATED, f"{problem}_3_1", 3, problem, result=wrong),
        statement(EVALUATED, problem, 3, result=wrong | {"score": {"scaled": 0.5}}),
        statement(EVALUATED, f"{problem}_2_1", 4, problem, result=right),
        statement(ADL + "attempted", problem, 5),
        statement(PLAYED, block("video", "v02"), 6),
    ]
    sent = list(map(with_id, sent))
    sent.append(with_id(voiding(sent[-1]["id"])))

    def answers():
        return sum(row["answers"] for row in client.get("/v1/learners/u01/mastery").json()["items"])

    before = history(client, "u01"), answers()
    lrs = RemoteLRS(endpoint=f"{client.base_url}/xapi", **credentials)
    assert "1.0.3" in lrs.about().content.version
    for one in sent[:3]:
        assert lrs.save_statement(Statement(one)).response.status == 204
    reply = lrs.save_statements(list(map(Statement, sent)))
    assert json.loads(reply.data) == [one["id"] for one in sent]
    assert reply.response.getheader("X-Experience-API-Version") == "1.0.3"
    assert (history(client, "u01"), answers()) == (before[0] + 1, before[1] + 2)
    (tmp_path / "sent.json").write_text(json.dumps(sent))
    ackrec.import_data("xapi", tmp_path / "sent.json", tmp_path / "file")
    ackrec.import_data("store", tmp_path / "ackrec.db", tmp_path / "store")
    assert files(tmp_path / "store") == files(tmp_path / "file")
    assert files(tmp_path / "store")["answers.csv"].count("\n") == 3


def test_a_prepared_query_maps_as_a_plain_one_does(monkeypatch):
    view = statement(PLAYED, block("video", "v01"))
    requests = [
        [statement(VIEWED, COURSE)],  # it gives no row, so the last query is prepared on none
        [view, statement(EVALUATED, block("problem", "q1"), result={"score": {"scaled": 0.25}})],
        [statement(VIEWED, f"{SITE}/mod/page/view.php?id=3", parent=None, user="é'); --")],
        [view, view | {"timestamp": "soon"}],
        [statement(PLAYED, "\ud800")],
        [voiding(uuid.UUID(int=1)), statement(ADL + "registered", COURSE)],
    ]
    mapper = statements.StatementMapper()

    def mapped():
        return [repr(mapper.map([list(map(with_id, request))])) for request in requests]

    prepared = mapped()
    monkeypatch.setattr(statements, "_MOST_PREPARED_ROWS", -1)
    assert prepared == mapped()
    assert [one.count("Event(") for one in prepared] == [0, 2, 1, 0, 0, 2]


def test_moodle_sends_no_ids_and_its_log_has_only_minutes(live, tmp_path):
    course, data, model = f"{SITE}/course/view.php?id=4", tmp_path / "data", tmp_path / "model"
    rows = [
        f"2025-01-01 10:0{minute},Page: Intro,The user with id '{user}' viewed the 'page' "
        f"activity with course module id '{module}'."
        for minute, user, module in ((0, 7, 31), (0, 8, 31), (1, 8, 32), (2, 8, 33))
    ]
    (tmp_path / "log.csv").write_text("\n".join(["Time,Event context,Description", *rows]))
    ackrec.import_data("moodle", tmp_path / "log.csv", data)
    ackrec.train(data, "markov").save(model)
    client = live(model=model, xapi_token="w")
    sent = [
        statement(VIEWED, f"{SITE}/mod/page/view.php?id={module}", second, course, "7")
        for module, second in ((31, 20), (32, 40))
    ]
    for path in ("/xapi/statements", "/xapi/statements/"):
        reply = client.post(path, json=sent, auth=("moodle", "w"), headers=MOODLE_HEADERS)
        assert (reply.status_code, len(reply.json())) == (200, 2)
    assert (reply.headers["x-ackrec-stored"], history(client, "7")) == ("0", 2)
    ackrec.import_data("store", tmp_path / "ackrec.db", data, append=True)
    assert len(ackrec.load(data).tables["views"]) == 5
    client.post("/xapi/statements", json=voiding(reply.json()[1]), auth=("moodle", "w"))
    ackrec.import_data("store", tmp_path / "ackrec.db", data, append=True)
    assert (history(client, "7"), len(ackrec.load(data).tables["views"])) == (1, 4)


def test_the_credential_can_only_write(live):
    client, sent = live(token="api", xapi_token="w"), statement(PLAYED, block("video", "v01"))
    for header in ("", "Bearer api", "Bearer x", "Basic w", "Basic !", "Basic dzo="):
        reply = client.post("/xapi/statements", json=sent, headers={"Authorization": header})
        assert (reply.status_code, reply.headers["www-authenticate"][:5]) == (401, "Basic")
    client.headers["Authorization"] = "Bearer w"
    assert client.post("/xapi/statements", json=sent).status_code == 200
    assert client.get("/xapi/statements").status_code == 403
    for path in ("/v1/learners/u01/recommendations", "/metrics", "/openapi.json"):
        assert client.get(path).status_code == 401
    assert client.post("/v1/events", json={"events": []}).status_code == 401
    with pytest.raises(ackrec.InputError, match="equals the API's token"):
        live(token="same", xapi_token="same")


def test_a_malformed_statement_is_refused_with_its_place(live):
    client, good = live(), statement(PLAYED, block("video", "v01"))
    faults = [
        (5, "JSON object"),
        (good | {"verb": "played"}, '"verb" is missing'),
        (good | {"verb": {"id": []}}, "verb has no id"),
        (good | {"id": 5}, "UUID"),
        (good | {"actor": {"name": "Student 12"}}, "actor has no identifier"),
        (good | {"timestamp": "soon"}, "time is missing or unreadable"),
        (good | {"timestamp": "1970-01-01T00:00:00Z"}, "before 1990"),
        (good | {"object": {"id": "a\0"}}, "U+0000"),
        (good | {"object": {"id": "a" * 1_001}}, "longer than"),
        (good | {"object": {"id": "\ud800"}}, "not valid JSON"),
    ]
    for fault, message in faults:
        reply = client.post("/xapi/statements", content=json.dumps([good, fault]))
        assert (reply.status_code, reply.json()["stored"]) == (400, 0), message
        assert "statements, row 2" in reply.text and message in reply.json()["detail"]
    for request in (
        {"method": "POST", "content": b"{"},
        {"method": "PUT", "json": good},
        {"method": "PUT", "json": with_id(good), "params": {"statementId": "another"}},
        {"method": "POST", "json": good, "headers": {"X-Experience-API-Version": "0.95"}},
    ):
        assert client.request(url="/xapi/statements", **request).status_code == 400
    assert client.post("/xapi/statements", json=good).headers["x-ackrec-stored"] == "1"
