"""`ackrec serve`."""

from pathlib import Path
from typing import Annotated

import typer

from ackrec.cli import options
from data_pipeline.base.extras import require_extra

app = typer.Typer()


@app.command()
def serve(
    model: options.ModelFile,
    tracer: options.TracerOption = None,
    host: Annotated[
        str, typer.Option(metavar="H", help="Any but loopback needs a token in ACKREC_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="P", min=0, max=65_535, help="0 picks a free one.")
    ] = 8000,
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-host",
            metavar="NAME",
            help="A name that callers use, as through a proxy; may be repeated. Needs a token.",
        ),
    ] = None,
    catalogue: options.CatalogueFolder = None,
    translations: options.TranslationFiles = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|URL",
            help="Keep live events in an SQLite file or in PostgreSQL. An LMS sends xAPI to it "
            "with the token in ACKREC_XAPI_TOKEN.",
        ),
    ] = None,
    lti: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="The LMSs that may launch the learner's page."),
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Give this share, such as 0.1, the plain syllabus."),
    ] = None,
    workers: Annotated[int, typer.Option(metavar="N", help="How many processes serve.")] = 1,
    keep_days: Annotated[
        float | None,
        typer.Option(metavar="N", help="Delete stored events N days after they came."),
    ] = None,
) -> None:
    """Serve lists, mastery and plans over HTTP, with a page to explore them.

    A retrained MODEL or TRACER, or a change to the catalogue, is picked up without a restart.
    """
    require_extra(
        "serve",
        "Serving",
        "fastapi",
        "uvicorn",
        "sqlalchemy",
        "prometheus_client",
        "joserfc",
        "httpx",
        "pygraphviz",
        "rapidfuzz",
    )
    from ackrec.server import running

    running.serve(
        model,
        tracer,
        host,
        port,
        allowed_hosts or (),
        catalogue,
        translations,
        dates,
        encoding,
        store,
        lti,
        holdout,
        workers,
        keep_days,
    )
