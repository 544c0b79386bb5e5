"""A database that stops or hangs, and what the log and the metrics say."""

import logging
import sqlite3
import threading
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families

from ackrec.live.histories import STORE_DOWN
from ackrec.live.store import Store
from ackrec.server import store_access

LIST = "/v1/learners/u01/recommendations"
EVENTS = {"events": [{"user_id": "u01", "video_id": "v40", "timestamp": "2025-01-01"}]}
STATEMENT = {
    "actor": {"mbox": "mailto:u01@example.org"},
    "verb": {"id": "https://w3id.org/xapi/video/verbs/played"},
    "object": {"id": "v40"},
}


def check_outage(client, from_the_model):
    reply = client.get(LIST).json()
    assert (reply["items"], reply["notes"]) == (from_the_model, [STORE_DOWN])
    for path, body in (("/v1/events", EVENTS), ("/xapi/statements", STATEMENT)):
        reply = client.post(path, json=body)
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")
    assert client.get("/health").json()["store"] == "down"


def test_a_crashed_postgresql_is_ridden_out(live, postgres_server, eventually, caplog):
    caplog.set_level(logging.INFO, "ackrec")
    client = live(store=postgres_server.new_database())
    before = client.get(LIST).json()
    client.post("/v1/events", json=EVENTS)
    after = client.get(LIST).json()
    postgres_server.crash()
    try:
        check_outage(client, before["items"])
        metrics = client.get("/metrics").text
    finally:
        postgres_server.start()
    eventually(lambda: client.get(LIST).json() == after != before)
    assert client.post("/v1/events", json=EVENTS).json()["repeated"] == 1
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    assert values["ackrec_store_down",] == values["ackrec_events_total", "stored", "events"] == 1
    assert values["ackrec_requests_total", "POST", "/v1/events", "503"] == 1
    assert "The store is down" in caplog.text and "The store is back" in caplog.text
    assert not any(word in caplog.text + metrics for word in ("u01", "sesame"))


def test_a_database_that_hangs_holds_up_no_list(live, tmp_path, monkeypatch, eventually):
    monkeypatch.setattr(store_access, "READ_SECONDS", 0.3)
    store, answers = Store.open(tmp_path / "ackrec.db"), threading.Event()
    connect = store.database.engine.connect
    monkeypatch.setattr(store.database.engine, "connect", lambda: answers.wait() and connect())
    answers.set()
    client = live(store=store)
    before = client.get(LIST).json()["items"]
    answers.clear()
    try:
        check_outage(client, before)
    finally:
        answers.set()
    eventually(lambda: client.post("/v1/events", json=EVENTS).status_code == 200)


def test_a_locked_file_stops_writes_and_no_reads(live, tmp_path, monkeypatch):
    client = live()
    client.get("/health")
    monkeypatch.setattr(store_access, "WRITE_SECONDS", 0.1)
    with closing(sqlite3.connect(tmp_path / "ackrec.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert client.post("/v1/events", json=EVENTS).status_code == 503
        assert client.get(LIST).json()["notes"] == []
