"""`evaluate`, `split`, `ablate`, `tune` and `table`."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from ackrec.cli import options
from ackrec.cli.display import show, stop_if_failed
from ackrec.studies import MAX_QUERIES
from data_pipeline.base.messages import InputError, log, warn

app = typer.Typer()

# Named like unfinished output, so that a folder which holds only this counts as empty.
_CHECKPOINTS = ".ackrec-checkpoints.draft"

Split = Annotated[
    str | None,
    typer.Option(
        "--split",
        metavar="last|period|replay",
        help="What is held out. Default: replay, or last where the timestamps do not allow it.",
    ),
]
Cutoff = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Where period and replay cut; by default, before the last fifth."
    ),
]
TrustUndated = Annotated[
    bool, typer.Option("--trust-undated", help="Keep tables that have no time to cut at.")
]
By = Annotated[Literal["concept", "video"], typer.Option(help="What is ranked and held out.")]
OtherCourses = Annotated[
    bool,
    typer.Option(
        "--other-courses", help="Rank and hold out only what is outside a learner's own courses."
    ),
]
MaxQueries = Annotated[
    int, typer.Option(metavar="N", help="Test a fixed random sample of N queries; 0 tests all.")
]
Seeds = Annotated[int, typer.Option(metavar="N", help="Train with N seeds, counting from --seed.")]


@app.command()
def evaluate(
    data: options.DataFolder,
    out: options.OutFolder,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="NAME",
            help=f"{options.MODEL_HELP} May be repeated. Default: ackrec and the quick baselines.",
        ),
    ] = None,
    scores: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE",
            help="Outside scores for `ackrec split`'s queries; may be repeated.",
        ),
    ] = None,
    split: Split = None,
    cutoff: Cutoff = None,
    trust_undated: TrustUndated = False,
    by: By = "concept",
    other_courses: OtherCourses = False,
    max_queries: MaxQueries = MAX_QUERIES,
    config: options.Config = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    seeds: Seeds = 1,
    device: options.Device = "auto",
    activity: options.Activity = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Compare models on held-out activity, and write a report."""
    from data_pipeline.base.output import check_folder

    check_folder(out, "evaluate")
    files, settings = _score_files(scores or []), options.given_settings(config, overrides)

    from ackrec.reports.evaluation import write_evaluation
    from ackrec.reports.findings import about, summary
    from ackrec.studies import evaluation

    study = evaluation.evaluate(
        data,
        models or None,
        split=split,
        cutoff=cutoff,
        trust_undated=trust_undated,
        settings=settings,
        seed=seed,
        device=device,
        activity=activity,
        dates=dates,
        encoding=encoding,
        seeds=seeds,
        by=by,
        other_courses=other_courses,
        max_queries=max_queries,
        scores=files,
    )
    write_evaluation(study, out)
    show(summary(study))
    if (outside := study.other_courses) is not None:
        print(f"\nLists of other courses, on {about(outside.protocol)}:\n")
        show(summary(outside))
    log.info(f"Wrote {out / 'metrics.csv'} and {out / 'report.html'}.")
    stop_if_failed(study.failures, "model", out)


