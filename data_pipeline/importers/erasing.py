"""Removing excluded learners from every source and table of a data folder."""

import codecs
import gzip
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from data_pipeline.base.messages import InputError, counted, warn
from data_pipeline.base.output import FolderChange
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.journal import PUBLISHED, ImportSource, Journal
from data_pipeline.tables import reading
from data_pipeline.tables.exclusions import Exclusions
from data_pipeline.tables.learner_ids import address_hash, is_address, sha1
from data_pipeline.tables.reading.parquet import parts_of
from data_pipeline.tables.schema import CLASS_TABLES, TABLES

EXCLUDED = "learner is excluded"
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def folder_ids(listed: Sequence[str], prefix: str) -> list[str]:
    """The ids under which a folder may hold the learners that one source's list names."""
    ids = []
    for one in listed:
        if is_address(one):
            ids += [address_hash(one), address_hash(one, keep_case=True)]
            continue
        ids.append(prefix + one)
        if prefix and one.startswith(prefix):
            ids.append(one)
        if "://" in one:  # an OpenID
            ids.append(sha1(one))
    return ids


def erase_from_sources(
    job: ImportJob,
    journal: Journal,
    current: ImportSource,
    exclusions: Exclusions,
    aliases: Mapping[str, str],
) -> None:
    """Erase from the rows just read, and from the journal."""
    incoming = [n for n in job.present(["events", *PUBLISHED]) if "user_id" in job.columns(n)]
    stored = [
        (source, name, str(path))
        for source in journal.sources
        for name, path in journal.files(source).items()
        if "user_id" in parquet.read_schema(path).names
    ]
    held = {one for name in incoming for one in _learners(job, current, name)}
    for source, _, path in stored:
        held.update(_learners(job, source, "read_parquet($2)", path))
    erased = exclusions.among(held, {**_accounts(job, current, aliases), **aliases})
    erased |= _accounts_with_excluded_names(job, current, exclusions)
    exclusions.add(erased, found=True)
    job.store("erased", pa.table({"user_id": pa.array(list(erased), pa.string())}))
    is_erased = "coalesce($1 || user_id IN (FROM erased), false)"
    for name in incoming:
        count = job.value(f"DELETE FROM {name} WHERE {is_erased}", current.prefix)
        job.summary.skip(EXCLUDED, count if name != "indicators" else 0)
    for source, name, path in stored:
        rows = "FROM read_parquet($2) WHERE"
        if count := job.value(f"SELECT count(*) {rows} {is_erased}", source.prefix, path):
            journal.save(source, name, f"{rows} NOT {is_erased}", source.prefix, path)
            job.summary.skip(EXCLUDED, count if source is not current and name in TABLES else 0)


def erase_from_users_files(
    job: ImportJob,
    change: FolderChange,
    files: Mapping[str, Path],
    exclusions: Exclusions,
    aliases: Mapping[str, str],
) -> None:
    """Stage the user's own tables without excluded learners' rows, and otherwise unchanged."""
    for name, path in files.items():
        for problem in erase_from_table(job, change, name, path, exclusions, aliases).problems:
            warn(problem)


class Erased(NamedTuple):
    """How many rows were erased, and what the user has to erase by hand."""

    rows: int
    problems: list[str]


