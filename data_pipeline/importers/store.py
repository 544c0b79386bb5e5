"""The events in a server's store.

Every import reads all of them, so none is missed for having been committed late. The journal keeps
those that the store has since deleted.
"""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from data_pipeline.base.extras import require_extra
from data_pipeline.importers import event_tables, joining, log_events, xapi, xapi_ids
from data_pipeline.importers.job import ImportJob
from data_pipeline.tables.learner_ids import resolve_aliases

_BATCH_ROWS = 50_000
_COLUMNS = pa.schema(
    {
        **dict.fromkeys(("kind", "user_id", "item_id", "course_id", "event_id"), pa.string()),
        **dict.fromkeys(("site", "name", "course_name"), pa.string()),
        "timestamp": pa.timestamp("us"),
        "correct": pa.int8(),
        "credit": pa.float64(),
        "sequence": pa.int64(),
    }
)
# An event that was posted as a row has an empty site. The rules for statements do not apply to it.
_SET_POSTED_ASIDE = """
    CREATE OR REPLACE TABLE posted AS FROM events WHERE site = '';
    DELETE FROM events WHERE site = ''
"""
_PUT_POSTED_BACK = "INSERT INTO events BY NAME FROM posted; DROP TABLE posted"
_DROP_REPEATED_ROWS = """DELETE FROM posted WHERE rowid IN (
    SELECT posted.rowid FROM posted LEFT JOIN model_aliases ON posted.user_id = alias
    QUALIFY row_number() OVER (
        PARTITION BY coalesce(model_aliases.user_id, posted.user_id), kind,
            coalesce(event_id, concat_ws(chr(0), item_id, timestamp, correct))
        ORDER BY timestamp, item_id, posted.user_id
    ) > 1
)"""
_SAME_EVENT = (
    "kind",
    "user_id",
    "item_id",
    "coalesce(correct, 0)",
    "date_trunc('second', timestamp)",
)
_CLICKS = (
    "SELECT user_id, item_id AS concept_id, timestamp FROM events WHERE kind = 'click' "
    "ORDER BY timestamp, user_id, concept_id"
)


def read(job: ImportJob, location: str | Path) -> None:
    require_extra("database", "Reading a store", "sqlalchemy")
    from sqlalchemy import select

    from data_pipeline.tables.store import schema
    from data_pipeline.tables.store.database import Database

    database = Database(location)
    job.sources = [Path(database.place)]  # what messages call it
    log_events.start(job)
    events = select(*(schema.events.c[name] for name in _COLUMNS.names))
    try:
        database.prepare(create=False)
        with database.explained(), database.streaming() as connection:
            batches = connection.execute(events.execution_options(yield_per=_BATCH_ROWS))
            for rows in batches.partitions():
                log_events.add(job, pa.table(list(zip(*rows, strict=True)), schema=_COLUMNS))
            voided = connection.scalars(select(schema.voided)).all()
            aliases = connection.execute(select(schema.aliases)).all()
    finally:
        database.engine.dispose()
    if voided:
        job.summary.read["void events"] += len(voided)
        job.store("events", pa.table({"kind": ["void"] * len(voided), "item_id": voided}))
    # A model's aliases came from a data folder, which may have corrected them since.
    for table, from_model in (("user_aliases", False), ("model_aliases", True)):
        pairs = ((row.alias, row.user_id) for row in aliases if row.from_model == from_model)
        _store_aliases(job, table, pairs)


def normalise(job: ImportJob) -> None:
    job.db.execute(_SET_POSTED_ASIDE)
    xapi_ids.normalise(job)
    job.db.execute(_PUT_POSTED_BACK)


def derive(job: ImportJob) -> None:
    # Here, as well as in the folder, since a user's own user_aliases file replaces the store's.
    job.db.execute(
        "UPDATE events SET user_id = known.user_id FROM user_aliases AS known "
        "WHERE events.user_id = alias"
    )
    job.db.execute(_SET_POSTED_ASIDE)
    xapi.settle_statements(job)
    repeats = job.value(_DROP_REPEATED_ROWS)
    repeats += joining.drop_repeats(job, "posted", "events", _SAME_EVENT)
    job.summary.skip(log_events.REPEATED, repeats)
    job.db.execute(_PUT_POSTED_BACK)
    event_tables.derive(job, {"clicks": _CLICKS})


def _store_aliases(job: ImportJob, table: str, pairs: Iterable[tuple[str, str]]) -> None:
    aliases = resolve_aliases(pairs, "The store's aliases")
    columns = {"user_id": list(aliases.values()), "alias": list(aliases)}
    job.store(table, pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))))
