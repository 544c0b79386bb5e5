"""Which files of a data folder hold which tables."""

from collections.abc import Collection
from pathlib import Path

from data_pipeline.base.messages import InputError
from data_pipeline.tables.reading.cells import header_key
from data_pipeline.tables.reading.parquet import holds_parts
from data_pipeline.tables.schema import TABLE_SUFFIXES, TABLES


def table_of(path: Path) -> str | None:
    """The table that a file or a folder of Parquet parts is named for, in any letter case."""
    stem, dot, suffix = path.name.lower().partition(".")
    suffixes = ("", ".parquet") if path.is_dir() else TABLE_SUFFIXES
    is_table = stem[:1].isalpha() and dot + suffix in suffixes
    return next(
        (name for name in TABLES if is_table and header_key(name) == header_key(stem)), None
    )


def candidate_files(folder: Path) -> dict[str, list[Path]]:
    """Every file, or folder of Parquet parts, named for each table."""
    found: dict[str, list[Path]] = {name: [] for name in TABLES}
    for path in sorted(folder.iterdir()):
        if (name := table_of(path)) and (path.is_file() or holds_parts(path)):
            found[name].append(path)
    return {name: paths for name, paths in found.items() if paths}


def table_files(folder: Path, unread: Collection[str] = ()) -> dict[str, Path]:
    """The file that holds each table of a data folder, other than the `unread` tables."""
    found = {name: paths for name, paths in candidate_files(folder).items() if name not in unread}
    for name, paths in found.items():
        if len(paths) > 1:
            raise InputError(
                f"{folder} has {len(paths)} files for the table {name}: "
                f"{', '.join(path.name for path in paths)}. Keep one."
            )
    return {name: paths[0] for name, paths in found.items()}
