"""The report of `ackrec kt evaluate`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from ackrec.metrics.answers import HIGHER_IS_BETTER, METRICS, probability_bins
from ackrec.metrics.significance import LEARNERS_ONLY
from ackrec.reports import figures, findings
from ackrec.reports.commands import command_line, overrides
from ackrec.reports.page import Page
from ackrec.reports.tables import Best, interval, p_text
from ackrec.studies.failures import failure_note
from ackrec.studies.tracing import TracerEvaluation, best_first
from ackrec.tracing.views import has_views
from data_pipeline.base.messages import counted
from data_pipeline.base.output import whole_folder
from data_pipeline.base.parameters import check_result
from data_pipeline.tables.writing import sources_of

_BEST: Best = {metric: "max" if metric in HIGHER_IS_BETTER else "min" for metric in METRICS}
_SUBSETS = {"all": "All test answers", "cold": "Answers to questions that training never saw"}
_SPLITS = {
    "learners": "The learners are split into folds. Each fold is tested in turn, while the next "
    "one decides when training stops and calibrates the result.",
    "time": "The last fifth of the answers, by timestamp, is tested. The tracers train on the "
    "answers before it.",
    "cold": "Each fold withholds some of the learners and some of the questions from training. "
    "The subset cold is those learners' answers to those questions.",
}
_FEWEST_IN_A_BIN = 20
_MOST_CONCEPTS_SHOWN = 20


def write_tracing(evaluation: TracerEvaluation, folder: str | os.PathLike[str]) -> None:
    """Write a tracer evaluation's report and tables, as `ackrec kt evaluate` does.

    Args:
        evaluation: The result of `evaluate_tracers`.
        folder: A new or empty folder, or one that an earlier call wrote.
    """
    check_result(evaluation, TracerEvaluation, "evaluate_tracers")
    page = tracing_page(evaluation)
    with whole_folder(Path(folder), "kt evaluate", sources_of(evaluation.predictions)) as staged:
        page.write(
            staged,
            metrics=evaluation.metrics,
            folds=evaluation.folds,
            tests=evaluation.tests,
            pairs=evaluation.pairs,
            predictions=evaluation.predictions,
        )


def finding(study: TracerEvaluation) -> str:
    """Which model leads, and how far the tests bear that out."""
    subset = _subsets(study)[0]
    scope = "On questions that training never saw, " if subset == "cold" else ""
    best = best_first(study.metrics, subset, "AUC")[0]
    leading = study.metrics[study.metrics["subset"] == subset]
    return scope + _finding(
        leading, best, findings.rows_for(study.tests, (subset, "AUC"), "subset")
    )


def summary(evaluation: TracerEvaluation) -> pd.DataFrame:
    """One row for each model and subset, and a column for each metric."""
    values = evaluation.metrics.set_index(["model", "subset", "metric"])["value"]
    return values.unstack(sort=False).reset_index().rename_axis(columns=None)


def tracing_page(study: TracerEvaluation) -> Page:
    subsets = _subsets(study)
    is_cold = subsets[0] == "cold"
    ranked = best_first(study.metrics, subsets[0], "AUC")
    best = ranked[0]
    tests = study.tests[(study.tests["subset"] == subsets[0]) & (study.tests["metric"] == "AUC")]
    tested = _answers(study, subsets[0])
    tested = tested[tested["model"] == best].drop_duplicates("answer_id")
    answers = "test answer" if not is_cold else "cold test answer"
    about = (
        f"{counted(len(tested), answers)} of "
        f"{counted(tested['user_id'].nunique(), 'learner')}, split {study.split}, "
        f"{counted(tested['fold'].nunique(), 'fold')}"
    )
    page = Page("How well the tracers predict answers", finding(study), about)
    for subset in subsets:
        rows = study.metrics[study.metrics["subset"] == subset]
        cells = rows.assign(cell=list(map(interval, rows["value"], rows["low"], rows["high"])))
        table = cells.set_index(["model", "metric"])["cell"].unstack(sort=False).reset_index()
        page.table(table, f"{_SUBSETS[subset]}, with 95% intervals", best=_BEST)
    for name, cause in study.failures.items():
        page.note(failure_note(name, cause))
    page.text(
        "AUC is the chance that a right answer was rated above a wrong one: 0.5 is guessing. ECE "
        "is the mean gap between the predicted and the real share of right answers, over ten bins "
        "of probability. Noise alone makes it more than 0, so its interval is a cautious one, and "
        "starts at 0 where noise could explain the whole gap. "
        f"{tested['correct'].mean():.1%} of the {answers}s were right."
    )
    _tests(page, tests)
    _calibration(page, study)
    traced = [model for model in ranked if model in set(study.examples["model"])]
    _mastery(page, study.examples[study.examples["model"].isin(traced[:1])])
    page.section(
        "Protocol",
        _SPLITS[study.split],
        "Each answer is predicted once, from that learner's earlier moments only. Figures are "
        "means over the folds and seeds, and intervals resample the learners.",
        *(
            f"{name} also reads the learner's earlier views."
            for name, settings in study.settings.items()
            if settings.reads_views() and has_views(study.dataset)
        ),
        *(
            f"{name} was scored by other code, so what it read before each answer is not checked."
            for name in study.score_files
        ),
    )
    columns = ["model", "fold", "seed", "subset", "answers", *METRICS, "epochs", "seconds"]
    page.table(study.folds[columns], "Each fold", formats={"seconds": ",.1f"})
    page.reproduce(_command(study), study.settings, study.dataset.fingerprint())
    if unnamed := [m for m in ranked if m not in study.settings and m not in study.score_files]:
        page.note(f"The command leaves out {findings.listed(unnamed)}, given in Python.")
    return page


def _subsets(study: TracerEvaluation) -> list[str]:
    """List the subsets of answers, with cold first if that is the split."""
    return sorted(set(study.metrics["subset"]), reverse=study.split == "cold")


def _answers(study: TracerEvaluation, subset: str) -> pd.DataFrame:
    return study.predictions[study.predictions["cold"]] if subset == "cold" else study.predictions


def _finding(metrics: pd.DataFrame, best: str, tests: pd.DataFrame) -> str:
    """State how the best model did on one subset. `tests` are the others' AUCs against its own."""
    model_rows = metrics[metrics["model"] == best].set_index("metric")
    auc, ece, accuracy = model_rows["value"][["AUC", "ECE", "accuracy"]]
    if np.isnan(auc):
        return (
            "AUC is undefined, because the test answers are all right or all wrong. "
            f"{best} has an accuracy of {accuracy:.3f}."
        )
    aucs = metrics[metrics["metric"] == "AUC"].set_index("model")["value"]
    others = tests["model"].map(lambda model: f"{model} ({aucs[model]:.3f})")
    found = f"{best} has the highest AUC ({auc:.3f})"
    if tests.empty:
        found = f"{best} has an AUC of {auc:.3f}."
    elif close := others[~findings.is_ahead(tests)].tolist():
        found += f", but the data cannot tell it from {findings.listed(close)}."
    elif tests["different"].all():
        found += f", significantly ahead of {others.iloc[0]}."
    else:
        found += f", ahead of {others.iloc[0]} in this run. {findings.ONE_SEED}"
    return f"{found} The probabilities of {best} are off by {100 * ece:.1f} points on average."


