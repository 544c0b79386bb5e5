"""`ackrec cluster` and `ackrec place`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from ackrec.cli.display import deliver, show
from ackrec.cli.options import Config, Dates, OutFile, OutFolder, Overrides, Seed, given_settings
from data_pipeline.messages import counted, log, unknown

app = typer.Typer()

Source = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="A table of indicators, or a data folder.")
]
TracerFile = Annotated[
    Path | None, typer.Option(metavar="TRACER", help="Adds mastery as an indicator.")
]
IdColumn = Annotated[
    str | None,
    typer.Option("--id", metavar="COLUMN", help="The student id; else user_id, else the first."),
]


@app.command()
def cluster(
    source: Source,
    out: OutFolder,
    clusters: Annotated[
        int | None, typer.Option(metavar="N", help="How many; else the silhouette chooses.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="attention-fcm (default), fcm++, fcm, pso-fcm, bayesian-fcm, dtw-kmeans or all. "
            "Repeat it to compare; the first gives the groups.",
        ),
    ] = None,
    tracer: TracerFile = None,
    id_column: IdColumn = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out; may be repeated.")
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(help="auto or cpu: clustering needs no GPU.")] = "auto",
    dates: Dates = None,
) -> None:
    """Find the kinds of student in a gradebook, and who sits between two kinds."""
    from data_pipeline.output import check_file, check_folder

    if device not in ("auto", "cpu"):
        raise unknown("device for clustering", device, ("auto", "cpu"))
    for replaced in check_folder(out, "cluster"):
        check_file(out / replaced, [source])

    from ackrec.clustering import groups
    from ackrec.reports.groups import write_groups

    result = groups.cluster(
        source,
        clusters,
        method or (),
        tracer=_tracer(tracer),
        id_column=id_column,
        ignore=ignore or (),
        settings=given_settings(config, overrides),
        seed=seed,
        dates=dates,
    )
    once = {"clusters": clusters, "tracer": tracer, "id": id_column, "config": config}
    options = {name: [value] for name, value in (once | {"dates": dates}).items() if value}
    repeated = {"method": method, "ignore": ignore, "set": overrides}
    words: list[object] = ["ackrec", "cluster", source, "--out", out, "--seed", seed]
    for name, values in (*options.items(), *repeated.items()):
        words += [word for value in values or () for word in (f"--{name}", value)]
    write_groups(result, out, shlex.join(map(str, words)))
    show(result.centres[["cluster", "students", "description"]])
    between = counted(len(result.between), "student")
    log.info(f"Between two groups: {between}. The report is {out / 'report.html'}.")


@app.command()
def place(
    groups: Annotated[
        Path, typer.Argument(metavar="GROUPS", help="A folder that `ackrec cluster` wrote.")
    ],
    source: Source,
    out: OutFile = None,
    tracer: TracerFile = None,
    id_column: IdColumn = None,
    dates: Dates = None,
) -> None:
    """Place new students in groups found earlier, without changing the groups."""
    from ackrec.clustering.placing import Groups
    from data_pipeline.writing import check_result_file

    inputs = [source, *groups.glob("*")]
    if out is not None:
        check_result_file(out, inputs)
    deliver(Groups.load(groups).place(source, _tracer(tracer), id_column, dates), out, inputs)


def _tracer(path: Path | None) -> Any:
    import ackrec

    return ackrec.Tracer.load(path) if path else None
