"""Results on standard output."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from data_pipeline.base.messages import InputError, counted, log, printable

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS_ALIGNED = 500


def check_out(out: Path | None, *inputs: Path | None) -> None:
    """Refuse an `--out` that could not be written, or that is one of the command's inputs."""
    from data_pipeline.tables.writing import check_result_file

    if out is not None:
        check_result_file(out, filter(None, inputs))


def output_table(frame: pd.DataFrame, out: Path | None) -> None:
    """Write a result to `--out`, else as a table for a terminal or as CSV for a pipe."""
    from data_pipeline.tables.formulas import escape_formulas
    from data_pipeline.tables.writing import write_result

    if out is not None:
        write_result(frame, out)
        log.info(f"Wrote {counted(len(frame), 'row')} to {out}.")
    elif sys.stdout.isatty():
        # Folded into a narrow column, a link could be neither read nor followed.
        show(frame.head(_MOST_ROWS_ALIGNED).drop(columns="url", errors="ignore"))
        if "url" in frame and frame["url"].notna().any():
            log.info("For each row's link, use --out FILE or a pipe.")
        if len(frame) > _MOST_ROWS_ALIGNED:
            log.info(f"These are the first of {len(frame):,} rows. Use --out FILE for all.")
    else:
        escaped = escape_formulas(frame, exact_ids=not _is_redirected_to_file())
        escaped.to_csv(sys.stdout, index=False, lineterminator="\n")


def _is_redirected_to_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:  # a stream in memory
        return False


def stop_if_failed(failures: Mapping[str, str], part: str, out: Path) -> None:
    """End with an error if any `part` of a study failed, once the rest has been written."""
    if failures:
        name, cause = next(iter(failures.items()))
        raise InputError(
            f"{counted(len(failures), part)} failed, and {out} has the results of the rest. "
            f"For the {part} {name}: {cause}"
        )


def show(frame: pd.DataFrame) -> None:
    """Print a small table in aligned columns."""
    import pandas as pd
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        text = "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)
        return Text(printable(text))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in frame:
        is_number = pd.api.types.is_numeric_dtype(frame[name])
        table.add_column(cell(name), justify="right" if is_number else "left", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(cell, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
