"""Posted rows as events, checked by the rules for files."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ackrec.live.records import Event
from ackrec.server.bodies import Cell, Correct, FailFastList, Id
from data_pipeline.base.messages import InputError
from data_pipeline.importers.platform_ids import short_forms
from data_pipeline.tables import reading
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.reading.columns import marks
from data_pipeline.tables.reading.timestamps import optional_times
from data_pipeline.tables.schema import KIND_OF_COLUMN, TABLES, DateOrder
from data_pipeline.tables.store.schema import EVENT_TABLES

_KIND_OF_TABLE = {table: kind for kind, table in EVENT_TABLES.items()}
_IMPOSSIBLE = "is before 1990 or more than a year from now. Correct it."


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds the character U+0000")
    return text


StoredId = Annotated[Id, AfterValidator(_storable)]
OptionalId = Annotated[Cell, AfterValidator(_storable)]


class PostedEvent(BaseModel):
    """A row of views, clicks, answers or enrollments. Its ids tell which."""

    user_id: StoredId
    timestamp: Cell = Field(description="Such as 2024-03-01T14:05:00Z, or Unix seconds.")
    event_id: OptionalId = Field(default="", description="Tells this learner's events apart.")
    video_id: OptionalId = Field(default="", description="For a view.")
    concept_id: OptionalId = Field(default="", description="For a click.")
    question_id: OptionalId = Field(default="", description="For an answer.")
    correct: Correct = Field(default="", description="0, 1, true or false.")
    credit: Cell = Field(default="", description="The mark, from 0 to 1.")
    course_id: OptionalId = Field(default="", description="For an enrolment, with no other id.")
    left: Cell = Field(default="", description="When the learner withdrew from the course.")
    table: Literal["views", "clicks", "answers", "enrollments"] | None = Field(
        default=None, description="Needed only if the ids do not tell."
    )


class EventBatch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    events: FailFastList[PostedEvent]
    dates: DateOrder | None = Field(
        default=None, description="How to read a date such as 01/02/2024."
    )


def events_of(
    batch: EventBatch, model: Dataset, tracer: Dataset | None
) -> tuple[list[Event], list[Event]]:
    """Each row's event, and the enrolments of the rows whose event is a withdrawal.

    An id in a platform's full form becomes the one that the model or the tracer has for it.
    """
    numbers: dict[str, list[int]] = {}
    for number, row in enumerate(batch.events):
        numbers.setdefault(_table_of(row, number), []).append(number)
    events, earlier = [], []
    for table, of_table in numbers.items():
        rows = [batch.events[number] for number in of_table]
        cells = _cells(rows, of_table, table)
        known = tracer if table == "answers" and tracer is not None else model
        checked = _checked(cells, table, batch.dates, known)
        checked["event_id"] = [row.event_id or None for row in rows]
        left = checked.pop("left", [None] * len(rows))
        for time, *values in zip(left, *checked.values(), strict=True):
            event = Event(_KIND_OF_TABLE[table], **dict(zip(checked, values, strict=True)))
            if time is not None:
                earlier.append(event)
                event = event._replace(kind="unenrolment", timestamp=time)
            events.append(event)
    return events, earlier


def _table_of(row: PostedEvent, number: int) -> str:
    if row.table:
        return row.table
    place = f"events, row {number + 1}"
    if row.video_id and (row.concept_id or row.question_id):
        other = "answers" if row.question_id else "clicks"
        raise InputError(f'{place}: it could be a row of views or of {other}. Add "table".')
    for table in ("answers", "views", "clicks", "enrollments"):
        if getattr(row, TABLES[table].ids[1]):
            # A view whose video_id is misspelt would otherwise pass for an enrolment.
            if table == "enrollments" and (row.correct or row.credit):
                break
            return table
    raise InputError(f"{place}: it needs a video_id, concept_id, question_id or course_id.")


def _cells(rows: Sequence[PostedEvent], numbers: Sequence[int], table: str) -> reading.Cells:
    names = tuple(name for name in TABLES[table].columns if name != "order")
    columns = {name: pa.array([getattr(row, name) for row in rows], pa.string()) for name in names}
    return reading.Cells("events", names, columns, lambda: np.array(numbers) + 1)


def _checked(
    cells: reading.Cells, table: str, dates: DateOrder | None, known: Dataset
) -> dict[str, list]:
    """The values of `Event`'s fields. A row that a file's reader would set aside is refused."""
    item = TABLES[table].ids[1]
    times = reading.times(cells, "timestamp", dates)
    cells.refuse(~reading.is_plausible(times), "timestamp", _IMPOSSIBLE)
    checked = {
        "user_id": reading.ids(cells, "user_id").tolist(),
        "item_id": _known_forms(reading.ids(cells, item).tolist(), known, item),
        "timestamp": times.view(np.int64).tolist(),
    }
    if table == "answers":
        checked |= {name: one.tolist() for name, one in marks(cells, "correct", "credit").items()}
    if table == "enrollments":
        left = optional_times(cells, "left", dates)
        has_left = reading.is_plausible(left)  # platforms write 0 or 9999 for "never"
        cells.refuse(has_left & (left < times), "left", "is before the timestamp. Correct one.")
        checked["left"] = np.where(has_left, left.view(np.int64), np.array(None)).tolist()
        checked["course_id"] = checked["item_id"]
    return checked


def _known_forms(ids: list[str], known: Dataset, column: str) -> list[str]:
    """The ids, with each full one as the data writes it, or else as an import would."""
    kind = KIND_OF_COLUMN[column]
    held = known.ids[kind]
    unknown = [one for one in set(ids) if one not in held]
    if kind == "concept" or not (forms := short_forms(unknown, kind)):
        return ids
    # Data whose ids are themselves full will have the new ones in full too.
    is_full = bool(short_forms(held[:1], kind))
    renamed = {
        one: next((form for form in some if form in held), one if is_full else some[-1] or one)
        for one, some in forms.items()
    }
    return [renamed.get(one, one) for one in ids]
