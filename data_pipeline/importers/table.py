"""Any one table, from a file, a DataFrame or a database, under the user's own column names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from data_pipeline.base.messages import InputError, first_few, log, unknown
from data_pipeline.base.parameters import parameter
from data_pipeline.importers import database
from data_pipeline.importers.job import ImportJob
from data_pipeline.tables import reading
from data_pipeline.tables.learner_ids import resolve_aliases
from data_pipeline.tables.schema import TABLES, Table

_DATASHOP_MARK = "~~"
_POSSIBLE_MARKS = "|;,_"


@dataclass(frozen=True)
class TableImport:
    """Where one table's rows are, and how to take them."""

    source: Path | pd.DataFrame | str  # text is a database's URL
    name: str
    columns: Mapping[str, str]  # our names, and the source's
    query: str | None = None
    split: str | None = None

    def __post_init__(self) -> None:
        if self.name not in TABLES:
            raise unknown("table", self.name, TABLES)
        if self.name == "learners":
            raise InputError(
                "Imports never copy learners' names. Put the file in the data folder yourself, as "
                "learners.csv with the columns user_id and name."
            )
        for column in self.columns:
            if column not in self.table.columns:
                raise unknown(f"column of {self.name}", column, self.table.columns)
        if isinstance(self.source, str) and not self.query:
            raise InputError(
                f"A database needs a query, as in {parameter('query', 'SELECT * FROM views')}."
            )
        if self.query and not isinstance(self.source, str):
            raise InputError("A query needs a database's URL, such as postgresql://HOST/NAME.")
        if self.split and not self.links_concepts:
            raise InputError(
                f"{parameter('split')} parts concepts, and does not apply to {self.name}."
            )

    @property
    def table(self) -> Table:
        return TABLES[self.name]

    @property
    def links_concepts(self) -> bool:
        return self.name.endswith("_concepts")

    @property
    def files(self) -> list[Path]:
        """What is read from the disk."""
        if isinstance(self.source, str):
            return database.file_of(self.source)
        return [self.source] if isinstance(self.source, Path) else []


def read(job: ImportJob, request: TableImport, min_events: int, is_whole: bool) -> None:
    """Add the table's rows. They are `is_whole` unless they are to join earlier ones."""
    cells = _mapped(_cells(job, request), request)
    rows = reading.check_cells(cells, request.table, job.dates, is_whole=is_whole)
    job.summary.read["rows"] = len(cells)
    job.summary.skip("time is impossible", len(cells) - len(rows))
    filters = {
        "course_id": bool(job.selection.courses),
        "timestamp": job.selection.is_dated and len(rows) > 0,
        "user_id": bool(min_events),
    }
    for column, is_filtered in filters.items():
        if is_filtered and column not in rows:
            raise InputError(f"The table has no {column} to filter by. Remove that option.")
    texts = rows.select_dtypes("category").columns
    rows = rows.astype(dict.fromkeys(texts, "str"))
    if request.links_concepts:
        rows = _split_concepts(rows, cells, request.split)
    if request.name == "user_aliases":
        resolve_aliases(zip(rows["alias"], rows["user_id"], strict=True), cells.place)
    job.add(request.name, pa.Table.from_pandas(rows, preserve_index=False))


def _cells(job: ImportJob, request: TableImport) -> reading.Cells:
    if isinstance(request.source, str):
        return database.query_cells(request.source, str(request.query))
    headers = [request.columns.get(column, column) for column in request.table.columns]
    return reading.read_cells(request.source, headers, job.encoding)


def _mapped(cells: reading.Cells, request: TableImport) -> reading.Cells:
    """The table's columns under our names."""
    table, columns = request.table, request.columns
    needed = {column: column for column in table.ids + table.required} | dict(columns)
    if "correct" not in columns and cells.find(columns.get("credit", "credit")):
        needed.pop("correct", None)
    for column, header in needed.items():
        example = parameter("columns", {column: "HEADER"})
        cells.require(header, remedy=f"Say which is which, as in {example}.")
    found = {column: cells.find(columns.get(column, column)) for column in table.columns}
    chosen = {column: name for column, name in found.items() if name}
    if not {"timestamp", "order"} & set(chosen):
        others = {name: name for name in cells.columns if name not in chosen.values()}
        if times := reading.time_column(cells.renamed(others | chosen), table):
            chosen["timestamp"] = times
    if unused := [name for name in cells.columns if name not in chosen.values()]:
        log.info(f"Columns left out: {first_few(unused, 12)}. {parameter('columns')} can map them.")
    return cells.renamed(chosen)


def _split_concepts(rows: pd.DataFrame, cells: reading.Cells, mark: str | None) -> pd.DataFrame:
    """One row for each of the concepts that a cell joins with a mark."""
    if mark is None:
        _refuse_joined_concepts(rows["concept_id"], cells)
    mark = mark or _DATASHOP_MARK
    if mark == "none" or not rows["concept_id"].str.contains(mark, regex=False).any():
        return rows
    log.info(f'Cells of concept_id that hold "{mark}" are read as several concepts.')
    parts = rows.assign(concept_id=rows["concept_id"].str.split(mark, regex=False))
    parts = parts.explode("concept_id").astype("str")
    parts["concept_id"] = parts["concept_id"].str.strip()
    return parts[parts["concept_id"] != ""]


def _refuse_joined_concepts(concepts: pd.Series, cells: reading.Cells) -> None:
    """Refuse a name that is made of the table's other concepts, since it may stand for those."""
    known = set(concepts.unique())
    for mark in _POSSIBLE_MARKS:
        joined = [
            name
            for name in known
            if mark in name
            and known.issuperset(part.strip() for part in name.split(mark))
            # Underscores join the words of many an id, and ASSISTments' numbered skills.
            and (mark != "_" or re.fullmatch(r"[\d_]+", name))
        ]
        cells.refuse(
            concepts.isin(joined),
            "concept_id",
            f"could be one concept or several. Add {parameter('split', mark)} to part them, or "
            f"{parameter('split', 'none')}.",
        )
