"""xAPI statements as events, by the mapping of `import xapi`."""

import json
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ackrec.live.records import Event
from data_pipeline.base.messages import InputError
from data_pipeline.importers import json_logs, xapi_ids
from data_pipeline.importers.job import BAD_ID, ImportJob, usable_ids
from data_pipeline.importers.selection import RowFilters
from data_pipeline.importers.xapi_statements import STATEMENTS, VERBS
from data_pipeline.tables import reading
from data_pipeline.tables.schema import MAX_ID_CHARACTERS

# Other reasons to skip a statement mean only that it is of no use.
_MALFORMED = (
    json_logs.BROKEN,
    json_logs.UNDECODED,
    json_logs.FOREIGN,
    "time is missing or unreadable",
    "actor has no identifier",
)
_ID_FIELDS = ("user_id", "item_id", "course_id", "site")
_MOST_PREPARED_ROWS = 1_000  # above this, copying the rows costs more than planning


class MappedStatements(NamedTuple):
    ids: list[str]  # one for each statement
    events: list[Event]


class _PreparedJob(ImportJob):
    """Plans each query once, as planning takes far longer than mapping a few statements.

    DuckDB plans a query over a table anew each time, so the rows are given as a parameter.
    """

    def __init__(self) -> None:
        super().__init__([], Path(), Path(), RowFilters())
        self.db.execute("SET threads = 1; SET temp_directory = ''")
        self._names: dict[str, str] = {}

    def query(self, sql: str, **tables: pa.Table) -> pa.Table:
        """Run SQL over one table, whose columns are the same each time. One thread at a time."""
        [(table, rows)] = tables.items()
        if len(rows) > _MOST_PREPARED_ROWS:
            return super().query(sql, **tables)
        self.db.register("incoming", rows)
        self.db.execute("SET VARIABLE rows = (SELECT list(incoming) FROM incoming)")
        if sql not in self._names:
            name, kind = (
                f"query{len(self._names)}",
                self.value("SELECT typeof(getvariable('rows'))"),
            )
            given = f"SELECT unnest($1::{kind}, max_depth := 2)"
            self.db.execute(f"PREPARE {name} AS WITH {table} AS ({given}) FROM ({sql})")
            self._names[sql] = name
        return self.db.sql(f"EXECUTE {self._names[sql]}(getvariable('rows'))").to_arrow_table()


class StatementMapper:
    """Maps the statements of many requests together, which costs little more than one of them."""

    def __init__(self) -> None:
        self._job = _PreparedJob()

    def map(self, requests: Sequence[list[Any]]) -> list[MappedStatements | InputError]:
        """Each request's events, or the error for the first malformed statement in it."""
        statements = [statement for request in requests for statement in request]
        faults = {at: fault for at, one in enumerate(statements) if (fault := _fault(one))}
        wanted = [
            at
            for at, one in enumerate(statements)
            if at not in faults and one["verb"]["id"] in VERBS
        ]
        events = self._events(statements, wanted, faults) if wanted else {}
        results: list[MappedStatements | InputError] = []
        start = 0
        for request in requests:
            places = range(start, start := start + len(request))
            if (at := next((at for at in places if at in faults), None)) is not None:
                results.append(InputError(f"statements, row {places.index(at) + 1}: {faults[at]}."))
                continue
            ids = [_id_of(statements[at], events.get(at)) for at in places]
            found = [event for at in places for event in events.get(at, ())]
            results.append(MappedStatements(ids, found))
        return results

    def _events(
        self, statements: list[Any], wanted: list[int], faults: dict[int, str]
    ) -> dict[int, list[Event]]:
        """The events of the wanted statements, by place. What is malformed is added to `faults`."""
        stored = {"stored": datetime.now(UTC).isoformat()}
        lines = pa.array([json.dumps(stored | statements[at]) for at in wanted], pa.binary())
        parsed = json_logs.parse_block(self._job, Path("statements"), STATEMENTS, lines)
        for reason, numbers in parsed.skipped.items():
            if reason.endswith(_MALFORMED):
                fault = reason.rpartition(": ")[2].replace("line", "statement")
                faults |= {wanted[number - 1]: f"the {fault}" for number in numbers}
        rows = self._job.query(xapi_ids.with_platform_ids("batch"), batch=parsed.rows)
        is_void = np.asarray(rows["kind"]) == "void"
        has_ids = (usable_ids(rows["user_id"]) | is_void) & usable_ids(rows["item_id"])
        is_timely = reading.is_plausible(np.asarray(rows["timestamp"]))
        rows = rows.drop_columns("timestamp").append_column(
            "timestamp", rows["timestamp"].cast(pa.int64())
        )
        events: dict[int, list[Event]] = {}
        for number, row in enumerate(rows.to_pylist()):
            at = wanted[row["line"] - 1]
            if not has_ids[number] or any("\0" in (row[name] or "") for name in _ID_FIELDS):
                faults[at] = f"an {BAD_ID}, or holds the character U+0000"
            elif not is_timely[number]:
                faults[at] = "the time is before 1990 or more than a year from now"
            else:
                events.setdefault(at, []).append(_event(row))
        return events


def _fault(statement: Any) -> str | None:
    if not isinstance(statement, dict):
        return "a statement is a JSON object"
    for part in ("actor", "verb", "object"):
        if not isinstance(statement.get(part), dict):
            return f'"{part}" is missing, or is not an object'
    if not isinstance(statement["verb"].get("id"), str):
        return "the verb has no id"
    given = statement.get("id")
    is_id = isinstance(given, str) and 0 < len(given) <= MAX_ID_CHARACTERS and given.isprintable()
    return None if given is None or is_id else '"id" is not a UUID'


def _event(row: dict[str, Any]) -> Event:
    for name in ("name", "course_name"):
        row[name] = row[name] and row[name].replace("\0", "")
    event = Event._make(row[name] for name in Event._fields)
    if event.kind == "void":
        return event._replace(user_id="")
    if event.event_id is None:
        # Moodle gives no id. This one is equal for the statements that an import takes for repeats.
        content = event.kind, event.user_id, event.item_id, event.timestamp, event.correct
        name = json.dumps([*content, event.course_id])
        return event._replace(event_id=str(uuid.uuid5(uuid.NAMESPACE_OID, name)))
    return event


def _id_of(statement: dict[str, Any], events: list[Event] | None) -> str:
    made = events[0].event_id if events else None
    return statement.get("id") or made or str(uuid.uuid4())
