"""`concepts` and `prerequisites`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ackrec.cli import options
from ackrec.cli.display import check_out, output_table
from data_pipeline.base.messages import log
from data_pipeline.tables.schema import EDITS_FILE

app = typer.Typer()


@app.command()
def concepts(
    data: options.DataFolder,
    top: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="How many to find, in later runs too. With auto, as at first, the text decides.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, and leave DATA as it is.")
    ] = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Find the concepts in the courses' text, tag videos and questions, and infer prerequisites.

    The tables and concepts.html are written into DATA. Your own rows there are kept, and
    concept_edits.csv is obeyed.
    """
    from ackrec.reports.concepts import PAGE_FILE, write_concepts

    write_concepts(data, _top(top), out, dates, encoding)
    log.info(f"Read them, and how to change them, in {(out or data) / PAGE_FILE}.")


def _top(text: str | None) -> int | Literal["auto"] | None:
    if text is None:
        return None
    if text.strip().lower() == "auto":
        return "auto"
    try:
        return int(text)
    except ValueError:
        raise typer.BadParameter("Give a whole number, or auto.", param_hint="--top") from None


@app.command()
def prerequisites(
    data: options.DataFolder,
    out: options.OutFile = None,
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Judge each row of this table of prerequisites instead."),
    ] = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """List which concepts come before which, each with its confidence and evidence."""
    from data_pipeline.concepts.finding import find_prerequisites

    check_out(out, pairs, data / EDITS_FILE)
    output_table(find_prerequisites(data, pairs, None, dates, encoding), out)
