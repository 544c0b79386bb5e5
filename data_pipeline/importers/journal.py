"""What each source has added to a data folder, kept beside the tables that are merged from it.

The tables alone would not do: they forget which source a row came from, who left a course, which
statement a row was, and the learners who are still under `--min-events`.
"""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from data_pipeline.base.messages import InputError
from data_pipeline.base.output import FolderChange
from data_pipeline.base.parameters import parameter
from data_pipeline.importers.formats import FORMATS
from data_pipeline.importers.job import ImportJob
from data_pipeline.tables.schema import JOURNAL_FOLDER, TABLES

COMMAND = "import"
FORMAT_VERSION = 2
MANIFEST = f"{JOURNAL_FOLDER}/sources.json"
# What a source may put in the folder: the tables, and OULAD's figures for each student.
PUBLISHED = (*TABLES, "indicators")
_NUMERIC = {"correct": "TINYINT", "order": "BIGINT", "position": "BIGINT", "timestamp": "TIMESTAMP"}


@dataclass
class ImportSource:
    """The imports of one format with one prefix; for the format `table`, of one table."""

    number: int
    format: str
    prefix: str = ""
    table: str | None = None
    min_events: int = 0
    appended: bool = False
    replaces: bool = False  # whether its table takes the place of other sources' rows
    tables: list[str] = field(default_factory=list)  # those of PUBLISHED that it has rows for
    batches: list[str] = field(default_factory=list)  # digests of its appended undated rows
    site: str | None = None  # the address that the user gave for its links

    @property
    def is_log(self) -> bool:
        return FORMATS[self.format].is_log

    def part(self, table: str) -> str:
        """The name of its rows of a table, in the database where the sources are merged."""
        return f"source{self.number}_{table}"

    def __str__(self) -> str:
        prefix = f" with {parameter('prefix', self.prefix)}" if self.prefix else ""
        return f"`import {self.format}`{prefix}"


class Journal:
    """The sources of a folder that is being changed, each with its rows as Parquet files."""

    def __init__(self, change: FolderChange, job: ImportJob) -> None:
        self.change, self._intake = change, job
        self.sources: list[ImportSource] = []
        self._files: dict[tuple[int, str], Path] = {}
        (change.staged / JOURNAL_FOLDER).mkdir()
        command, _, format = (change.writer or "").partition(" ")
        if command != COMMAND:  # another command's files count as the user's
            change.recorded, change.unedited = {}, set()
            return
        change.writer = COMMAND
        self._check_whole()
        if format:
            self._migrate(format)
        else:
            self._read()

    def source(self, format: str, prefix: str, table: str | None) -> ImportSource:
        """The source that earlier imports of this kind began, or a new one."""
        for source in self.sources:
            if (source.format, source.prefix, source.table) == (format, prefix, table):
                return source
        self.sources.append(ImportSource(len(self.sources), format, prefix, table))
        return self.sources[-1]

    def files(self, source: ImportSource) -> dict[str, Path]:
        """Where the source's rows are, by table. A log also has `events` and `outline`."""
        return {name: path for (of, name), path in self._files.items() if of == source.number}

    def save(self, source: ImportSource, name: str, rows: str, *parameters: object) -> None:
        """Store the result of a query as one of the source's tables."""
        # The query may read the very file that it replaces.
        written = self._intake.scratch / "journal.parquet"
        count = self._intake.copy(rows, written, "parquet", *parameters)
        self.drop(source, [name])
        if count:
            self._keep(source, name, Path(shutil.move(written, self._staged_file(source, name))))

    def drop(self, source: ImportSource, names: Iterable[str]) -> None:
        for name in list(names):
            if (path := self._files.pop((source.number, name), None)) is not None:
                if path.is_relative_to(self.change.staged):
                    path.unlink()
                source.tables = [table for table in source.tables if table != name]

    def close(self) -> None:
        """Write the list of sources, and keep the files that did not change."""
        manifest = {"format": FORMAT_VERSION, "sources": list(map(asdict, self.sources))}
        (self.change.staged / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        self.change.copies |= {_name(number, name) for number, name in self._files}
        self.change.kept |= {
            _name(number, name)
            for (number, name), path in self._files.items()
            if not path.is_relative_to(self.change.staged)
        }

    def _keep(self, source: ImportSource, name: str, path: Path) -> None:
        self._files[source.number, name] = path
        source.tables = [table for table in PUBLISHED if table in (name, *source.tables)]

    def _staged_file(self, source: ImportSource, name: str) -> Path:
        return self.change.staged / _name(source.number, name)

    def _check_whole(self) -> None:
        for name in self.change.recorded.keys() - self.change.unedited:
            if name == MANIFEST or name.endswith(".parquet"):
                raise InputError(
                    f"{self.change.folder / name} is missing or damaged, so earlier events would "
                    "be lost. Restore it, or import all the sources into a new folder."
                )

    def _read(self) -> None:
        folder = self.change.folder
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} was imported by a later ackrec. Upgrade this one.")
        self.sources = [ImportSource(**fields) for fields in manifest["sources"]]
        for file in self.change.recorded:
            if file.endswith(".parquet"):
                number, _, name = Path(file).stem.partition("-")
                self._files[int(number), name] = folder / file

    def _migrate(self, format: str) -> None:
        """Take in a journal of format 1: one source, whose tables are the folder's own files."""
        folder, recorded = self.change.folder, self.change.recorded
        source = self.source(format, "", None)
        source.appended = f"{JOURNAL_FOLDER}/appended" in recorded
        source.tables = [name for name in PUBLISHED if f"{name}.csv" in recorded]
        for name in ("events", "outline"):
            if (file := f"{JOURNAL_FOLDER}/{name}.parquet") in recorded:
                self.save(source, name, "FROM read_parquet(?)", str(folder / file))
        for name in PUBLISHED:
            if f"{name}.csv" in self.change.unedited:
                rows = (
                    "FROM read_csv(?, all_varchar = true, header = true, delim = ',', "
                    """quote = '"', escape = '"', comment = '', max_line_size = 11_000_000)"""
                )
                path = str(folder / f"{name}.csv")
                columns = self._intake.db.sql(rows, params=[path]).columns
                typed = (f'"{c}"::{_NUMERIC.get(c, "VARCHAR")} AS "{c}"' for c in columns)
                self.save(source, name, f"SELECT {', '.join(typed)} {rows}", path)


def _name(number: int, table: str) -> str:
    return f"{JOURNAL_FOLDER}/{number}-{table}.parquet"
