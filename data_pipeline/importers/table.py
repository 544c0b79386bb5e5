"""Any one table, under the user's own column names, added to a data folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from data_pipeline import reading
from data_pipeline.importers.folder import conclude
from data_pipeline.importers.selection import TOO_QUIET, Selection, address_hash
from data_pipeline.importers.tally import Tally
from data_pipeline.messages import InputError, first_few, log, unknown
from data_pipeline.output import whole_file
from data_pipeline.reading.cells import header_key
from data_pipeline.schema import TABLES, DateOrder, Table
from data_pipeline.writing import write_csv

_ADDRESS = r"(mailto:)?[^@\s]+@[^@\s]+\.[^@\s]+"


def import_table(
    sources: Sequence[Path | pd.DataFrame],
    out: Path,
    name: str | None,
    columns: Mapping[str, str],
    selection: Selection,
    dates: DateOrder | None,
    append: bool,
    replace: bool,
) -> pd.DataFrame:
    """Write `out/NAME.csv`, which later imports treat as the user's own."""
    if name is None or len(sources) != 1:
        raise InputError("Give one file and say which table it is, as in `log.xlsx --as views`.")
    if name not in TABLES:
        raise unknown("table", name, TABLES)
    if append and replace:
        raise InputError("--append and --replace contradict each other. Remove one.")
    [source], table, tally = sources, TABLES[name], Tally()
    path = out / f"{name}.csv"
    present = reading.candidate_files(out).get(name, []) if out.is_dir() else []
    if others := [file for file in present if file != path]:
        raise InputError(f"{others[0]} already holds {name}. Move it away, or add the rows to it.")
    rows = _read(source, table, columns, selection, dates, tally)
    if present and append:
        rows = _appended(path, rows, table, selection, dates, tally)
    if selection.min_events:
        is_active = rows.groupby("user_id")["user_id"].transform("size") >= selection.min_events
        tally.skip(TOO_QUIET, int((~is_active).sum()))
        rows = rows[is_active]
    if rows.empty:
        raise InputError(f"No row is left to write to {path}. Check the source and the options.")
    with whole_file(path, [source] if isinstance(source, Path) else [], is_table=True) as draft:
        write_csv(rows, draft)
        if present and not (append or replace) and draft.read_bytes() != path.read_bytes():
            raise InputError(f"{path} exists. Add --append to add to it, or --replace.")
    tally.wrote[path.name] = len(rows)
    return conclude(out, tally, selection, erased_before=bool(present) and append)


def _read(
    source: Path | pd.DataFrame,
    table: Table,
    columns: Mapping[str, str],
    selection: Selection,
    dates: DateOrder | None,
    tally: Tally,
) -> pd.DataFrame:
    for column in columns:
        if column not in table.columns:
            raise unknown(f"column of {table.name}", column, table.columns)
    cells = reading.read_cells(source, [columns.get(column, column) for column in table.columns])
    needed = {column: column for column in table.ids + table.required} | dict(columns)
    for column, header in needed.items():
        cells.require(header, remedy=f"Say which is which, as in --column {column}=HEADER.")
    found = {column: cells.find(columns.get(column, column)) for column in table.columns}
    chosen = {column: name for column, name in found.items() if name}
    if unused := [name for name in cells.columns if name not in chosen.values()]:
        log.info(f"Columns left out: {first_few(unused, 12)}. --column can map them.")
    rows = reading.check_cells(cells.renamed(chosen), table, dates)
    tally.read["rows"] = len(rows)
    if "user_id" in rows and (is_address := rows["user_id"].str.fullmatch(_ADDRESS)).any():
        log.info("Learners who are identified by an e-mail address are written as its hash.")
        hashes = {
            address: address_hash(address) for address in rows["user_id"][is_address].unique()
        }
        rows.loc[is_address, "user_id"] = rows["user_id"][is_address].map(hashes)
    filters = {
        "course_id": bool(selection.courses),
        "timestamp": selection.is_dated,
        "user_id": bool(selection.min_events),
    }
    for column, is_filtered in filters.items():
        if is_filtered and column not in rows:
            raise InputError(f"The table has no {column} to filter by. Remove that option.")
    return _selected(rows, selection, tally)


def _appended(
    path: Path,
    new: pd.DataFrame,
    table: Table,
    selection: Selection,
    dates: DateOrder | None,
    tally: Tally,
) -> pd.DataFrame:
    cells = reading.read_cells(path, table.columns)
    old = reading.check_cells(cells, table, dates)
    if len(cells) and set(map(header_key, cells.columns)) != set(map(header_key, new)):
        raise InputError(
            f"{path} has the columns {', '.join(cells.columns)}, and the new rows have "
            f"{', '.join(new)}. Give both the same columns."
        )
    if table.holds_events and not {"timestamp", "order"} & set(new):
        log.warning("The rows have no time, so those that equal earlier ones count as overlap.")
    old = _selected(old, Selection(excluded=selection.excluded), tally)
    if table.holds_events:
        # Equal rows can be separate events, so the nth of them overlaps only the nth.
        counted = [rows.assign(nth=rows.groupby(list(rows)).cumcount()) for rows in (old, new)]
        both = pd.concat(counted).drop_duplicates().drop(columns="nth")
    else:
        both = pd.concat([old, new]).drop_duplicates(list(table.ids), keep="last")
    tally.skip("already in the folder", len(old) + len(new) - len(both))
    return both


def _selected(rows: pd.DataFrame, selection: Selection, tally: Tally) -> pd.DataFrame:
    return selection.apply(pa.Table.from_pandas(rows, preserve_index=False), tally).to_pandas()
