"""A file or a DataFrame as a checked table.

In a checked table ids, texts and `fold` are `str` (an absent text is ""), `timestamp` is
`datetime64[us]` in UTC, `order` and `position` are numbers and `correct` is 0 or 1.
`read_table` may leave ids dictionary-encoded, as `Dataset.from_checked` takes them quickest.
"""

from data_pipeline.tables.reading.cells import Cells
from data_pipeline.tables.reading.columns import ids
from data_pipeline.tables.reading.event_times import time_column
from data_pipeline.tables.reading.files import read_cells, stream_cells
from data_pipeline.tables.reading.folders import candidate_files, table_files, table_of
from data_pipeline.tables.reading.numeric import numbers, try_numbers
from data_pipeline.tables.reading.tables import absent_columns, check_cells, check_frame, read_table
from data_pipeline.tables.reading.timestamps import is_plausible, times, try_times
from data_pipeline.tables.reading.vectors import check_concept_vectors, read_concept_vectors

__all__ = [
    "Cells",
    "absent_columns",
    "candidate_files",
    "check_cells",
    "check_concept_vectors",
    "check_frame",
    "ids",
    "is_plausible",
    "numbers",
    "read_cells",
    "read_concept_vectors",
    "read_table",
    "stream_cells",
    "table_files",
    "table_of",
    "time_column",
    "times",
    "try_numbers",
    "try_times",
]
