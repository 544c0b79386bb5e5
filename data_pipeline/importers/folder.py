"""How an import changes a data folder: one source's rows change, and all sources are merged."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from data_pipeline.base.messages import InputError, first_few, log, warn
from data_pipeline.base.output import holds_files
from data_pipeline.base.parameters import parameter
from data_pipeline.importers import (
    appending,
    erasing,
    finishing,
    log_events,
    merging,
    stand_in_concepts,
    users_files,
)
from data_pipeline.importers.formats import FORMATS
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.journal import PUBLISHED, ImportSource, Journal
from data_pipeline.importers.sources import wrong_source
from data_pipeline.tables import exclusions, reading
from data_pipeline.tables.exclusions import Exclusions
from data_pipeline.tables.learner_ids import address_hash, is_address, resolve_aliases
from data_pipeline.tables.schema import CONCEPT_TABLES, CONCEPTS_RECORD, TABLES

_OF_LEARNERS = [name for name in PUBLISHED if name not in TABLES or "user_id" in TABLES[name].ids]
_TABLE_OF_EVENT = {
    "view": "views",
    "click": "clicks",
    "answer": "answers",
    "enrolment": "enrollments",
}


@dataclass(frozen=True)
class Update:
    """What the user asked of the folder, besides what to read."""

    append: bool = False
    replace: bool = False
    overlap: appending.Overlap | None = None
    min_events: int = 0
    excluded: Sequence[str] = ()


def check(journal: Journal, source: ImportSource, update: Update) -> None:
    """Refuse a folder that the import may not change, before its source is read."""
    change = journal.change
    if update.append or source.table or not holds_files(change.folder):
        return
    if not journal.files(source):
        raise InputError(
            f"{change.folder} holds files that {source} did not write. "
            f"Add {parameter('append', True)} to add to them, or choose a new or empty folder."
        )
    files = [f"{name}.csv" for name in source.tables if name not in _from_text(change.folder)]
    if edited := [f for f in files if f not in change.unedited and (change.folder / f).exists()]:
        raise InputError(
            f"{change.folder}: {first_few(edited)} changed after {source} wrote it, and would be "
            f"lost. Add {parameter('append', True)} to keep it, move it away, or choose another "
            "folder."
        )
    if source.appended and not source.is_log:
        raise InputError(
            f"{change.folder} was built by appending, and this import would drop what was added. "
            f"Add {parameter('append', True)}, or choose another folder."
        )


def apply(job: ImportJob, journal: Journal, source: ImportSource, update: Update) -> None:
    """Stage the folder's journal and tables, with the rows that `job` has read for `source`."""
    change, is_new = journal.change, not journal.files(source)
    _check_prefix(job, source)
    users_files.forget_removed(journal)
    theirs = users_files.find(change)
    _make_room(job, journal, source, update, theirs)
    changed = {*source.tables, *(name for name in TABLES if f"{name}.csv" in change.replaced)}
    _join_earlier(job, journal, source, update)
    _save_aliases(job, journal, source)
    aliases = folder_aliases(job, journal, theirs)
    _erase(job, journal, source, update.excluded, aliases, theirs)
    if source.is_log:
        _derive(job, journal, source, update)
        if is_new:
            merging.warn_of_shared_ids(job, journal, source)
    _save(job, journal, source, update)
    changed.update(source.tables, stand_in_concepts.WRITTEN if source.is_log else ())
    if job.summary.skipped[erasing.EXCLUDED] or job.address_cases or "user_aliases" in changed:
        changed.update(_OF_LEARNERS)
    changed.update(name for name in PUBLISHED if not (change.folder / f"{name}.csv").exists())
    if "indicators.csv" not in change.unedited and (change.folder / "indicators.csv").exists():
        theirs["indicators"] = change.folder / "indicators.csv"
    if from_text := _from_text(change.folder):
        log.info(
            "The concepts and tags of `ackrec concepts` stay. Until it is run again, each new "
            "video or question stands for a concept of its own."
        )
    for name in (theirs.keys() & set(source.tables)).difference(from_text):
        warn(f"{theirs[name]} is yours, so it stays in place of the source's {name}.")
    stored = {name for one in journal.sources for name in one.tables}
    names = [name for name in PUBLISHED if name in (changed & stored) - theirs.keys()]
    given = merging.write_tables(job, journal, source, aliases, names)
    _check_result(job, journal, source, update, given)
    change.kept |= {f"{name}.csv" for name in PUBLISHED if name not in changed.union(theirs)}
    change.kept |= {f"{name}.csv" for name in theirs} - change.unedited
    journal.close()
    tables = [change.folder / f"{name}.csv" for name in _OF_LEARNERS]
    change.inputs += tables


