"""`ackrec forget`."""

from pathlib import Path
from typing import Annotated

import typer

from ackrec.cli import options
from ackrec.cli.display import output_table

app = typer.Typer()


@app.command()
def forget(
    users: Annotated[
        list[str], typer.Argument(metavar="ID...", help="Learners, by any of their ids.")
    ],
    data: Annotated[
        Path | None, typer.Option("--data", metavar="DATA", help="A data folder.")
    ] = None,
    store: Annotated[str | None, typer.Option(metavar="FILE|URL", help="A server's store.")] = None,
    models: Annotated[
        list[Path] | None,
        typer.Option("--model", metavar="FILE", help="A recommender or tracer; may be repeated."),
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """Erase learners for good, so that no later import or event brings them back."""
    from ackrec.live import forgetting

    output_table(forgetting.forget(users, data, store, models or (), encoding), None)
