import sqlite3
from contextlib import closing

from data_pipeline.tables.store import schema


def test_a_stored_learner_is_shown_as_the_api_does_and_no_exposure_is_recorded(
    live, eventually, tmp_path
):
    def exposed():
        with closing(sqlite3.connect(tmp_path / "ackrec.db")) as store:
            rows = store.execute(f"SELECT user_id FROM {schema.shown.name}")
            return {user_id for (user_id,) in rows}

    client, users = live(holdout=0.5), [f"new{at}" for at in range(24)]
    view = {"video_id": "v02", "timestamp": "2025-01-01T00:00:00Z"}
    events = [view | {"user_id": user_id} for user_id in users]
    assert client.post("/v1/events", json={"events": events}).json()["stored"] == len(users)
    shown = [client.post("/explorer/overview", json={"user_id": one}).json() for one in users]
    # Exposures are saved in order, so any of the explorer's would come before this one.
    client.get("/v1/learners/u02/recommendations")
    assert eventually(exposed) == {"u02"}
    for user_id, page in zip(users, shown, strict=True):
        listed = client.get(f"/v1/learners/{user_id}/recommendations").json()
        assert (page["recommendations"], page["held_out"]) == (listed["items"], listed["held_out"])
        assert [row["id"] for row in page["history"]] == ["v02"]
    assert {page["held_out"] for page in shown} == {True, False}
