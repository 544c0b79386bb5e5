"""The tables of a data folder, merged from the rows of all its sources."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from data_pipeline.base.messages import counted, first_few, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.importers import edits, joining, stand_in_concepts
from data_pipeline.importers.finishing import UNORDERED
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.journal import PUBLISHED, ImportSource, Journal
from data_pipeline.tables.schema import CATALOGUE_COLUMNS, KIND_OF_COLUMN, TABLES, Table

ACTIVITY = ("views", "clicks", "answers")
TOO_QUIET = "learner has fewer than --min-events"
SHARED = "another source has the same event"


def write_tables(
    job: ImportJob,
    journal: Journal,
    current: ImportSource,
    aliases: Mapping[str, str],
    names: Sequence[str],
) -> set[str]:
    """Stage the named tables, and return those that `current` has rows for.

    The rows of `current` are in the database, and those of the other sources in the journal.
    """
    pairs = {"alias": list(aliases), "learner": list(aliases.values())}
    job.store("aliases", pa.table({k: pa.array(v, pa.string()) for k, v in pairs.items()}))
    for name in job.present(PUBLISHED):
        job.db.execute(f"ALTER TABLE {name} RENAME TO {current.part(name)}")
    needs_stand_ins = any(source.is_log for source in journal.sources) and any(
        name in stand_in_concepts.WRITTEN for name in names
    )
    for source in journal.sources:
        _prepare(job, journal, source, source is current, PUBLISHED if needs_stand_ins else names)
    given = {name for name in names if job.size(current.part(name))}
    if needs_stand_ins:
        stand_in_concepts.add(job, journal.sources)
    for name in names:
        sources = _contributors(job, journal, name)
        if name in given and current not in sources:
            warn(f"{name}.csv is from `import table`, so it stays in place of the source's.")
        if sources:
            rows = edits.applied(job, journal, name, _merged(job, name, sources))
            if count := job.copy(rows, journal.change.staged / f"{name}.csv", "csv"):
                job.summary.wrote[f"{name}.csv"] = count
    return given


def warn_of_shared_ids(job: ImportJob, journal: Journal, new: ImportSource) -> None:
    """Say so when the logs of a second platform have learners' ids that the first has too."""
    for other in journal.sources:
        is_other_platform = {other.format, new.format} == {"openedx", "moodle"}
        if not is_other_platform or other.prefix != new.prefix:
            continue
        if (events := journal.files(other).get("events")) is None:
            continue
        query = (
            "SELECT user_id FROM events INTERSECT SELECT user_id FROM read_parquet(?) ORDER BY 1"
        )
        if shared := [one for (one,) in job.db.execute(query, [str(events)]).fetchall()]:
            warn(
                f"{other} has {counted(len(shared), 'learner')} with the same id "
                f"({first_few(shared)}), taken for the same people. If they are not, import into "
                f"a new folder, with {parameter('prefix', new.format + ':')} for this source."
            )


def _prepare(
    job: ImportJob, journal: Journal, source: ImportSource, is_current: bool, names: Sequence[str]
) -> None:
    """Give a source's rows the folder's ids, and apply its `--min-events`."""
    if set(source.tables).isdisjoint(names):
        return
    needed = PUBLISHED if source.min_events else names
    files = {name: path for name, path in journal.files(source).items() if name in needed}
    for name, path in files.items():
        part = source.part(name)
        if not is_current:
            job.value(f"CREATE TABLE {part} AS FROM read_parquet(?)", str(path))
        columns = job.columns(part)
        if source.prefix:
            ids = [column for column in columns if column in KIND_OF_COLUMN or column == "alias"]
            changes = ", ".join(f"{column} = $1 || {column}" for column in ids)
            job.value(f"UPDATE {part} SET {changes}", source.prefix)
        if job.size("aliases") and "user_id" in columns and name != "user_aliases":
            job.db.execute(
                f"UPDATE {part} SET user_id = learner FROM aliases WHERE user_id = aliases.alias"
            )
    if source.min_events:
        _drop_quiet_learners(job, source, list(files), is_current)


def _drop_quiet_learners(
    job: ImportJob, source: ImportSource, names: list[str], counts: bool
) -> None:
    activity = [name for name in names if name in ACTIVITY or source.table]
    rows = [f"SELECT user_id FROM {source.part(name)}" for name in activity]
    job.db.execute(
        "CREATE OR REPLACE TABLE active AS SELECT user_id FROM ("
        + " UNION ALL ".join([*rows, "SELECT '' AS user_id WHERE false"])
        + f") GROUP BY user_id HAVING count(*) >= {int(source.min_events)}"
    )
    for name in names:
        if "user_id" in job.columns(part := source.part(name)):
            gone = job.value(f"DELETE FROM {part} WHERE user_id NOT IN (FROM active)")
            if counts and (source.table or (name in TABLES and TABLES[name].holds_events)):
                job.summary.skip(TOO_QUIET, gone)


def _contributors(job: ImportJob, journal: Journal, name: str) -> list[ImportSource]:
    """The sources that give a table rows, the user's own tables first."""
    sources = [source for source in journal.sources if job.size(source.part(name))]
    replaced = {source.prefix for source in sources if source.replaces}
    holds_events = name in TABLES and TABLES[name].holds_events
    return sorted(
        (
            source
            for source in sources
            if source.table or source.prefix not in replaced or (holds_events and source.is_log)
        ),
        key=lambda source: (not source.table, source.format, source.prefix),
    )


