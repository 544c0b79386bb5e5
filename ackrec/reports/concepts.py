"""Writing the concept tables of a data folder, with the page that shows them."""

import os
from pathlib import Path

import pandas as pd

from data_pipeline.base.messages import InputError, log
from data_pipeline.base.output import replacing_files, whole_folder
from data_pipeline.base.parameters import parameter
from data_pipeline.concepts.finding import require_text_tools, result_tables
from data_pipeline.concepts.record import Top
from data_pipeline.tables import reading
from data_pipeline.tables.schema import CONCEPT_TABLES, CONCEPTS_RECORD, DateOrder

PAGE_FILE = "concepts.html"
_COMMAND = "concepts"


def write_concepts(
    data: str | os.PathLike[str],
    top: Top = None,
    out: str | os.PathLike[str] | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
) -> dict[str, pd.DataFrame]:
    """Write what `find_concepts` finds in a data folder, and `concepts.html`.

    Args:
        data: A data folder. Its own rows and its `concept_edits.csv` are obeyed.
        top: How many terms to find, or "auto" for a number that suits the text. By default, what
            the folder's last run was given, and otherwise "auto".
        out: A new or empty folder, or an earlier run's. By default the files go into `data`.
        dates: The order of day, month and year, where the dates do not settle it.
        encoding: The encoding of text files that are not in UTF-8.

    Returns:
        The tables, keyed by name.
    """
    require_text_tools("pygraphviz")
    from ackrec.reports.concept_page import concepts_page, summary
    from data_pipeline.concepts import saving
    from data_pipeline.concepts.analysis import Analysis

    folder, target = Path(data), Path(data if out is None else out)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a folder with a table of transcripts.")
    if target.resolve() == folder.resolve():
        with replacing_files(folder, _COMMAND, _replaceable(folder)) as change:
            analysis = Analysis(folder, top, None, dates, encoding)
            saving.save_in_place(analysis, change, encoding)
            concepts_page(analysis).save(change.staged / PAGE_FILE)
    else:
        with whole_folder(target, _COMMAND, [folder]) as staged:
            analysis = Analysis(folder, top, None, dates, encoding, earlier=target)
            saving.save_copy(analysis, staged, encoding)
            concepts_page(analysis).save(staged / PAGE_FILE)
    log.info("\n".join(summary(analysis)))
    return result_tables(analysis)


def _replaceable(folder: Path) -> list[str]:
    """The files that a run may replace in its data folder."""
    elsewhere = f"write to another folder with {parameter('out')}"
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder} cannot be written to. Change that, or {elsewhere}.")
    page = folder / PAGE_FILE
    if page.exists() and b"<title>Concepts</title>" not in page.read_bytes():
        raise InputError(f"{page} is not ackrec's, and would be lost. Move it, or {elsewhere}.")
    files = reading.candidate_files(folder)
    held = [path.name for name in CONCEPT_TABLES for path in files.get(name, ())]
    return sorted({*held, *(f"{name}.csv" for name in CONCEPT_TABLES), CONCEPTS_RECORD, PAGE_FILE})
