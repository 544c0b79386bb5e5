"""Tables as CSV, JSON Lines or Parquet files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from data_pipeline.base.messages import InputError
from data_pipeline.base.output import check_file, whole_file
from data_pipeline.tables.formulas import escape_formulas
from data_pipeline.tables.schema import CLASS_TABLES, TABLE_SUFFIXES, TABLES, VECTORS_FILE

if TYPE_CHECKING:
    import duckdb

_DATA_FILES = {name + suffix for name in TABLES for suffix in TABLE_SUFFIXES} | {VECTORS_FILE}
_FORMATS = {".csv": "csv", ".jsonl": "json", ".parquet": "parquet"}
_SOURCES = "ackrec_sources"


def database() -> "duckdb.DuckDBPyConnection":
    """An in-memory DuckDB that never downloads an extension."""
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    return connection


def made_from(frame: pd.DataFrame, *sources: Path) -> pd.DataFrame:
    """Note a result's sources in its `attrs`, which pandas keeps through most operations."""
    if sources:
        frame.attrs[_SOURCES] = [str(source.absolute()) for source in sources]
    return frame


def sources_of(frame: pd.DataFrame) -> tuple[Path, ...]:
    """What `made_from` noted."""
    return tuple(map(Path, frame.attrs.get(_SOURCES, ())))


def check_result_file(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a result file's name, before the work that would fill it."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: the extension sets the format. Use {', '.join(_FORMATS)}.")
    check_file(path, inputs)
    name = path.name.lower()
    # On its own, a file such as learners.csv is more likely an earlier result.
    is_table = path.exists() and path.stem.lower() not in CLASS_TABLES
    if name in _DATA_FILES and (
        is_table or any((path.parent / other).exists() for other in _DATA_FILES - {name})
    ):
        raise InputError(f"{path} has the name of a data table. Write to another file.")


def write_result(
    frame: pd.DataFrame, path: str | os.PathLike[str], inputs: Iterable[Path] = ()
) -> None:
    """Write a result in the format of its extension. In CSV, formulas are escaped.

    A new file is no more open than `inputs`, or than the files that ackrec made the frame from.
    """
    path, inputs = Path(path), [*map(Path, inputs), *sources_of(frame)]
    check_result_file(path, inputs)
    form = _FORMATS[path.suffix.lower()]
    with whole_file(path, inputs) as staged:
        _copy(escape_formulas(frame) if form == "csv" else frame, staged, form)


def write_tables(
    tables: Mapping[str, pd.DataFrame], folder: Path, concept_vectors: pd.DataFrame | None = None
) -> None:
    """Write a data folder's files, exactly, into a folder from `whole_folder`."""
    folder.mkdir(exist_ok=True)
    for name, frame in tables.items():
        write_csv(frame, folder / f"{name}.csv")
    if concept_vectors is not None:
        lines = ["{} {}".format(*concept_vectors.shape)]
        for concept_id, row in zip(concept_vectors.index, concept_vectors.to_numpy(), strict=True):
            lines.append(" ".join([concept_id, *map(str, row)]))
        (folder / VECTORS_FILE).write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_csv(frame: pd.DataFrame, staged: Path) -> None:
    """Write one table of a data folder, exactly."""
    _copy(frame, staged, "csv")


def _copy(frame: pd.DataFrame, path: Path, form: str) -> None:
    import duckdb

    with database() as connection:
        connection.register("result", pa.Table.from_pandas(frame, preserve_index=False))
        try:
            connection.execute(f"COPY result TO ? (FORMAT {form})", [str(path.resolve())])
        except duckdb.IOException as error:
            raise OSError(str(error)) from error
