"""`ackrec impact`."""

from pathlib import Path
from typing import Annotated

import typer

from ackrec.cli import options
from ackrec.cli.display import show
from data_pipeline.base.messages import log

app = typer.Typer()


@app.command()
def impact(
    store: Annotated[
        str, typer.Argument(metavar="FILE|URL", help="The store of a server with --holdout.")
    ],
    out: options.OutFolder,
    data: Annotated[
        Path | None,
        typer.Option(
            "--data", metavar="DATA", help="Add this folder's activity, syllabi and outcomes."
        ),
    ] = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Compare the learners who were shown the lists with those who were held out."""
    from data_pipeline.base.output import check_folder

    check_folder(out, "impact")

    from ackrec.live import impact as comparison

    result = comparison.impact(store, data, dates, encoding)

    from ackrec.reports.impact import finding, write_impact

    write_impact(result, out)
    show(result.metrics)
    print(f"\n{finding(result)}")
    log.info(f"Wrote {out / 'metrics.csv'} and {out / 'report.html'}.")
