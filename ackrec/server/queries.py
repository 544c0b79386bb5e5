"""A request's body as a query, with its rows checked by the rules for files."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from ackrec.queries import Query
from ackrec.server.bodies import EventRow, LearnerRequest
from data_pipeline.base.messages import InputError
from data_pipeline.tables.reading import Cells, check_cells
from data_pipeline.tables.reading.cells import as_text
from data_pipeline.tables.schema import TABLES, DateOrder

_MOST_OTHER_COLUMNS = 20  # that are searched for times
_TABLES = ("views", "clicks", "enrollments", "answers")


def learner_id(body: LearnerRequest) -> str | None:
    """Whom a request is about. Its rows may say so."""
    of_rows = (row.user_id for name in _TABLES for row in getattr(body, name) or ())
    return body.user_id or next(filter(None, of_rows), None)


def has_rows(body: LearnerRequest) -> bool:
    return any(getattr(body, name) for name in _TABLES)


def query_of(body: LearnerRequest) -> Query:
    """Check the posted rows, which must all be one learner's."""
    user_id, tables = learner_id(body), {}
    for name in _TABLES:
        rows: list[EventRow] = getattr(body, name) or []
        for number, row in enumerate(rows, 1):
            if row.user_id not in (None, user_id):
                raise InputError(
                    f'{name}, row {number}: user_id "{row.user_id}" is not "{user_id}". '
                    "Send one request for each learner."
                )
        if rows:
            tables[name] = _checked(name, rows, body.dates)
    return Query.of_one(user_id, tables)


def _checked(name: str, rows: list[EventRow], dates: DateOrder | None) -> pd.DataFrame:
    types = {column: kind for column, kind in TABLES[name].types.items() if column != "user_id"}
    table = replace(TABLES[name], types=types)
    texts = {column: [getattr(row, column) for row in rows] for column in table.columns}
    columns = {column: pa.array(cells) for column, cells in texts.items() if any(cells)}
    columns |= {column: pa.array(texts[column]) for column in table.required}
    if table.holds_events and not {"timestamp", "order"} & set(columns):
        for other in islice(rows[0].model_extra or (), _MOST_OTHER_COLUMNS):
            columns[other] = as_text((row.model_extra or {}).get(other) for row in rows)
    cells = Cells(name, tuple(columns), columns, lambda: np.arange(len(rows)) + 1)
    return check_cells(cells, table, dates)
