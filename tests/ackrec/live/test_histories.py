"""A list must count the same stored events as the training that follows it."""

from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ackrec.live.histories import counted_events
from ackrec.live.records import Event
from ackrec.live.store import Store
from data_pipeline.importers import log_events
from data_pipeline.importers import store as store_import
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.selection import RowFilters

ITEMS = st.sampled_from(["a", "b"])
TIMES = st.sampled_from([1_700_000_000_000_000, 1_700_000_100_000_000])
POSTED_VIEWS = st.builds(
    lambda **fields: Event(**fields),
    kind=st.just("view"),
    user_id=st.sampled_from(["7", "alias"]),
    item_id=ITEMS,
    timestamp=TIMES,
    event_id=st.sampled_from([None, "x", "y"]),
)
ANSWER_STATEMENTS = st.builds(
    lambda **fields: Event(**fields),
    kind=st.just("answer"),
    user_id=st.just("7"),
    item_id=ITEMS,
    timestamp=TIMES,
    correct=st.sampled_from([0, 1]),
    event_id=st.uuids().map(str),
    site=st.none(),
    sequence=st.sampled_from([None, 1]),
)


@settings(max_examples=12, phases=[Phase.generate])
@given(st.lists(POSTED_VIEWS | ANSWER_STATEMENTS, min_size=6, max_size=14))
def test_the_server_counts_the_events_that_an_import_does(tmp_path_factory, events):
    folder = tmp_path_factory.mktemp("store")
    with Store.open(folder / "ackrec.db") as store:
        store.add_aliases({"alias": "7"})
        store.add_events([events, events])
        counted = counted_events(store.learner("alias").events)
    job = ImportJob([], Path(), folder, RowFilters())
    with job.db:
        store_import.read(job, folder / "ackrec.db")
        store_import.normalise(job)
        log_events.merge_repeats(job)
        store_import.derive(job)
        imported = job.db.execute("SELECT kind, item_id, epoch_us(timestamp), correct FROM events")
        expected = sorted(imported.fetchall())
    assert sorted((e.kind, e.item_id, e.timestamp, e.correct) for e in counted) == expected
