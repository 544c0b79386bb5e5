"""The store, in SQLite and in a real PostgreSQL."""

import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from ackrec.live import store as store_module
from ackrec.live.records import Event, Exposure, ListItem, now
from ackrec.live.store import Store
from data_pipeline.base.messages import InputError
from data_pipeline.tables.store import schema

ITEM = ListItem("c1", "continue", 1, "v1", "k1")
LMS, OTHER_LMS = "https://lms.example.org", "https://other.example.org"


@pytest.fixture
def store(store_location):
    with Store.open(store_location) as opened:
        yield opened


def view(user_id, video="v1", time=1, **others):
    return Event("view", user_id, video, time, **others)


def videos(store, user_id):
    return sorted(event.item_id for event in store.learner(user_id).events)


def rows(store, table):
    with store.database.engine.connect() as connection:
        return connection.execute(select(table)).all()


def test_workers_that_start_at_once_make_one_store_with_the_declared_tables(store_location):
    program = (
        "import sys, alembic.command; from ackrec.live.store import Store; print(flush=True); "
        "input(); print(Store.open(sys.argv[1]).secret.hex())"
    )
    command = [sys.executable, "-c", program, str(store_location)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    workers = [subprocess.Popen(command, **pipes) for _ in range(2)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.write(b"\n")
    secrets = {worker.communicate()[0].decode().strip() for worker in workers}
    with Store.open(store_location) as store, store.database.engine.connect() as connection:
        assert secrets == {store.secret.hex()}
        context = MigrationContext.configure(connection, opts={"version_table": "ackrec_version"})
        assert compare_metadata(context, schema.metadata) == []


def test_an_event_counts_once_by_its_id_or_else_its_content(store):
    first = [view("a"), view("a"), view("a", event_id="x"), view("b", event_id="x")]
    second = [view("a"), view("a", "v2", 9, event_id="x"), view("a", time=2)]
    assert store.add_events([first, second]) == [(3, 1, 0), (1, 2, 0)]
    assert store.add_events([first]) == [(0, 4, 0)]
    assert videos(store, "a") == ["v1"] * 3


def test_writers_of_the_same_events_store_each_once(store):
    events = [view(f"u{number % 7}", time=number) for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        receipts = pool.map(lambda step: store.add_events([events[::step]])[0], [1, -1, 1, -1])
    assert sum(receipt.stored for receipt in receipts) == len(rows(store, schema.events)) == 300


def test_the_longest_ids_are_stored(store):
    long = "".join(chr(0x20000 + 37 * number) for number in range(1_000))
    store.add_events([[view(long, long, event_id=long)]])
    store.set_goal(long, long, long)
    assert (videos(store, long), store.learner(long).goals) == ([long], {long: long})


def test_a_void_may_come_first(store):
    store.add_events([[Event("void", "", "s1", 0)]])
    store.add_events([[view("a", event_id="s1", site=None), view("a", "v2", site=None)]])
    assert videos(store, "a") == ["v2"]


def test_aliases_join_what_was_stored_before_them(store):
    store.add_events([[view("xapi"), view("7", "v2"), view("Ann@Example.org", "v3")]])
    store.set_goal("lti", "c1", "k1")
    store.dismiss("lti", "video", "v9")
    assert store.add_aliases({"lti": "xapi", "xapi": "7", "ann@example.org": "7"}) == 3
    assert store.add_aliases({"lti": "7", "7": "lti"}) == 0
    learner = store.learner("lti")
    assert (learner.user_id, videos(store, "lti")) == ("7", ["v1", "v2", "v3"])
    assert (learner.goals, learner.dismissed) == ({"c1": "k1"}, {("video", "v9")})
    store.set_goal("7", "c1", None)
    store.dismiss("xapi", "video", "v9", undo=True)
    assert (store.learner("lti").goals, store.learner("lti").dismissed) == ({}, set())
    with pytest.raises(InputError, match="another learner"):
        store.add_aliases({"new": "8", "lti": "8"})
    assert store.learner("new").user_id == "new"
    store.add_aliases({"lti": "8", "xapi": "xapi"}, replace=True)
    assert [store.learner(one).user_id for one in ("lti", "xapi")] == ["8", "xapi"]


def test_a_new_models_aliases_replace_the_old_ones(store):
    store.add_aliases({"posted": "1"})
    store.use_model_aliases({"a": "1", "b": "1"})
    store.use_model_aliases({"a": "2"})
    assert [store.learner(one).user_id for one in ("a", "b", "posted")] == ["2", "b", "1"]


def test_learner_7_of_a_second_site_is_another_learner(store):
    store.add_events([[view(f"{LMS}|7", site=LMS)], [view(f"{OTHER_LMS}|7", "v2", site=OTHER_LMS)]])
    assert (videos(store, "7"), videos(store, f"{OTHER_LMS}|7")) == (["v1"], ["v2"])
    store.forget(["7"])
    assert (videos(store, "7"), videos(store, f"{OTHER_LMS}|7")) == ([], ["v2"])


def test_a_nonce_is_used_once_until_it_expires(store):
    assert [store.use_nonce("n", 60), store.use_nonce("n", 60)] == [True, False]
    assert [store.use_nonce("old", -1), store.use_nonce("old", -1)] == [True, True]


def test_a_group_is_random_and_is_fixed_at_the_first_exposure(store):
    assert 150 < sum(store.identities.draw(f"u{n}") < 0.25 for n in range(1_000)) < 350
    learners = [store.learner(f"u{number}", 0.5) for number in range(40)]
    store.record_shown([Exposure(store.learner("a\0", 0.5), [ITEM], 1)])
    store.record_shown([Exposure(learner, [], 5) for learner in learners])
    store.record_shown([Exposure(store.learner("u0", 0.9), [ITEM], 6)])
    groups = [learner.held_out for learner in learners]
    assert set(groups) == {True, False}
    assert [store.learner(f"u{number}", 0.01).held_out for number in range(40)] == groups
    assert {(row.share, row.timestamp) for row in rows(store, schema.assignments)} == {(0.5, 5)}
    assert [row.held_out for row in rows(store, schema.shown)] == groups[:1]
    assert store.learner("u0").held_out is None


def test_a_forgotten_learner_is_erased_and_no_write_brings_them_back(store):
    def write(user_id):
        store.set_goal(user_id, "c1", "k1")
        store.dismiss(user_id, "video", "v1")
        store.record_click(user_id, ITEM, None)
        store.record_shown([Exposure(store.learner(user_id, 0.5), [ITEM], 1)])
        return store.add_events([[view(user_id)]])[0]

    store.add_aliases({"alias": "gone"})
    for user_id in ("gone", "alias", "later alias", "model's alias", "kept"):
        write(user_id)
    store.forget(["alias"])
    store.add_aliases({"later alias": "gone"})
    store.use_model_aliases({"model's alias": "gone"})
    for user_id in ("gone", "alias", "later alias", "model's alias", f"{LMS}|gone"):
        assert write(user_id).forgotten == 1
    for table in schema.OF_LEARNERS:
        assert [row.user_id for row in rows(store, table)] == ["kept"]
    assert rows(store, schema.aliases) == []


def test_old_rows_go_by_when_they_arrived(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store_module, "now", lambda: now() - 3 * 86_400_000_000)
        store.add_events([[view("a", "early", now())]])
        store.record_click("a", ITEM, None)
    store.add_events([[view("a", "late", 1)]])
    assert (store.delete_older(4), store.delete_older(2), videos(store, "a")) == (0, 2, ["late"])


def test_a_newer_store_is_refused(store, store_location):
    with store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE ackrec_version SET version_num = '9999'")
    with pytest.raises(InputError, match=r"has schema 9999.*Upgrade ackrec"):
        Store.open(store_location)


def test_the_files_are_private(tmp_path):
    with Store.open(tmp_path / "a?b%20#.db") as store:
        store.add_events([[view("a")]])
        assert [stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()] == [0o600] * 3


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("user_id,video_id\n" * 20)
    with closing(sqlite3.connect(tmp_path / "lms.db")) as connection:
        connection.execute("CREATE TABLE users (id)")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    refusals = {"text": "not a database", "lms.db": "not an ackrec store", "no/a": "Cannot make"}
    for name, message in refusals.items():
        with pytest.raises(InputError, match=message):
            Store.open(tmp_path / name)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("password", ["wrong-sesame", "wrong@sesame"])
def test_a_refusal_shows_no_password(postgres_server, password):
    with pytest.raises(InputError, match="password") as refusal:
        Store.open(postgres_server.url().replace("open-sesame", password))
    assert "sesame" not in str(refusal.value)


def test_a_store_in_memory_is_shared_by_threads():
    with Store.open() as store, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda time: store.add_events([[view("a", time=time, site=LMS)]]), range(8)))
        assert videos(store, "a") == ["v1"] * 8
