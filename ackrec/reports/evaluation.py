"""The report on an evaluation."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from ackrec.metrics.ranks import CANDIDATES
from ackrec.reports import figures, findings, sections
from ackrec.reports.page import Page
from ackrec.studies.evaluation import Evaluation
from ackrec.studies.runs import LIST_LENGTH, RunResult, example_queries
from data_pipeline.base.messages import counted
from data_pipeline.base.output import whole_folder
from data_pipeline.base.parameters import check_result

_MOST_LISTED = 10


def write_evaluation(evaluation: Evaluation, folder: str | os.PathLike[str]) -> None:
    """Write an evaluation's report, metrics and ranks, as `ackrec evaluate` does.

    Args:
        evaluation: The result of `evaluate`.
        folder: A new or empty folder, or one that an earlier call wrote.
    """
    check_result(evaluation, Evaluation, "evaluate")
    with whole_folder(Path(folder), "evaluate", evaluation.input_files) as staged:
        tables = sections.result_tables(evaluation)
        if evaluation.other_courses is not None:
            tables["other_courses"] = evaluation.other_courses.metrics
        evaluation_page(evaluation).write(staged, **tables)


def evaluation_page(study: Evaluation) -> Page:
    finding = findings.conclusion(study)
    page = Page("Recommender evaluation", finding, findings.about(study.protocol))
    sections.summary_table(page, study, study.best_first)
    for note in study.notes:
        page.note(note)
    sections.protocol_section(page, study, study.settings.values())
    sections.metrics_section(page, study, study.best_first)
    sections.tests_section(page, study)
    _other_courses(page, study)
    _hit_rates(page, study)
    _breakdowns(page, study)
    _coverage(page, study)
    _learning_curves(page, study)
    _attention(page, study)
    sections.costs_section(page, study, study.best_first)
    _examples(page, study)
    scores = [f"{name}={place}" for name, place in study.score_files.items()]
    options = {"--model": list(study.settings), "--scores": scores}
    sections.reproduce_section(page, study, "evaluate", options, study.settings)
    in_command = {*study.settings, *study.score_files}
    if custom := [name for name in study.run_results if name not in in_command]:
        page.note(f"The command leaves out {findings.listed(custom)}, given from Python.")
    return page


def _first_runs(study: Evaluation) -> dict[str, RunResult]:
    """Return each model's result with the first seed, best model first."""
    return {name: study.run_results[name][0] for name in study.best_first}


def _other_courses(page: Page, study: Evaluation) -> None:
    if (outside := study.other_courses) is None:
        return
    page.section(
        "Beyond the learner's courses",
        f"The syllabus cannot foresee {findings.about(outside.protocol)}. Here each built-in "
        f"model ranks those in its list of other courses. {sections.OUTSIDE} To test more such "
        "steps, or your own model on them, add --other-courses.",
        findings.conclusion(outside),
    )
    sections.summary_table(page, outside, outside.best_first)


def _hit_rates(page: Page, study: Evaluation) -> None:
    page.section("Hit rate by list length", "The share of positives that a list of k would hold.")
    for among in CANDIDATES:
        curves = study.hit_rates(among).set_index("model")
        with page.figure(f"HR@k, {among} ranking") as axes:
            for name in study.best_first:
                axes.plot(curves.loc[name, "k"], curves.loc[name, "value"], label=name)
            axes.set(xlabel="k", ylabel="HR@k", ylim=(0, 1.02))


def _breakdowns(page: Page, study: Evaluation) -> None:
    measure = findings.measure_name(study.primary_measure)
    page.section(
        "History and popularity",
        "The same results, in bands that hold about equal numbers of positives.",
    )
    kind = study.protocol.by
    views = {
        "history length": (study.by_history, f"{kind.capitalize()}s already met"),
        f"{kind} popularity": (study.by_popularity, f"Training learners who met the {kind}"),
    }
    for by, (bands, meaning) in views.items():
        with page.figure(f"By {by}") as axes:
            for name in study.best_first:
                model_rows = bands[bands["model"] == name]
                axes.plot(model_rows["band"], model_rows["value"], marker="o", label=name)
            axes.set(xlabel=meaning, ylabel=measure, ylim=(0, None))
    for by, (bands, meaning) in views.items():
        values = bands.pivot(index="model", columns="band", values="value")
        sizes = bands.drop_duplicates("band").set_index("band")["positives"]
        table = values.loc[study.best_first, sizes.index].set_axis(
            [f"{band} (n={size:,})" for band, size in sizes.items()], axis="columns"
        )
        page.table(
            table.reset_index(names="Model"),
            f"By {by}: {measure} against {meaning.lower()}",
            best=dict.fromkeys(table.columns, "max"),
        )