@app.command("split")
def split_(
    data: options.DataFolder,
    out: options.OutFolder,
    split: Split = None,
    cutoff: Cutoff = None,
    trust_undated: TrustUndated = False,
    by: By = "concept",
    other_courses: OtherCourses = False,
    max_queries: MaxQueries = MAX_QUERIES,
    activity: options.Activity = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Write the training tables, queries and negatives, for a model in outside code."""
    from ackrec.studies import split_export
    from data_pipeline.base.output import check_folder

    check_folder(out, "split")
    tables = split_export.split(
        data,
        split,
        cutoff,
        trust_undated,
        activity,
        dates,
        encoding,
        by,
        other_courses,
        max_queries,
    )
    tables.write(out)
    log.info(
        f"Wrote {len(tables.queries):,} queries to {out}. Train on {out / 'train'}, write "
        f"query_id, {by}_id and score to a file, and give that to `ackrec evaluate` as "
        "--scores NAME=FILE, with these same options."
    )


@app.command()
def ablate(
    data: options.DataFolder,
    over: Annotated[
        str,
        typer.Option(
            metavar="STUDY",
            help="user-paths, concept-paths, variants, factors, dim, layers or any setting.",
        ),
    ],
    out: options.OutFolder,
    model: Annotated[str, typer.Option(metavar="NAME", help=options.MODEL_HELP)] = "ackrec",
    values: Annotated[
        list[str] | None,
        typer.Option(
            "--value", metavar="VALUE", help="Try this in place of the usual ones; may be repeated."
        ),
    ] = None,
    split: Split = None,
    cutoff: Cutoff = None,
    trust_undated: TrustUndated = False,
    by: By = "concept",
    other_courses: OtherCourses = False,
    max_queries: MaxQueries = MAX_QUERIES,
    config: options.Config = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    seeds: Seeds = 1,
    device: options.Device = "auto",
    activity: options.Activity = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Vary one part of a model, and write a report. Run it again to resume."""
    from data_pipeline.base.output import check_folder

    check_folder(out, "ablate")
    settings = options.given_settings(config, overrides)

    from ackrec.reports.ablation import finding, write_ablation
    from ackrec.reports.findings import summary
    from ackrec.studies import ablation

    study = ablation.ablate(
        data,
        over,
        model,
        split=split,
        cutoff=cutoff,
        trust_undated=trust_undated,
        settings=settings,
        seed=seed,
        device=device,
        activity=activity,
        dates=dates,
        encoding=encoding,
        seeds=seeds,
        by=by,
        other_courses=other_courses,
        max_queries=max_queries,
        values=values or None,
        checkpoints=out / _CHECKPOINTS,
    )
    write_ablation(study, out)
    if study.failures:
        warn("The same command tries only the failed settings again.")
    else:
        shutil.rmtree(out / _CHECKPOINTS)
    show(summary(study))
    print(f"\n{finding(study)}")
    log.info(f"Wrote {out / 'metrics.csv'} and {out / 'report.html'}.")
    stop_if_failed(study.failures, "setting", out)


@app.command()
def tune(
    data: options.DataFolder,
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE.toml", help="The settings file to write.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help=options.MODEL_HELP)] = "ackrec",
    trials: Annotated[int, typer.Option(metavar="N", help="How many settings to try.")] = 20,
    split: Split = None,
    cutoff: Cutoff = None,
    trust_undated: TrustUndated = False,
    config: options.Config = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    activity: options.Activity = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Search a model's settings on validation data, holding --set and --config fixed."""
    from ackrec.studies.tuned_files import read_sections
    from data_pipeline.base.output import check_file

    check_file(out, [config] if config else [])
    read_sections(out)
    settings = options.given_settings(config, overrides)

    from ackrec.studies import tuning

    tuned = tuning.tune(
        data,
        model,
        trials,
        split,
        cutoff,
        trust_undated,
        settings,
        seed,
        device,
        activity,
        dates,
        encoding,
    )
    tuned.write(out)
    ranked = tuned.trials.sort_values("validation_ndcg", ascending=False, kind="stable")
    # As text, since three decimals would show a rate of 0.0003 as zero.
    shown = ranked.assign(validation_ndcg=ranked["validation_ndcg"].round(4)).astype("str")
    show(shown.dropna(axis="columns", how="all"))
    log.info(f"{tuned.summary} Use it with --config {out}.")
    stop_if_failed(tuned.failures, "trial", out)


@app.command()
def table(
    results: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]RESULTS...",
            help="Folders from evaluate, ablate or kt evaluate, one per data set.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE.tex", help="Write here, not to standard output."),
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            metavar="METRIC",
            help='A column; may be repeated. Default: "sampled HR@10" and "full NDCG@10", or AUC '
            "and accuracy.",
        ),
    ] = None,
    caption: Annotated[str | None, typer.Option(metavar="TEXT", help="As plain text.")] = None,
    label: Annotated[str, typer.Option(metavar="TEXT", help="The LaTeX label.")] = "tab:results",
) -> None:
    """Make a paper's LaTeX table from several studies."""
    if out is not None and out.suffix.lower() != ".tex":
        raise InputError(f"{out}: the table is written as LaTeX. End the name with .tex.")
    folders = _result_folders(results)

    from ackrec.reports.paper_table import paper_table

    made = paper_table(folders, metrics, caption, label)
    if out is None:
        print(made.latex(), end="")
    else:
        made.write(out)
        log.info(f"Wrote {out}.")


def _result_folders(given: list[str]) -> dict[str, str]:
    folders: dict[str, str] = {}
    for text in given:
        name, is_named, folder = text.partition("=")
        if not is_named or Path(text).is_dir():
            name, folder = Path(text).resolve().name, text
        if name in folders:
            raise InputError(f'Two results are named "{name}". Name each, as NAME={folder}.')
        folders[name] = folder
    return folders


def _score_files(given: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for pair in given:
        name, _, file = pair.partition("=")
        if not name or not file:
            raise InputError(f'--scores {pair} needs a name and a file, as in "mine=scores.csv".')
        if name in files:
            raise InputError(f'--scores names "{name}" twice. Give each file a name of its own.')
        files[name] = file
    return files
