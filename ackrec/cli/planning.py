"""`plan` and `serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ackrec.cli import options
from ackrec.cli.display import deliver
from ackrec.planning.levels import MASTERED, WEAK
from data_pipeline.messages import InputError

app = typer.Typer()

TracerFile = Annotated[
    Path | None,
    typer.Option("--tracer", metavar="TRACER", help="A file from `ackrec kt train`, for mastery."),
]


@app.command()
def plan(
    model: options.ModelFile,
    users: options.Users = None,
    tracer: TracerFile = None,
    goal: Annotated[
        str | None, typer.Option(metavar="CONCEPT", help="Give the route to this id or name.")
    ] = None,
    history: options.History = None,
    out: options.OutFile = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", help="Steps per learner: 10, or the whole route to a goal."),
    ] = None,
    weak: Annotated[
        float, typer.Option(metavar="LEVEL", help="Review a met concept below this mastery.")
    ] = WEAK,
    mastered: Annotated[
        float, typer.Option(metavar="LEVEL", help="Leave out an unmet one from this mastery on.")
    ] = MASTERED,
    device: options.Device = "auto",
    activity: options.Activity = None,
    dates: options.Dates = None,
) -> None:
    """List what to study in order: prerequisites first, with reviews of what is weak.

    For the named learners; else for those in --history; else for everyone.
    """
    from ackrec.planning import planner
    from ackrec.recommending.recommender import Recommender
    from data_pipeline.dataset import load
    from data_pipeline.writing import check_result_file

    given = None if history is None else load(history, dates)
    if out is not None:
        check_result_file(out, [model, *filter(None, [tracer]), *(given.files if given else ())])
    recommender, traced = Recommender.load(model, device), None
    if tracer is not None:
        from ackrec.tracing.tracer import Tracer

        traced = Tracer.load(tracer)
    steps = planner.plan(recommender, users, traced, goal, given, top, weak, mastered, activity)
    deliver(steps, out)


@app.command()
def serve(
    model: options.ModelFile,
    tracer: TracerFile = None,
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
) -> None:
    """Serve lists, mastery and plans over HTTP, with a page to explore them.

    A retrained MODEL or TRACER is picked up without a restart.
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('Serving needs FastAPI and uvicorn. Run: pip install "ackrec[serve]"')
    from ackrec.server import running

    running.serve(model, tracer, host, port, allowed_hosts or ())
