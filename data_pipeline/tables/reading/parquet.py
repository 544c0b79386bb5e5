"""A Parquet file, or a folder of parts as Spark, DuckDB and Arrow write them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.memory import require_memory
from data_pipeline.base.messages import InputError
from data_pipeline.tables.reading.cells import Cells
from data_pipeline.tables.reading.expansion import check_parquet_expansion

_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"
# These keep replaced parts beside the present ones, and a log that tells them apart.
_VERSION_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")
_BYTES_PER_VALUE = 8
_BYTES_PER_DECODED_BYTE = 2


def holds_parts(folder: Path) -> bool:
    """Whether a folder has a Parquet file at any depth."""
    return any(path.suffix.lower() == ".parquet" for path in parts_of(folder))


def parquet_cells(source: Path) -> Iterator[Cells]:
    """The cells of a file, or of each part in a folder."""
    if any(any(source.glob(name)) for name in _VERSION_LOGS):
        raise InputError(
            f"{source} is a Delta, Hudi or Iceberg table, whose parts include replaced rows. "
            "Export its present rows as plain Parquet."
        )
    parts = parts_of(source) if source.is_dir() else [source]
    if not parts or not parts[0].is_file():
        raise InputError(f"{source} is not a file or a folder of Parquet files. Check the name.")
    size = _DecodedSize(source, sum(part.stat().st_size for part in parts))
    for part in parts:
        try:
            table = _read(part, size)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{part} is damaged or is not Parquet. Write it again, or remove it."
            ) from error
        for name, value in _partition(part.relative_to(source)):
            if name not in table.column_names:
                size.add(len(table) * (_BYTES_PER_VALUE + len(value)))
                table = table.append_column(name, pa.repeat(value, len(table)))
        yield _cells(part, table)


class _DecodedSize:
    """The bytes that a table takes once decoded, added up before they are allocated."""

    def __init__(self, source: Path, packed: int) -> None:
        self.source, self.packed, self.total = source, packed, 0

    def add(self, size: int) -> None:
        self.total += size
        check_parquet_expansion(self.source, self.packed, self.total)
        remedy = "Keep fewer rows or columns in it."
        require_memory(_BYTES_PER_DECODED_BYTE * size, f"Reading {self.source}", remedy)


def _read(path: Path, size: _DecodedSize) -> pa.Table:
    """The file's table. Repeated text stays in a dictionary until it has been measured."""
    from pyarrow import parquet

    with path.open("rb") as file:
        metadata = parquet.read_metadata(file)
        declared, repeated, prefixed = 0, set(), set()
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for at in range(group.num_columns):
                chunk, width = group.column(at), metadata.schema.column(at).length
                declared += chunk.total_uncompressed_size
                declared += chunk.num_values * max(width, _BYTES_PER_VALUE)
                if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
                    prefixed.add(chunk.path_in_schema)  # which Arrow cannot read as a dictionary
                elif chunk.physical_type == "BYTE_ARRAY":
                    repeated.add(chunk.path_in_schema)
        size.add(declared)
        reader = parquet.ParquetFile(file, metadata=metadata, read_dictionary=repeated - prefixed)
        batches = []
        for batch in reader.iter_batches(8_192 if prefixed else 1_000_000, use_threads=False):
            texts = [batch[name].nbytes for name in prefixed.intersection(batch.schema.names)]
            size.add(sum(texts))
            batches.append(batch)
        size.add(sum(_text_size(column) for batch in batches for column in batch.columns))
        return pa.Table.from_batches(batches) if batches else reader.schema_arrow.empty_table()


def _text_size(column: pa.Array) -> int:
    """The bytes of text that a dictionary's rows stand for."""
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return 0
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py()


def _cells(path: Path, table: pa.Table) -> Cells:
    kept = [
        at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")
    ]
    table, count = table.select(kept), len(table)
    return Cells.tidy(str(path), table.column_names, table.columns, lambda: np.arange(count) + 1)


def parts_of(folder: Path) -> list[Path]:
    """The files but for a writer's own, such as _SUCCESS. Part 10 comes after part 9."""

    def is_part(path: Path) -> bool:
        names = path.relative_to(folder).parts
        return path.is_file() and not any(name[0] in "._" and "=" not in name for name in names)

    # A link may lead to a part's folder, or back to one that was listed.
    found: dict[Path, Path] = {}
    for place, _, names in os.walk(folder, followlinks=True):
        for name in names:
            found.setdefault(Path(place, name).resolve(), Path(place, name))
    return sorted(
        filter(is_part, found.values()),
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()),
    )


def _partition(part: Path) -> Iterator[tuple[str, str]]:
    """The columns that folders such as `course_id=007` give. Their values stay text."""
    for folder in part.parent.parts:
        name, equals, value = folder.partition("=")
        if equals:
            yield unquote(name), "" if value == _NO_PARTITION_VALUE else unquote(value)
