"""`--append` for a source that is not a log: its earlier rows, and then the new ones."""

from pathlib import Path
from typing import Literal

from data_pipeline.base.messages import InputError, counted
from data_pipeline.base.parameters import parameter
from data_pipeline.importers import joining
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.journal import PUBLISHED, ImportSource
from data_pipeline.tables.schema import TABLES, Table

Overlap = Literal["skip", "keep"]
HELD = "already in the folder"


def add_earlier(
    job: ImportJob, source: ImportSource, files: dict[str, Path], overlap: Overlap | None
) -> None:
    """Put the source's earlier rows before those that were just read."""
    for name in filter(files.__contains__, PUBLISHED):
        job.value("CREATE TABLE earlier AS FROM read_parquet(?)", str(files[name]))
        if not job.size(name):
            job.db.execute(f"DROP TABLE IF EXISTS {name}; ALTER TABLE earlier RENAME TO {name}")
            continue
        if name in TABLES and TABLES[name].holds_events:
            _drop_held_events(job, source, TABLES[name], overlap)
        else:  # the new row wins
            key = ", ".join(TABLES[name].key if name in TABLES else ["user_id"])
            superseded = f"DELETE FROM earlier WHERE ({key}) IN (SELECT {key} FROM {name})"
            job.summary.skip(HELD, job.value(superseded))
        joining.concatenate(job, "earlier", name, name)


def batch_digest(job: ImportJob, table: Table) -> str | None:
    """What tells one import of a table's undated events from another; None for any other rows."""
    if not table.holds_events or not job.size(table.name) or joining.clock_of(job, table.name):
        return None
    cells = ", ".join(table.ids + table.required)
    return job.value(
        f"SELECT bit_xor(md5_number(concat_ws(chr(0), rowid, {cells})))::VARCHAR FROM {table.name}"
    )


def _drop_held_events(
    job: ImportJob, source: ImportSource, table: Table, overlap: Overlap | None
) -> None:
    joining.check_clocks(job, table, {"earlier": str(job.out), table.name: "this import"})
    clock = joining.clock_of(job, table.name)
    # Only `import table` can be a part of a longer undated history, and nobody enrols twice.
    may_recur = clock is None and source.table is not None and table.name != "enrollments"
    if may_recur and overlap == "keep":
        return
    is_repeated_batch = may_recur and batch_digest(job, table) in source.batches
    key = [*table.ids, *table.required, *([f'"{clock}"'] if clock else [])]
    if clock == "order":
        _check_order(job, table, key)
    given = job.columns(table.name)
    if "left" in given or (clock and "credit" in given):  # the later row is a correction
        job.summary.skip(HELD, joining.drop_repeats(job, "earlier", table.name, key))
        return
    held = joining.drop_repeats(job, table.name, "earlier", key)
    is_cumulative = held == job.size("earlier")
    if may_recur and held and not (overlap or is_repeated_batch or is_cumulative):
        raise InputError(
            f"The new {table.name} have no times, and the folder already has the like of "
            f"{counted(held, 'row')}. Add {parameter('overlap', 'skip')} if those are the same "
            f"events exported again, or {parameter('overlap', 'keep')} if the learners did the "
            "same thing again."
        )
    job.summary.skip(HELD, held)


def _check_order(job: ImportJob, table: Table, key: list[str]) -> None:
    """Refuse an `order` that has started again, which would interleave a learner's histories."""
    columns = ", ".join(key)
    old, new = f"SELECT {columns} FROM earlier", f"SELECT {columns} FROM {table.name}"
    clash = job.db.execute(
        f"""SELECT user_id, "order" FROM ({new} EXCEPT {old})
        SEMI JOIN ({old} EXCEPT {new}) USING (user_id, "order") ORDER BY ALL LIMIT 1"""
    ).fetchone()
    if clash:
        raise InputError(
            f'Learner "{clash[0]}" already has other {table.name} with the order {clash[1]}. '
            f"Number each learner's rows on from earlier ones, or add {parameter('prefix')} if "
            "these are other learners."
        )
