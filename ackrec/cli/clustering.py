"""`ackrec cluster` and `ackrec place`."""

from pathlib import Path
from typing import Annotated

import typer

from ackrec.cli import options
from ackrec.cli.display import check_out, output_table, show
from data_pipeline.base.messages import counted, log, unknown

app = typer.Typer()

IndicatorsArgument = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="A table of indicators, or a data folder.")
]
IdColumn = Annotated[
    str | None,
    typer.Option("--id", metavar="COLUMN", help="The student id; else user_id, else the first."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Use a column or a row that was left out; may be repeated."),
]


@app.command()
def cluster(
    source: IndicatorsArgument,
    out: options.OutFolder,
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
    tracer: options.TracerOption = None,
    id_column: IdColumn = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out; may be repeated.")
    ] = None,
    keep: Keep = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Stands for work not handed in; may be repeated."),
    ] = None,
    excused: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Stands for work that is not owed; may be repeated."),
    ] = None,
    config: options.Config = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    device: Annotated[str, typer.Option(help="auto or cpu: clustering needs no GPU.")] = "auto",
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Find the kinds of student in a gradebook, and who sits between two kinds."""
    from data_pipeline.base.output import check_file, check_folder

    if device not in ("auto", "cpu"):
        raise unknown("device for clustering", device, ("auto", "cpu"))
    check_folder(out, "cluster")

    from ackrec.classroom import clustering
    from ackrec.reports.commands import command_line
    from ackrec.reports.groups import RESULT_TABLES, write_groups

    for name in RESULT_TABLES:
        check_file(out / f"{name}.csv", [source])
    result = clustering.cluster(
        source,
        clusters,
        method or (),
        tracer=options.given_tracer(tracer),
        id_column=id_column,
        ignore=ignore or (),
        settings=options.given_settings(config, overrides),
        seed=seed,
        dates=dates,
        encoding=encoding,
        keep=keep or (),
        missing=missing or (),
        excused=excused or (),
    )
    given = {
        "--out": out,
        "--seed": seed,
        "--clusters": clusters,
        "--tracer": tracer,
        "--id": id_column,
        "--config": config,
        "--dates": dates,
        "--encoding": encoding,
        "--method": method,
        "--ignore": ignore,
        "--keep": keep,
        "--missing": missing,
        "--excused": excused,
        "--set": overrides,
    }
    write_groups(result, out, command_line("cluster", source, given))
    show(result.centres[["cluster", "students", "description"]])
    between = counted(len(result.between), "student")
    log.info(f"Between two groups: {between}. The report is {out / 'report.html'}.")


@app.command()
def place(
    groups: Annotated[
        Path, typer.Argument(metavar="GROUPS", help="A folder that `ackrec cluster` wrote.")
    ],
    source: IndicatorsArgument,
    out: options.OutFile = None,
    tracer: options.TracerOption = None,
    id_column: IdColumn = None,
    keep: Keep = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Place new students in groups found earlier, without changing the groups."""
    from ackrec.classroom.groups import Groups

    check_out(out, source, tracer, groups, *groups.glob("*"))
    found, traced = Groups.load(groups), options.given_tracer(tracer)
    output_table(found.place(source, traced, id_column, dates, encoding, keep or ()), out)
