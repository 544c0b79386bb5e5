"""Links, dates and `offered` that the user changed by hand in an imported table.

Each such cell is kept in the journal and outranks the sources on every later import, while the
rest of the table goes on following them. A file with any other change is the user's as a whole.
"""

from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from data_pipeline.base.messages import InputError, collected_notes, counted, log
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.journal import Journal
from data_pipeline.tables import reading
from data_pipeline.tables.schema import TABLES, Table

_TABLES = ("courses", "videos", "course_videos", "course_questions")
_SQL_TYPES = {"url": "VARCHAR", "offered": "BOOLEAN", "opens": "TIMESTAMP", "closes": "TIMESTAMP"}


def take(job: ImportJob, journal: Journal) -> None:
    """Move the edited cells into the journal, so that the import may write their files again."""
    change, keeper = journal.change, journal.sources[0]
    files = journal.files(keeper)
    for name in _TABLES:
        path, written = change.folder / f"{name}.csv", files.get(f"{name}_written")
        if not path.exists():  # removing a file takes back its edits
            journal.drop(keeper, [f"{name}_edits"])
        elif written and path.name in change.recorded.keys() - change.unedited:
            edited = _edited_cells(job, path, pd.read_parquet(written), TABLES[name])
            if edited is not None:
                _save(job, journal, name, edited)
                change.unedited.add(path.name)
                change.replaced.add(path.name)
                log.info(f"{path}: your {counted(len(edited), 'change')} will hold from now on.")


def applied(job: ImportJob, journal: Journal, name: str, rows: str) -> str:
    """A query for a table's `rows` with the user's cells, which later edits are compared with."""
    if name not in _TABLES or all(source.table for source in journal.sources):
        return rows
    table, keeper, result = TABLES[name], journal.sources[0], f"edited_{name}"
    job.db.execute(f"CREATE TABLE {result} AS {rows}")
    if stored := journal.files(keeper).get(f"{name}_edits"):
        job.value("CREATE OR REPLACE TABLE edits AS FROM read_parquet(?)", str(stored))
        same_row = " AND ".join(f"edits.{key} = {result}.{key}" for key in table.key)
        for column, kind in _SQL_TYPES.items():
            if job.value("SELECT count(*) FROM edits WHERE cell = ?", column):
                job.db.execute(
                    f"""ALTER TABLE {result} ADD IF NOT EXISTS {column} {kind};
                    UPDATE {result} SET {column} = nullif(value, '')::{kind} FROM edits
                    WHERE cell = '{column}' AND {same_row}"""
                )
    held = job.columns(result)
    if "opens" in held and "closes" in held:  # they may come from different sources
        job.db.execute(f"UPDATE {result} SET opens = closes WHERE closes < opens")
    rows = f"SELECT {', '.join(c for c in table.columns if c in held)} FROM {result} ORDER BY rowid"
    journal.save(keeper, f"{name}_written", rows)
    return rows


def _edited_cells(
    job: ImportJob, path: Path, written: pd.DataFrame, table: Table
) -> pd.DataFrame | None:
    """The key, `cell` and `value` of each edit; None if the file differs in any other way."""
    with suppress(InputError), collected_notes():
        cells = reading.read_cells(path, table.columns, job.encoding)
        mine = _as_text(reading.check_cells(cells, table, job.dates), table)
        ours = _as_text(reading.check_frame(written, table), table)
        has_other_columns = len(cells.columns) > sum(map(bool, map(cells.find, table.columns)))
        if has_other_columns or not mine.index.equals(ours.index):
            return None
        changed = mine.where(mine != ours).melt(var_name="cell", ignore_index=False).dropna()
        if len(changed) and changed["cell"].isin(_SQL_TYPES).all():
            return changed.reset_index()
    return None


def _as_text(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Every column of the table, with "" for an empty cell, in the order of the rows' keys."""
    cells = rows.reindex(columns=table.columns).astype(object)
    texts = cells.where(cells.notna(), "").map(str).astype("str")
    return texts.set_index(list(table.key)).sort_index()


def _save(job: ImportJob, journal: Journal, name: str, edited: pd.DataFrame) -> None:
    keeper = journal.sources[0]
    if earlier := journal.files(keeper).get(f"{name}_edits"):
        edited = pd.concat([edited, pd.read_parquet(earlier)])
    edited = edited.drop_duplicates([*TABLES[name].key, "cell"])
    job.store(f"new_{name}_edits", pa.Table.from_pandas(edited, preserve_index=False))
    journal.save(keeper, f"{name}_edits", f"FROM new_{name}_edits")
