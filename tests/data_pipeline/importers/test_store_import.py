"""`import store`, night after night."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

from ackrec import import_data
from ackrec.live.records import Event
from ackrec.live.store import Store

RELEASED = Path(__file__).with_name("released") / "store-0001.db.gz"


def at(day):
    return pd.Timestamp(f"2024-03-{day:02}").value // 1_000


def test_nothing_is_lost_or_doubled_over_the_nights(store_location, out, tables, write, edx, cli):
    import_data("openedx", write("a.log", [edx.enrol(7, 1), edx.play(7, "a", 5)]), out)
    nights = [
        [],
        [Event("view", "7", "a", at(5) + 400), Event("view", "7", "b", at(6), event_id="x")],
        [Event("view", "7", "late", at(2)), Event("unenrolment", "7", edx.course, at(8))],
        [Event("view", "alias", "b", at(7), event_id="x"), Event("click", "alias", "k", at(7))],
    ]
    with Store.open(store_location) as store:
        for events in nights:
            store.add_events([events])
            store.add_aliases({"alias": "7"} if events else {})
            outcome = cli("import", "store", store_location, "--out", out, "--append")
            assert outcome.status == 0 and "sesame" not in outcome.err, outcome.err
            assert store.delete_older(0) == len(events)
    found = tables()
    assert found["views"] == ["7|late|2024-03-02", "7|a|2024-03-05.000400", "7|b|2024-03-06"]
    assert found["clicks"] == ["7|k|2024-03-07"]
    assert found["enrollments"] == [f"7|{edx.course}|2024-03-01|2024-03-08"]


@pytest.mark.parametrize(("content", "message"), [(None, "not a file"), ("", "not an ackrec")])
def test_an_import_makes_no_store(tmp_path, out, cli, write, content, message):
    if content is not None:
        write("ackrec.db", content)
    before = list(tmp_path.iterdir())
    outcome = cli("import", "store", tmp_path / "ackrec.db", "--out", out)
    assert (outcome.status, list(tmp_path.iterdir())) == (2, before)
    assert message in outcome.err


def test_the_first_released_store_opens_whole(tmp_path, out, tables):
    file = tmp_path / "ackrec.db"
    file.write_bytes(gzip.decompress(RELEASED.read_bytes()))
    import_data("store", file, out)
    found = tables()
    assert found["views"] == ["7|v1|2024-03-01", "7|v2|2024-03-02"]
    assert found["answers"] == ["7|q1|0|2024-03-04|0.5"]
    with Store.open(file) as store:
        learner = store.learner("external", holdout=0)
        assert (learner.user_id, len(learner.events), learner.held_out) == ("7", 3, True)
        assert (learner.goals, learner.dismissed) == ({"c1": "k1"}, {("video", "v9")})
        assert store.use_nonce("used", 60) is False
        again = [Event("view", "7", "v1", at(1)), Event("view", "gone", "v1", at(1))]
        assert store.add_events([again]) == [(0, 1, 1)]
        with store.database.engine.connect() as connection:
            for table in ("ackrec_shown", "ackrec_clicked"):
                rows = connection.exec_driver_sql(f"SELECT user_id, video_id FROM {table}")
                assert rows.all() == [("7", "v3")]
