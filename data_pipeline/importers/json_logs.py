"""Large files of JSON records, parsed a block at a time on several threads."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.memory import require_memory
from data_pipeline.base.messages import InputError, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.base.threads import THREADS, in_threads
from data_pipeline.importers.job import ImportJob
from data_pipeline.tables import reading
from data_pipeline.tables.reading.text_files import (
    byte_blocks,
    decoded,
    has_undecoded_bytes,
    line_blocks,
)

TEXT = "VARCHAR"
BROKEN = "line is not valid JSON"
UNDECODED = "line is not in UTF-8, or in the encoding that --encoding names"
OTHER = "another kind of event"
FOREIGN = "line is not a record of this format"
# An array, an object that is spread over lines, or a page of xAPI statements.
_DOCUMENT = re.compile(r'\s*(\[\s*[{\]]|\{\s*\n|\{\s*"(statements|more)"\s*:)')
# DuckDB parses a batch at once, and is a third faster when that fits in the cache.
_BATCH_BYTES = 400_000
_BLOCK_BYTES, _BLOCK_LINES = 32_000_000, 500_000
_BLANK_OR_COMMENT = r"^\s*(#|$)"
_NEXT = re.compile(r"\S|$")


@dataclass(frozen=True)
class RecordFormat:
    """How to get rows from one kind of record."""

    what: str  # for messages, such as "Open edX events"
    fields: Mapping[str, object]  # the keys to read with their types, as in `json_transform`
    sign: str  # SQL that is true of any record of this kind
    # SQL over the table `records`, which also has `line`. A `timestamp` in text is parsed, and a
    # row with a reason in `skip` is counted by its line and dropped.
    rows: str
    kind: str = "''"  # SQL for the column `kind` of `records`; NULL for a record of no use


@dataclass(frozen=True)
class ParsedBlock:
    rows: pa.Table
    lines: int
    records: int
    skipped: dict[str, np.ndarray]  # reason: lines, counted within the block


def read_records(
    job: ImportJob, paths: Iterable[Path], records: RecordFormat
) -> Iterator[pa.Table]:
    """The rows of the files, in order. A source that is mostly unreadable is refused."""
    total = bad = 0
    first_bad = ""
    lines_before: Counter[int] = Counter()
    paths = list(paths)
    for file, parsed in _in_parallel(job, paths, records):
        job.summary.read[f"lines of {records.what}"] += parsed.records
        total += parsed.records
        for reason, lines in parsed.skipped.items():
            places = lines[: 0 if reason == OTHER else None] + lines_before[file]
            job.summary.skip(reason, len(lines), paths[file].name, places)
            if reason in (BROKEN, UNDECODED, FOREIGN) and len(lines):
                bad += len(lines)
                first_bad = first_bad or f"{paths[file]}, line {places[0]}: the {reason}"
        lines_before[file] += parsed.lines
        if bad == total > 1_000:
            break
        yield parsed.rows.select([name for name in parsed.rows.column_names if name != "line"])
    if bad > total / 2:
        raise InputError(
            f"{first_bad}. {bad:,} of the {total:,} lines read are not {records.what}, so the "
            "source is damaged, in another encoding, or of another format. Check the format and "
            f"the path, or add {parameter('encoding')} with a name such as gbk, windows-1252 or "
            "windows-1251."
        )


def _in_parallel(
    job: ImportJob, paths: list[Path], records: RecordFormat
) -> Iterator[tuple[int, ParsedBlock]]:
    def parse(file: int, lines: pa.Array) -> tuple[int, ParsedBlock]:
        return file, parse_block(job, paths[file], records, lines)

    job.db.execute("SET threads = 1")  # the pool keeps the cores busy
    blocks = (
        (file, lines) for file, path in enumerate(paths) for lines in _blocks(path, job.encoding)
    )
    yield from in_threads(lambda block: parse(*block), blocks)
    job.db.execute(f"SET threads = {THREADS}")


def parse_block(job: ImportJob, path: Path, records: RecordFormat, lines: pa.Array) -> ParsedBlock:
    """The rows of some lines of JSON, each with the number of its `line` among them."""
    numbers = np.arange(1, len(lines) + 1)
    given = pa.table({"line": numbers, "json": lines})
    if not pc.all(pc.starts_with(lines, "{")).as_py():
        # Loggers put a time and a level before the record; blank and comment lines are no fault.
        bare = pc.replace_substring_regex(lines, r"^[^{]+", "", max_replacements=1)
        # A null is broken too, and spares the parser an exception.
        given = given.set_column(1, "json", pc.if_else(pc.equal(bare, b""), None, bare))
        given = given.filter(pc.invert(pc.match_substring_regex(lines, _BLANK_OR_COMMENT)))
    batches = given.to_batches(max(1, len(lines) * _BATCH_BYTES // lines.nbytes))
    parsed = job.query(
        f"SELECT *, coalesce({records.sign}, false) AS known, {records.kind} AS kind FROM ("
        "SELECT line, record IS NULL AS broken, unnest(record) FROM ("
        "SELECT line, try(json_transform(decode(json), "
        f"'{json.dumps(records.fields)}')) AS record FROM given))",
        given=pa.Table.from_batches(batches, given.schema),
    )
    line, broken, known = (np.asarray(parsed[name]) for name in ("line", "broken", "known"))
    wanted = known & np.asarray(pc.is_valid(parsed["kind"]))
    undecoded = broken.copy()
    undecoded[broken] = has_undecoded_bytes(lines.take(line[broken] - 1))
    skipped = {
        OTHER: line[known & ~wanted],
        UNDECODED: line[undecoded],
        BROKEN: line[broken & ~undecoded],
        FOREIGN: line[~broken & ~known],
    }
    rows = job.query(
        records.rows, records=(parsed if wanted.all() else parsed.filter(wanted)).combine_chunks()
    )
    if "skip" in rows.column_names:
        for reason in pc.unique(rows["skip"]).drop_null().to_pylist():
            skipped[reason] = np.asarray(rows["line"].filter(pc.equal(rows["skip"], reason)))
        rows = rows.filter(pc.is_null(rows["skip"]))
    if "timestamp" in rows.column_names and pa.types.is_string(rows["timestamp"].type):
        rows = _with_times(job, path, rows)
        if "skip" in rows.column_names:
            skipped["time is missing or unreadable"] = np.asarray(
                rows["line"].filter(pc.is_null(rows["timestamp"]))
            )
            rows = rows.filter(pc.is_valid(rows["timestamp"]))
    rows = rows.select([name for name in rows.column_names if name != "skip"])
    return ParsedBlock(rows, len(lines), len(given), skipped)


def _with_times(job: ImportJob, path: Path, rows: pa.Table) -> pa.Table:
    column = {"time": rows["timestamp"].fill_null("")}
    cells = reading.Cells(str(path), ("time",), column, lambda: np.full(len(rows), "?"))
    times = pa.array(reading.try_times(cells, "time", job.dates), from_pandas=True)
    return rows.drop_columns("timestamp").append_column("timestamp", times)


def _blocks(path: Path, encoding: str | None) -> Iterator[pa.Array]:
    if _DOCUMENT.match(next(decoded(path, encoding, strict=False))):
        yield from _document_blocks(path, encoding)
        return
    # Each query has a cost of its own, so it gets more than the reader gives at a time.
    waiting: list[pa.Array] = []
    for lines in line_blocks(path, encoding):
        waiting.append(lines)
        size = sum(block.nbytes for block in waiting)
        if size >= _BLOCK_BYTES or sum(map(len, waiting)) >= _BLOCK_LINES:
            yield pa.concat_arrays(waiting)
            waiting = []
    if waiting:
        yield pa.concat_arrays(waiting)


def _document_blocks(path: Path, encoding: str | None) -> Iterator[pa.Array]:
    """JSON documents as one record a line. They are held whole, unlike JSON Lines."""
    size = sum(map(len, byte_blocks(path)))
    remedy = "Export it as JSON Lines."
    require_memory(8 * size, f"Reading {path}", remedy)
    text = "".join(decoded(path, encoding)).strip()
    require_memory(sys.getsizeof({0: 0}) * text.count("{"), f"Reading {path}", remedy)
    found, at = [], 0
    try:
        while at < len(text):
            document, at = json.JSONDecoder().raw_decode(text, at)
            at = next(_NEXT.finditer(text, at)).start()
            if isinstance(document, dict) and isinstance(document.get("statements"), list):
                if document.get("more"):
                    warn(f'{path} has a link to "more" statements. Import every page.')
                document = document["statements"]
            found += document if isinstance(document, list) else [document]
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is cut short or is not JSON ({error}). Export it again."
        ) from error
    for start in range(0, len(found), 10_000):
        yield pa.array(map(json.dumps, found[start : start + 10_000]), pa.binary())
