"""`ackrec import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ackrec.cli.options import Dates, Encoding
from data_pipeline.base.messages import InputError
from data_pipeline.importers.formats import FORMATS

app = typer.Typer()


@app.command("import")
def import_data(
    format: Annotated[
        str,
        typer.Argument(
            metavar="FORMAT",
            help=f"One of: {', '.join(FORMATS)}.",
        ),
    ],
    source: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE", help="Files, folders or archives; for store and table, a URL too."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DATA", help="The data folder to write.")],
    course: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Keep this course; may be repeated.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Keep events from this day or time on.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Keep events up to and on this day or time.")
    ] = None,
    min_events: Annotated[
        int, typer.Option(metavar="N", min=0, help="Keep learners with N views and answers.")
    ] = 0,
    exclude_users: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Erase these learners, one id a line, for good."),
    ] = None,
    append: Annotated[
        bool, typer.Option("--append", help="Add to what DATA holds; overlap counts once.")
    ] = False,
    prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Start this source's ids so, to keep them apart.")
    ] = "",
    structure: Annotated[
        list[Path] | None,
        typer.Option(metavar="EXPORT", help="openedx, moodle: a course export; repeatable."),
    ] = None,
    site: Annotated[
        str | None,
        typer.Option(metavar="URL", help="openedx, moodle: the site's address, for links."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="moodle, mooccubex: the zone of local times.")
    ] = None,
    table: Annotated[
        str | None, typer.Option("--as", metavar="TABLE", help="table: which one, such as views.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=HEADER", help="table: such as user_id=Student; repeatable."),
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="SQL", help="table: the SELECT that gives its rows.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="MARK", help="table: what joins several concepts in a cell, or none."),
    ] = None,
    overlap: Annotated[
        Literal["skip", "keep"] | None,
        typer.Option(help="table: what to do with undated rows that equal earlier ones."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="table: replace the one that DATA holds.")
    ] = False,
    dates: Dates = None,
    encoding: Encoding = None,
) -> None:
    """Turn a platform's export, a public data set or any table into a data folder."""
    from data_pipeline.importers import importing

    columns = {}
    for pair in column or ():
        name, _, header = (part.strip() for part in pair.partition("="))
        if not header:
            raise InputError(f'--column {pair} has no header. Write it like "user_id=Student".')
        columns[name] = header
    importing.import_data(
        format,
        source,
        out,
        course=course or (),
        since=since,
        until=until,
        min_events=min_events,
        exclude_users=exclude_users,
        append=append,
        prefix=prefix,
        structure=structure or (),
        dates=dates,
        encoding=encoding,
        timezone=timezone,
        table=table,
        columns=columns,
        query=query,
        split=split,
        overlap=overlap,
        replace=replace,
        site=site,
    )
