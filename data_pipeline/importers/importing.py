"""Importing an outside format into a data folder."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias, get_args
from zoneinfo import available_timezones

import pandas as pd

from data_pipeline.base.messages import InputError, collected_notes, first_few, log, unknown
from data_pipeline.base.output import changing_folder
from data_pipeline.base.parameters import parameter
from data_pipeline.importers import database, edits, folder, log_events, sites, store
from data_pipeline.importers import table as any_table
from data_pipeline.importers.appending import Overlap
from data_pipeline.importers.formats import FORMATS, check_options
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.journal import COMMAND, Journal
from data_pipeline.importers.selection import Instant, Learners, RowFilters, instant, learner_list
from data_pipeline.importers.sources import is_export, likely_format, unpacked, wrong_source
from data_pipeline.importers.table import TableImport
from data_pipeline.tables import reading
from data_pipeline.tables.problems import last_open_day
from data_pipeline.tables.schema import CAPTIONS_FOLDER, TABLES, DateOrder

Place: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = Place | Iterable[Place] | pd.DataFrame


def import_data(
    format: str,
    source: Sources,
    out: Place,
    *,
    course: str | Iterable[str] = (),
    since: Instant | None = None,
    until: Instant | None = None,
    min_events: int = 0,
    exclude_users: Learners | None = None,
    append: bool = False,
    prefix: str = "",
    structure: Place | Iterable[Place] = (),
    dates: DateOrder | None = None,
    encoding: str | None = None,
    timezone: str | None = None,
    table: str | None = None,
    columns: Mapping[str, str] | None = None,
    query: str | None = None,
    split: str | None = None,
    overlap: Overlap | None = None,
    replace: bool = False,
    site: str | None = None,
) -> pd.DataFrame:
    """Import a platform's export, a public data set or any table into a data folder.

    Args:
        format: The source's format, such as "openedx", "moodle", "xapi", "store" or "table".
        source: Files, folders or archives. For "table", also a DataFrame or a database's URL.
            For "store", a server's store: its file or its URL.
        out: The data folder.
        course: Keep only these courses.
        since: Keep events from this day or time on.
        until: Keep events up to and on this day or time.
        min_events: Keep learners with at least this many views and answers.
        exclude_users: Learners to erase for good: their ids, or a file of them.
        append: Add to what the folder holds. Overlap counts once.
        prefix: Text to start this source's ids with, to keep them apart from other sources'.
        structure: For "openedx" and "moodle", course exports. One may also be the `source`.
        dates: The order of a date such as 01/02/2024.
        encoding: The encoding of text that is not Unicode.
        timezone: For "moodle" and "mooccubex", the zone of local times.
        table: For "table", which one it is, such as "views".
        columns: For "table", the source's header for each of our columns.
        query: For "table", the SQL that gives the rows of a database.
        split: For "table", the mark that joins several concepts in a cell, or "none".
        overlap: For "table", whether to "skip" or "keep" undated rows that equal earlier ones.
        replace: For "table", replace the one that the folder holds.
        site: For "openedx" and "moodle", the address that links begin with, such as
            "https://learn.example.org". The folder remembers it.

    Returns:
        What was read, skipped and written: outcome, what, count and first_at.
    """
    selection = RowFilters(
        courses=(course,) if isinstance(course, str) else tuple(map(str, course)),
        since=instant(since, "since", dates),
        until=instant(until, "until", dates, end=True),
    )
    exports, out = _paths(structure), Path(out)
    options = {
        "course": selection.courses,
        "since": since,
        "until": until,
        "structure": exports,
        "timezone": timezone,
        "table": table,
        "columns": columns,
        "query": query,
        "split": split,
        "overlap": overlap,
        "replace": replace,
        "site": site,
    }
    check_options(format, [option for option, value in options.items() if value])
    _check_values(timezone, prefix, overlap)
    site = sites.checked(site) if site else None
    if append and replace:
        raise InputError(
            f"{parameter('append')} and {parameter('replace')} contradict each other. Remove one."
        )
    excluded = learner_list(exclude_users, encoding)
    encoding = encoding or FORMATS[format].encoding
    update = folder.Update(append, replace, overlap, min_events, excluded)
    if format == "table":
        request = TableImport(_one_source(source, table), str(table), columns or {}, query, split)
        sources = request.files
        _check_sources(sources, out / f"{table}.csv")
    elif format == "store":
        request, location = None, _store_location(source)
        sources = database.file_of(location) if database.is_url(location) else [Path(location)]
    else:
        request, sources = None, _format_sources(source, format)
        _check_sources(sources, out)
    with _scratch_folder() as scratch, changing_folder(out, COMMAND, sources) as change:
        job = ImportJob(sources, out, scratch, selection, dates, encoding, timezone, exports)
        job.site = site
        with job.db:
            journal = Journal(change, job)
            added = journal.source(format, prefix, table)
            edits.take(job, journal)
            folder.check(journal, added, update)
            if format == "store":
                store.read(job, location)
            elif request is None:
                _read(job, format, append)
            else:
                any_table.read(job, request, min_events, is_whole=not append)
            folder.apply(job, journal, added, update)
    log.info("\n".join([job.summary.text(), "Next:", *_next_commands(out)]))
    return job.summary.frame()


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder. A message names a file in it as it was in its archive."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            yield Path(scratch)
        except InputError as error:
            named = re.sub(rf"{re.escape(scratch)}[/\\]\w+[/\\]", "", str(error))
            raise InputError(named) from error


def _check_values(timezone: str | None, prefix: str, overlap: str | None) -> None:
    if timezone is not None and timezone not in available_timezones():
        raise InputError(f'Unknown time zone "{timezone}". Name one like Europe/Berlin.')
    if prefix and not re.fullmatch(r"\w[\w.:/-]{0,39}", prefix):
        raise InputError(
            f'The prefix "{prefix}" is not up to 40 letters, digits and the marks _ . : / -. '
            "Write it like moodle:"
        )
    if overlap not in (None, *get_args(Overlap)):
        raise unknown("kind of overlap", str(overlap), get_args(Overlap))


def _one_source(source: Sources, table: str | None) -> Path | pd.DataFrame | str:
    given = [source] if isinstance(source, pd.DataFrame | str | os.PathLike) else list(source)
    if table is None or len(given) != 1:
        raise InputError(
            f"Give one file and say which table it is, as in {parameter('table', 'views')}."
        )
    [one] = given
    return one if isinstance(one, pd.DataFrame) or database.is_url(one) else Path(one)


def _store_location(source: Sources) -> str:
    given = [source] if isinstance(source, pd.DataFrame | str | os.PathLike) else list(source)
    if len(given) != 1 or isinstance(given[0], pd.DataFrame):
        raise InputError("Give one store: its file, or its URL.")
    return os.fspath(given[0])


def _format_sources(source: Sources, format: str) -> list[Path]:
    if not isinstance(source, pd.DataFrame):
        given = [source] if isinstance(source, str | os.PathLike) else list(source)
        if not given:
            raise InputError("There is no source. Name a file or a folder.")
        if not any(map(database.is_url, given)):
            return _paths(given)
    raise InputError(
        f'A {format} source is a path. For a DataFrame or a database, use the format "table".'
    )


def _check_sources(sources: list[Path], written: Path) -> None:
    if any(written.resolve() == source.resolve() for source in sources):
        raise InputError(f"{written} is an input, which is never changed. Choose another folder.")


def _read(job: ImportJob, format: str, append: bool) -> None:
    job.sources = [unpacked(path, job.scratch) for path in job.sources]
    job.structure = [unpacked(path, job.scratch) for path in job.structure]
    if export_file := FORMATS[format].export_file:
        exports = [path for path in job.sources if is_export(path, export_file, job.out)]
        job.sources = [path for path in job.sources if path not in exports]
        job.structure += exports
    if FORMATS[format].is_log:
        log_events.start(job)
    try:
        FORMATS[format].load().read(job)
    except MemoryError as error:
        remedy = "Import it in parts, or check that it is the right file."
        raise wrong_source(job, "does not fit in memory", remedy) from error
    except InputError as error:
        likely = likely_format(job.sources or job.structure, job.out)
        if likely is None or likely == format:
            raise
        raise InputError(f"{error} It looks like input for `ackrec import {likely}`.") from error
    selection = job.selection
    absent = [course for course in selection.courses if course not in selection.courses_seen]
    if absent and not append:  # one night may be quiet in a course
        present = first_few(sorted(selection.courses_seen), 10) or "none"
        raise wrong_source(job, f"has no course {first_few(absent)}", f"It has: {present}.")


def _next_commands(out: Path) -> list[str]:
    data, tables = shlex.quote(str(out)), reading.candidate_files(out)
    commands = [f"  ackrec inspect {data}"]
    if "transcripts" in tables or (out / CAPTIONS_FOLDER).is_dir():
        commands.append(f"  ackrec concepts {data}")
    if "views" in tables or "clicks" in tables:
        commands.append(f"  ackrec train {data} --out model.ackrec")
        if day := _last_open_day(tables.get("courses", [])):
            commands += [
                f"  ackrec recommend model.ackrec --as-of {day}",
                "Every course has closed, so lists are empty unless --as-of names an earlier day.",
            ]
    if "answers" in tables:
        commands.append(f"  ackrec kt train {data} --out tracer.ackrec")
    return commands


def _last_open_day(files: list[Path]) -> str | None:
    """The day before the last course closed, if all of them have."""
    with suppress(InputError), collected_notes():  # a user's own file is for `inspect` to judge
        for path in files[:1]:
            return last_open_day(reading.read_table(path, TABLES["courses"]))
    return None


def _paths(given: Place | Iterable[Place]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))
