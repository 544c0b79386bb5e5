"""`ackrec class`."""

from typing import Annotated

import typer

from ackrec.cli import options
from ackrec.cli.display import show
from data_pipeline.base.messages import counted, log

app = typer.Typer()
_SHOWN_LEARNERS = 10


@app.command("class")
def class_report(
    data: options.DataFolder,
    out: options.OutFolder,
    courses: Annotated[
        list[str] | None,
        typer.Option(
            "--course",
            metavar="ID",
            help="Or `all`; may be repeated. By default, those that are running.",
        ),
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="Use nothing dated later; by default now.")
    ] = None,
    tracer: options.TracerOption = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Show a teacher who needs help, what is hard, which questions are bad, and who stops where."""
    from ackrec.classroom import class_report as reporting
    from ackrec.reports.class_files import check_class_folder, write_class_report

    check_class_folder(out)
    report = reporting.class_report(data, courses, as_of, tracer, dates, encoding)
    write_class_report(report, out)
    first = report.learners.nlargest(_SHOWN_LEARNERS, "risk")
    columns = ["user_id", "name", "course_id", "risk", "reason"]
    show(first[[column for column in columns if first[column].ne("").any()]])
    size = f"{counted(len(report.learners), 'learner')} in {counted(len(report.courses), 'course')}"
    log.info(f"Wrote the report on {size}. Open {out / 'report.html'}.")