def _coverage(page: Page, study: Evaluation) -> None:
    network, target = study.protocol.train, study.protocol.target
    columns = target.columns(network)
    counts_by_model = {
        name: np.array(result.recommendation_counts)
        for name, result in _first_runs(study).items()
        if any(result.recommendation_counts)
    }
    if not counts_by_model:
        return
    page.section(
        "Catalogue coverage",
        f"How much of the catalogue of {counted(columns, target.by)} reaches some "
        f"learner's top {LIST_LENGTH}, and how much of the lists goes to its most popular tenth.",
    )
    popular = np.argsort(-target.popularity(network), kind="stable")[: max(columns // 10, 1)]
    rows = [
        (name, np.count_nonzero(counts), np.mean(counts > 0), counts[popular].sum() / counts.sum())
        for name, counts in counts_by_model.items()
    ]
    shares = ["Coverage", "Share of the most popular tenth"]
    table = pd.DataFrame(rows, columns=["Model", f"{target.by.capitalize()}s listed", *shares])
    page.table(table, f"Coverage of the top {LIST_LENGTH}", dict.fromkeys(shares, ".1%"))
    best, counts = next(iter(counts_by_model.items()))
    positives = np.bincount(study.protocol.queries.positives.indices, minlength=columns)
    for caption, queries in {
        f"What {best} recommends most": counts,
        "What learners went on to most": positives,
    }.items():
        top = np.argsort(-queries, kind="stable")[: min(_MOST_LISTED, np.count_nonzero(queries))]
        with page.figure(caption) as axes:
            figures.bars(axes, list(network.dataset.names(target.by)[top]), queries[top])
            axes.set(xlabel="Queries")


def _learning_curves(page: Page, study: Evaluation) -> None:
    trained = [name for name, result in _first_runs(study).items() if result.curve.losses]
    if trained:
        page.section(
            "Learning curves",
            "From the validation run, with a line per seed. The score is full NDCG with no cutoff, "
            "and the dot marks the epoch that was chosen.",
        )
    for name in trained:
        curves = [run_result.curve for run_result in study.run_results[name]]
        with page.figure(f"{name}: training loss", height=2.3) as axes:
            for curve in curves:
                axes.plot(np.arange(len(curve.losses)) + 1, curve.losses, ".-", markersize=2)
            axes.set(xlabel="Epoch", ylabel="Loss")
            axes.locator_params("x", integer=True)
        if any(score is not None for score in curves[0].scores):
            with page.figure(f"{name}: validation score", height=2.3) as axes:
                for curve in curves:
                    epochs = range(1, len(curve.scores) + 1)
                    scores = pd.Series(curve.scores, epochs, float).dropna()
                    chosen = [scores.index.get_loc(curve.best_epoch)]
                    axes.plot(scores.index, scores, marker="o", markersize=6, markevery=chosen)
                axes.set(xlabel="Epoch", ylabel="NDCG")
                axes.locator_params("x", integer=True)


def _attention(page: Page, study: Evaluation) -> None:
    with_attention = {
        name: run.attention for name, run in _first_runs(study).items() if run.attention
    }
    if with_attention:
        page.section(
            "Metapath attention",
            "Each node weighs its metapaths for itself. A bar is the mean weight, and its line "
            "spans the middle 80% of the nodes. To learn what a path adds, use ackrec ablate.",
            sections.METAPATH_LETTERS,
        )
    for name, attention in with_attention.items():
        for kind, rows in pd.DataFrame(attention).groupby("kind", sort=False):
            weight, low, high = rows[["weight", "low", "high"]].T.to_numpy()
            with page.figure(f"{name}: {kind} paths", height=0.9 + 0.24 * len(rows)) as axes:
                figures.bars(axes, list(rows["metapath"]), weight, low, high)
                axes.set(xlabel="Attention")


def _examples(page: Page, study: Evaluation) -> None:
    name = next((name for name, result in _first_runs(study).items() if result.examples), None)
    if name is None:
        return
    page.section(
        "Example lists",
        f"What {name} recommended to learners with a short, a middling and a long history. They "
        "were chosen by that length alone.",
    )
    protocol, lists = study.protocol, pd.DataFrame(study.run_results[name][0].examples)
    names = protocol.train.dataset.names("concept")
    for query in example_queries(protocol):
        rows = lists[lists["query_id"] == protocol.query_ids[query]]
        positives = protocol.queries.positives[[query]].indices
        table = {
            "Rank": rows["rank"],
            "Concept": rows["name"],
            "Reason": rows["reason"],
            "Studied next": rows["concept_id"].isin(protocol.ids["concept"][positives]),
        }
        page.table(
            pd.DataFrame(table),
            f"Learner {protocol.ids['learner'][protocol.queries.learner[query]]} had met "
            f"{counted(protocol.history_lengths[query], 'concept')}, and went on to "
            f"{findings.listed(list(names[positives]))}",
        )
