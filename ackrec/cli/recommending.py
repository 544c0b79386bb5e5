"""`train`, `recommend` and `export`."""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from ackrec.cli import options
from ackrec.cli.display import check_out, output_table
from data_pipeline.base.messages import counted, log

app = typer.Typer()


@app.command()
def train(
    data: options.DataFolder,
    out: Annotated[Path, typer.Option("--out", metavar="MODEL", help="The model file to write.")],
    model: Annotated[str, typer.Option(metavar="NAME", help=options.MODEL_HELP)] = "ackrec",
    config: options.Config = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    activity: options.Activity = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    resume: options.Resume = False,
) -> None:
    """Train a recommender on all of DATA."""
    from ackrec.recommending import training

    started, settings = time.perf_counter(), options.given_settings(config, overrides)
    trained = training.train(
        data, model, settings, seed, device, activity, dates, out, resume, encoding
    )
    log.info(
        f"Trained {model} on {counted(trained.network.learners, 'learner')} and "
        f"{counted(trained.network.concepts, 'concept')} in {time.perf_counter() - started:.0f} s. "
        f"Next: ackrec recommend {out}"
    )


@app.command()
def recommend(
    model: options.ModelFile,
    users: options.Users = None,
    history: options.History = None,
    top: Annotated[int, typer.Option(metavar="N", help="Rows per learner, up to 1,000.")] = 10,
    out: options.OutFile = None,
    by: Annotated[
        Literal["concept", "video"], typer.Option(help="List concepts, or unwatched resources.")
    ] = "concept",
    courses: options.Courses = None,
    own_courses: options.OwnCourses = False,
    other_courses: options.OtherCourses = False,
    exclude: options.Exclude = None,
    as_of: options.AsOf = None,
    catalogue: options.CatalogueFolder = None,
    language: options.LanguageCode = None,
    translations: options.TranslationFiles = None,
    device: options.Device = "auto",
    activity: options.Activity = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    shard: options.Shard = None,
) -> None:
    """List the concepts or videos to study next, each with a reason, a title and a link.

    For the named learners; else for those in --history; else for everyone.
    """
    from ackrec.recommending.ranking import check_top
    from ackrec.recommending.recommender import Recommender

    check_top(top)
    check_out(out, model)
    lists = Recommender.load(model, device).recommend(
        users,
        history,
        top,
        courses,
        own_courses,
        exclude,
        activity,
        dates,
        shard,
        encoding,
        by=by,
        as_of=as_of,
        other_courses=other_courses,
        language=language,
        translations=translations,
        catalogue=catalogue,
    )
    output_table(lists, out)


@app.command()
def export(
    model: options.ModelFile,
    what: Annotated[Literal["embeddings", "attention"], typer.Option(help="What to export.")],
    out: options.OutFile = None,
    device: options.Device = "auto",
    shard: options.Shard = None,
) -> None:
    """Write what a model learned, by id."""
    from ackrec.recommending.recommender import Recommender

    check_out(out, model)
    output_table(Recommender.load(model, device).export(what, shard), out)
