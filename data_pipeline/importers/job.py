"""An import under way: its source, and the tables so far in a database that spills to disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.threads import THREADS
from data_pipeline.importers.selection import RowFilters
from data_pipeline.importers.summary import ImportSummary
from data_pipeline.tables import reading
from data_pipeline.tables.learner_ids import address_hash, is_address
from data_pipeline.tables.schema import MAX_ID_CHARACTERS, TABLES, DateOrder
from data_pipeline.tables.writing import database

BAD_ID = f"id is missing or longer than {MAX_ID_CHARACTERS:,} characters"


@dataclass
class ImportJob:
    """What a format's module reads from and adds its rows to."""

    sources: list[Path]
    out: Path
    scratch: Path
    selection: RowFilters
    dates: DateOrder | None = None
    encoding: str | None = None
    timezone: str | None = None
    structure: list[Path] = field(default_factory=list)
    summary: ImportSummary = field(default_factory=ImportSummary)
    # The hash of an address as it was written, and of its lower case, where those differ.
    address_cases: dict[str, str] = field(default_factory=dict)
    site: str | None = None  # the address that links to the platform begin with

    def __post_init__(self) -> None:
        self.db = database()
        self.db.execute("SET temp_directory = ?", [str(self.scratch / "spill")])
        # Each thread holds a parsed block of a log, so their number bounds the memory.
        self.db.execute(f"SET threads = {THREADS}; SET memory_limit = '{400 + 150 * THREADS}MB'")

    def add(self, table: str, rows: pa.Table) -> pa.Table:
        """Add the rows that pass the import's filters to a table, and return them.

        Ids are strings, and `timestamp` is a time in UTC. A column `course_id` lets the rows be
        filtered by course, even if the table does not have one.
        """
        for column in TABLES[table].ids:
            usable = usable_ids(rows[column])
            if not usable.all():
                self.summary.skip(f"{table}: {BAD_ID}", int((~usable).sum()))
                rows = rows.filter(usable)
        rows = self.selection.apply(self.with_hashed_addresses(rows), self.summary)
        self.store(table, rows.select([c for c in TABLES[table].columns if c in rows.column_names]))
        return rows

    def with_hashed_addresses(self, rows: pa.Table) -> pa.Table:
        """The rows with a hash in place of each learner's id that is an e-mail address."""
        for column in {"user_id", "alias"}.intersection(rows.column_names):
            ids = pc.unique(rows[column])
            if not pc.any(pc.match_substring(ids, "@")).as_py():
                continue
            written = pa.array([self._hashed(one) for one in ids.to_pylist()], pa.string())
            at = rows.column_names.index(column)
            rows = rows.set_column(at, column, written.take(pc.index_in(rows[column], ids)))
        return rows

    def _hashed(self, user_id: str | None) -> str | None:
        if user_id is None or not is_address(user_id):
            return user_id
        lowered, as_written = address_hash(user_id), address_hash(user_id, keep_case=True)
        if as_written != lowered:
            self.address_cases[as_written] = lowered
        return lowered

    def store(self, name: str, rows: pa.Table) -> None:
        """Append rows, as they are, to any table of the database."""
        self.db.register("incoming", rows)
        self.store_result(name, "FROM incoming")
        self.db.unregister("incoming")

    def store_result(self, name: str, sql: str) -> None:
        """`store`, for the rows of a query."""
        into = f"INSERT INTO {name} BY NAME" if self.has(name) else f"CREATE TABLE {name} AS"
        self.db.execute(f"{into} {sql}")

    def has(self, name: str) -> bool:
        return bool(self.present([name]))

    def present(self, names: Iterable[str]) -> list[str]:
        """Those of the names that are tables of the database."""
        listed = self.db.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        return [name for name in names if (name,) in listed]

    def filled(self, names: Iterable[str]) -> list[str]:
        """Those of the names that are tables with rows."""
        return [n for n in self.present(names) if self.value(f"SELECT count(*) FROM {n}")]

    def size(self, name: str) -> int:
        return self.value(f"SELECT count(*) FROM {name}") if self.has(name) else 0

    def columns(self, name: str) -> list[str]:
        return self.db.table(name).columns

    def value(self, sql: str, *parameters: object) -> Any:
        """The first value of a statement's result; for DELETE, the number of rows."""
        return self.db.execute(sql, list(parameters)).fetchall()[0][0]

    def copy(self, rows: str, path: Path, form: str, *parameters: object) -> int:
        """Write the result of a query to a file, and return its number of rows."""
        target = str(path.resolve()).replace("'", "''")
        try:
            return self.value(f"COPY ({rows}) TO '{target}' (FORMAT {form})", *parameters)
        except duckdb.IOException as error:
            raise OSError(str(error)) from error

    def query(self, sql: str, **tables: pa.Table) -> pa.Table:
        """Run SQL over the stored tables and the given ones. Any thread may."""
        with self.db.cursor() as cursor:
            for name, rows in tables.items():
                cursor.register(name, rows)
            return cursor.sql(sql).to_arrow_table()

    def table_batches(
        self, path: Path, *columns: str, optional: Sequence[str] = ()
    ) -> Iterator[reading.Cells]:
        """A source table's columns under exactly these names; an absent optional one is empty."""
        for cells in reading.stream_cells(path, columns, self.encoding):
            self.summary.read[f"rows of {path.name}"] += len(cells)
            names = cells.require(*columns, remedy="Check the format and the path.")
            batch = cells.renamed(dict(zip(columns, names, strict=True)))
            for wanted in optional:
                name = cells.find(wanted)
                batch.columns[wanted] = cells.text(name) if name else pa.repeat("", len(cells))
            yield batch

    def skip_rows(self, cells: reading.Cells, marked: np.ndarray, reason: str) -> reading.Cells:
        """Count the marked rows as skipped, and return the rest."""
        if not marked.any():
            return cells
        self.summary.skip(reason, int(marked.sum()), Path(cells.place).name, cells.lines[marked])
        return cells.keep(~marked)

    def in_utc(self, rows: pa.Table) -> pa.Table:
        """Rows whose timestamps are the local time of `--timezone`, in UTC."""
        if self.timezone is None:
            return rows
        local = pc.assume_timezone(
            rows["timestamp"], self.timezone, ambiguous="earliest", nonexistent="latest"
        )
        rest = rows.drop_columns("timestamp")
        return rest.append_column("timestamp", local.cast(pa.timestamp("us")))


def usable_ids(column: pa.ChunkedArray) -> np.ndarray:
    """Which values a data folder would take as ids."""
    lengths = np.asarray(pc.utf8_length(column).fill_null(0))
    blank = np.asarray(pc.utf8_is_space(column).fill_null(True))
    return (lengths > 0) & (lengths <= MAX_ID_CHARACTERS) & ~blank