def _from_text(folder: Path) -> tuple[str, ...]:
    """The tables that `ackrec concepts` looks after, if it has been run in the folder."""
    return CONCEPT_TABLES if (folder / CONCEPTS_RECORD).exists() else ()


def _make_room(
    job: ImportJob, journal: Journal, source: ImportSource, update: Update, theirs: dict[str, Path]
) -> None:
    """Settle what becomes of the user's files and other sources' rows in the tables to fill."""
    if not source.table:
        filled = [name for name in job.filled(TABLES) if TABLES[name].holds_events]
        if source.is_log:
            kinds = job.db.execute("SELECT DISTINCT kind FROM events").fetchall()
            filled = [_TABLE_OF_EVENT[kind] for (kind,) in kinds if kind in _TABLE_OF_EVENT]
        filled += [n for n in source.tables if n in TABLES and TABLES[n].holds_events]
        users_files.adopt(job, journal, theirs, dict.fromkeys(filled))
    elif update.append:
        users_files.adopt(job, journal, theirs, [source.table])
    else:
        if (path := theirs.pop(source.table, None)) is not None:
            if path.name != f"{source.table}.csv":
                raise InputError(f"{path} already holds {source.table}. Move it away first.")
            journal.change.replaced.add(path.name)
        exporters = users_files.exporters(journal, source.table)
        source.replaces = bool(exporters) or not TABLES[source.table].holds_events


def _check_prefix(job: ImportJob, source: ImportSource) -> None:
    """Refuse to add a prefix to a table whose ids were copied from the folder."""
    if source.table and source.prefix:
        column = TABLES[source.table].ids[0]
        if job.value(f"SELECT bool_and({column} ^@ ?) FROM {source.table}", source.prefix):
            raise InputError(
                f'Every {column} already begins with "{source.prefix}". Leave '
                f"{parameter('prefix')} out, or choose another."
            )


def _join_earlier(job: ImportJob, journal: Journal, source: ImportSource, update: Update) -> None:
    files = journal.files(source)
    if source.is_log:
        source.site = job.site = job.site or source.site
        if update.append:
            log_events.add_earlier(job, files)
        if normalise := getattr(FORMATS[source.format].load(), "normalise", None):
            normalise(job)
        return
    finishing.settle_times(job)
    digest = appending.batch_digest(job, TABLES[source.table]) if source.table else None
    if update.append:
        appending.add_earlier(job, source, files, update.overlap)
    earlier = source.batches if update.append else []
    source.batches = [*earlier, digest] if digest and digest not in earlier else earlier


def _save_aliases(job: ImportJob, journal: Journal, current: ImportSource) -> None:
    if job.address_cases:
        cases = job.address_cases
        job.store("cases", pa.table({"alias": list(cases), "user_id": list(cases.values())}))
        if earlier := journal.files(current).get("address_cases"):
            job.value("INSERT INTO cases BY NAME FROM read_parquet(?)", str(earlier))
        journal.save(current, "address_cases", "SELECT DISTINCT * FROM cases ORDER BY ALL")
    if job.has("user_aliases"):
        journal.save(current, "user_aliases", "FROM user_aliases")