def _merged(job: ImportJob, name: str, sources: list[ImportSource]) -> str:
    """A query for the table's rows."""
    parts = [source.part(name) for source in sources]
    if name in TABLES and TABLES[name].holds_events:
        if name == "enrollments":
            _undate_beside_undated(job, parts)
        joining.check_clocks(job, TABLES[name], dict(zip(parts, map(str, sources), strict=True)))
        return _merged_events(job, TABLES[name], parts)
    if name == "course_videos" and len(parts) > 1:
        _align_positions(job, parts)
    if name == "transcripts":
        return _merged_transcripts(job, parts)
    first, *others = parts
    for other in others:
        joining.concatenate(job, first, other, first)
    return _distinct_rows(job, TABLES[name], first) if name in TABLES else f"FROM {first}"


def _undate_beside_undated(job: ImportJob, parts: list[str]) -> None:
    """Let dated enrolments join undated ones, whose order means nothing."""
    clocks = {part: joining.clock_of(job, part) for part in parts}
    if set(clocks.values()) == {"timestamp", None}:
        warn("Some sources' enrollments have no times, so the table is undated.")
        for part in filter(clocks.get, parts):
            job.db.execute(f"ALTER TABLE {part} DROP timestamp")


def _merged_transcripts(job: ImportJob, parts: list[str]) -> str:
    """All of each resource's rows, in order, from the first source that has any."""
    first, *others = parts
    for other in others:
        job.db.execute(f"DELETE FROM {other} WHERE video_id IN (SELECT video_id FROM {first})")
        joining.concatenate(job, first, other, first)
    has_starts = "start" in job.columns(first) and job.value(f"SELECT count(start) FROM {first}")
    return f"SELECT video_id, text{', start' if has_starts else ''} FROM {first} ORDER BY rowid"


def _merged_events(job: ImportJob, table: Table, parts: list[str]) -> str:
    is_dated = joining.clock_of(job, parts[0]) == "timestamp"
    # Moodle's log counts minutes, and its xAPI statements seconds. The finer time is kept.
    in_minutes = {part: is_dated and len(parts) > 1 and _in_minutes(job, part) for part in parts}
    first, *others = sorted(parts, key=in_minutes.__getitem__)
    for other in others:
        key = [*table.ids, *table.required]
        if is_dated and table.name != "enrollments":
            key.append(f"date_trunc('{'minute' if in_minutes[other] else 'second'}', timestamp)")
        elif "order" in job.columns(other):
            key.append('"order"')
        if "left" in job.columns(other):
            _share_withdrawals(job, first, other, is_dated)
        job.summary.skip(SHARED, joining.drop_repeats(job, other, first, key))
        joining.concatenate(job, first, other, first)
    held = job.columns(first)
    for column in {"credit", "left"}.intersection(held):
        if not job.value(f'SELECT count("{column}") FROM {first}'):
            held.remove(column)
    columns = [
        "coalesce(credit, correct) AS credit" if column == "credit" else f'"{column}"'
        for column in table.columns
        if column in held
    ]
    order = " ORDER BY timestamp, rowid" if is_dated and others else ""
    return f"SELECT {', '.join(columns)} FROM {first}{order}"


def _share_withdrawals(job: ImportJob, first: str, other: str, is_dated: bool) -> None:
    """Give an enrolment the later withdrawal that only another source knows of."""
    job.db.execute(
        f"""ALTER TABLE {first} ADD IF NOT EXISTS "left" TIMESTAMP;
        UPDATE {first} AS kept SET "left" = other."left" FROM {other} AS other
        WHERE (kept.user_id, kept.course_id) = (other.user_id, other.course_id)
            AND kept."left" IS NULL {'AND other."left" >= kept.timestamp' if is_dated else ""}"""
    )


def _in_minutes(job: ImportJob, part: str) -> bool:
    return job.value(f"SELECT bool_and(timestamp = date_trunc('minute', timestamp)) FROM {part}")


def _align_positions(job: ImportJob, parts: list[str]) -> None:
    """Keep a source that knows no order of a course from disturbing one that does."""
    for part in parts:
        held = job.columns(part)
        if "position" not in held and not set(held).isdisjoint(CATALOGUE_COLUMNS):
            # It is there to give links or dates, and says nothing of order.
            job.db.execute(f"ALTER TABLE {part} ADD position BIGINT DEFAULT {UNORDERED}")
        elif "position" not in held:  # its row order is the syllabus
            job.db.execute(
                f"CREATE OR REPLACE TABLE {part} AS SELECT *, row_number() OVER ("
                f"PARTITION BY course_id ORDER BY rowid) AS position FROM {part} ORDER BY rowid"
            )
    ordered = " UNION ALL ".join(
        f"SELECT course_id, video_id, position FROM {part} "
        f"QUALIFY max(position) OVER (PARTITION BY course_id) <> {UNORDERED}"
        for part in parts
    )
    job.db.execute(f"CREATE TABLE ordered AS {ordered}")
    for part in parts:
        job.db.execute(
            f"""UPDATE {part} AS rows SET position = coalesce(
                (SELECT min(position) FROM ordered o
                    WHERE (o.course_id, o.video_id) = (rows.course_id, rows.video_id)),
                (SELECT max(position) + 1 FROM ordered o WHERE o.course_id = rows.course_id),
                position
            ) WHERE position = {UNORDERED}"""
        )


def _distinct_rows(job: ImportJob, table: Table, part: str) -> str:
    """Each thing once. Of two rows with the same key, the first one's values win."""
    columns = [
        column
        if column in table.key
        else f"arg_min({column}, rowid) FILTER ({column}::VARCHAR <> '') AS {column}"
        for column in table.columns
        if column in job.columns(part)
        and (
            column in CATALOGUE_COLUMNS  # kept when empty, which says that there is no limit
            or job.value(f"SELECT count(nullif({column}::VARCHAR, '')) FROM {part}")
        )
    ]
    key = ", ".join(table.key)
    return f"SELECT {', '.join(columns)} FROM {part} GROUP BY {key} ORDER BY min(rowid)"