def _tests(page: Page, tests: pd.DataFrame) -> None:
    if tests.empty:
        return
    pairs = counted(len(tests) * (len(tests) + 1) // 2, "pair")
    page.section(
        "Which differences are real",
        "Each model is paired with the best on the same resamples of the learners. That can show "
        "a lead even where the intervals above overlap. Holm's correction covers "
        f"{pairs}, since any could have been the best.",
    )
    bounds = tests[["difference", "low", "high"]].itertuples(index=False)
    worse = np.where(tests["different"], "worse", "worse in this run")
    table = {
        "Model": tests["model"],
        "Difference": [interval(gap, low, high, "+.4f") for gap, low, high in bounds],
        "Corrected p": tests["p_adjusted"].map(p_text),
        "Verdict": np.where(findings.is_ahead(tests), worse, "not told apart"),
    }
    page.table(pd.DataFrame(table), f"Difference from {tests['against'].iloc[0]} in AUC")
    if (tests["covers"] == LEARNERS_ONLY).any():
        page.note(
            "Where a model was trained once, the test leaves out chance in training. Use several "
            "seeds before you say that one model is better."
        )
    else:
        page.text("The tests also cover the variation between each model's seeds.")


def _calibration(page: Page, study: TracerEvaluation) -> None:
    curves = {subset: _calibration_curves(_answers(study, subset)) for subset in _subsets(study)}
    page.section("Calibration")
    if any(curves.values()):
        page.text(
            "On the diagonal, answers that were given a 70% chance are right 70% of the time. "
            f"Bins of fewer than {_FEWEST_IN_A_BIN} answers are not drawn."
        )
    page.text(
        *(
            f"{_SUBSETS[subset]}: too few for a plot, as no bin has {_FEWEST_IN_A_BIN} of them."
            for subset in curves
            if not curves[subset]
        )
    )
    for subset in filter(curves.get, curves):
        with page.figure(_SUBSETS[subset], height=3.6) as axes:
            axes.plot([0, 1], [0, 1], color=figures.GREY, linewidth=1, linestyle="--")
            for place, model in enumerate(study.metrics["model"].unique()):
                if (means := curves[subset].get(model)) is not None:
                    chance, share = means["probability"], means["correct"]
                    axes.plot(chance, share, marker="o", color=f"C{place}", label=model)
            axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Predicted chance", ylabel="Share right")


def _calibration_curves(answers: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The means of each full enough bin, for the models that have one."""
    curves = {}
    for model, rows in answers.groupby("model", sort=False):
        bins = rows.groupby(probability_bins(rows["probability"].to_numpy()))
        fewest = _FEWEST_IN_A_BIN * rows["seed"].nunique(dropna=False)
        means = bins[["probability", "correct"]].mean()[bins.size() >= fewest]
        if len(means):
            curves[str(model)] = means
    return curves


def _mastery(page: Page, example: pd.DataFrame) -> None:
    if example.empty:
        return
    grid = example.set_index(["concept_id", "answered"])["mastery"].unstack(sort=False)
    moved = (grid.max(axis=1) - grid.min(axis=1)).nlargest(_MOST_CONCEPTS_SHOWN)
    shown = grid[grid.index.isin(moved.index)]
    names = example.drop_duplicates("concept_id").set_index("concept_id")["name"][shown.index]
    page.section(
        "One learner's mastery over time",
        "Mastery is the chance of answering a typical question on the concept. This test learner "
        f"practised {counted(len(grid), 'concept')}, shown in the order first met.",
        f"Only the {len(shown)} that moved most are drawn." if len(shown) < len(grid) else "",
    )
    caption = f"Learner {example['user_id'].iloc[0]}, as {example['model'].iloc[0]} sees them"
    with page.figure(caption, height=1.2 + 0.22 * len(shown), wide=True) as axes:
        answered = shown.columns.to_numpy()
        edges = np.append(answered, answered[-1] + np.diff(answered).mean())
        cells = axes.pcolormesh(
            edges, np.arange(len(shown) + 1), shown, vmin=0, vmax=1, cmap="RdYlBu", rasterized=True
        )
        axes.set_yticks(np.arange(len(shown)) + 0.5, [figures.shorten(name, 40) for name in names])
        axes.set(xlabel="Answers so far", ylim=(len(shown), 0))
        axes.grid(False)
        axes.figure.colorbar(cells, label="Mastery", pad=0.02, aspect=50)


def _command(study: TracerEvaluation) -> str:
    files, concepts_from = study.dataset.files, study.concepts_from
    is_named = concepts_from is None or isinstance(concepts_from, str | os.PathLike)
    options = {
        "--out": "DIR",
        "--model": [*study.settings, *study.failures],
        "--scores": [f"{name}={place}" for name, place in study.score_files.items()],
        "--fold": study.only_folds,
        "--split": study.split,
        "--seed": study.seed,
        "--seeds": study.seeds if study.seeds > 1 else None,
        "--dates": study.dates,
        "--encoding": study.encoding,
        "--set": overrides(study.settings),
        "--concepts-from": concepts_from if is_named else "MODEL",
    }
    return command_line("kt evaluate", files[0].parent if files else "DATA", options)