def folder_aliases(job: ImportJob, journal: Journal, theirs: dict[str, Path]) -> dict[str, str]:
    """Each alias in the folder with its learner, as the folder's ids."""
    stored = ["address_cases"] if "user_aliases" in theirs else ["address_cases", "user_aliases"]
    pairs = [
        (source.prefix + row["alias"], source.prefix + row["user_id"])
        for source in journal.sources
        for name, path in journal.files(source).items()
        if name in stored
        for row in parquet.read_table(path).to_pylist()
    ]
    if path := theirs.get("user_aliases"):
        rows = reading.read_table(path, TABLES["user_aliases"], encoding=job.encoding)
        hashed = rows.astype("str").map(lambda one: address_hash(one) if is_address(one) else one)
        pairs += zip(hashed["alias"], hashed["user_id"], strict=True)
    return resolve_aliases(pairs, str(path or "user_aliases"))


def _erase(
    job: ImportJob,
    journal: Journal,
    source: ImportSource,
    listed: Sequence[str],
    aliases: dict[str, str],
    theirs: dict[str, Path],
) -> None:
    excluded = Exclusions.load(job.out)
    excluded.add(erasing.folder_ids(listed, source.prefix))
    if not excluded:
        return
    erasing.erase_from_sources(job, journal, source, excluded, aliases)
    erasing.erase_from_users_files(job, journal.change, theirs, excluded, aliases)
    absent = [
        one for one in listed if not excluded.any_found(erasing.folder_ids([one], source.prefix))
    ]
    if absent:
        who = (
            "Nobody in {} was found"
            if len(absent) == len(listed)
            else "Some in {} were never found"
        )
        warn(
            f"{who.format(parameter('exclude_users'))}: {len(absent):,} of {len(listed):,} "
            f"({first_few(absent)}). It takes user_id values, with no names or remarks."
        )
    excluded.save(journal.change.staged)
    journal.change.replaced.add(exclusions.FILE)


def _derive(job: ImportJob, journal: Journal, source: ImportSource, update: Update) -> None:
    log_events.merge_repeats(job)
    earlier = journal.files(source).get("events")
    if not update.append:
        log_events.check_same_kind(job, journal.files(source))
    if earlier and source.appended and not update.append:
        log_events.check_none_dropped(job, earlier)
    journal.drop(source, log_events.STORED)
    for name in job.present(log_events.STORED):
        journal.save(source, name, f"FROM {name}")
    FORMATS[source.format].load().derive(job)
    finishing.settle_times(job)


def _save(job: ImportJob, journal: Journal, source: ImportSource, update: Update) -> None:
    if not source.table:
        finishing.settle_positions(job)
    journal.drop(source, PUBLISHED)
    source.tables, source.min_events, source.appended = [], update.min_events, update.append
    for name in job.filled(PUBLISHED):
        journal.save(source, name, f"FROM {name}")


def _check_result(
    job: ImportJob, journal: Journal, source: ImportSource, update: Update, given: set[str]
) -> None:
    """Refuse an import that gives nothing, or that would replace a table unasked."""
    wanted = [source.table] if source.table else [*merging.ACTIVITY, "enrollments"]
    if not source.table and not job.sources:  # only course exports
        wanted = ["courses"]
    skipped = job.summary.skipped
    # The journal keeps those who may qualify on a later night, and an erasure must not fail.
    # A store may have had a quiet day.
    is_remembered = update.append and (
        skipped[merging.TOO_QUIET] or skipped[erasing.EXCLUDED] or source.format == "store"
    )
    if not is_remembered and given.isdisjoint(wanted):
        reasons = "; ".join(f"{why} ({count:,})" for why, count in skipped.items() if count)
        what = "row" if source.table else "view, answer or enrolment"
        what = "resource or question" if wanted == ["courses"] else what
        remedy = f"Skipped: {reasons or 'nothing'}. Check the source and the options."
        raise wrong_source(job, f"gives no {what}", remedy)
    if source.table and not (update.append or update.replace):
        old, new = (at / f"{source.table}.csv" for at in (job.out, journal.change.staged))
        if old.exists() and not filecmp.cmp(old, new, shallow=False):
            raise InputError(
                f"{old} exists. Add {parameter('append', True)} to add to it, or "
                f"{parameter('replace', True)}."
            )
