"""Concepts and prerequisites from a platform's text, as DataFrames."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from data_pipeline.base.extras import require_extra
from data_pipeline.concepts.edits import EditSource
from data_pipeline.concepts.record import Top
from data_pipeline.concepts.rows import ORIGIN, as_text
from data_pipeline.tables import reading
from data_pipeline.tables.dataset import Data
from data_pipeline.tables.schema import DateOrder, Table
from data_pipeline.tables.writing import made_from

if TYPE_CHECKING:
    from data_pipeline.concepts.analysis import Analysis

_PAIRS = Table("pairs", {"prerequisite_id": "concept", "concept_id": "concept"})


def require_text_tools(*others: str) -> None:
    """Refuse to go on without the extra `concepts`, whose libraries the analysis imports."""
    require_extra("concepts", "Finding concepts", "wordfreq", "Stemmer", "regex", *others)


def find_concepts(
    data: Data,
    top: Top = None,
    edits: EditSource | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> dict[str, pd.DataFrame]:
    """Find the concepts in a platform's text, tag its videos and questions, and order the concepts.

    Nothing is written. The user's own rows are kept, and their own `concepts` table is only tagged.

    Args:
        data: A data folder, DataFrames keyed by table name, or a `Dataset`.
        top: How many terms to find, or "auto" for a number that suits the text. By default, what
            the folder's last run was given, and otherwise "auto".
        edits: A file or a DataFrame of edits. By default, the folder's `concept_edits.csv`.
        dates: The order of day, month and year, where the dates do not settle it.
        encoding: The encoding of text files that are not in UTF-8.

    Returns:
        The tables concepts, video_concepts, question_concepts, course_concepts and prerequisites,
        keyed by name. `tables | find_concepts(tables)` is ready for `train`.
    """
    require_text_tools()
    from data_pipeline.concepts.analysis import Analysis

    return result_tables(Analysis(data, top, edits, dates, encoding))


def find_prerequisites(
    data: Data,
    pairs: str | os.PathLike[str] | pd.DataFrame | None = None,
    edits: EditSource | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Infer which concepts come before which, or say how likely each of some given pairs is.

    The concepts are those of the `concepts` table. Without one they are found in the text.

    Args:
        data: A data folder, DataFrames keyed by table name, or a `Dataset`.
        pairs: A file or a DataFrame with prerequisite_id and concept_id, as ids or names.
        edits: A file or a DataFrame of edits. By default, the folder's `concept_edits.csv`.
        dates: The order of day, month and year, where the dates do not settle it.
        encoding: The encoding of text files that are not in UTF-8.

    Returns:
        The columns prerequisite_id, concept_id, confidence and evidence. With `pairs`, one row for
        each of its rows. Otherwise the confident edges, and the user's own with no confidence.
    """
    require_text_tools()
    from data_pipeline.concepts.analysis import Analysis
    from data_pipeline.concepts.auditing import audit
    from data_pipeline.concepts.teachers_edges import EDGE_COLUMNS

    asked = None
    if pairs is not None:
        cells = reading.read_cells(pairs, _PAIRS.columns, encoding)
        cells.require(*_PAIRS.ids)
        asked = as_text(reading.check_cells(cells, _PAIRS))
    analysis = Analysis(data, None, edits, dates, encoding, keeps_terms=True)
    if asked is None:
        edges = _typed(analysis.prerequisites[EDGE_COLUMNS])
        edges["evidence"] = edges["evidence"].replace("", "Your own row in prerequisites.")
    else:
        edges = audit(analysis, asked)
    given = [Path(pairs)] if isinstance(pairs, str | os.PathLike) else []
    return made_from(edges, *analysis.dataset.files, *given)


def result_tables(analysis: "Analysis") -> dict[str, pd.DataFrame]:
    """The concept tables, as callers get them."""
    return {
        name: made_from(_typed(rows.drop(columns=ORIGIN)), *analysis.dataset.files)
        for name, rows in analysis.tables.items()
    }


def _typed(rows: pd.DataFrame) -> pd.DataFrame:
    if "evidence" not in rows or "confidence" not in rows:
        return rows
    return rows.assign(confidence=pd.to_numeric(rows["confidence"], errors="coerce").astype(float))