def erase_from_table(
    job: ImportJob,
    change: FolderChange,
    name: str,
    path: Path,
    exclusions: Exclusions,
    aliases: Mapping[str, str],
) -> Erased:
    """Stage a table's file, or its Parquet parts, without excluded learners' rows."""
    if name in TABLES and "user_id" not in TABLES[name].ids:
        return Erased(0, [])
    try:
        columns = TABLES[name].columns if name in TABLES else ["user_id"]
        cells = reading.read_cells(path, columns, job.encoding)
        if name in CLASS_TABLES and not cells.find("user_id"):  # an unrelated file
            return Erased(0, [])
        [column] = cells.require("user_id")
    except InputError as error:
        raise InputError(f"{error} Until then, excluded learners cannot be erased.") from error
    learners = cells.text(column)
    erased = exclusions.among(pc.unique(learners).to_pylist(), aliases)
    is_erased = np.asarray(pc.is_in(learners, pa.array(list(erased), pa.string())))
    if not is_erased.any():
        return Erased(0, [])
    exclusions.add(erased, found=True)
    count, rows = int(is_erased.sum()), counted(int(is_erased.sum()), "row")
    if path.is_dir() and all(column in parquet.read_schema(part).names for part in parts_of(path)):
        for part in parts_of(path):
            erase_from_table(job, change, name, part, exclusions, aliases)
        return Erased(count, [])
    file = path.relative_to(change.folder).as_posix()
    (change.staged / file).parent.mkdir(parents=True, exist_ok=True)
    if not _copy_without(path, change.staged / file, cells.lines, is_erased):
        problem = (
            f"{path} has {rows} of excluded learners ({cells.rows(np.flatnonzero(is_erased))}) "
            "and cannot be rewritten. Every command leaves them out; delete them there too."
        )
        return Erased(0, [problem])
    change.replaced.add(file)
    if file not in change.unedited:
        change.unrecorded.add(file)
        warn(f"Removed {rows} of excluded learners from {path}.")
    return Erased(count, [])


def _accounts(job: ImportJob, source: ImportSource, aliases: Mapping[str, str]) -> dict[str, str]:
    """The learner of each `SITE|ID`, which is the id's form beside another site's statements."""
    if not job.has("events"):
        return {}
    accounts = job.db.execute(
        "SELECT DISTINCT $1 || site || '|' || user_id, $1 || user_id FROM events "
        "WHERE site NOTNULL AND NOT contains(user_id, '|')",
        [source.prefix],
    )
    return {account: aliases.get(user_id, user_id) for account, user_id in accounts.fetchall()}


def _accounts_with_excluded_names(
    job: ImportJob, source: ImportSource, exclusions: Exclusions
) -> set[str]:
    """The accounts whose site is not yet known as a platform, and that may be an excluded id."""
    if not job.has("events"):
        return set()
    query = "SELECT DISTINCT user_id FROM events WHERE site IS NULL AND contains(user_id, '|')"
    accounts = [account for (account,) in job.db.execute(query).fetchall()]
    return {
        source.prefix + account
        for account in accounts
        if exclusions.among([source.prefix + account.partition("|")[2]], {})
    }


def _learners(job: ImportJob, source: ImportSource, rows: str, *parameters: str) -> list[str]:
    query = f"SELECT $1 || user_id FROM (SELECT DISTINCT user_id FROM {rows}) WHERE user_id NOTNULL"
    return [one for (one,) in job.db.execute(query, [source.prefix, *parameters]).fetchall()]


def _copy_without(path: Path, staged: Path, starts: np.ndarray, is_erased: np.ndarray) -> bool:
    """Copy a file less the marked rows, given the line that each row starts on, if it can be."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix == ".xlsx":
        return False
    if suffix == ".parquet":
        rows = parquet.read_table(path)
        gone = np.isin(np.arange(len(rows)) + 1, starts[is_erased])
        parquet.write_table(_without_unused_categories(rows.filter(~gone)), staged)
        return True
    content = gzip.decompress(path.read_bytes()) if suffix == ".gz" else path.read_bytes()
    # The lines of UTF-16 are not those of its bytes.
    if wide := _UTF_16.get(content[:2]):
        content = content.decode(wide).encode()
    if b"\0" in content:
        return False
    lines = content.splitlines(keepends=True)
    row_of_line = np.searchsorted(starts, np.arange(len(lines)) + 1, side="right") - 1
    gone = (row_of_line >= 0) & is_erased[row_of_line]
    content = b"".join(line for line, is_gone in zip(lines, gone, strict=True) if not is_gone)
    if wide:
        content = content.decode().encode(wide)
    staged.write_bytes(gzip.compress(content) if suffix == ".gz" else content)
    return True


def _without_unused_categories(rows: pa.Table) -> pa.Table:
    """A column of categories is written with all of them, even those that no row has."""
    for at, field in enumerate(rows.schema):
        if pa.types.is_dictionary(field.type):
            used = rows.column(at).to_pandas().cat.remove_unused_categories()
            rows = rows.set_column(at, field, pa.array(used).cast(field.type))
    return rows
