"""`ackrec kt`: knowledge tracing."""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from ackrec.cli import options
from ackrec.cli.display import check_out, output_table, show, stop_if_failed
from ackrec.tracing.models import DEFAULT_MODEL, TRACERS
from data_pipeline.base.messages import counted, log

app = typer.Typer(no_args_is_help=True, help="Knowledge tracing: what each learner has mastered.")

_MODELS = f"One of {', '.join(TRACERS)}"
TracerFile = Annotated[Path, typer.Argument(metavar="TRACER", help="A file from `kt train`.")]
ConceptsFrom = Annotated[
    Path | None,
    typer.Option(metavar="MODEL", help="Start from this recommender's concept embeddings."),
]
Split = Annotated[Literal["learners", "time", "cold"], typer.Option(help="What is held out.")]
Folds = Annotated[
    list[str] | None, typer.Option("--fold", metavar="K", help="Only this fold; may be repeated.")
]


@app.command()
def train(
    data: options.DataFolder,
    out: Annotated[Path, typer.Option("--out", metavar="TRACER", help="The file to write.")],
    model: Annotated[str, typer.Option(metavar="NAME", help=f"{_MODELS}.")] = DEFAULT_MODEL,
    concepts_from: ConceptsFrom = None,
    config: options.Config = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    resume: options.Resume = False,
) -> None:
    """Train a knowledge tracer on the answers in DATA."""
    from ackrec.tracing.training import train_tracer

    started, settings = time.perf_counter(), options.given_settings(config, overrides)
    tracer = train_tracer(
        data, model, settings, seed, device, concepts_from, dates, out, resume, encoding
    )
    log.info(
        f"Trained {model} on {counted(len(tracer.dataset.tables['answers']), 'answer')} and "
        f"{counted(len(tracer.concept_ids), 'concept')} in {time.perf_counter() - started:.0f} s. "
        f"Next: ackrec kt mastery {out}"
    )


@app.command()
def evaluate(
    data: options.DataFolder,
    out: options.OutFolder,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help=f"{_MODELS}; may be repeated."),
    ] = None,
    scores: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE", help="Outside probabilities for `kt split`; may be repeated."
        ),
    ] = None,
    split: Split = "learners",
    folds: Folds = None,
    concepts_from: ConceptsFrom = None,
    config: options.Config = None,
    overrides: options.Overrides = None,
    seed: options.Seed = 0,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Train with N seeds, on the folds that --seed draws.")
    ] = 1,
    device: options.Device = "auto",
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Compare tracers on held-out answers; ackrec-kt and bkt unless others are named."""
    from ackrec.reports.tracing import finding, summary, write_tracing
    from ackrec.studies.tracing import DEFAULT_MODELS, evaluate_tracers
    from data_pipeline.base.output import check_folder

    check_folder(out, "kt evaluate")
    settings = options.given_settings(config, overrides)
    evaluation = evaluate_tracers(
        data,
        models or DEFAULT_MODELS,
        split,
        settings,
        seed,
        device,
        concepts_from,
        folds,
        dates,
        encoding,
        seeds,
        options.score_files(scores or []),
    )
    write_tracing(evaluation, out)
    show(summary(evaluation))
    log.info(finding(evaluation))
    log.info(f"The report is {out / 'report.html'}.")
    stop_if_failed(evaluation.failures, "model", out)


@app.command()
def split(
    data: options.DataFolder,
    out: options.OutFolder,
    split: Split = "learners",
    folds: Folds = None,
    seed: options.Seed = 0,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Write the folds of `kt evaluate`, for a tracer that is trained by other code."""
    from ackrec.studies.answer_export import split_tracing
    from data_pipeline.base.output import check_folder

    check_folder(out, "kt split")
    tables = split_tracing(data, split, seed, folds, dates, encoding)
    tables.write(out)
    log.info(
        f"Wrote {counted(len(tables.folds), 'fold')} to {out}. For each, train on train/ and "
        "predict the tested rows of test.csv. Write answer_id and probability to one file, and "
        "give that to `ackrec kt evaluate` as --scores NAME=FILE, with these same options."
    )


@app.command()
def predict(
    tracer: TracerFile,
    data: options.DataFolder,
    out: options.OutFile = None,
    device: options.Device = "auto",
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Predict each answer in DATA from that learner's earlier answers there."""
    from ackrec.tracing.tracer import Tracer

    check_out(out, tracer)
    output_table(Tracer.load(tracer, device).predict(data, dates, encoding), out)


@app.command()
def mastery(
    tracer: TracerFile,
    users: options.Users = None,
    history: options.History = None,
    out: options.OutFile = None,
    device: options.Device = "auto",
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    practised: Annotated[
        bool, typer.Option("--practised", help="Only the concepts that each has answered on.")
    ] = False,
) -> None:
    """Give the probability of answering a typical question on each concept.

    For the named learners; else for those in --history; else for everyone.
    """
    from ackrec.tracing.tracer import Tracer

    check_out(out, tracer)
    output_table(
        Tracer.load(tracer, device).mastery(users, history, dates, practised, encoding), out
    )


@app.command()
def bloom(
    data: options.DataFolder,
    out: options.OutFile = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
) -> None:
    """Give each question its level in Bloom's taxonomy, from remember to create."""
    from ackrec.tracing.bloom import bloom_levels

    check_out(out)
    output_table(bloom_levels(data, dates, encoding), out)
