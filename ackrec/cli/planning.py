"""`ackrec plan`."""

from typing import Annotated

import typer

from ackrec.cli import options
from ackrec.cli.display import check_out, output_table
from ackrec.planning.levels import MASTERED, WEAK

app = typer.Typer()


@app.command()
def plan(
    model: options.ModelFile,
    users: options.Users = None,
    tracer: options.TracerOption = None,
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
    """List what to study in order: prerequisites first, with reviews of what is weak.

    For the named learners; else for those in --history; else for everyone.
    """
    from ackrec.planning import planner
    from ackrec.recommending.recommender import Recommender

    check_out(out, model, tracer)
    recommender, loaded_tracer = (
        Recommender.load(model, device),
        options.given_tracer(tracer, device),
    )
    steps = planner.plan(
        recommender,
        users,
        loaded_tracer,
        goal,
        history,
        top,
        weak,
        mastered,
        activity,
        dates,
        shard,
        encoding,
        courses=courses,
        own_courses=own_courses,
        exclude=exclude,
        as_of=as_of,
        other_courses=other_courses,
        language=language,
        translations=translations,
        catalogue=catalogue,
    )
    output_table(steps, out)
